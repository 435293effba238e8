"""Standardised columns behind one interface: dense, sparse, or read in chunks.

A column is handed out as a *row* of length n, so that picking columns copies contiguous memory.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from .chunked import Chunked, Job
from .linalg import blocks, cholesky, row_dots, weighted_products
from .threads import in_threads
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

    def times(self, factors: Array) -> Columns:
        """Return the columns times `factors`."""
        return self.in_memory().times(factors)

    def in_memory(self) -> Columns:
        """Return the columns in a form that is quick to read again and again."""
        return self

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
        return np.concatenate(list(self._by_block(function, per_column, 2**16)))

    def total(
        self, function: Callable[..., Array], *per_column: Array, cells: int = 2**16
    ) -> Array:
        """Add up what `each` would join, over blocks of so many `cells`."""
        return reduce(np.add, self._by_block(function, per_column, cells))

    def _by_block(
        self, function: Callable[..., Array], per_column: Sequence[Array], cells: int
    ) -> Iterable[Array]:
        parts = blocks(self.p, self.n, max(cells, 64 * self.n))
        return (function(self.take(part), *(v[part] for v in per_column)) for part in parts)

    def map(self, function: Callable[..., Any], jobs: Sequence[Job], label: str) -> Iterable[Any]:
        """Call ``function(columns, *arguments)`` for each job's rising columns, where they are."""

        def run(job: Job) -> Any:
            return function(self if len(job[0]) == self.p else self.subset(job[0]), *job[1])

        return in_threads(run, jobs, label)

    def transformed(self, function: Callable[[Array], Array]) -> Columns:
        """Return the columns as changed by a `function` that leaves them about standardised."""
        rows = np.empty((self.p, self.n))
        for part in blocks(self.p, self.n, 2**16):
            rows[part] = function(self.take(part))
        return DenseColumns(rows, np.zeros(self.p), np.ones(self.p))

    def kernel(self, weights: Array | None = None) -> Array:
        """Return the n x n matrix ``Z diag(weights**2) Z'``."""
        return self.total(_kernel, *([] if weights is None else [weights]), cells=2**21)

    def kernel_times(self, vectors: Array) -> Array:
        """Return ``vectors @ Z @ Z.T``."""
        return self.combine(self.dot(vectors))

    def root(self, weights: Array) -> Array:
        """Return at most n coordinates of the rows that keep their distances under `weights`.

        For wide data this is a Cholesky factor. Centred rows are singular, so all are shifted.
        """
        if self.p <= self.n:
            return self.take(slice(None)).T * weights
        kernel = self.kernel(weights)
        return cholesky(kernel + np.median(np.diag(kernel)) / self.n)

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


class ChunkedColumns(Columns):
    """Columns that are standardised block by block, as they are read from their `source`.

    Each block is then passed through `change`, if there is one.
    """

    def __init__(
        self, source: Chunked, change: Callable[[Array], Array] | None = None, dtype: type = float
    ) -> None:
        self.source, self._change, self._dtype = source, change, dtype
        (self.n, self.p), self.mean, self.scale = (
            source.shape,
            source.statistics.mean,
            source.statistics.scale,
        )

    def _reading(self, function: Callable[..., Array]) -> Callable[..., Array]:
        return partial(_read, self._dtype, self._change, function)

    def take(self, index: Array | slice) -> Array:
        places, inverse = np.unique(np.arange(self.p)[index], return_inverse=True)
        block = self.source[:, places].toarray()
        return self._reading(np.asarray)(block, self.mean[places], self.scale[places])[inverse]

    def each(self, function: Callable[..., Array], *per_column: Array) -> Array:
        return self.source.each(self._reading(function), self.mean, self.scale, *per_column)

    def total(
        self, function: Callable[..., Array], *per_column: Array, cells: int = 2**16
    ) -> Array:
        work = self._reading(function)
        return self.source.total(work, self.mean, self.scale, *per_column, cells=cells)

    def map(self, function: Callable[..., Any], jobs: Sequence[Job], label: str) -> Iterable[Any]:
        jobs = [(index, (self.mean[index], self.scale[index], *rest)) for index, rest in jobs]
        return self.source.map(partial(_on_block, function), jobs, label)

    def dot(self, vectors: Array) -> Array:
        return self.each(partial(_products, vectors.astype(self._dtype))).T

    def combine(self, weights: Matrix) -> Array:
        return self.total(_combined, weights.T)

    def kernel_times(self, vectors: Array) -> Array:
        return self.total(partial(_kernel_times, vectors.astype(self._dtype)))

    def subset(self, index: Array, order: Array | None = None) -> Columns:
        if order is not None or np.any(np.diff(index) <= 0):
            return self.in_memory().subset(index, order)
        return ChunkedColumns(self.source[:, index], self._change, self._dtype)

    def transformed(self, function: Callable[[Array], Array]) -> Columns:
        return ChunkedColumns(self.source, function)

    def in_memory(self) -> Columns:
        return DenseColumns(self.take(slice(None)), self.mean, self.scale)

    def matrix(self) -> Matrix:
        return self.source

    def _in_single_precision(self) -> Columns:
        exact = np.all(np.abs(self.mean) < 100 * self.scale)  # or centring would cancel its digits
        return ChunkedColumns(self.source, self._change, np.float32 if exact else float)


