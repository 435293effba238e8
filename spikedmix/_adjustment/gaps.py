"""Tests that do not trust filled cells.

A filled cell is a guess. If a signal was guessed, its neighbour holds the rest of it; if the
neighbour was, the guess may follow the class. Rows in which both were seen show neither, whether
gaps are random, follow the class, or are the lowest values.
"""

from __future__ import annotations

import numpy as np

from .._core.linalg import regress_out, row_dots
from .._core.typing import Array
from .residuals import Adjustment, Residuals

# The gaps of the closest neighbours are passed over while a class keeps so many rows, and those of
# the others while it keeps this share of the column's own.
CLOSEST, LEAST_ROWS, LEAST_KEPT = 4, 10, 0.4
ROWS_PER_REGRESSOR = 2


def with_hidden_links(neighbours: Array, counts: Array) -> Array:
    """Put first, for each column, the one with most gaps that the search may have passed over.

    Filled cells weaken a column's links. So it may be one that has this column as a close
    neighbour or, with its gaps counted half, one that has a close neighbour of this column.
    """
    counts, own = np.append(counts, 0), np.arange(len(counts))
    holed, close = np.argsort(counts, kind="stable")[np.sum(counts == 0) :], neighbours[:, :2]
    direct = np.full(len(counts), -1)
    direct[close[holed].ravel()] = np.repeat(holed, close.shape[1])  # the last assignment stands
    direct[-1] = -1
    links = direct[np.column_stack([own, close])]
    links[links == own[:, None]] = -1
    first = links[own, np.argmax(counts[links] / [1, 2, 2][: links.shape[1]], axis=1), None]
    return np.hstack([first, np.where(neighbours == first, -1, neighbours)])


class Observed(Adjustment):
    """Another adjustment, made again on the rows in which a column and its neighbours were seen.

    `gaps` has a row for each column, `classes` a column for each class, and `dual` is the weight
    of each row in a test. The regression has the `weights`, and may be `within` the classes.
    """

    def __init__(
        self,
        base: Adjustment,
        gaps: Array,
        neighbours: Array,
        classes: Array,
        dual: Array,
        weights: Array,
        within: bool,
    ) -> None:
        self.base, self.columns, self.factors = base, base.columns, base.factors
        self.gaps, self.classes, self.dual = gaps, classes, dual
        # Of columns with equally many gaps, that closest to the label goes first.
        closeness = np.abs(base.columns.dot(classes[:, 0])) / len(dual)
        counts = gaps.sum(axis=1) + gaps.any(axis=1) * closeness
        self.neighbours = with_hidden_links(neighbours, counts)
        self.weights, self.levels = weights, classes.T if within else np.ones((1, len(dual)))

    def _seen(self, index: Array) -> Array:
        seen = ~self.gaps[index]
        share = LEAST_KEPT * (seen @ self.classes)
        for place, others in enumerate(self.neighbours[index].T):  # the closest first
            least = np.minimum(share, LEAST_ROWS) if place < CLOSEST else share
            fewer = seen & (~self.gaps[others] | (others < 0)[:, None])
            seen = np.where((fewer @ self.classes >= least).all(axis=1)[:, None], fewer, seen)
        return seen

    def residuals(self, index: Array, vector: Array) -> Residuals:
        base, seen = self.base.residuals(index, vector), self._seen(index)
        values = base.values.copy()
        weights, leverage = (
            np.broadcast_to(a, values.shape).copy() for a in (base.weights, base.leverage)
        )
        at = np.flatnonzero(~seen.all(axis=1))
        seen, others = seen[at], self.neighbours[index[at]]
        count = seen.sum(axis=1, keepdims=True)
        used = (others >= 0) & (np.arange(others.shape[1]) + 4 < count / ROWS_PER_REGRESSOR)
        others, used = others[:, used.any(axis=0)], used[:, used.any(axis=0)]
        near = self.columns.take(others.ravel()).reshape(*others.shape, self.columns.n)
        # A regression on a blended fit would complete it, at a cost that the leverage omits.
        own = base.values if base.unblended is None else base.unblended
        fitted = self.columns.take(index[at]) - own[at]
        regressors = np.concatenate([fitted[:, None], near * used[..., None]], axis=1)
        # The rows that were seen stand for their whole class.
        kept = np.ones((len(index), 2))
        kept[at] = np.maximum(self.dual * seen @ self.classes / (self.dual @ self.classes), 1e-3)
        factors = seen / (kept[at] @ self.classes.T)
        shares = factors * self.dual / self.dual.sum()
        # Each filled cell passes its weight on to the cells that it was guessed from.
        u = weights[at] + (factors - 1) * vector
        r, weights[at] = regress_out(
            values[at],
            u,
            regressors,
            self.levels,
            (seen if len(self.levels) > 1 else factors) * self.weights,
        )
        values[at] = factors * (r - row_dots(shares, r)[:, None])
        spent = (1 + used.sum(axis=1, keepdims=True) * (1 - count / seen.shape[1])) / (count + 1)
        leverage[at] = 1 - (1 - leverage[at]) * (1 - spent) / (kept[at] @ self.classes.T)
        # Without two rows of each class there is nothing to compare.
        lacking = at[(seen @ self.classes).min(axis=1) < 2]
        plain, averages = base.values[lacking], self.classes / (self.dual @ self.classes)
        values[lacking] = plain - (plain * self.dual) @ averages @ self.classes.T
        weights[lacking], leverage[lacking] = vector, 0
        return Residuals(values, weights, leverage, base.dense, kept)
