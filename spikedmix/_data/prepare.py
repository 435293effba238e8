"""From what a user passes to checked labels and columns. Both models start here."""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.checks import MissingRowsWarning, check_choice, listing
from .._core.typing import Array, Matrix
from .coding import Variable, code_terms, learn_variable
from .design import Design
from .expressions import Expression
from .formula import Code, Factor, Formula, parse_terms, split_formula
from .matrices import (
    array_names,
    as_matrix,
    as_table,
    count_where,
    incomplete_rows,
    side_by_side,
    varying_columns,
)
from .response import Response, encode_response
from .table import Table, complete, plain
from .text import quoted
from .transforms import Categories


@dataclass(frozen=True)
class Layout:
    """What is known about the data without its rows."""

    response: Response
    design: Design
    formula: str | None
    intercept: bool
    dropped: int


@dataclass(frozen=True)
class Rows:
    """The complete rows; `source` holds their positions in the `frame` or array that was given."""

    codes: Array
    matrix: Matrix
    index: pd.Index
    source: Array
    given: pd.Index
    frame: pd.DataFrame | None = None


@dataclass(frozen=True)
class Prepared:
    """A model's data; `rows` is None once they have been removed."""

    layout: Layout
    rows: Rows | None


def from_arrays(endog: Any, exog: Any, missing: str) -> Prepared:
    """Prepare labels and an array, sparse matrix or frame of columns."""
    if isinstance(endog, str):
        raise TypeError("For a formula, call from_formula(formula, data).")
    exog = (
        exog.to_frame("x1" if exog.name is None else exog.name)
        if isinstance(exog, pd.Series)
        else exog
    )
    labels, table = _as_labels(endog), as_table(exog)
    matrix = table.frame if table else as_matrix(exog)
    if matrix.shape[0] != len(labels):
        flipped = " It looks transposed: rows must be observations." * (
            matrix.shape[1] == len(labels)
        )
        raise ValueError(
            f"endog has {len(labels):,} rows but exog has shape {matrix.shape}.{flipped}"
        )
    name = "y" if labels.name is None else str(labels.name)
    if table is None:
        keep = _complete_rows(name, labels, {}, matrix, None, missing)
        design = Design([], [], [], [], None, matrix.shape[1])
        return _finish(name, labels, keep, design, np.empty((0, 0)), matrix)
    if isinstance(endog, pd.Series | pd.DataFrame) and not labels.index.equals(table.frame.index):
        raise ValueError(
            "The indexes of endog and exog differ, so their rows may not match. Align them, as in "
            "endog.loc[exog.index], or pass arrays to match rows by position."
        )
    labels = labels.set_axis(table.frame.index)
    if (
        isinstance(labels.name, str)
        and name in table.position
        and table.column(name).equals(labels)
    ):
        raise ValueError(f"exog contains the response {name!r}. Drop that column from it.")
    formula = Formula(name, dict.fromkeys(table.position))
    return _from_terms(name, labels, table, formula, {}, missing, None)


def from_formula(
    text: str, data: Any, subset: Any, missing: str, scope: Mapping[str, Any]
) -> Prepared:
    """Prepare a formula and a frame; `scope` holds the caller's functions and constants."""
    table = whole = as_table(data)
    if table is None or whole is None:
        raise TypeError("data must be a DataFrame. For arrays, call Model(endog, exog).")
    source = np.arange(len(table.frame))
    if subset is not None:
        source = pd.Series(source, table.frame.index).loc[subset].to_numpy()
        table = Table(table.frame.iloc[source])
    left, tokens = split_formula(text, table)
    response = _variable(left, table, scope)
    formula = parse_terms(left, tokens, table, response.columns)
    if left in formula.terms and str(left) in formula.named:
        raise ValueError(f"The response {response.name!r} is also on the right of the formula.")
    labels = _response_values(response, table)
    prepared = _from_terms(response.name, labels, table, formula, scope, missing, text)
    rows = prepared.rows
    assert rows is not None
    rows = Rows(
        rows.codes, rows.matrix, rows.index, source[rows.source], whole.frame.index, whole.frame
    )
    return Prepared(prepared.layout, rows)


def _as_labels(endog: Any) -> pd.Series:
    shape = endog.shape if hasattr(endog, "shape") else np.shape(endog)
    if len(shape) not in (1, 2) or (len(shape) == 2 and shape[1] != 1) or sparse.issparse(endog):
        raise ValueError(
            f"endog must be one column of labels, but its shape is {shape}. Are the arguments "
            "swapped? Unlike in scikit-learn, the labels come first: Model(endog, exog)."
        )
    if isinstance(endog, pd.DataFrame):
        endog = endog.iloc[:, 0]
    elif len(shape) == 2:
        endog = np.ravel(endog)
    return plain(pd.Series(endog))


def _variable(factor: Factor, table: Table, scope: Mapping[str, Any]) -> Variable:
    if isinstance(factor, Code):
        return Variable(factor.text, Expression.bind(factor.text, table, scope))
    return Variable(factor, None)


def _response_values(response: Variable, table: Table) -> pd.Series:
    """Evaluate the left side; a comparison must not turn a missing label into False."""
    if not response.expression:
        return table.column(response.name)
    columns = {key: table.column(key) for key in response.columns}
    known = np.all([column.notna() for column in columns.values()], axis=0)
    for key, column in columns.items():
        if column.dtype.kind == "O" and column.nunique() <= max(known.sum() / 2, 2):
            encode_response(key, column[known])
    value = response.raw(lambda key: complete(columns[key], known))
    if isinstance(value, Categories):
        value = value.data if value.levels is None else pd.Categorical(value.data, value.levels)
    labels = _as_labels(value).set_axis(np.flatnonzero(known))
    return plain(labels.reindex(range(len(known)))).set_axis(table.frame.index)


