"""Numeric matrices, dense or sparse: reading them, and finding bad rows and constant columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.checks import listing
from .._core.chunked import Chunked
from .._core.columns import LARGEST
from .._core.typing import Array, Matrix
from .containers import array_names, is_dask
from .table import Table

HELD = 2**21  # cells, from which a wide array of another type is not worth a copy


def as_matrix(data: Any, single_row: bool = False) -> Matrix:
    """Return unnamed data as a float matrix; a vector is one column, or one row if asked."""
    if sparse.issparse(data):
        return sparse.csr_matrix(data, dtype=float).tocoo().tocsr()  # sums repeated entries
    array = data if is_dask(data) else np.asarray(data)
    if array.ndim == 1:
        array = array[None] if single_row else array[:, None]
    if array.ndim != 2:
        raise ValueError(f"exog must have rows and columns, but its shape is {array.shape}.")
    if array.dtype.kind not in "biuf":
        names = array_names(array.shape[1])
        return Table(pd.DataFrame(array, columns=names)).numbers(names)
    if is_dask(array):
        return Chunked.of(array)
    if np.ma.is_masked(data):
        return np.where(np.ma.getmaskarray(data).reshape(array.shape), np.nan, array)
    return held(array, isinstance(data, np.memmap))


def held(matrix: Matrix, mapped: bool = False) -> Matrix:
    """Return numbers as doubles, or leave a large array of another type, or on disk, as it is."""
    n, p = matrix.shape
    if (mapped or matrix.dtype != float) and n * p >= HELD and p > n:
        return Chunked.of(matrix)
    return matrix.astype(float, copy=False)


def side_by_side(coded: Array, plain: Matrix) -> Matrix:
    """Join dense coded columns to plain ones, which stay sparse if they are."""
    if not coded.shape[1]:
        return plain
    if isinstance(plain, Chunked):
        return plain.after(coded)
    if sparse.issparse(plain):
        return sparse.hstack([sparse.csr_matrix(coded), plain], format="csr")
    return np.hstack([coded, plain])


def count_where(matrix: Matrix, test: Callable[[Array], Array]) -> Array:
    """Count, in each column, the entries that pass a test which zero fails."""
    if sparse.issparse(matrix):
        return np.bincount(matrix.indices[test(matrix.data)], minlength=matrix.shape[1])
    if isinstance(matrix, Chunked):
        return matrix.each(partial(count_where, test=test))
    return test(matrix).sum(axis=0)


def gap_counts(matrix: Matrix) -> Array:
    """Count the NaN in each row."""
    if not matrix.shape[1]:
        return np.zeros(matrix.shape[0], dtype=int)
    if isinstance(matrix, Chunked):
        return matrix.total(gap_counts)
    return count_where(
        sparse.csr_matrix(matrix.T) if sparse.issparse(matrix) else matrix.T, np.isnan
    )


def incomplete_rows(matrix: Matrix, names: Callable[[], Sequence[Any]]) -> Array:
    """Mark the rows that hold NaN, and refuse infinite values; one product if there are none."""
    if not matrix.shape[1] or (
        isinstance(matrix, Chunked) and np.all(np.abs(matrix.statistics[:2]) < LARGEST)
    ):
        return np.zeros(matrix.shape[0], dtype=bool)
    with np.errstate(all="ignore"):
        sums = matrix @ np.ones(matrix.shape[1])
    suspect = ~(np.abs(sums) < LARGEST)
    if suspect.any():
        counts = count_where(matrix[suspect], lambda values: np.abs(values) >= LARGEST)
        if counts.any():
            raise ValueError(
                f"Column {listing(repr(name) for name, n in zip(names(), counts) if n)} has "
                f"infinite values, or values beyond {LARGEST:g}. Replace them; NaN marks a gap."
            )
    return np.isnan(sums)
