"""The rules that predict, applied to new rows. Arrays only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.chunked import Chunked
from .._core.columns import dense
from .._core.linalg import blocks
from .._core.normal_scores import NormalScores
from .._core.typing import Array, Matrix
from .._discriminant.blend import Blend
from .._discriminant.rules import Rule, rule_sums


@dataclass(frozen=True)
class RuleSet:
    """The rules that predict, the blend of their scores, and SR-QDA's accuracy out of fold.

    A rule that is marked in `on_scores` reads the `normal` scores of the columns in `ranked`.
    """

    method: str
    names: list[str]
    rules: list[Rule]
    on_scores: list[bool]
    normal: NormalScores | None
    ranked: Array
    blend: Blend
    accuracy_srqda: float
    groups: int
    duplicates: int

    def log_odds(self, rows: Matrix) -> Array:
        """Return the calibrated log-odds of each class against the first."""
        scores = np.empty((len(self.rules), len(self.blend.intercepts), rows.shape[0]))
        for ranks in set(self.on_scores):
            chosen = np.flatnonzero(np.equal(self.on_scores, ranks))
            part = rows[:, self.ranked] if ranks and len(self.ranked) < rows.shape[1] else rows
            scores[chosen] = rule_scores(
                [self.rules[at] for at in chosen], part, self.normal if ranks else None
            )
        return self.blend.log_odds(scores)


def rule_scores(rules: list[Rule], rows: Matrix, normal: NormalScores | None = None) -> Array:
    """Return the scores of some rules, with axes (rule, class after the first, row)."""
    per_column = [values for rule in rules for values in rule.per_column]
    work = _on_scores if normal else _on_values
    per_column = [normal.knots, normal.scores, *per_column] if normal else per_column
    if isinstance(rows, Chunked):
        sums = rows.total(work, *per_column)
    else:
        n, p = rows.shape
        parts = blocks(n, p, max(2**16, (256 if normal else 32) * p)) or [slice(0)]
        sums = np.vstack([work(dense(rows[part]), *per_column) for part in parts])
    ends = np.cumsum([len(rule.constant) + len(rule.basis) + 1 for rule in rules])
    return np.array(
        [rule.scores(own) for rule, own in zip(rules, np.split(sums, ends[:-1], axis=1))]
    )


def _on_values(block: Array, *per_column: Array) -> Array:
    each = zip(per_column[::3], per_column[1::3], per_column[2::3])
    return np.hstack([rule_sums(block, *own) for own in each])


def _on_scores(block: Array, knots: Array, scores: Array, *per_column: Array) -> Array:
    return _on_values(NormalScores(knots, scores).apply(block.T).T, *per_column)
