"""Covariates that are named after the fit."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Array
from .prepare import Layout, Rows
from .table import Table
from .text import check_text_column


def find_covariates(names: Any, layout: Layout, rows: Rows) -> tuple[Array, Array]:
    """Mark the varying columns that are named; code the names that only the table has, as rows."""
    design, others = layout.design, [np.empty((0, len(rows.codes)))]
    marked = np.zeros(len(design.varying), dtype=bool)
    table = None if rows.frame is None else Table(rows.frame)
    for name in names if pd.api.types.is_list_like(names) else [names]:
        if table and str(name) in table.position and not design.called(name):
            others.append(_coded(name, table.column(str(name)).iloc[rows.source]))
        else:
            marked |= design.find([name], "adjust")
    return marked[design.varying], np.vstack(others)


def _coded(name: Any, values: pd.Series) -> Array:
    if values.isna().any() or values.isin([-np.inf, np.inf]).any():
        raise ValueError(
            f"The covariate {name!r} is missing or infinite in some rows. Fill it in, or drop them."
        )
    if values.dtype.kind in "biuf":
        return values.to_numpy(dtype=float)[None]
    check_text_column(name, values, "leave it out of adjust")
    return pd.get_dummies(values, drop_first=True, dtype=float).to_numpy().T
