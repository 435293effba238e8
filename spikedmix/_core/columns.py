"""Standardised columns behind one interface, dense or sparse.

A column is handed out as a *row* of length n, so that picking columns copies contiguous memory.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from .linalg import blocks, row_dots, weighted_products
from .typing import Array, Matrix

LARGEST = 1e60  # fourth powers of larger numbers overflow
LARGE = 2**18  # numbers, from which single precision pays for its copy


class Columns(ABC):
    """An n x p matrix Z whose columns have mean 0 and variance 1."""

    n: int
    p: int
    mean: Array
    scale: Array

    @abstractmethod
    def take(self, index: Array | slice) -> Array:
        """Return the chosen columns as dense rows. The result must not be modified."""

    @abstractmethod
    def dot(self, vectors: Array) -> Array:
        """Return ``vectors @ Z`` for vectors of length n."""

    @abstractmethod
    def combine(self, weights: Matrix) -> Array:
        """Return ``weights @ Z.T`` for weights of length p, dense or sparse."""

    @abstractmethod
    def subset(self, index: Array, order: Array | None = None) -> Columns:
        """Return the chosen columns as a new matrix, with the rows in `order` if it is given."""

    @abstractmethod
    def times(self, factors: Array) -> Columns:
        """Return the columns times `factors`."""

    def matrix(self) -> Matrix:
        """Return the n x p data in their own units."""
        return self.take(slice(None)).T * self.scale + self.mean

    @abstractmethod
    def _in_single_precision(self) -> Columns: ...

    @cached_property
    def rough(self) -> Columns:
        """A copy in single precision, which is twice as fast and enough for searching."""
        return self._in_single_precision()

    @property
    def is_large(self) -> bool:
        """Whether `rough` is worth making."""
        return self.n * self.p >= LARGE

    def with_ones(self, index: Array) -> Array:
        """Return a row of ones above the chosen columns."""
        rows = self.take(index)
        return np.concatenate([np.ones((1, self.n), rows.dtype), rows])

    def each(self, function: Callable[..., Array], *per_column: Array) -> Array:
        """Join ``function(rows, *values)`` over blocks of columns and their `per_column` values."""
        parts = blocks(self.p, self.n, max(2**16, 64 * self.n))
        return np.concatenate(
            [function(self.take(part), *(values[part] for values in per_column)) for part in parts]
        )

    def kernel(self, weights: Array | None = None) -> Array:
        """Return the n x n matrix ``Z diag(weights**2) Z'``."""
        total = np.zeros((self.n, self.n))
        for block in blocks(self.p, self.n, 2**22):
            rows = self.take(block) if weights is None else self.take(block) * weights[block, None]
            total += rows.T @ rows
        return total

    def root(self, weights: Array) -> Array:
        """Return a matrix of at most n columns whose rows have the products of `kernel`."""
        if self.p <= self.n:
            return self.take(slice(None)).T * weights
        values, vectors = np.linalg.eigh(self.kernel(weights))
        return vectors * np.sqrt(np.maximum(values, 0))

    def weighted_gram(self, weights: Array) -> Array:
        """Return the p x p matrix ``Z' diag(weights) Z``."""
        parts = blocks(self.p, self.n, 2**22)
        return np.vstack([self.dot(self.take(block) * weights) for block in parts])

    @cached_property
    def gram(self) -> Array:
        """The p x p matrix Z'Z, for use when it is not much larger than Z."""
        return self.weighted_gram(np.ones(self.n))


