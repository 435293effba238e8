"""Eigenvalues of a symmetric matrix at once, and its eigenvectors only as far as they are used.

A large matrix is reduced to a tridiagonal one, which is a third of a full decomposition's work.
Vectors stay in that frame, and whatever meets them is rotated instead. That needs SciPy's BLAS,
whose idle threads would slow NumPy's, so it pays only on one thread.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .._core.threads import blas_threads
from .._core.typing import Array

LARGE = 500  # rows, from which the saving outweighs the extra calls
LEADING = 64  # vectors that can be had without the others


class Eigen:
    """The `values` of a symmetric matrix, the largest first, and its vectors on demand."""

    def __init__(self, matrix: Array) -> None:
        self._reduced = len(matrix) >= LARGE and blas_threads() == 1
        if self._reduced:
            room = int(lapack.dsytrd_lwork(len(matrix), lower=1)[0])
            packed, main, side, self._tau, _ = lapack.dsytrd(matrix.T, lower=1, lwork=room)
            unit = np.abs(main).max() or 1.0  # some tridiagonal solvers fail on extreme scales
            self._bands = main / unit, side / unit
            self._reflectors = np.asfortranarray(packed[1:, :-1])
            values = unit * linalg.eigvalsh_tridiagonal(*self._bands, lapack_driver="sterf")
        else:
            values, self._all = np.linalg.eigh(matrix)
        self.values = values[::-1]

    def vectors(self, index: Array) -> Array:
        """Return the chosen vectors as rows, in the frame."""
        few = self._reduced and np.all(index < LEADING)
        return (self._leading if few else self._all).T[::-1][index]

    def into_frame(self, rows: Array) -> Array:
        """Rotate one vector, or a row for each, into the frame."""
        return self._rotate(rows, "T")

    def out_of_frame(self, rows: Array) -> Array:
        """Rotate them back."""
        return self._rotate(rows, "N")

    @cached_property
    def _all(self) -> Array:
        return linalg.eigh_tridiagonal(*self._bands)[1]

    @cached_property
    def _leading(self) -> Array:
        places = len(self.values) - LEADING, len(self.values) - 1
        return linalg.eigh_tridiagonal(*self._bands, select="i", select_range=places)[1]

    def _rotate(self, rows: Array, way: str) -> Array:
        if not self._reduced or not rows.size:
            return rows
        each = np.atleast_2d(rows)
        room = 64 * len(each) + 8192
        rest = lapack.dormqr("L", way, self._reflectors, self._tau, each[:, 1:].T, room)[0]
        return np.hstack([each[:, :1], rest.T]).reshape(rows.shape)
