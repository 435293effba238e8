"""Each column's score statistic, and the moments that its variance is made from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from .._adjustment.residuals import Residuals
from .._core.linalg import indicator, row_dots
from .._core.typing import Array
from .pilot import Pilot
from .variance import Moments

MOST_LEVERAGE = 0.95  # a row that its regressors fit exactly tells nothing of its variance
ALIKE = 0.1  # in log-odds
# Wald's z gains at most this factor, which fades out between these values: there the test is no
# longer in doubt, and the standard error should be the likelihood's.
MOST_GAIN, IN_DOUBT = 1.13, (4, 6)
# Floors for tables so small that a class is nearly one row, or regressors outnumber the groups.
LEAST_LEFT, LEAST_UNUSED = 0.5, 0.1


@dataclass(frozen=True)
class Clusters:
    """Rows that belong together, their worth in independent rows, and the factors removed."""

    groups: Array
    effective_rows: float
    factors: int = 0

    def sums(self, values: Array) -> Array:
        """Sum the last axis within each group."""
        return (indicator(self.groups) @ values.T).T


def column_scores(
    index: Array, residuals: Residuals, pilot: Pilot, clusters: Clusters | None, sides: Array
) -> Moments:
    """Compare each column's residual r with the residuals psi of a pilot without that column.

    ``T = r'psi`` is a difference between the classes' means of r, with rows weighted by ``|psi|``.
    At maximum likelihood the column stays in the pilot, and its contribution c to the scores is
    added back as ``r'D c``, which gives Wald's test. That loses power as the slope grows (Hauck and
    Donner 1977), so it is raised towards the first test, and replaced for a column that separates.
    """
    inside, contributions = pilot.contributions(index)
    r, u = residuals.values, residuals.weights
    kept = 1 - np.minimum(residuals.leverage, MOST_LEVERAGE)
    moments = _moments(r, u, pilot.solution.dual[None], kept, pilot, clusters)
    seen = np.broadcast_to(residuals.seen, moments.dof.shape)
    replaced = np.ones(len(inside), dtype=bool)
    if pilot.step is not None:
        prob = expit(pilot.score + pilot.step)
        curvature = prob * (1 - prob)
        moments.statistic[inside] += (r[inside] * contributions) @ curvature
        information = np.square(r) @ curvature - (r @ curvature) ** 2 / curvature.sum()
        moments.information[:] = np.maximum(information, 1e-100) / moments.kept
        # The tests agree where the column hardly moves the scores.
        differ = (row_dots(contributions, contributions) > ALIKE**2 * len(prob)) | (
            sides[inside] != 0
        )
        inside, contributions, replaced = (
            inside[differ],
            contributions[differ],
            sides[inside[differ]] != 0,
        )
    if not len(inside):
        return _on_seen(moments, seen)
    r, u, kept = (np.broadcast_to(part, r.shape)[inside] for part in (r, u, kept))
    dual = expit(pilot.y * contributions - pilot.solution.margin)
    totals = dual @ pilot.classes
    dual *= (totals.mean(axis=1, keepdims=True) / totals) @ pilot.classes.T
    own = _moments(r, u + pilot.y * dual - pilot.psi, dual, kept, pilot, clusters)
    wald = np.abs(moments.linear[inside] + (r * contributions) @ pilot.curvature)
    wald /= _rough_error(moments)[inside]
    gain = np.clip(np.abs(own.statistic) / _rough_error(own) / (wald + 1e-100), 1, MOST_GAIN)
    moments.gain[inside] += (gain - 1) * np.interp(wald, IN_DOUBT, [1, 0])
    for whole, part in zip(moments, own):
        whole[inside[replaced]] = part[replaced]
    return _on_seen(moments, seen)


def _on_seen(m: Moments, seen: Array) -> Moments:
    """Undo what dividing by the share of rows that were `seen` does to the shape and the dof."""
    return m._replace(
        third=m.third * np.sqrt(seen), fourth=m.fourth * seen, dof=np.maximum(m.dof * seen**2, 1)
    )


def _rough_error(m: Moments) -> Array:
    return np.sqrt(row_dots(m.spread, m.squares) + 1e-100)


def _moments(
    r: Array, u: Array, dual: Array, kept: Array, pilot: Pilot, clusters: Clusters | None
) -> Moments:
    classes = pilot.classes
    half = dual.sum(axis=1, keepdims=True) / 2
    weights = dual / half

    def means(values: Array) -> Array:
        return values @ (classes * weights.T) if len(weights) == 1 else (values * weights) @ classes

    centres = means(r)
    errors = centres @ classes.T
    np.subtract(r, errors, out=errors)
    squares = np.square(errors)
    raw, counts = means(squares), classes.sum(axis=0)
    plain = squares @ classes / counts - (r @ classes / counts - centres) ** 2
    even, kept = np.atleast_2d(kept) @ classes - 1, means(np.atleast_2d(kept))
    spread, third = raw / kept, means(squares * errors)
    fourth = means(np.square(squares, out=squares))
    sizes = 1 / means(weights)
    spread = np.maximum(spread * sizes / np.maximum(sizes - 1, LEAST_LEFT), 1e-100)
    left = np.maximum(raw / spread, 1e-6)
    u2 = np.square(u)
    effect, groups, worth = np.ones(len(r)), np.full((len(r), 2), np.inf), 1.0
    if clusters is not None:
        worth = clusters.effective_rows / len(classes)
        effect, groups = _design_effect(errors * u, kept, weights, classes, clusters)
    gap = half[:, 0] * (centres[:, 1] - centres[:, 0])
    ones = np.ones((len(r), 1))
    return Moments(
        statistic=gap.copy(),
        linear=gap,
        information=half[:, 0] * spread.mean(axis=1),
        kept=raw.sum(axis=1) / spread.sum(axis=1),
        spread=spread,
        plain=np.maximum(plain * counts / np.maximum(even, LEAST_LEFT), 1e-100),
        third=third / left**1.5,
        fourth=fourth / left**2,
        dof=ones * np.maximum((sizes * worth - 1) * kept, 1),
        coupling=ones * means(u),
        squares=ones * (u2 @ classes),
        cubes=ones * ((u2 * u) @ classes),
        effect=effect,
        gain=np.ones(len(r)),
        groups=groups,
    )


def _design_effect(
    influence: Array, kept: Array, weights: Array, classes: Array, clusters: Clusters
) -> tuple[Array, Array]:
    """Return the clustered sandwich over the plain one, and each class's dof among the groups."""
    n, shares = (
        influence.shape[1],
        np.stack([clusters.sums(weights * members) for members in classes.T], axis=1),
    )
    # Taking out a class's mean removes more from a group's sum than from a row.
    sums = clusters.sums(influence) ** 2 / np.maximum(1 - shares.max(axis=1), LEAST_LEFT)
    plain = row_dots(influence, influence / np.maximum(1 - weights, LEAST_LEFT))
    left = kept.mean(axis=1)
    # Factors are mostly differences between groups, so each costs a whole group.
    used = np.maximum((1 - left) * n - clusters.factors, 0) / clusters.effective_rows
    unused = np.maximum(1 - used - clusters.factors / max(sums.shape[1] - 2, 1), LEAST_UNUSED)
    effect = sums.sum(axis=1) / np.maximum(plain, 1e-200) * left / unused
    # Satterthwaite's count, from the products of different rows of one group.
    own = np.stack([clusters.sums(weights**2 * members) for members in classes.T], axis=1)
    doubt = np.sum(shares**4 - own**2, axis=2) / np.sum(shares**2, axis=2) ** 2
    groups = (1 / np.maximum(doubt, 1e-12) - 1) * unused[:, None]
    return np.maximum(effect, 1e-100), np.maximum(groups, 1) * np.ones((len(effect), 1))
