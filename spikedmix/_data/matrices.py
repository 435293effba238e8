"""Numeric matrices, dense or sparse: reading them, and finding bad rows and constant columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.checks import listing
from .._core.typing import Array, Matrix
from .table import Table

LARGEST = 1e60  # fourth powers of larger numbers overflow


def array_names(count: int) -> list[str]:
    """Return the names of an array's columns."""
    return [f"x{at + 1}" for at in range(count)]


def as_table(data: Any) -> Table | None:
    """Return data that have column names as a table, and None for anything else."""
    if isinstance(data, Mapping) and not sparse.issparse(data):
        data = pd.DataFrame(data if any(map(np.ndim, data.values())) else [data])
    elif getattr(getattr(data, "dtype", None), "names", None):
        data = pd.DataFrame(data)
    elif not isinstance(data, pd.DataFrame) and hasattr(data, "to_pandas"):
        data = data.to_pandas()
    return Table(data) if isinstance(data, pd.DataFrame) else None


def as_matrix(data: Any, single_row: bool = False) -> Matrix:
    """Return unnamed data as a float matrix; a vector is one column, or one row if asked."""
    if sparse.issparse(data):
        return sparse.csr_matrix(data, dtype=float).tocoo().tocsr()  # sums repeated entries
    array = np.asarray(data)
    if array.ndim == 1:
        array = array[None] if single_row else array[:, None]
    if array.ndim != 2:
        raise ValueError(f"exog must have rows and columns, but its shape is {array.shape}.")
    if array.dtype.kind not in "biuf":
        names = array_names(array.shape[1])
        return Table(pd.DataFrame(array, columns=names)).numbers(names)
    if np.ma.is_masked(data):
        return np.where(np.ma.getmaskarray(data).reshape(array.shape), np.nan, array)
    return array.astype(float, copy=False)


def side_by_side(coded: Array, plain: Matrix) -> Matrix:
    """Join dense coded columns to plain ones, which stay sparse if they are."""
    if not coded.shape[1]:
        return plain
    if sparse.issparse(plain):
        return sparse.hstack([sparse.csr_matrix(coded), plain], format="csr")
    return np.hstack([coded, plain])


def count_where(matrix: Matrix, test: Callable[[Array], Array]) -> Array:
    """Count, in each column, the entries that pass a test which zero fails."""
    if sparse.issparse(matrix):
        return np.bincount(matrix.indices[test(matrix.data)], minlength=matrix.shape[1])
    return test(matrix).sum(axis=0)


def incomplete_rows(matrix: Matrix, names: Callable[[], Sequence[Any]]) -> Array:
    """Mark the rows that hold NaN, and refuse infinite values; one product if there are none."""
    with np.errstate(all="ignore"):
        sums = matrix @ np.ones(matrix.shape[1])
    suspect = ~(np.abs(sums) < LARGEST)
    if suspect.any():
        counts = count_where(matrix[suspect], lambda values: np.abs(values) >= LARGEST)
        if counts.any():
            raise ValueError(
                f"Column {listing(repr(name) for name, n in zip(names(), counts) if n)} has "
                f"infinite values, or values beyond {LARGEST:g}. Replace them; NaN drops the row."
            )
    return np.isnan(sums)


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
