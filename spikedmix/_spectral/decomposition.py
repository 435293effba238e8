"""The sample spectrum, computed on the smaller side of the data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.typing import Array
from .eigen import Eigen

ZERO = 1e-10  # eigenvalues below this share of the largest are rounding


@dataclass(frozen=True)
class Spectrum:
    """The ``min(dof, dim)`` eigenvalues of a sample covariance, largest first."""

    values: Array
    dof: int
    dim: int

    @cached_property
    def rank(self) -> int:
        """How many eigenvalues are not zero."""
        return int(np.count_nonzero(self.values > ZERO * self.values[:1].sum()))

    @property
    def shows_lower_spikes(self) -> bool:
        """Whether the smallest eigenvalues are informative, which needs full rank and p < dof."""
        return self.rank == self.dim < self.dof

    def positions(self, upper: int, lower: int) -> Array:
        """Return the indices of the upper spikes, largest first, then the lower, smallest first."""
        return np.concatenate([np.arange(upper), len(self.values) - 1 - np.arange(lower)])


@dataclass(frozen=True)
class Basis:
    """Orthonormal directions: the rows of `weights`, taken out of a `frame` and times a `span`.

    Those two steps are left undone, since they cost more than most uses of the result.
    """

    weights: Array
    frame: Eigen | None = None
    span: Array | None = None

    def project(self, rows: Array) -> Array:
        """Return the coordinates of each row, one column each."""
        rows = rows if self.span is None else rows @ self.span.T
        return self.weights @ (self.frame.into_frame(rows) if self.frame else rows).T

    def combine(self, coordinates: Array) -> Array:
        """Return the points with the given coordinates."""
        return self._expand(coordinates @ self.weights)

    def take(self, index: Array | slice = slice(None)) -> Array:
        """Return the chosen directions, as rows."""
        return self._expand(self.weights[index])

    def _expand(self, weights: Array) -> Array:
        weights = self.frame.out_of_frame(weights) if self.frame else weights
        return weights if self.span is None else weights @ self.span


class Decomposition:
    """The eigenvalues and eigenvectors of ``centred.T @ centred / dof``.

    `dim` is the number of original columns, where `centred` holds the rows in fewer coordinates.
    `scatter` is ``centred.T @ centred`` and `kernel` is ``centred @ centred.T``, where the caller
    has one already.
    """

    def __init__(
        self,
        centred: Array,
        dof: int,
        dim: int | None = None,
        scatter: Array | None = None,
        kernel: Array | None = None,
    ) -> None:
        n, p = centred.shape
        self.centred, self._wide = centred, n < p + (kernel is not None)
        products = kernel if self._wide else scatter
        if products is None:
            products = centred @ centred.T if self._wide else centred.T @ centred
        self._kernel = products if self._wide else None
        self._eigen, dof = Eigen(products), max(dof, 1)
        values, count = self._eigen.values, min(dof, dim or p)
        values = np.pad(np.maximum(values, 0), (0, max(0, count - len(values))))
        self.spectrum = Spectrum(values[:count] / dof, dof, dim or p)

    def basis(self, index: Array) -> Basis:
        """Return the chosen eigenvectors, of non-zero eigenvalues."""
        chosen = self._eigen.vectors(index)
        if not self._wide:
            return Basis(chosen, self._eigen)
        return Basis(chosen / self._lengths(index)[:, None], self._eigen, self.centred)

    def scores(self, index: Array) -> Array:
        """Return the centred rows' coordinates on the chosen eigenvectors, one column each."""
        chosen = self._eigen.out_of_frame(self._eigen.vectors(index)).T
        return chosen * self._lengths(index) if self._wide else self.centred @ chosen

    def reweighted(self, weights: Array) -> Spectrum:
        """Return the spectrum of the rows about their weighted mean, each times its weight."""
        shares, rows, kernel = weights**2 / (weights @ weights), self.centred, None
        if self._kernel is not None:
            pulls = self._kernel @ shares
            kernel = self._kernel - pulls - (pulls - pulls @ shares)[:, None]
            kernel *= np.outer(weights, weights)
        else:
            rows = (rows - shares @ rows) * weights[:, None]
        return Decomposition(rows, self.spectrum.dof, self.spectrum.dim, kernel=kernel).spectrum

    def _lengths(self, index: Array) -> Array:
        return np.sqrt(self.spectrum.values[index] * self.spectrum.dof)
