"""Turning related rows into independent units, each of a kind that has its own variance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from .._core.linalg import indicator
from .._core.typing import Array, Matrix

LEAST_MIXED = 3  # groups of several classes; fewer cannot show the variance within a group


@dataclass(frozen=True)
class Units:
    """Rows are averaged in `cells` of one group and class, which `mix` combines into units.

    A group of one class gives its mean, whose stratum is that class. A group of several classes
    gives its mean and the contrasts within it, which are two further `strata`.
    """

    strata: Array
    cells: Matrix = None
    mix: Matrix = None

    @classmethod
    def make(cls, codes: Array, groups: Array | None) -> Units:
        """Without groups, the units are the rows."""
        if groups is None:
            return cls(codes)
        classes = codes.max() + 1
        keys, cell = np.unique(groups * classes + codes, return_inverse=True)
        sizes = np.bincount(keys // classes)
        parts = {size: helmert(size, full=True) for size in np.unique(sizes)}
        mix = sparse.block_diag([parts[size] / np.sqrt(size) for size in sizes], "csr")
        mix.eliminate_zeros()
        within = np.diff(keys // classes, prepend=-1) == 0
        strata = np.where(np.repeat(sizes, sizes) == 1, keys % classes, classes + within)
        if np.sum(sizes > 1) < min(LEAST_MIXED, len(sizes) / 2):
            return cls((keys % classes)[~within], indicator(cell), mix[~within])
        return cls(strata, indicator(cell), mix)

    def weighted(self, levels: Array) -> Units:
        """Return units of equal variance, given each stratum's."""
        return replace(self, mix=sparse.diags(levels[self.strata] ** -0.5) @ self.mix)

    def apply(self, rows: Array) -> Array:
        """Turn the last axis from rows into units. A cell of nothing but NaN gives NaN."""
        if self.cells is None:
            return rows
        known = ~np.isnan(rows.T)
        with np.errstate(invalid="ignore"):
            return (self.mix @ (self.cells @ np.where(known, rows.T, 0) / (self.cells @ known))).T

    def back(self, vectors: Array) -> Array:
        """Return the weights on the rows that have the effect of these on the units."""
        if self.cells is None:
            return vectors
        return (self.cells.T @ (self.mix.T @ vectors.T / self.cells.getnnz(axis=1)[:, None])).T