def _from_terms(
    name: str,
    labels: pd.Series,
    table: Table,
    formula: Formula,
    scope: Mapping[str, Any],
    missing: str,
    text: str | None,
) -> Prepared:
    """Take numeric main effects as one block, and code the other terms through patsy."""

    def removal(key: str) -> str:
        return f"add `- {quoted(key)}` to the formula" if text else "drop it from exog"

    numeric = table.kinds != "O" if formula.intercept else table.kinds == "f"
    places, others = formula.separate(table, numeric)
    keys, own = table.names(places)
    place = {f: at for at, f in enumerate(dict.fromkeys(f for term in others for f in term))}
    variables = [_variable(factor, table, scope) for factor in place]

    block = table.numbers_at(places)
    table.check_unasked(keys, block, formula.named, removal)
    columns = {key: table.column(key) for variable in variables for key in variable.columns}
    keep = _complete_rows(name, labels, columns, block, keys, missing)
    kept = {key: complete(column, keep) for key, column in columns.items()}
    learnt = [
        learn_variable(
            v, kept.__getitem__, keep.sum(), None if v.name in formula.named else removal(v.name)
        )
        for v in variables
    ]
    terms = [[place[factor] for factor in term] for term in others]
    products, names, owners = code_terms(
        terms, variables, [stand_in for stand_in, _ in learnt], formula.intercept, keep.sum()
    )
    values = [encoded for _, encoded in learnt]
    coded = np.hstack([np.empty((keep.sum(), 0)), *(product.build(values) for product in products)])
    booleans = [table.keys[at] for at in places[table.kinds[places] == "b"]] if text else []
    design = Design(variables, products, names, owners, own, len(own), booleans)
    return _finish(name, labels, keep, design, coded, block, text, formula.intercept, table.frame)


def _complete_rows(
    name: str,
    labels: pd.Series,
    columns: dict[str, pd.Series],
    matrix: Matrix,
    keys: list[str] | None,
    missing: str,
) -> Array:
    """Mark the rows to keep, and tell the user about the others."""
    check_choice("missing", missing, ("drop", "raise"))
    if not len(labels):
        raise ValueError("The data have no rows.")

    def names() -> list[str]:
        return keys or array_names(matrix.shape[1])

    gaps = {key: column.isna().to_numpy() for key, column in {name: labels, **columns}.items()}
    lost = np.any([incomplete_rows(matrix, names), *gaps.values()], axis=0)
    if not lost.any():
        return ~lost
    counts = Counter({key: int(gap.sum()) for key, gap in gaps.items()})
    counts.update(dict(zip(names(), count_where(matrix[lost], np.isnan).tolist())))
    blame = listing(f"{key!r} ({count:,})" for key, count in counts.most_common() if count)
    found = f"{lost.sum():,} of {len(lost):,} rows have missing values, in {blame}."
    if missing == "raise":
        raise ValueError(f'{found} Fill them in, or pass missing="drop".')
    labelled, left = np.sum(~gaps[name]), np.sum(~lost)
    if not left or left < min(max(10, labelled / 4), labelled):
        raise ValueError(
            f"Too few complete rows are left: {found} Leave those columns out, or fill them in."
        )
    warnings.warn(f"{found} They were dropped.", MissingRowsWarning, stacklevel=_users_level())
    return ~lost


def _users_level() -> int:
    """Return the stack level of the first caller outside this package."""
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    return sum(1 for _ in takewhile(lambda name: name.startswith("spikedmix."), modules))


def _finish(
    name: str,
    labels: pd.Series,
    keep: Array,
    design: Design,
    coded: Array,
    block: Matrix,
    formula: str | None = None,
    intercept: bool = True,
    frame: pd.DataFrame | None = None,
) -> Prepared:
    """Encode the labels, take out a column of ones that is the intercept, and mark constants."""
    response, codes = encode_response(name, complete(labels, keep))
    block = block if keep.all() else block[keep]
    varying = varying_columns(block) if block.shape[1] else np.empty(0, dtype=bool)
    for at in np.flatnonzero(~varying):
        named = design.plain is None or design.plain[at] in ("const", "Intercept")
        if named and block[0, at] == 1 and (design.plain or at in (0, len(varying) - 1)):
            design.ones, others = int(at), np.arange(len(varying)) != at
            block, varying = block[:, others], varying[others]
            design.plain = design.plain and design.plain[:at] + design.plain[at + 1 :]
            break
    design.varying = np.append(varying_columns(coded), varying) if coded.size else varying
    if not design.varying.any():
        raise ValueError("There is no predictor that varies between rows.")
    if design.plain is not None and (
        clash := {"Intercept", *design.coded_names}.intersection(design.plain)
    ):
        raise ValueError(f"The column {clash.pop()!r} has the name of a coefficient. Rename it.")
    layout = Layout(response, design, formula, intercept, int(np.sum(~keep)))
    matrix = side_by_side(coded, block)
    first = matrix[:1].toarray()[0] if sparse.issparse(matrix) else matrix[0]
    design.constants = first[~design.varying]
    rows = Rows(codes, matrix, labels.index[keep], np.flatnonzero(keep), labels.index, frame)
    return Prepared(layout, rows)
