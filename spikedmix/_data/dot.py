"""Transforms of all the dot's numeric columns at once, such as ``log_cpm(.)``.

Each function takes a dict first. An empty one is filled from the data; a filled one is applied.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .._core.checks import listing
from .._core.columns import LARGEST
from .._core.normal_scores import NormalScores
from .._core.typing import Array
from .expressions import Expression
from .table import Table
from .transforms import State

ALIAS = "_dot_"
# Quoted text, which is passed over, or a full stop that is no part of a name or number.
DOT = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<![\w.)\]'"])\.(?![\w.])""")
MOST_KNOTS = 2000  # up to so many rows, `rank` keeps every value


def with_alias(text: str) -> str:
    """Make an expression of the dot valid Python."""
    return DOT.sub(lambda match: match.group(1) or ALIAS, text)


def _check_not_negative(name: str, x: Array) -> None:
    if np.any(x < 0):
        raise ValueError(f"{name} needs values that are not negative, but one is {np.nanmin(x):g}")


def _column_means(x: Array) -> Array:
    return np.nansum(x, axis=0) / np.maximum(np.sum(~np.isnan(x), axis=0), 1)


def _row_sums(x: Array) -> Array:
    sums = x.sum(axis=1, keepdims=True)
    return np.nansum(x, axis=1, keepdims=True) if np.isnan(sums).any() else sums


def log_cpm(state: State, x: Array, prior_count: float = 0.5) -> Array:
    """Return voom's log2 counts per million. A row's gaps are taken to hold their usual share."""
    _check_not_negative("log_cpm", x)
    if not state:
        means = _column_means(x)
        state["shares"] = means / means.sum()
    totals = _row_sums(x)
    if (gaps := np.isnan(x)).any():
        totals = totals / np.maximum(1 - gaps @ state["shares"], 1e-9)[:, None]
    return np.log2((x + prior_count) * (1e6 / (totals + 2 * prior_count)))


def clr(state: State, x: Array) -> Array:
    """Return centred log-ratios, with zeros at half the least positive training value."""
    _check_not_negative("clr", x)
    floor = state.setdefault("floor", np.asarray(np.min(x, where=x > 0, initial=LARGEST) / 2))
    logs = np.log(np.where(x == 0, floor, x))
    if "usual" not in state:
        state["usual"] = _column_means(logs)
    return logs - (_row_sums(logs) + (np.isnan(x) @ state["usual"])[:, None]) / x.shape[1]


def rank(state: State, x: Array) -> Array:
    """Return normal scores, from the training rows' quantiles."""
    if not state:
        learnt = NormalScores.learn(x.T, MOST_KNOTS)
        state.update(knots=learnt.knots, scores=learnt.scores)
    return NormalScores(state["knots"], state["scores"]).apply(x.T).T


class DotExpression(Expression):
    """An expression whose one column is the whole matrix of the dot."""

    stateful: ClassVar[Mapping[str, Callable[..., Array]]] = {
        "log_cpm": log_cpm,
        "clr": clr,
        "rank": rank,
    }


@dataclass
class Dot:
    """An `expression` of the plain columns that are marked in `inside`."""

    expression: Expression
    inside: Array

    @classmethod
    def bind(cls, text: str, inside: Array, scope: Mapping[str, Any]) -> Dot:
        """Resolve the names in a term that holds the dot."""
        if not inside.any():
            raise ValueError(f"No numeric column is left for {text}.")
        try:
            table = Table(pd.DataFrame(columns=[ALIAS]))
            return cls(DotExpression.bind(with_alias(text), table, scope), inside)
        except ValueError as error:
            raise ValueError(
                f"A transform of the dot may use log_cpm, clr, rank, NumPy's functions, constants "
                f"and your own functions, but no single column. {str(error).replace(ALIAS, '.')}"
            ) from None

    @property
    def text(self) -> str:
        """The term as it was typed."""
        return self.expression.code.replace(ALIAS, ".")

    @property
    def mixes_columns(self) -> bool:
        """Whether a column's value may depend on the others."""
        return bool(self.expression.functions or re.search(r"\b(log_cpm|clr)\b", self.text))

    def learn(self, matrix: Array, names: Sequence[Any]) -> Array:
        """Transform the training rows, and check that a row's value does not depend on the rest."""
        whole = self.apply(matrix, names)
        for rows in (slice(1), slice(-2, None)):
            alone = self.apply(matrix[rows], names)
            if not np.allclose(alone, whole[rows], 1e-9, 1e-12, equal_nan=True):
                raise ValueError(
                    f"{self.text} depends on other rows, so it would mean something else on new "
                    "data. Use rank(.), or transform the table first."
                )
        return whole

    def apply(self, matrix: Array, names: Sequence[Any]) -> Array:
        """Return the plain columns with those inside the dot transformed."""
        given = matrix if self.inside.all() else matrix[:, self.inside]
        try:
            values = np.asarray(self.expression.evaluate(lambda _: given), dtype=float)
        except ValueError as error:
            raise ValueError(str(error).replace(ALIAS, ".")) from None
        if values.shape != given.shape:
            raise ValueError(f"{self.text} must give one value for each row and column of the dot.")
        if (bad := ~(np.abs(values) < LARGEST) & ~np.isnan(given)).any():
            blamed = listing(repr(names[at]) for at in np.flatnonzero(self.inside)[bad.any(axis=0)])
            raise ValueError(
                f"{self.text} is infinite or undefined in {blamed}, as for the value "
                f"{given[bad][0]:g}. For zeros use np.log1p(.), and for negative values rank(.)."
            )
        if self.inside.all():
            return values
        matrix = matrix.copy()
        matrix[:, self.inside] = values
        return matrix
