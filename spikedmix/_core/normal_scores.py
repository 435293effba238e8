"""Normal scores: each column is mapped, through its own quantiles, onto the normal law."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .linalg import blocks
from .typing import Array


@dataclass(frozen=True)
class NormalScores:
    """For each column a row of rising `knots` and their `scores`, joined by straight lines."""

    knots: Array
    scores: Array

    @classmethod
    def learn(cls, rows: Array, most: int) -> NormalScores:
        """Give rank r of n the score at r / (n + 1); tied values share their mean rank.

        Every value is a knot. Of more than `most`, the knots are so many quantiles, evenly spaced
        in score, each halfway between two values. NaN is passed over.
        """
        ordered, n = np.sort(rows, axis=1), rows.shape[1]
        normal, places = ndtri(np.arange(1, n + 1) / (n + 1)), np.arange(n)[None]
        if n > most:
            above = np.unique(normal.searchsorted(np.linspace(normal[1], normal[-1], most) - 1e-9))
            places = np.array([above - 1, above])
        knots = ordered[:, places].mean(axis=1)
        scores = np.tile(normal[places].mean(axis=0), (len(rows), 1))
        odd = np.isnan(ordered[:, -1]) | (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
        for part in blocks(odd.sum(), n):
            at = np.flatnonzero(odd)[part]
            counts = np.count_nonzero(~np.isnan(ordered[at]), axis=1)[:, None, None]
            own = (
                np.arange(len(at))[:, None, None],
                np.rint(places * ((counts - 1) / (n - 1 or 1))).astype(int),
            )
            knots[at] = ordered[at][own].mean(axis=1)
            scores[at] = ndtri(_mean_ranks(ordered[at])[own] / (counts + 1)).mean(axis=1)
        return cls(knots, scores)

    def apply(self, rows: Array) -> Array:
        """Map a row of values for each column. Beyond the outer knots the score stays level."""
        found, count = np.empty(rows.shape), self.knots.shape[1]
        for part in blocks(len(rows), rows.shape[1], 2**14):
            knots, scores = self.knots[part], self.scores[part]
            values = np.clip(rows[part], knots[:, :1], knots[:, -1:], order="C")
            widths = np.diff(knots, axis=1, append=np.inf)
            slopes = np.diff(scores, axis=1, append=0) / np.where(widths > 0, widths, np.inf)
            # A binary search in every column at once, for the last knot at or below the value.
            at, left, flat = np.arange(len(knots))[:, None] * count, count, knots.ravel()
            while left > 1:
                at = at + (flat[left // 2 :].take(at) <= values) * (left // 2)
                left -= left // 2
            found[part] = scores.take(at) + slopes.take(at) * (values - flat.take(at))
        return found


def _mean_ranks(ordered: Array) -> Array:
    places = np.arange(ordered.shape[1])
    changes = np.pad(ordered[:, 1:] != ordered[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    first = np.maximum.accumulate(changes[:, :-1] * places, axis=1)
    last = np.minimum.accumulate(np.where(changes[:, 1:], places, len(places))[:, ::-1], axis=1)
    return (first + last[:, ::-1]) / 2 + 1
