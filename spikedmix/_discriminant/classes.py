"""Rows sorted into classes and centred, with each class's decomposition."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._core.linalg import center_within, cholesky, row_dots, submatrix
from .._core.typing import Array
from .._spectral.decomposition import Decomposition


class ClassData:
    """Rows sorted by class and centred on their class's mean. `codes` are in the original order.

    `dim` is the number of original columns, where the rows are given in fewer coordinates.
    `kernel` is ``centred @ centred.T``, once it is known.
    """

    def __init__(self, centred: Array, means: Array, codes: Array, dim: int) -> None:
        self.centred, self.means, self.codes, self.dim = centred, means, codes, dim
        self.counts = np.bincount(codes)
        self._spans = [slice(end - n, end) for n, end in zip(self.counts, self.counts.cumsum())]
        self.kernel: Array | None = None

    @classmethod
    def from_rows(cls, rows: Array, codes: Array, dim: int | None = None) -> ClassData:
        """Make a private copy of `rows`."""
        order = np.argsort(codes, kind="stable")
        # A frame's values lie by column, and are quickest to copy that way.
        centred = rows[order] if rows.strides[0] >= rows.strides[1] else rows.T.take(order, 1).T
        blocks = np.split(centred, np.bincount(codes).cumsum()[:-1])
        means = np.array([np.ones(len(block)) @ block / len(block) for block in blocks])
        for block, mean in zip(blocks, means):
            block -= mean
        return cls(centred, means, codes, dim or rows.shape[1])

    @property
    def center(self) -> Array:
        """The mean of all rows."""
        return self.counts @ self.means / self.counts.sum()

    def rows(self) -> Array:
        """Return the rows in their original order."""
        return self.centred[self._places] + self.means[self.codes]

    def find_kernel(self) -> Array | None:
        """Return the kernel if the rows are wide, taking it once for every class and fold."""
        if self.kernel is None and self.dim >= len(self.codes):
            self.kernel = self.centred @ self.centred.T
        return self.kernel

    def split(self, held: Array) -> tuple[ClassData, Array]:
        """Return the data without the `held` rows, and those rows, both in compact coordinates."""
        if np.bincount(self.codes[~held]).min() > self.centred.shape[1]:
            return self._downdate(held)
        rows, codes = self._compact, self.codes[~held]
        rest = ClassData.from_rows(rows[~held], codes, self.dim)
        if (kernel := self.find_kernel()) is not None:
            order = np.argsort(codes, kind="stable")
            kernel = submatrix(kernel, self._places[~held][order])
            rest.kernel = center_within(center_within(kernel, codes[order]).T, codes[order])
        return rest, rows[held]

    def _downdate(self, held: Array) -> tuple[ClassData, Array]:
        """Split tall classes by taking the held rows out of their scatter. The rest has no rows."""
        out, codes = self.centred[self._places[held]], self.codes[held]
        counts, means, scatters = np.bincount(self.codes[~held]), self.means.copy(), []
        for code, scatter in enumerate(self.scatters):
            own = out[codes == code]
            shift = -own.sum(axis=0) / counts[code]
            scatters.append(scatter - own.T @ own - counts[code] * np.outer(shift, shift))
            means[code] += shift
        nothing = np.broadcast_to(np.nan, (counts.sum(), means.shape[1]))
        rest = ClassData(nothing, means, self.codes[~held], self.dim)
        rest.scatters = scatters
        return rest, out + self.means[codes]

    @cached_property
    def scatters(self) -> list[Any]:
        """Each class's sums of squares and products, or None if it has fewer rows than columns."""
        blocks = (self.centred[span] for span in self._spans)
        return [block.T @ block if len(block) >= block.shape[1] else None for block in blocks]

    @cached_property
    def _places(self) -> Array:
        """Where each original row lies in `centred`."""
        return np.argsort(np.argsort(self.codes, kind="stable"))

    @cached_property
    def _compact(self) -> Array:
        """The rows in their original order, in few coordinates that keep every difference."""
        n, offsets = len(self.codes), self.means - self.center
        kernel = self.find_kernel()
        if kernel is None or self.centred.shape[1] <= 1.5 * n:
            return self.centred[self._places] + offsets[self.codes]
        cross = (self.centred @ offsets.T)[self._places][:, self.codes]
        gram = submatrix(kernel, self._places) + cross + cross.T
        gram += submatrix(offsets @ offsets.T, self.codes)
        # Centred rows are singular. A shift along the null vector moves all of them alike.
        return cholesky(gram + np.median(np.diag(gram)) / n)

    @cached_property
    def by_class(self) -> list[Decomposition]:
        """The decomposition of each class's covariance."""
        parts = []
        for span, scatter in zip(self._spans, self.scatters):
            block = self.centred[span]
            kernel = None if self.kernel is None else self.kernel[span, span]
            parts.append(Decomposition(block, len(block) - 1, self.dim, scatter, kernel))
        return parts

    @cached_property
    def pooled(self) -> Decomposition:
        """The decomposition of the pooled covariance."""
        scatters = [scatter for scatter in self.scatters if scatter is not None]
        scatter = np.sum(scatters, axis=0) if len(scatters) == len(self.counts) else None
        dof = len(self.codes) - len(self.counts)
        return Decomposition(self.centred, dof, self.dim, scatter, self.kernel)

    @cached_property
    def mean_variance(self) -> float:
        """The pooled variance of an average column; never zero."""
        within = sum(
            row_dots(self.centred[span], self.centred[span]).sum() if own is None else own.trace()
            for span, own in zip(self._spans, self.scatters)
        )
        between = self.counts @ row_dots(self.means - self.center, self.means - self.center)
        return float(max(within, 1e-8 * between) / (len(self.codes) * self.dim)) or 1.0
