"""Huang and Zeng's (2025) statistic for a known covariance, and their order parameters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._adjustment.residuals import KnownCovariance
from .._core.columns import Columns
from .._core.linalg import center_within
from .._core.typing import Array
from .._solvers.path import Fit, Path
from .exact import open_ended, separation
from .intervals import Slopes
from .pilot import KEPT_SIZE

ORDER_PARAMETERS = ("zeta0", "zeta", "R0", "q0", "q", "R", "tau")


@dataclass(frozen=True)
class Observed:
    """The `ORDER_PARAMETERS` of one fit, and the factor from slopes to the paper's w-bar."""

    order: Array
    scale: float


def paper_place(path: Path, as_given: bool) -> int:
    """Return the position on the classifier's own path at which the paper's method is applied."""
    place = round(path.centre)
    collapsed = np.flatnonzero(path.sizes[: place + 1] < KEPT_SIZE * path.sizes[0])
    if len(collapsed) and not as_given:
        place = max(collapsed[0] - 1, 0)
    # Further down, an empty hinge fit has duals that hide every effect.
    return 0 if path.problem.is_empty(path.solutions[place]) else place


def paper_slopes(known: KnownCovariance, y: Array, coef: Array, fit: Fit) -> Slopes:
    """De-bias by ``(2 / A) (kappa b + inv(Sigma) Z'psi)``, where A sums the duals."""
    dual, columns, half = fit.solution.dual, known.columns, fit.solution.dual.sum() / 2
    estimate = fit.left_out.kappa * coef + known.precision @ columns.dot(y * dual)
    error = np.sqrt(np.diag(known.precision) * (dual @ dual))
    sides = columns.each(lambda rows: separation(rows, y > 0))
    slopes = Slopes.plain(estimate / half, error / half, np.full(len(coef), np.inf))
    return slopes._replace(limits=open_ended(slopes.limits, sides))


def observe(columns: Columns, y: Array, fit: Fit) -> Observed:
    """Measure the order parameters on the paper's scale; NaN where one has no meaning."""
    n, p, positive = columns.n, columns.p, y > 0
    contrast = np.where(positive, 1 / positive.sum(), -1 / (~positive).sum())
    gap = columns.dot(contrast)
    within = (n - gap**2 / (contrast @ contrast)) / (n - 2)
    squared = columns.scale**2 @ (gap**2 - within * (contrast @ contrast)) / 4
    mu = np.sqrt(squared) if squared > 0 else np.nan
    dual, score = fit.solution.dual, y * fit.left_out.margin
    zeta0, zeta = dual @ dual / p, fit.left_out.kappa / p
    q0 = np.mean(center_within(score, positive.astype(int)) ** 2)
    tau = np.sqrt(zeta0) / zeta if zeta > 0 else np.nan
    overlap = contrast @ score / 2 / mu
    order = np.array([zeta0, zeta, mu * dual.sum() / p, q0, fit.left_out.q, overlap, tau])
    return Observed(order, float(dual.sum() / (2 * zeta * p**0.5)) if zeta > 0 else np.nan)
