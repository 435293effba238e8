"""Columns that a signal must take in, because only filled cells tell them from its lead."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._core.linalg import regress_out, row_dots
from .._core.typing import Array
from .sets import LINKED, Draws
from .study import Study

COMPARED = 20  # closest columns
# Chi-squared values: that which puts a rival below a twentieth of the lead's probability, and the
# least part of one that the filled cells must have made.
RULED_OUT, MATERIAL = 2 * np.log(20), 2.0


def find_companions(study: Study, draws: Draws) -> sparse.csr_matrix:
    """Mark, for each lead, the columns that explain it away in the rows where both were seen.

    If a true signal has gaps, its neighbour is the better guide in those rows. The model then takes
    the neighbour for a signal too, or in its place.
    """
    assert study.gaps is not None
    columns, n, single = study.columns, study.columns.n, draws.index < study.columns.p
    drawn, y = columns.take(draws.index[single]), study.codes.astype(float)
    slopes = np.asarray(draws.slopes.mean(axis=0)).ravel()[single]
    fixed = columns.with_ones(np.flatnonzero(study.free))
    found = sparse.lil_matrix((draws.links.shape[0], columns.p), dtype=np.int8)
    for place in np.flatnonzero(single[: found.shape[0]]):
        lead = draws.index[place]
        row = columns.take(np.array([lead]))[0]
        strength = np.abs(columns.dot(row)) / n * ~study.free * (np.arange(columns.p) != lead)
        close = np.flatnonzero(strength > LINKED)
        close = close[np.argsort(-strength[close])[:COMPARED]]
        rest = (slopes * (np.abs(drawn @ row) <= LINKED * n)) @ drawn
        rivals, levels = columns.take(close)[:, None], np.vstack([fixed, rest])
        seen = ~(study.gaps[close] | study.gaps[lead])
        observed, every = (_chi2(y, row, rivals, levels, mask) for mask in (seen, seen | True))
        found[place, close[(observed < RULED_OUT) & (every > observed + MATERIAL)]] = 1
    return found.tocsr()


def _chi2(y: Array, row: Array, rivals: Array, levels: Array, mask: Array) -> Array:
    """Return n times the squared partial correlation of y with `row`, given each rival."""
    design = np.concatenate([rivals, np.broadcast_to(levels, (len(rivals), *levels.shape))], axis=1)
    x, e = (mask * regress_out(v * mask, 0 * mask, design, levels[:0], mask)[0] for v in (row, y))
    return mask.sum(axis=1) * row_dots(x, e) ** 2 / (row_dots(x, x) * row_dots(e, e) + 1e-12)
