"""From what a user passes to checked labels and columns. Both models start here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import check_size
from .._core.columns import dense, varying_columns
from .._core.typing import Array, Matrix
from .._spectral.imputation import Imputer
from .advice import diagnose_scale
from .coding import code_terms, is_rowwise, learn_variable, restrict
from .containers import (
    Named,
    around_dask,
    array_names,
    as_series,
    as_table,
    has_index,
    labelled_vector,
)
from .design import Design
from .dot import Dot
from .formula import Formula, parse_terms, split_formula
from .gaps import rows_to_keep
from .labels import as_labels, bind, check_aligned, response_values
from .matrices import as_matrix, held, side_by_side
from .response import Response, encode_response
from .table import Table, complete
from .text import quoted


@dataclass(frozen=True)
class Layout:
    """What is known about the data without its rows.

    It counts the `dropped` rows and the `filled` cells. `scale` is as from `diagnose_scale`.
    """

    response: Response
    design: Design
    formula: str | None
    intercept: bool
    dropped: int
    filled: int
    scale: str | None


@dataclass(frozen=True)
class Rows:
    """The rows that are used; `source` holds their positions in the given `frame` or array.

    `named` are the columns that a formula asks for by name. `gaps` marks the filled cells.
    """

    codes: Array
    matrix: Matrix
    index: pd.Index
    source: Array
    given: pd.Index
    frame: pd.DataFrame | None = None
    named: Set[str] = frozenset()
    gaps: Array | None = None


@dataclass(frozen=True)
class Prepared:
    """A model's data; `rows` is None once they have been removed."""

    layout: Layout
    rows: Rows | None


def from_arrays(endog: Any, exog: Any, missing: str) -> Prepared:
    """Prepare labels and an array, sparse matrix or frame of columns."""
    if isinstance(endog, str):
        raise TypeError("For a formula, call from_formula(formula, data).")
    given, exog, names = exog, labelled_vector(around_dask(exog)), None
    if isinstance(exog, pd.Series):
        exog = exog.to_frame("x1" if exog.name is None else exog.name)
    if isinstance(exog, Named):
        if exog.index is not None:
            labels = as_labels(endog)
            check_aligned(endog, labels, given, exog.index)
            endog = labels.set_axis(exog.index) if len(labels) == len(exog.index) else labels
        exog, names = exog.matrix, exog.names
    labels, table = as_labels(endog), as_table(exog, annotations=False)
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
        p, gaps = matrix.shape[1], {name: labels.isna().to_numpy()}
        keep, fill = rows_to_keep(
            gaps, matrix, lambda: names or array_names(p), np.ones(p, bool), missing
        )
        design = Design([], [], [], [], names, p)
        return _finish(name, labels, keep, fill, design, np.empty((0, 0)), matrix)
    check_aligned(endog, labels, given, table.frame.index)
    if has_index(endog) and not has_index(given):
        table = Table(table.frame.set_axis(labels.index))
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
    text: str, data: Any, subset: Any, drop: Sequence[Any], missing: str, scope: Mapping[str, Any]
) -> Prepared:
    """Prepare a formula and a frame; `scope` holds the caller's functions and constants."""
    if isinstance(around_dask(data), Named):
        raise TypeError("A Dask array takes no formula. Call Model(endog, exog).")
    table = whole = as_table(data)
    if table is None or whole is None:
        raise TypeError("data must be a DataFrame. For arrays, call Model(endog, exog).")
    source = np.arange(len(table.frame))
    if subset is not None:
        source = _subset_rows(subset, table.frame)
        table = Table(table.frame.iloc[source], table.aside)
    left, tokens = split_formula(text, table)
    response = bind(left, table, scope)
    dropped = [str(name) for name in drop]
    table.locate(dropped)
    formula = parse_terms(left, tokens, table, [*response.columns, *dropped])
    if left in formula.terms and str(left) in formula.named:
        raise ValueError(f"The response {response.name!r} is also on the right of the formula.")
    for key in dropped:
        formula.terms.pop(key, None)
    labels = response_values(response, table)
    prepared = _from_terms(response.name, labels, table, formula, scope, missing, text)
    rows, frame = prepared.rows, whole.frame
    assert rows is not None
    rows = replace(
        rows, source=source[rows.source], given=frame.index, frame=frame, named=formula.asked
    )
    return Prepared(prepared.layout, rows)


