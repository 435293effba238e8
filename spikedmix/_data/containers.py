"""The one door: every container becomes a table, a matrix or a series, by its own conversion.

None of the other libraries is imported. Their objects are known by the methods that convert them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.typing import Matrix
from .table import Table, plain


@dataclass(frozen=True)
class Named:
    """A numeric matrix that no spreadsheet has touched, with the names that it has."""

    matrix: Matrix
    names: list[Any] | None
    index: pd.Index | None = None


def is_dask(data: Any) -> bool:
    """Tell whether it is a bare Dask array."""
    return hasattr(data, "to_delayed") and hasattr(data, "chunks")


def around_dask(data: Any) -> Any:
    """Take a Dask array out of AnnData or xarray, and return anything else as it is."""
    if hasattr(data, "var_names") and is_dask(data.X):
        return Named(data.X, data.var_names.tolist(), data.obs_names)
    if hasattr(data, "indexes") and is_dask(getattr(data, "data", None)) and data.ndim == 2:
        index, names = (data.indexes.get(dim) for dim in data.dims)
        return Named(data.data, None if names is None else names.tolist(), index)
    return data


def as_table(data: Any, annotations: bool = True) -> Table | None:
    """Return data that have column names as a table, and None for anything else.

    AnnData's `annotations` of the rows can be named in a formula, but are no part of ``.``.
    """
    if hasattr(data, "var_names") and hasattr(data, "obs"):
        stored = sparse.issparse(data.X)
        frame = _sparse_frame(data.X, data.obs_names, data.var_names) if stored else data.to_df()
        if not annotations or not data.obs.shape[1]:
            return Table(frame)
        return Table(pd.concat([data.obs, frame], axis=1), list(map(str, data.obs.columns)))
    data = _in_pandas(data)
    if isinstance(data, Mapping) and not sparse.issparse(data):
        values = {name: _in_pandas(column) for name, column in data.items()}
        data = pd.DataFrame(values if any(map(np.ndim, values.values())) else [values])
    elif getattr(getattr(data, "dtype", None), "names", None):
        data = pd.DataFrame(data)
    return Table(data) if isinstance(data, pd.DataFrame) else None


def as_series(values: Any) -> pd.Series | None:
    """Return one column of values in a plain dtype, or None if they are not one column."""
    values = _in_pandas(values)
    shape = values.shape if hasattr(values, "shape") else np.shape(values)
    if sparse.issparse(values) or not shape or shape[1:] not in ((), (1,)):
        return None
    if isinstance(values, pd.DataFrame):
        values = values.iloc[:, 0]
    return plain(pd.Series(np.ravel(values) if np.ndim(values) == 2 else values))


def has_index(data: Any) -> bool:
    """Tell whether the rows have labels of their own, which must match those of other data."""
    if hasattr(data, "dims") and hasattr(data, "indexes"):
        return next(iter(data.dims), None) in data.indexes
    return isinstance(data, pd.Series | pd.DataFrame) or hasattr(data, "obs_names")


def labelled_vector(data: Any) -> Any:
    """Return a row or column that carries labels as a series, and anything else as it is."""
    if len(getattr(data, "shape", ())) != 1 or (hasattr(data, "dims") and not has_index(data)):
        return data
    return _in_pandas(data)


def _in_pandas(data: Any) -> Any:
    if isinstance(data, np.ndarray) and hasattr(data, "design_info"):
        return pd.DataFrame(np.asarray(data), columns=data.design_info.column_names)
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()
    if isinstance(data, pd.DataFrame | pd.Series) or not hasattr(data, "to_pandas"):
        return data
    if hasattr(data, "dims") and len(data.dims) == 2 and data.dims[1] not in data.indexes:
        names = array_names(data.shape[1])
        return data.assign_coords({data.dims[1]: names}).to_pandas()
    converted = data.to_pandas()
    if type(data).__module__.startswith("polars"):
        # Unlike an Enum, a Categorical lists its values as they came, and declares no order.
        if isinstance(converted, pd.Series):
            return _sorted(converted) if str(data.dtype).startswith("Categorical") else converted
        for name, dtype in data.schema.items():
            if str(dtype).startswith("Categorical"):
                converted[name] = _sorted(converted[name])
    return converted


def _sorted(column: pd.Series) -> pd.Series:
    return column.cat.reorder_categories(sorted(column.cat.categories))


def array_names(count: int) -> list[str]:
    """Return the names of an array's columns."""
    return [f"x{at + 1}" for at in range(count)]


def _sparse_frame(matrix: Matrix, index: pd.Index, names: Sequence[Any]) -> pd.DataFrame:
    # Some releases of pandas would read the absent entries as NaN.
    columns = (c.array for _, c in pd.DataFrame.sparse.from_spmatrix(matrix).items())
    arrays = [pd.arrays.SparseArray(c.sp_values, c.sp_index, fill_value=0) for c in columns]
    return pd.DataFrame(dict(enumerate(arrays)), index, copy=False).set_axis(names, axis=1)
