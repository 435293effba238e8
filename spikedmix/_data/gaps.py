"""What becomes of incomplete rows: they are refused, dropped, or kept to be filled."""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import takewhile

import numpy as np

from .._core.checks import MissingRowsWarning, check_choice, listing
from .._core.chunked import Chunked
from .._core.typing import Array, Matrix
from .matrices import count_where, gap_counts, incomplete_rows

MOST_DROPPED = 0.1  # of the usable rows, under "auto"


def mostly_empty(gaps: Array, columns: int) -> Array:
    """Mark the rows that have too few of so many `columns` to be filled, given their `gaps`."""
    return gaps > columns / 2


def rows_to_keep(
    gaps: dict[str, Array],
    matrix: Matrix,
    names: Callable[[], list[str]],
    fillable: Array,
    missing: str,
) -> tuple[Array, bool]:
    """Mark the rows to keep, tell the user about the others, and say whether to fill the gaps.

    `gaps` marks what is missing outside the `matrix`, the label first. Of its columns, only the
    `fillable` ones can be filled.
    """
    check_choice("missing", missing, ("auto", "impute", "drop", "raise", "none"))
    unlabelled = next(iter(gaps.values()))
    if not len(unlabelled):
        raise ValueError("The data have no rows.")
    outside = np.any([*gaps.values()], axis=0)
    lost, fill = (
        outside | incomplete_rows(matrix, names),
        bool(missing == "impute" and fillable.any()),
    )
    if lost.any() and missing in ("auto", "impute") and fillable.any():
        beyond = outside | (gap_counts(matrix[:, ~fillable]) > 0)
        beyond |= mostly_empty(gap_counts(matrix[:, fillable]), fillable.sum())
        if fill := fill or bool(np.sum(lost & ~beyond) > MOST_DROPPED * np.sum(~beyond)):
            lost = beyond
    if fill:
        _check_fillable(matrix[~lost], names)
    if not lost.any():
        return ~lost, fill
    counts = Counter({key: int(gap.sum()) for key, gap in gaps.items()})
    counts.update(dict(zip(names(), count_where(matrix[lost], np.isnan).tolist())))
    blame = listing(f"{key!r} ({count:,})" for key, count in counts.most_common() if count)
    found = f"{lost.sum():,} of {len(lost):,} rows have missing values, in {blame}."
    if missing in ("raise", "none"):
        raise ValueError(f'{found} Fill them in, or pass missing="drop" or "impute".')
    labelled, left = np.sum(~unlabelled), np.sum(~lost)
    if not left or left < min(max(10, labelled / 4), labelled):
        raise ValueError(
            f"Too few complete rows are left: {found} Leave those columns out, or fill them in."
        )
    warnings.warn(f"{found} They were dropped.", MissingRowsWarning, stacklevel=_users_level())
    return ~lost, fill


def _check_fillable(matrix: Matrix, names: Callable[[], list[str]]) -> None:
    if isinstance(matrix, Chunked) and matrix.is_remote:
        raise ValueError(
            'Gaps in a Dask array cannot be filled. Fill them first, or pass missing="drop".'
        )
    empty = count_where(matrix, np.isnan) == matrix.shape[0]
    if matrix.shape[0] and empty.any():
        blamed = listing(repr(name) for name, lacks in zip(names(), empty) if lacks)
        raise ValueError(f"There are only missing values in {blamed}. Leave such columns out.")


def _users_level() -> int:
    """Return the stack level of the first caller outside this package."""
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    return sum(1 for _ in takewhile(lambda name: name.startswith("spikedmix."), modules))
