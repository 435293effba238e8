"""The training rows as markers and signals need them."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.columns import Columns
from .._core.typing import Array


@dataclass(frozen=True)
class Study:
    """The varying columns, and each row's class and group.

    `terms` numbers each column's term, and `free` marks the covariates. `gaps` marks the cells that
    were filled, a row for each column.
    """

    columns: Columns
    codes: Array
    groups: Array | None
    terms: Array
    free: Array
    gaps: Array | None = None
