"""The classifier's printed report."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.checks import listing
from .._core.typing import Array
from .._data.response import Response
from .._summary.report import Block, Report, header, interval_names, number, p_value
from ._fit import Predictor
from ._inference import DEPENDENT, IDENTICAL, SEPARATING, Estimates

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
    """Lay out the header, the performance, the chosen rows of the table, and the notes."""
    predictor, estimates, response = results.predictor, results.estimates, results.response
    table, alpha, columns = results.table, results.alpha, results.columns
    converged = predictor.converged and estimates.converged
    penalty = {1.0: "L1", 0.0: "ridge"}.get(
        predictor.L1_wt, f"elastic net, L1_wt={predictor.L1_wt:g}"
    )
    facts = header(
        [
            ("Dep. Variable", response.name),
            ("Positive class", f"{response.classes[1]} ({response.counts[1]:,} rows)"),
            ("Loss", predictor.loss),
            ("Penalty", penalty),
            ("Covariance", COVARIANCES[estimates.method].format(estimates.factors)),
            (
                "Errors",
                f"clustered, {estimates.clusters:,} groups"
                if estimates.clusters
                else "independent rows",
            ),
            ("Converged", converged),
        ],
        [
            ("No. Observations", response.counts.sum()),
            ("No. Columns", columns),
            ("Support size", np.count_nonzero(predictor.coef)),
            ("alpha" + " (tuned)" * predictor.tuned, f"{predictor.alpha:.4g}"),
            ("alpha (inference)", f"{estimates.alpha:.4g}"),
            ("Est. accuracy", f"{results.accuracy:.3f}"),
            ("Selected at FDR 0.1", results.selected),
        ],
    )
    rows = [
        (name, number(shrunk), number(coef), number(error), "" if np.isnan(z) else f"{z:.3f}")
        + (p_value(p), number(low), number(high), p_value(adjusted))
        for name, shrunk, coef, error, z, p, low, high, adjusted in table.itertuples()
    ]
    headings = ["", "penalized", "coef", "std err", "z", "P>|z|", *interval_names(alpha), "adj. P"]
    notes = [] if converged else ["The fit did not converge, so these numbers are not reliable."]
    if len(table) <= columns:
        notes.append(
            f"Of {columns:,} columns, the table shows those selected and then those that the "
            "classifier leans on most; summary_frame() has them all. Only adj. P allows for the "
            "number of columns."
        )
    notes += _method_notes(results, table) + _untested_notes(results) + remarks + data_notes
    caption = f"Slopes: which columns add to all the others? {results.selected:,} at FDR 0.1."
    slopes = Block(rows, headings, caption=caption)
    return Report("Penalized Margin Classifier Results", [facts, slopes, *judged], notes)


def _method_notes(results: Facts, table: pd.DataFrame) -> list[str]:
    estimates = results.estimates
    meaning = "log-odds slope of the positive class, given all other columns"
    if estimates.method == "likelihood":
        notes = [f"Rows are plentiful, so coef is the bias-corrected maximum-likelihood {meaning}."]
    else:
        notes = [f"coef is the de-biased {meaning}."]
    if np.isnan(estimates.error[0]):
        notes[0] += " The intercept has no valid standard error."
    notes[0] += " predict() uses the penalized coefficients."
    dofs = estimates.dof[np.isfinite(estimates.dof)]
    if len(dofs):
        span = " to ".join(dict.fromkeys(f"{dof:.0f}" for dof in (dofs.min(), dofs.max())))
        notes.append(f"z is referred to Student's t with {span} degrees of freedom.")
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


def _untested_notes(results: Facts) -> list[str]:
    status, first, notes = results.estimates.status, results.estimates.first, []
    names = results.names
    leaders = np.unique(first[status == IDENTICAL])
    if len(leaders):
        sets = [
            " = ".join(map(str, names[first == at][:4]))
            + f" (joint p {p_value(float(results.pvalues[at]))})"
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
