"""The pilot: the L1-penalised logistic fit from which every test starts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.columns import Columns
from .._core.linalg import invert, weighted_products
from .._core.typing import Array
from .._solvers.path import Path, approach, solve
from .._solvers.penalty import Penalty
from .._solvers.problem import Problem, Solution
from ..losses import Logistic

# Of the empty model's effective size. A closer fit rests the tests on a few borderline rows.
KEPT_SIZE = 0.5
# A class's mean h / (1 - h), for leverages h. Beyond it a column cannot be taken out of the fit
# without changing which others are in it.
MOST_LEVERAGE_ODDS = 0.4
# In log-likelihood, about the 1% point of a likelihood-ratio test. Around its least the loss is
# flat and jagged, so the place of that would jump with each added row.
CLOSE = 3.0
# The penalty that stands for none, in standard errors. It keeps the fit finite under separation.
LEAST_SHRINKAGE = 0.1
# Choices made on the loosely solved path are rounded to this many parts, so that its precision
# leaves no trace in the results.
FINENESS = 32


@dataclass(frozen=True)
class Pilot:
    """The fit, and how it responds when a column leaves.

    Attributes
    ----------
    y : ndarray
        Labels of -1 and 1.
    solution : Solution
    support : ndarray
        The columns in the fit.
    solved : ndarray
        ``inv(Z'DZ) Z'``, where Z holds ones and those columns, and D is the loss's curvature.
    variances, leverage : ndarray
        The diagonals of that inverse and of the hat matrix.
    step : ndarray or None
        If the fit stands for maximum likelihood, the change in the scores that completes it.
    """

    y: Array
    solution: Solution
    support: Array
    solved: Array
    variances: Array
    leverage: Array
    step: Array | None = None

    @cached_property
    def codes(self) -> Array:
        """The labels as 0 and 1."""
        return (self.y > 0).astype(int)

    @cached_property
    def score(self) -> Array:
        """The fitted log-odds."""
        return self.y * self.solution.margin

    @cached_property
    def psi(self) -> Array:
        """Each row's residual: its label less its fitted probability."""
        return self.y * self.solution.dual

    @cached_property
    def curvature(self) -> Array:
        """Each row's weight in the Hessian."""
        return self.solution.dual * (1 - self.solution.dual)

    @cached_property
    def classes(self) -> Array:
        """The indicators of the two classes, a column each."""
        return np.equal.outer(self.codes, [0, 1]).astype(float)

    def contributions(self, index: Array) -> tuple[Array, Array]:
        """Return which of the columns are in the fit, and the fall in the scores if each left.

        It is the coefficient times the column's weighted residual on the rest of the support.
        """
        inside = np.flatnonzero(self.solution.coef[index])
        at = 1 + np.searchsorted(self.support, index[inside])
        factor = self.solution.coef[index[inside]] / self.variances[at]
        return inside, self.solved[at] * factor[:, None]


def pilot_problem(columns: Columns, y: Array, free: Array) -> Problem:
    """Return the problem whose path the pilot is chosen on."""
    return Problem(columns, y, Logistic(), Penalty(1.0 * ~free, np.zeros(columns.p)))


def good_enough(path: Path) -> float:
    """Return the first position on the path whose left-out loss is within `CLOSE` of the least."""
    smooth = np.convolve(np.pad(path.losses, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    losses = np.minimum.accumulate(smooth) * path.problem.columns.n
    return float(np.interp(-losses[-1] - CLOSE, -losses, np.arange(len(losses))))


def tuned_penalty(path: Path) -> float:
    """Return the penalty that is `good_enough`, raised to `KEPT_SIZE` and `MOST_LEVERAGE_ODDS`."""
    fits, places = path.solutions, np.arange(len(path.solutions))
    odds = np.array([(1 - fit.dual) * (fit.margin - m) for fit, m in zip(fits, path.margins)])
    odds = np.maximum(*(odds[:, path.problem.y == label].mean(axis=1) for label in (-1, 1)))
    place = min(
        good_enough(path),
        np.interp(1 / KEPT_SIZE, np.maximum.accumulate(path.sizes[0] / path.sizes), places),
        np.interp(MOST_LEVERAGE_ODDS, np.maximum.accumulate(odds), places),
    )
    place = round(place * FINENESS) / FINENESS
    return float(np.exp(np.interp(place, places, np.log([fit.alpha for fit in fits]))))


def least_penalty(path: Path) -> float:
    """Return the penalty of a fit that stands for maximum likelihood."""
    dual = path.solutions[round(path.centre)].dual
    noise = np.exp(round(np.log(np.linalg.norm(dual)) * FINENESS) / FINENESS)
    return LEAST_SHRINKAGE * float(noise) / len(dual)


def fit_pilot(path: Path, alpha: float, barred: Array, closures: Array) -> Pilot:
    """Solve at `alpha` without the `barred` columns. Along the `closures` the fit is held fast."""
    start = min(path.solutions, key=lambda fit: abs(np.log(fit.alpha / alpha)))
    penalty, index = path.problem.penalty, path.space.index
    barred, closures = barred[index], closures[:, index]
    problem = replace(path.problem, penalty=Penalty(penalty.l1 + barred / alpha, penalty.l2))
    solution = solve(
        problem, alpha, approach(problem, alpha, replace(start, coef=start.coef * ~barred))
    )
    support = np.flatnonzero(solution.coef)
    rows, curvature = problem.rows(support), solution.dual * (1 - solution.dual)
    hessian = weighted_products(rows, curvature)
    hessian[1:, 1:] += curvature.sum() * closures[:, support].T @ closures[:, support]
    inverse = invert(hessian + 1e-12 * curvature.sum() * np.eye(len(rows)))
    solved = inverse @ rows
    leverage = np.minimum(curvature * np.einsum("kn,kn->n", rows, solved), 1)
    return Pilot(
        problem.y, path.space.expand(solution), index[support], solved, np.diag(inverse), leverage
    )