class DenseColumns(Columns):
    """Columns held as a p x n array."""

    def __init__(self, rows: Array, mean: Array, scale: Array) -> None:
        self.rows, self.mean, self.scale = rows, mean, scale
        self.p, self.n = rows.shape

    @cached_property
    def gram(self) -> Array:
        return self.rows @ self.rows.T

    def weighted_gram(self, weights: Array) -> Array:
        return weighted_products(self.rows, weights)

    def take(self, index: Array | slice) -> Array:
        return self.rows[index]

    def with_ones(self, index: Array) -> Array:
        rows = np.empty((len(index) + 1, self.n), self.rows.dtype)
        rows[0] = 1
        self.rows.take(index, axis=0, out=rows[1:], mode="clip")  # this mode needs no second copy
        return rows

    def times(self, factors: Array) -> Columns:
        rows = self.rows * factors.astype(self.rows.dtype)[:, None]
        return DenseColumns(rows, self.mean, self.scale / factors)

    def _in_single_precision(self) -> Columns:
        return DenseColumns(self.rows.astype(np.float32), self.mean, self.scale)

    def dot(self, vectors: Array) -> Array:
        return vectors.astype(self.rows.dtype, copy=False) @ self.rows.T

    def combine(self, weights: Matrix) -> Array:
        return weights.astype(self.rows.dtype, copy=False) @ self.rows

    def subset(self, index: Array, order: Array | None = None) -> Columns:
        rows = self.rows[index]
        if order is not None:
            for part in blocks(len(rows), self.n, 2**15):
                rows[part] = rows[part].take(order, axis=1, mode="clip")
        return DenseColumns(rows, self.mean[index], self.scale[index])


class SparseColumns(Columns):
    """Columns held as a scaled p x n sparse matrix, and centred only as they are used."""

    def __init__(self, rows: sparse.csr_matrix, mean: Array, scale: Array) -> None:
        self.rows, self.mean, self.scale = rows, mean, scale
        self.p, self.n = rows.shape
        self._offset = (mean / scale).astype(rows.dtype)

    def take(self, index: Array | slice) -> Array:
        return self.rows[index].toarray() - self._offset[index, None]

    def dot(self, vectors: Array) -> Array:
        centred = vectors - vectors.mean(axis=-1, keepdims=True)
        return (self.rows @ centred.T.astype(self.rows.dtype)).T

    def times(self, factors: Array) -> Columns:
        rows = sparse.diags(factors.astype(self.rows.dtype)) @ self.rows
        return SparseColumns(rows, self.mean, self.scale / factors)

    def _in_single_precision(self) -> Columns:
        # Centring cancels most of the digits of a column that lies far from zero.
        dtype = np.float32 if np.abs(self._offset).max() < 10 else float
        return SparseColumns(self.rows.astype(dtype), self.mean, self.scale)

    def combine(self, weights: Matrix) -> Array:
        product = weights @ self.rows
        dense = product.toarray() if sparse.issparse(product) else product
        return dense - np.asarray(weights @ self._offset)[..., None]

    def subset(self, index: Array, order: Array | None = None) -> Columns:
        rows = self.rows[index] if order is None else self.rows[index][:, order].sorted_indices()
        return SparseColumns(rows, self.mean[index], self.scale[index])

    def matrix(self) -> Matrix:
        return sparse.csr_matrix(self.rows.T @ sparse.diags(self.scale))


def varying_columns(matrix: Matrix) -> Array:
    """Mark the columns that differ between rows by more than rounding."""

    def varies(part: Matrix) -> Array:
        high, low = part.max(axis=0), part.min(axis=0)
        if sparse.issparse(part):
            high, low = high.toarray().ravel(), low.toarray().ravel()
        return high - low > 1e-14 * np.abs(high) + 1 / LARGEST

    varying = varies(matrix[:4].copy())  # a copy lies by row, which is quicker here
    if not varying.all():
        varying[~varying] = varies(matrix[:, ~varying])
    return varying


def standardized(matrix: Matrix) -> Columns:
    """Copy an n x p matrix without constant columns into standardised form (divisor n)."""
    n, p = matrix.shape
    mean = np.asarray(matrix.mean(axis=0)).ravel()
    if sparse.issparse(matrix):
        stored = sparse.csr_matrix(matrix.T, dtype=float, copy=True)
        counts = np.diff(stored.indptr)
        owner = np.repeat(np.arange(p), counts)
        squares = np.bincount(owner, (stored.data - mean[owner]) ** 2, p) + (n - counts) * mean**2
        scale = np.sqrt(squares / n)
        stored.data /= scale[owner]
        return SparseColumns(stored, mean, scale)
    rows, scale = np.empty((p, n)), np.empty(p)
    for part in blocks(p, min(n, 1024), 2**16):  # a transpose in tiles stays in cache
        for strip in blocks(n, 1, 512):
            np.subtract(matrix[strip, part].T, mean[part, None], out=rows[part, strip])
        scale[part] = np.sqrt(row_dots(rows[part], rows[part]) / n)
        rows[part] *= 1 / scale[part, None]
    return DenseColumns(rows, mean, scale)
