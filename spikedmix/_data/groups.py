"""Groups of related rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import dense
from .._core.groups import group_counts
from .._core.typing import Array
from .containers import as_series, has_index
from .levels import check_spellings
from .prepare import Layout, Rows
from .table import Table
from .text import quoted


def encode_groups(groups: Any, layout: Layout, rows: Rows, least: int) -> Array | None:
    """Number the groups of the rows used, given as a column's name or as one value a row."""
    if groups is None:
        return None
    values = _aligned(groups, rows)
    if values.isna().any():
        raise ValueError(
            f"groups is missing in {values.isna().sum():,} rows. Fill it in or drop them."
        )
    numbers, names = pd.factorize(values)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        check_spellings("groups", names, case=False)
    if (name := _as_predictor(values, numbers, layout, rows)) is not None:
        fix = f"Add `- {quoted(name)}` to the formula" if layout.formula else "Drop it from exog"
        raise ValueError(f"The groups column {name!r} is also a predictor. {fix}.")
    spans = group_counts(rows.codes, numbers, rows.codes.max() + 1)
    if len(names) < least or min(spans) < 2:
        raise ValueError(
            f"groups needs at least {least} groups, and each class in at least two. There are "
            f"{len(names)}, and one class is in {min(spans)}."
        )
    return numbers if len(names) < len(numbers) else None


def _aligned(groups: Any, rows: Rows) -> pd.Series:
    """Return the value of each row that is used."""
    if isinstance(groups, str):
        if rows.frame is None:
            raise ValueError("groups can name a column only of a frame. Pass one value a row.")
        return Table(rows.frame).column(groups).iloc[rows.source]
    values = as_series(groups)
    if values is None:
        raise ValueError("groups must have one value for each row.")
    if has_index(groups) and rows.frame is not None and not values.index.equals(rows.given):
        if not (values.index.is_unique and rows.index.isin(values.index).all()):
            raise ValueError(
                "The index of groups differs from the data's. Align it, or pass an array."
            )
        return values.loc[rows.index]
    if len(values) == len(rows.given):
        return values.iloc[rows.source]
    if len(values) != len(rows.source):
        raise ValueError(f"groups has {len(values):,} values for {len(rows.given):,} rows.")
    return values


def _as_predictor(values: pd.Series, numbers: Array, layout: Layout, rows: Rows) -> str | None:
    """Find the groups among the columns that were not asked for by name.

    They are known by their name, their numbers or, in a factor, the same split of the rows.
    """
    design = layout.design
    factors = [variable.name for variable in design.variables if not variable.expression]
    found = [str(values.name)] * (values.name in (*factors, *(design.plain or ())))
    for name in factors if rows.frame is not None else ():
        own = pd.factorize(Table(rows.frame).column(name).iloc[rows.source])[0]
        found += [name] * np.array_equal(own, numbers)
    given = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(dtype=float)
    same = np.arange(len(design.coded_names), rows.matrix.shape[1])
    for row in np.argsort(-np.abs(given)):
        if not len(same):
            break
        same = same[dense(rows.matrix[[row]][:, same])[0] == given[row]]
    found += [str(design.names[at]) for at in same]
    return next((name for name in found if name not in rows.named), None)
