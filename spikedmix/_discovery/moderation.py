"""Variances that borrow strength across columns, by empirical Bayes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, fdtri, zeta

from .._core.linalg import row_dots
from .._core.typing import Array

LEAST_NOISE = 0.5  # kurtosis less 1, which is near 0 in a balanced binary column
OUTLIERS = 0.1  # columns in all that chance alone puts beyond the prior's reach, on each side


class Moderated(NamedTuple):
    """Each column's `variance` in each stratum.

    Their scale has `dof` degrees of freedom. Their ratios are the column's own by the weight `own`.
    """

    variance: Array
    own: Array
    dof: Array


def inverse_chi2_prior(variances: Array, dof: Array) -> tuple[float, float]:
    """Return the prior's scale and dof, by the moments of the variances' logs (Smyth 2004)."""
    if len(variances) < 2:
        return 1.0, 0.0
    variances = np.maximum(variances, 1e-5 * (np.median(variances) or 1))
    halves, place = np.unique(dof / 2, return_inverse=True)
    logs = np.log(variances) + (np.log(halves) - digamma(halves))[place]
    excess = logs.var(ddof=1) - zeta(2, halves)[place].mean()  # the trigamma function
    if excess <= 1e-9:
        return float(variances.mean()), np.inf
    half = brentq(lambda x: zeta(2, x) - excess, 1e-4, 1e10, rtol=1e-12)
    return float(np.exp(logs.mean() + digamma(half) - np.log(half))), 2 * half


def squeeze(variances: Array, dof: Array, robust: bool) -> tuple[Array, Array]:
    """Return the posterior variances and their dof.

    If `robust`, a column that the prior could not have produced, as one in other units, is left.
    """
    scale, prior = inverse_chi2_prior(variances, dof)
    lent = np.full(len(dof), min(prior, 1e12))
    if robust and prior:
        dofs, place = np.unique(dof.round(), return_inverse=True)
        tail = OUTLIERS / len(dof)
        low, high = (
            fdtri(dofs.clip(1), min(prior, 1e6), q)[place] * scale for q in (tail, 1 - tail)
        )
        lent[((variances < low) | (variances > high)) & (variances > 0)] = 0
    return (lent * scale + dof * variances) / (lent + dof), np.minimum(lent + dof, dof.sum())


def stratum_levels(spread: Array, dof: Array) -> Array:
    """Return each stratum's typical variance, with every column on its own scale."""
    squares, ones = dof * spread, np.ones(dof.shape[1])
    totals, counts, levels = dof @ ones, np.ones(len(dof)) @ dof, ones
    for _ in range(10):
        pooled = squares @ (1 / levels) / totals + 1e-300
        levels = ((1 / pooled) @ squares + 1e-6) / (counts + 1e-6)
    return levels


def pool_variances(spread: Array, dof: Array) -> Moderated:
    """Moderate on the assumption that all strata have one variance, as limma does."""
    total = dof.sum(axis=1)
    pooled, posterior = squeeze(row_dots(dof, spread) / total, total, robust=False)
    return Moderated(pooled[:, None] + 0 * dof, 0 * dof, posterior)


def moderate(spread: Array, fourth: Array, dof: Array, exposure: Array) -> Moderated:
    """Shrink each column's scale towards the others', and its strata towards their usual ratios.

    The arguments have a row for each column and an entry for each stratum. `exposure` is the
    weight of each stratum's variance in the test.
    """
    total, levels = dof.sum(axis=1), stratum_levels(spread, dof)
    shares = dof / total[:, None]
    raw = row_dots(shares, spread / levels)
    pooled, posterior = squeeze(raw, total, robust=True)
    common = (raw[:, None] + 1e-100 * pooled[:, None]) * levels
    # How far the ratios scatter, against how far sampling would scatter them.
    scatter = np.maximum(
        row_dots(shares, fourth / common / common) - total / (total + 2), LEAST_NOISE
    )
    noise = scatter * np.maximum(np.count_nonzero(dof, axis=1) - 1, 1)
    departures = (spread / common - 1) * (dof > 0) * (raw > 0)[:, None]
    gaps, reach = row_dots(dof, departures**2) / noise, 1 - row_dots(shares, shares)
    between = max(np.sum(gaps - 1) / (np.sum(total * reach / noise) + 1e-300), 0)
    own = between * dof / (between * dof + scatter[:, None])
    # Where its own ratios are the more cautious, a column keeps what of them exceeds noise.
    larger = row_dots(exposure * levels, departures) > 0
    least = np.maximum(larger * (1 - 1 / np.maximum(gaps, 1)), 1 / len(dof))
    own = np.maximum(own, least[:, None])
    return Moderated(pooled[:, None] * levels * (1 + own * departures), own, posterior)
