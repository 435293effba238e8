"""A report's notes on what was done to the table, and on what might be."""

from __future__ import annotations

import numpy as np

from .._core.checks import listing
from .._data.dot import ALIAS, with_alias
from .._data.prepare import Layout
from .._summary.report import count_of

ADVICE = {
    "counts": ("look like raw counts", "log_cpm(.)"),
    "skewed": ("are heavily skewed", "rank(.)"),
}


def data_notes(layout: Layout, duplicates: int) -> list[str]:
    """Return the notes on repeated, dropped and filled values, and on the columns' scale."""
    design, notes = layout.design, []
    if duplicates:
        notes.append(
            f"{count_of(duplicates, 'row')} repeat{'s' * (duplicates == 1)} another row exactly. "
            "Each is taken as the same sample entered again, and is grouped with it."
        )
    if layout.dropped:
        notes.append(f"{count_of(layout.dropped, 'row')} with missing values had to be dropped.")
    if layout.filled:
        share = layout.filled / layout.response.counts.sum() / design.width
        notes.append(
            f"{count_of(layout.filled, 'missing cell')} ({share:.1%}) had to be filled in from the "
            "other columns, without the labels. The tests of a column pass over its filled cells."
        )
    if not design.varying.all():
        constant = [design.names[at] for at in np.flatnonzero(~design.varying)]
        notes.append(f"Constant columns, left out of the fit: {listing(constant, 10)}.")
    if layout.scale:
        (finding, transform), formula = ADVICE[layout.scale], with_alias(layout.formula or "")
        formula = formula if ALIAS in formula else f"{layout.response.name} ~ {ALIAS}"
        notes.append(
            f"The columns {finding}, so a few large values may rule the fit. Try the formula "
            f"{formula.replace(ALIAS, transform)}"
        )
    return notes
