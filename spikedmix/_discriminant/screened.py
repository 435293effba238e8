"""Linear rules on only the few columns that differ most between the classes."""

from __future__ import annotations

from functools import partial

import numpy as np

from .._core.columns import Columns
from .._core.linalg import row_dots, whitener
from .._core.typing import Array
from .plan import Plan
from .rules import Rule

SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
# Added to each column's variance within the classes, which a small sample can put near zero.
FLOOR = 0.05


class Screened:
    """Shrinkage LDA on the best columns, which are chosen anew without each fold.

    Their correlations are shrunk halfway to none.
    """

    def __init__(self, columns: Columns, codes: Array, plan: Plan) -> None:
        self.codes, self.plan = codes, plan
        self.sizes = sorted({min(size, columns.p) for size in SIZES})
        self.names = [f"best {size} column" + "s" * (size > 1) for size in self.sizes]
        self.masks = np.array([*(~inside for _, inside in plan.splits), np.ones(len(codes), bool)])
        members = self.masks[:, None] & np.equal.outer(np.arange(codes.max() + 1), codes)
        ratios = columns.each(partial(_variance_ratios, members.astype(float))).T.round(9)
        self.best = np.array([_largest(row, self.sizes[-1]) for row in ratios])
        self.index = np.unique(self.best)
        self.rows = columns.take(self.index)

    def _fit(self, split: int) -> tuple[Array, Array]:
        """Return the triangular whitener of the best columns, and the whitened class means."""
        mask = self.masks[split]
        rows, codes = (
            self.rows[self.index.searchsorted(self.best[split])][:, mask],
            self.codes[mask],
        )
        members = np.equal.outer(codes, np.arange(self.codes.max() + 1))
        means = rows @ (members / members.sum(axis=0))
        rows -= means[:, codes]
        covariance = rows @ rows.T / max(len(codes) - means.shape[1], 1)
        root = whitener((covariance + np.diag(covariance.diagonal() + FLOOR)) / 2)
        return root, root @ means

    def out_of_fold(self) -> Array:
        """Score the held-out rows, as `plan.out_of_fold` does."""
        plan = self.plan
        scores = np.zeros((len(self.sizes), self.codes.max() + 1, len(plan.folds), plan.held.sum()))
        for split, (repeat, inside) in enumerate(plan.splits):
            root, means = self._fit(split)
            white = (
                root @ self.rows[self.index.searchsorted(self.best[split])][:, inside & plan.held]
            )
            for at, size in enumerate(
                self.sizes
            ):  # the first rows of the whitener are the smaller rule's
                own = means[:size].T
                scores[at][:, repeat, inside[plan.held]] = (
                    own @ white[:size] - row_dots(own, own)[:, None] / 2
                )
        return (scores[:, 1:] - scores[:, :1]).reshape(len(scores), scores.shape[1] - 1, -1)

    def rule(self, candidate: int, columns: Array) -> Rule:
        """Return a rule from all rows, on those `columns`, which must hold its own."""
        (root, means), size = self._fit(-1), self.sizes[candidate]
        linear = np.zeros((means.shape[1], len(columns)))
        linear[:, columns.searchsorted(self.best[-1, :size])] = means[:size].T @ root[:size, :size]
        return Rule.from_linear(-row_dots(means[:size].T, means[:size].T) / 2, linear)

    def columns_of(self, candidate: int) -> Array:
        """Return the columns that a rule uses, in order."""
        return np.sort(self.best[-1, : self.sizes[candidate]])


def _variance_ratios(members: Array, rows: Array) -> Array:
    """Return each column's variance between the classes over that within, for each split."""
    counts, masks = members.sum(axis=2), members.sum(axis=1)
    sums = (rows @ members.reshape(-1, rows.shape[1]).T).reshape(len(rows), *counts.shape)
    explained, n = np.sum(sums**2 / counts, axis=2), counts.sum(axis=1)
    within = (np.square(rows) @ masks.T - explained) / n
    return (explained - sums.sum(axis=2) ** 2 / n) / n / (within + FLOOR)


def _largest(values: Array, count: int) -> Array:
    top = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return top[np.argsort(-values[top], kind="stable")[:count]]
