"""The classifier's printed report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import listing
from .._core.typing import Array
from .._data.response import Response
from .._summary.report import Block, Report, header, interval_names, number, p_value
from ._fit import Predictor
from ._inference import DEPENDENT, IDENTICAL, SEPARATING, Estimates

TITLE = "Penalized Margin Classifier Results"
QUESTION = "Slopes: which columns add to all the others?"
COVARIANCES = {
    "likelihood": "not needed",
    "known": "known",
    "sample": "all other columns",
    "shrunk": "{} factors + other columns",
    "spiked": "{} factors",
    "neighbours": "{} factors + neighbours",
}


@dataclass(frozen=True)
class Facts:
    """What the report prints. `names` and `pvalues` go with the `estimates`."""

    response: Response
    columns: int
    predictor: Predictor
    estimates: Estimates
    names: pd.Index
    pvalues: Array
    accuracy: float
    selected: int
    table: pd.DataFrame
    alpha: float


def classifier_report(
    results: Facts, judged: list[Block], remarks: list[str], data_notes: list[str]
) -> Report:
    """Lay out the header, the chosen rows of the table, the `judged` tables and the notes."""
    predictor, response = results.predictor, results.response
    facts = _header(
        [results],
        ("Positive class", f"{response.classes[1]} ({response.counts[1]:,} rows)"),
        [
            ("Support size", np.count_nonzero(predictor.coef)),
            ("alpha" + " (tuned)" * predictor.tuned, f"{predictor.alpha:.4g}"),
            ("alpha (inference)", f"{results.estimates.alpha:.4g}"),
        ],
    )
    slopes = _slopes(results, f"{QUESTION} {results.selected:,} at FDR 0.1.")
    notes = _notes([results]) + _method_notes(results, results.table) + _untested_notes(results)
    return Report(TITLE, [facts, slopes, *judged], notes + remarks + data_notes)


def multiclass_report(
    response: Response,
    parts: list[Facts],
    judged: list[Block],
    remarks: list[str],
    data_notes: list[str],
) -> Report:
    """Lay out the same, with a table for each class against the rest."""
    alphas = [part.predictor.alpha for part in parts]
    facts = _header(
        parts,
        ("No. Classes", len(parts)),
        [
            ("Support size", np.any([part.predictor.coef != 0 for part in parts], axis=0).sum()),
            ("Least alpha", f"{min(alphas):.4g}"),
            ("Greatest alpha", f"{max(alphas):.4g}"),
        ],
    )
    tables: list[Block] = []
    for label, count, part in zip(response.classes, response.counts, parts):
        caption = f"{label} ({count:,} rows) against the rest: {part.selected:,} at FDR 0.1."
        tables.append(_slopes(part, f"{QUESTION} " * (not tables) + caption))
    own = [note for part in parts for note in _method_notes(part, part.table, len(parts))]
    notes = _notes(parts) + list(dict.fromkeys(own)) + _untested_notes(parts[0], joint=False)
    return Report(TITLE, [facts, *tables, *judged], notes + remarks + data_notes)


def _header(parts: list[Facts], classes: tuple[str, Any], tuning: list[tuple[str, Any]]) -> Block:
    first, predictor, estimates = parts[0], parts[0].predictor, parts[0].estimates
    penalty = {1.0: "L1", 0.0: "ridge"}.get(
        predictor.L1_wt, f"elastic net, L1_wt={predictor.L1_wt:g}"
    )
    methods = {COVARIANCES[p.estimates.method].format(p.estimates.factors) for p in parts}
    groups = f"clustered, {estimates.clusters:,} groups"
    return header(
        [
            ("Dep. Variable", first.response.name),
            classes,
            ("Loss", predictor.loss),
            ("Penalty", penalty),
            ("Covariance", methods.pop() if len(methods) == 1 else "differs by class"),
            ("Errors", groups if estimates.clusters else "independent rows"),
            ("Converged", _converged(parts)),
        ],
        [
            ("No. Observations", first.response.counts.sum()),
            ("No. Columns", first.columns),
            *tuning,
            ("Est. accuracy", f"{first.accuracy:.3f}"),
            ("Selected at FDR 0.1", sum(part.selected for part in parts)),
        ],
    )


def _converged(parts: list[Facts]) -> bool:
    return all(part.predictor.converged and part.estimates.converged for part in parts)


def _slopes(results: Facts, caption: str) -> Block:
    rows = [
        (name, number(shrunk), number(coef), number(error), "" if np.isnan(z) else f"{z:.3f}")
        + (p_value(p), number(low), number(high), p_value(adjusted))
        for name, shrunk, coef, error, z, p, low, high, adjusted in results.table.itertuples()
    ]
    headings = ["", "penalized", "coef", "std err", "z", "P>|z|", *interval_names(results.alpha)]
    return Block(rows, [*headings, "adj. P"], caption=caption)


def _notes(parts: list[Facts]) -> list[str]:
    notes = ["The fit did not converge, so these numbers are not reliable."] * (
        not _converged(parts)
    )
    if any(len(part.table) <= part.columns for part in parts):
        notes.append(
            f"Of {parts[0].columns:,} columns, the slopes shown are those selected and then those "
            "that the classifier leans on most; summary_frame() has them all. Only adj. P allows "
            "for the number of columns."
        )
    dofs = np.concatenate([part.estimates.dof[np.isfinite(part.estimates.dof)] for part in parts])
    if len(dofs):
        span = " to ".join(dict.fromkeys(f"{dof:.0f}" for dof in (dofs.min(), dofs.max())))
        notes.append(f"P>|z| comes from Student's t with {span} degrees of freedom.")
    return notes


def _method_notes(results: Facts, table: pd.DataFrame, classes: int = 2) -> list[str]:
    estimates = results.estimates
    whose = "the positive class" if classes == 2 else "a class against the rest"
    meaning = f"log-odds slope of {whose}, with all other columns held fixed"
    if estimates.method == "likelihood":
        notes = [f"Rows are plentiful, so coef is the ordinary {meaning}, less its bias."]
    else:
        notes = [f"coef is the de-biased {meaning}."]
    if np.isnan(estimates.error[0]):
        notes[0] += " The intercept has no valid standard error."
    notes[0] += " predict() uses the penalized coefficients."
    if (abs(table.ci_lower + table.ci_upper - 2 * table.coef) > 0.1 * table.std_err).any():
        notes.append(
            "Intervals also allow for heavy tails and for doubt about the slopes' common scale, "
            "so they need not be symmetric."
        )
    if len(unbounded := results.names[np.isinf(estimates.limits).any(axis=1)]):
        first = [
            *table.index.intersection(unbounded, sort=False),
            *unbounded.difference(table.index, sort=False),
        ]
        notes.append(
            "These columns separate the classes, wholly or nearly so in the rows where they vary. "
            f"Their intervals are open-ended, and their coef is only a guide: {listing(first)}."
        )
    pairs = results.names.to_numpy()[estimates.near_copies]
    if shown := [pair for pair in pairs if pair[0] in table.index]:
        notes.append(
            "These columns differ in too few rows to be told apart, so the first of each pair "
            f"stands for both: {listing(f'{a} and {b}' for a, b in shown)}."
        )
    return notes


def _untested_notes(results: Facts, joint: bool = True) -> list[str]:
    status, first, notes = results.estimates.status, results.estimates.first, []
    names = results.names
    leaders = np.unique(first[status == IDENTICAL])
    if len(leaders):
        sets = [
            " = ".join(map(str, names[first == at][:4]))
            + f" (joint p {p_value(float(results.pvalues[at]))})" * joint
            for at in leaders[np.argsort(results.pvalues[leaders], kind="stable")][:4]
        ]
        more = f" and {len(leaders) - 4:,} more sets" * (len(leaders) > 4)
        notes.append(
            f"Identical columns cannot be told apart, and are tested only together: "
            f"{'; '.join(sets)}{more}. See untested."
        )
    for code, reason in (
        (DEPENDENT, "are exact combinations of others and cannot be told apart"),
        (SEPARATING, "separate the classes perfectly, so their slopes are infinite"),
    ):
        if np.any(status == code):
            notes.append(
                f"No test for columns that {reason}: {listing(names[status == code], 12)}."
            )
    return notes