def _subset_rows(subset: Any, frame: pd.DataFrame) -> Array:
    """Return the positions of the rows that a mask, labels or a function of the frame pick."""
    chosen = subset(frame) if callable(subset) else subset
    if not isinstance(chosen, slice) and (values := as_series(chosen)) is not None:
        chosen = values if has_index(chosen) else values.to_numpy()
    return pd.Series(np.arange(len(frame)), frame.index).loc[chosen].to_numpy()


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
    place = {f: at for at, f in enumerate(dict.fromkeys(f for term in others for f in term))}
    variables = [bind(factor, table, scope) for factor in place]
    asked = np.isin(places, table.find(list(formula.asked)))
    if formula.dot:  # a column that another term uses stays out of the transform
        elsewhere = (
            np.isin(places, table.find([key for v in variables for key in v.columns])) & ~asked
        )
        places, asked = places[~elsewhere], asked[~elsewhere]
    keys, own = table.names(places)

    block = table.numbers_at(places)
    table.check_unasked(keys, block, formula.named, removal)
    block = held(block)
    columns = {key: table.column(key) for variable in variables for key in variable.columns}
    raw = [variable.evaluate(columns) for variable in variables]
    gaps = {key: column.isna().to_numpy() for key, column in columns.items()}
    lacking: dict[str, Array] = {}  # a term's gaps are blamed on its columns, where they are theirs
    for variable, (_, known) in zip(variables, raw):
        blame = {key: gaps[key] & ~known for key in variable.columns}
        blame.setdefault(variable.name, ~known & ~np.any([*blame.values()], axis=0))
        lacking.update({key: gap | lacking.get(key, False) for key, gap in blame.items()})
    lacking = {name: labels.isna().to_numpy(), **lacking}
    keep, fill = rows_to_keep(lacking, block, lambda: keys, ~asked, missing)
    learnt, kept = [], {key: column[keep] for key, column in columns.items()}
    for variable, (value, known) in zip(variables, raw):
        advice = None if variable.name in formula.named else removal(variable.name)
        learnt.append(learn_variable(variable, restrict(value, keep[known]), advice))
        variable.rowwise = is_rowwise(variable, kept, learnt[-1][1])
    terms = [[place[factor] for factor in term] for term in others]
    products, names, owners = code_terms(
        terms, variables, [stand_in for stand_in, _ in learnt], formula.intercept, keep.sum()
    )
    values = {at: encoded for at, (_, encoded) in enumerate(learnt)}
    coded = np.hstack([np.empty((keep.sum(), 0)), *(product.build(values) for product in products)])
    booleans = [table.keys[at] for at in places[table.kinds[places] == "b"]] if text else []
    design = Design(variables, products, names, owners, own, len(own), booleans)
    design.asked = np.flatnonzero(asked)
    if formula.dot:
        design.dot = Dot.bind(formula.dot, ~asked & (table.kinds[places] == "f"), scope)
    return _finish(
        name, labels, keep, fill, design, coded, block, text, formula.intercept, table.frame
    )


def _finish(
    name: str,
    labels: pd.Series,
    keep: Array,
    fill: bool,
    design: Design,
    coded: Array,
    block: Matrix,
    formula: str | None = None,
    intercept: bool = True,
    frame: pd.DataFrame | None = None,
) -> Prepared:
    """Encode the labels, transform and fill the plain columns, and mark the constant ones."""
    response, codes = encode_response(name, complete(labels, keep))
    block, gaps = block if keep.all() else block[keep], None
    if design.dot or fill:
        n, p = block.shape
        check_size("Transforming or filling", n, p, "Do that before you build the model.")
        block = design.dot.learn(dense(block), design.plain or ()) if design.dot else dense(block)
    if fill:
        design.imputer, gaps = Imputer.learn(block), np.isnan(block)
        block, gaps = design.imputer.fill(block), np.pad(gaps, ((0, 0), (coded.shape[1], 0)))
    varying = varying_columns(block) if block.shape[1] else np.empty(0, dtype=bool)
    for at in np.flatnonzero(~varying):
        named = (
            design.plain[at] in ("const", "Intercept")
            if design.plain
            else at in (0, len(varying) - 1)
        )
        if named and dense(block[:1, at : at + 1]) == 1:
            design.ones, others = int(at), np.arange(len(varying)) != at
            block, varying = block[:, others], varying[others]
            gaps = None if gaps is None else np.delete(gaps, coded.shape[1] + at, axis=1)
            design.plain = design.plain and design.plain[:at] + design.plain[at + 1 :]
            break
    design.varying = np.append(varying_columns(coded), varying) if coded.size else varying
    if not design.varying.any():
        raise ValueError("There is no predictor that varies between rows.")
    if design.plain is not None and (
        clash := {"Intercept", *design.coded_names}.intersection(design.plain)
    ):
        raise ValueError(f"The column {clash.pop()!r} has the name of a coefficient. Rename it.")
    filled, scale = (
        0 if gaps is None else int(gaps.sum()),
        None if design.dot else diagnose_scale(block),
    )
    layout = Layout(response, design, formula, intercept, int(np.sum(~keep)), filled, scale)
    matrix = side_by_side(coded, block)
    design.constants = dense(matrix[:1][:, ~design.varying])[0]
    rows = Rows(codes, matrix, labels.index[keep], np.flatnonzero(keep), labels.index, frame)
    return Prepared(layout, replace(rows, gaps=gaps if filled else None))
