"""A user's frame, read by column name whatever its dtypes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from .._core.checks import listing, suggestion
from .._core.typing import Array, Matrix
from .text import check_text_column, not_a_measurement

UNNAMED = re.compile(r"\n(Unnamed: \d+)$", re.MULTILINE)
IDENTIFIER = re.compile(r"(?i:(.*[_. ])?(id|index|row|no)|level_0)|.*[a-z]I[Dd]")
COUNTER = re.compile(
    r"(?i)(sample|subject|patient|case|record|obs|number|num|nr|n|#)[_. ]?(n\w*|#)?"
)
NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


class Table:
    """A frame whose columns are addressed by the text of their names.

    The columns set `aside` are used only where they are named.
    """

    def __init__(self, frame: pd.DataFrame, aside: Sequence[str] = ()) -> None:
        self.frame, self.aside = frame, aside
        self.labels: list[Any] = frame.columns.tolist()
        self._all_text = set(map(type, self.labels)) == {str}
        self.keys = self.labels if self._all_text else list(map(str, self.labels))
        self.position = dict(zip(self.keys, range(len(self.keys))))
        self.repeated: set[str] = set()
        if len(self.position) < len(self.keys):
            self.repeated = {key for at, key in enumerate(self.keys) if self.position[key] != at}

    def _check_unique(self, keys: Sequence[str]) -> None:
        if self.repeated and (twice := sorted(self.repeated.intersection(keys))):
            raise ValueError(f"Several columns are named {listing(map(repr, twice))}. Rename them.")

    def names(self, places: Array) -> tuple[list[str], list[Any]]:
        """Return the keys of some columns, and their labels as text or numbers."""
        run = _as_slice(places)
        keys = self.keys[run] if run else [self.keys[place] for place in places.tolist()]
        self._check_unique(keys)
        if self._all_text:
            return keys, keys
        labels = (self.labels[place] for place in places.tolist())
        return keys, [x if isinstance(x, str | int | float) else str(x) for x in labels]

    def locate(self, keys: Sequence[str]) -> Array:
        """Return the positions of columns, or say which are absent or ambiguous."""
        self._check_unique(keys)
        places = self.find(keys)
        if np.any(places < 0):
            raise self.lacks([key for key in keys if key not in self.position])
        return places

    def find(self, keys: Sequence[Any]) -> Array:
        """Return the position of each key, or -1."""
        start = self.position.get(keys[0], 0) if keys else 0
        if keys == self.keys[start : start + len(keys)]:  # far quicker than looking each up
            return np.arange(start, start + len(keys))
        return np.fromiter(map(self.position.get, keys, repeat(-1)), int, len(keys))

    def lacks(self, keys: Sequence[str]) -> ValueError:
        """Return the error for absent columns, with the likeliest cause."""
        hint = suggestion(keys[0], self.keys)
        if len(self.keys) < 3 and any(re.search(r"[;\t|,]", key) for key in self.keys):
            hint = " The header was not split into columns: read the file with the right sep=."
        elif len(self.keys) == 1 or len(_unnamed(self.keys)) > len(self.keys) / 3:
            hint = " A title row may stand above the header: read the file with skiprows=."
        elif not isinstance(self.frame.index, pd.RangeIndex) and keys[0] in self.frame.index.names:
            hint = " It is in the index: call reset_index()."
        elif all(re.fullmatch(r"[-\d.e]+", key) for key in self.keys[1:]):
            hint += " If the first row of data became the header, read the file with names=."
        return ValueError(f"The data have no column {listing(map(repr, keys))}.{hint}")

    def column(self, key: str) -> pd.Series:
        """Return a column in a plain dtype, with blank text as missing."""
        return plain(self.frame.iloc[:, self.locate([key])[0]])

    @cached_property
    def _dtypes(self) -> tuple[Array, list[Any]]:
        dtypes = self.frame.dtypes.to_numpy()
        identities = np.fromiter(map(id, dtypes), np.uint64, len(dtypes))
        _, first, codes = np.unique(identities, return_index=True, return_inverse=True)
        return codes, list(dtypes[first])

    def has_dtype(self, test: Callable[[Any], bool]) -> Array:
        """Tell for each column whether its dtype passes `test`."""
        codes, dtypes = self._dtypes
        return np.array([test(dtype) for dtype in dtypes], dtype=bool)[codes]

    @cached_property
    def kinds(self) -> Array:
        """For each column, "f" if it holds numbers, "b" if booleans, and otherwise "O"."""
        kinds = np.where(self.has_dtype(_is_number), "f", "O")
        kinds[self.has_dtype(_is_boolean)] = "b"
        for at in np.flatnonzero(self.has_dtype(types.is_object_dtype)):
            dtype = plain(self.frame.iloc[:, at]).dtype
            kinds[at] = "b" if _is_boolean(dtype) else "f" if _is_number(dtype) else "O"
        return kinds

    def numbers(self, keys: Sequence[str]) -> Matrix:
        """Return numeric columns as one matrix, sparse if most of them are.

        It holds doubles, unless all the columns have one other numeric type.
        """
        return self.numbers_at(self.locate(keys))

    def numbers_at(self, at: Array) -> Matrix:
        """Return the same as `numbers`, for the columns at the given positions."""
        for bad in at[self.kinds[at] == "O"]:
            if self.column(self.keys[bad]).notna().any():
                check_text_column(self.labels[bad], self.column(self.keys[bad]), None)
                raise ValueError(
                    f"Column {self.labels[bad]!r} should hold numbers, but holds "
                    f"{self.column(self.keys[bad]).dropna().iloc[0]!r}."
                )
        if self.has_dtype(_is_native)[at].all():
            alike = len(np.unique(self._dtypes[0][at])) == 1 and self.kinds[at[0]] == "f"
            chosen = self.frame.iloc(axis=1)[_as_slice(at) or at]  # [:, at] takes a further pass
            return chosen.to_numpy(dtype=None if alike else float)
        block = self.frame.iloc[:, at]
        stored = self.has_dtype(lambda d: isinstance(d, pd.SparseDtype) and d.fill_value == 0)[at]
        if stored.mean() > 0.5:
            parts = [block.iloc[:, stored].sparse.to_coo(), self.numbers_at(at[~stored])]
            joined = sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr", float)
            return joined[:, np.argsort(np.argsort(~stored, kind="stable"))]
        matrix = np.empty(block.shape, order="F")
        for place, (_, column) in enumerate(block.items()):
            column = column if _is_number(column.dtype) else plain(column)
            matrix[:, place] = column.to_numpy(dtype=float, na_value=np.nan)
        return matrix

    @staticmethod
    def check_unasked(
        keys: Sequence[str], matrix: Matrix, named: set[str], removal: Callable[[str], str]
    ) -> None:
        """Refuse row numbers and identifiers among numeric columns that are not `named`."""
        for key in sorted(set(_unnamed(keys)) - named):
            reason = "has no header, like a saved index or a stray spreadsheet cell"
            raise not_a_measurement(key, reason, removal(key))
        if sparse.issparse(matrix) or len(matrix) < 12:
            return
        whole = np.arange(matrix.shape[1])
        for row in matrix[:12]:
            whole = whole[np.isnan(row[whole]) | (row[whole] == np.round(row[whole]))]
        for at in whole[(np.diff(np.sort(matrix[:12, whole], axis=0), axis=0) != 0).all(axis=0)]:
            values = matrix[:, at][np.isfinite(matrix[:, at])]
            if keys[at] in named or len(values) < 12 or len(np.unique(values)) < len(values):
                continue
            if IDENTIFIER.fullmatch(keys[at]) or (
                COUNTER.fullmatch(keys[at]) and np.all(np.diff(values) == 1)
            ):
                reason = "numbers the rows, like an identifier"
                raise not_a_measurement(keys[at], reason, removal(keys[at]))


def plain(column: pd.Series) -> pd.Series:
    """Convert nullable, Arrow and object columns to NumPy dtypes, with blank text as missing."""
    if hasattr(getattr(column.dtype, "pyarrow_dtype", None), "index_type"):  # a dictionary
        column = (
            column.array.__arrow_array__().to_pandas().set_axis(column.index).rename(column.name)
        )
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        blank = [
            level for level in dtype.categories if isinstance(level, str) and not level.strip()
        ]
        return column.cat.remove_categories(blank) if blank else column
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return column
    if _is_number(dtype):
        whole = types.is_integer_dtype(dtype) and not column.isna().any()
        values = column.to_numpy(dtype=int) if whole else column.to_numpy(float, na_value=np.nan)
        return pd.Series(values, column.index, name=column.name)
    values = column.to_numpy(dtype=object, copy=True)
    values[pd.isna(values)] = np.nan
    values[[isinstance(value, str) and not value.strip() for value in values]] = np.nan
    kind = types.infer_dtype(values, skipna=True)
    target = float if kind in NUMERIC_OBJECTS else "boolean" if kind == "boolean" else object
    converted = pd.Series(values, column.index, name=column.name, dtype=object).astype(target)
    return converted.astype(bool) if kind == "boolean" and converted.notna().all() else converted


def complete(column: pd.Series, keep: Array) -> pd.Series:
    """Return the kept labels or levels, in the dtype that they would have had without gaps."""
    kept = column[keep]
    if isinstance(column.dtype, pd.BooleanDtype):
        return kept.astype(bool)
    if column.dtype.kind == "f" and column.isna().any() and np.all(np.abs(kept) < 2**53):
        return kept.astype(int) if np.all(kept == np.round(kept)) else kept
    return kept


def _unnamed(keys: Sequence[str]) -> list[str]:
    """Return the names that pandas made up for columns without a header."""
    return UNNAMED.findall("\n" + "\n".join(keys))


def _as_slice(places: Array) -> slice | None:
    """Return consecutive positions as a slice, which is taken without a copy."""
    return (
        slice(places[0], places[-1] + 1) if len(places) and np.all(np.diff(places) == 1) else None
    )


def _is_native(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind != "O"


def _is_boolean(dtype: Any) -> bool:
    return not isinstance(dtype, pd.CategoricalDtype) and types.is_bool_dtype(dtype)


def _is_number(dtype: Any) -> bool:
    return types.is_numeric_dtype(dtype) and dtype.kind not in "bc"