def _read(
    dtype: type,
    change: Any,
    function: Callable[..., Array],
    block: Array,
    mean: Array,
    scale: Array,
    *rest: Array,
) -> Array:
    rows: Array = block.astype(dtype).T
    rows -= mean.astype(dtype)[:, None]
    rows *= (1 / scale).astype(dtype)[:, None]
    return function(change(rows) if change else rows, *rest)


def _on_block(
    function: Callable[..., Any], block: Array, mean: Array, scale: Array, *rest: Any
) -> Any:
    return function(DenseColumns(_centred(block, mean, scale)[0], mean, scale), *rest)


def _products(vectors: Array, rows: Array) -> Array:
    return rows @ vectors.T


def _combined(rows: Array, weights: Array) -> Array:
    return weights.T @ rows


def _kernel_times(vectors: Array, rows: Array) -> Array:
    return (vectors @ rows.T @ rows).astype(float)


def _kernel(rows: Array, weights: Array | None = None) -> Array:
    rows = rows if weights is None else rows * weights[:, None]
    return rows.T @ rows


def dense(matrix: Matrix) -> Array:
    """Return any kind of matrix as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def varying_columns(matrix: Matrix) -> Array:
    """Mark the columns that differ between rows by more than rounding."""

    def spans(low: Array, high: Array) -> Array:
        return high - low > 1e-14 * np.abs(high) + 1 / LARGEST

    def varies(part: Matrix) -> Array:
        return spans(dense(part.min(axis=0)).ravel(), dense(part.max(axis=0)).ravel())

    if isinstance(matrix, Chunked):
        return spans(*matrix.statistics[:2])
    varying = varies(matrix[:4].copy())  # a copy lies by row, which is quicker here
    if not varying.all():
        varying[~varying] = varies(matrix[:, ~varying])
    return varying


def standardized(matrix: Matrix) -> Columns:
    """Standardise an n x p matrix without constant columns (divisor n). Chunks are not copied."""
    n, p = matrix.shape
    if isinstance(matrix, Chunked):
        return ChunkedColumns(matrix) if p > n else ChunkedColumns(matrix).in_memory()
    mean = np.asarray(matrix.mean(axis=0)).ravel()
    if sparse.issparse(matrix):
        stored = sparse.csr_matrix(matrix.T, dtype=float, copy=True)
        counts = np.diff(stored.indptr)
        owner = np.repeat(np.arange(p), counts)
        squares = np.bincount(owner, (stored.data - mean[owner]) ** 2, p) + (n - counts) * mean**2
        scale = np.sqrt(squares / n)
        stored.data /= scale[owner]
        return SparseColumns(stored, mean, scale)
    rows, scale = _centred(matrix, mean, None)
    return DenseColumns(rows, mean, scale)


def _centred(matrix: Array, mean: Array, known: Array | None) -> tuple[Array, Array]:
    """Return the standardised columns as rows, and their scale, which may be `known`."""
    n, p = matrix.shape
    rows, scale = np.empty((p, n)), np.empty(p)
    for part in blocks(p, min(n, 1024), 2**16):  # a transpose in tiles stays in cache
        for strip in blocks(n, 1, 512):
            np.subtract(matrix[strip, part].T, mean[part, None], out=rows[part, strip])
        scale[part] = (
            np.sqrt(row_dots(rows[part], rows[part]) / n) if known is None else known[part]
        )
        rows[part] *= 1 / scale[part, None]
    return rows, scale
