"""The mixture's printed report."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from .._core.checks import listing
from .._data.response import Response
from .._summary.report import Block, Report, header, interval_names, number, p_value
from ._describe import Description
from ._predict import RuleSet


@dataclass(frozen=True)
class MixtureFacts:
    """What the report prints. `hidden` counts the spikes that are not in the `table`."""

    response: Response
    columns: int
    description: Description
    predictor: RuleSet
    accuracy: float
    equal_noise: float
    bulk_fit: pd.DataFrame
    table: pd.DataFrame
    hidden: int
    alpha: float


def mixture_report(
    results: MixtureFacts, judged: list[Block], remarks: list[str], data_notes: list[str]
) -> Report:
    """Lay out the header, the performance, the classes, the spikes and the notes."""
    description, predictor, response = results.description, results.predictor, results.response
    star = "*" * description.optimised
    blended = len(predictor.names) > 1
    facts = header(
        [
            ("Dep. Variable", response.name),
            ("Positive class", response.classes[1])
            if len(response.classes) == 2
            else ("No. Classes", len(response.classes)),
            ("Method", predictor.method),
            (
                "Predicts with",
                f"blend of {len(predictor.names)} rules"
                if blended
                else predictor.names[0].split(", on")[0],
            ),
            ("Equal sigma2, p", p_value(results.equal_noise)),
        ],
        [
            ("No. Observations", response.counts.sum()),
            ("No. Columns", results.columns),
            ("Est. accuracy", f"{results.accuracy:.3f}"),
            ("SR-QDA accuracy", f"{predictor.accuracy_srqda:.3f}"),
            ("Fisher ratio", number(description.fisher_ratio)),
        ],
    )
    classes = [
        (label, c.fit.count, c.fit.spikes.upper, c.fit.spikes.lower)
        + tuple(map(number, (c.fit.spikes.sigma2, c.fit.spikes.sigma2_mle, *gamma)))
        + (f"{spread:.2f}",)
        for label, c, gamma, spread in zip(
            response.classes, description.classes, description.gamma, results.bulk_fit["spread"]
        )
    ]
    class_headings = ["class", "rows", "upper", "lower", "sigma2", "uncorrected"]
    class_headings += [f"gamma{star} up", f"gamma{star} low", "bulk spread"]
    estimates = [
        (name, number(value), number(error), p_value(p), *map(number, rest))
        for name, value, error, p, *rest in results.table.itertuples()
    ]
    headings = [
        "",
        "estimate",
        "std err",
        "P(noise)",
        *interval_names(results.alpha),
        "eigenvalue",
        "overlap",
    ]
    blocks = [facts, Block(classes, class_headings), Block(estimates, headings), *judged]
    return Report("Spiked Gaussian Mixture Results", blocks, _notes(results) + remarks + data_notes)


def _notes(results: MixtureFacts) -> list[str]:
    predictor, summaries = results.predictor, results.description.classes
    labels = results.response.classes
    notes = [
        "A class has variance sigma2 (1 + spike) along each spike, and sigma2 elsewhere. A blank "
        "gamma means that there is no such spike.",
    ]
    if len(predictor.names) > 1 or any(predictor.on_scores):
        notes.append(
            f"The rules that predict, by their weight in the blend: {'; '.join(predictor.names)}."
        )
    if hidden := results.hidden:
        notes.append(f"{hidden:,} weaker spikes are not shown; summary_frame() has them all.")
    for chosen, note in (
        (
            ~results.bulk_fit["white"],
            "The noise is not white in class {}: its bulk spread is above 1. There sigma2 is an "
            "average, and a small P(noise) does not show that a spike is a distinct factor.",
        ),
        (
            [not c.spectrum.shows_lower_spikes for c in summaries],
            "Lower spikes cannot be seen in class {}: that needs more rows than columns, and no "
            "column constant or redundant within the class.",
        ),
        (
            [c.fit.spikes.sigma2_mle == 0 for c in summaries],
            "All rows of class {} are the same, so its sigma2 is only a small floor.",
        ),
    ):
        if any(chosen):
            notes.append(note.format(listing(label for label, hit in zip(labels, chosen) if hit)))
    if predictor.groups:
        notes.append(
            f"Folds keep each of {predictor.groups:,} groups whole, and the spikes and their "
            "errors allow for the correlation within groups."
        )
    return notes
