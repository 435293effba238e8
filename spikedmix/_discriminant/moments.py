"""The mean and variance of the SR-QDA score, estimated from the data alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.typing import Array
from .._spectral.spikes import Spikes

LEAST_OVERLAP = 0.05  # where an overlap divides


@dataclass(frozen=True)
class ClassFit:
    """A class's size, mean, spikes and their sample directions (as rows)."""

    count: int
    mean: Array
    spikes: Spikes
    directions: Array


def with_positive_peak(directions: Array) -> Array:
    """Give each direction the sign that makes its largest entry positive."""
    return directions * np.sign(directions.max(axis=1) + directions.min(axis=1) + 1e-12)[:, None]


@dataclass(frozen=True)
class ScoreMoments:
    """Moments of ``Y = (x - m1)'H1(x - m1) - (x - m0)'H0(x - m0)`` for x in either class.

    With ``H = (I - sum(w u u')) / sigma2``, they are polynomials in the weights w of both classes:
    mean ``level + slope @ w`` and variance ``base + 2 linear @ w + w @ quadratic @ w``.
    """

    level: Array
    slope: Array
    base: Array
    linear: Array
    quadratic: Array

    def at(self, weights: Array) -> tuple[Array, Array]:
        """Return the two means and the two variances."""
        variance = self.base + (2 * self.linear + self.quadratic @ weights) @ weights
        return self.level + self.slope @ weights, np.maximum(variance, 1e-9 * self.base)

    def fisher_ratio(self, weights: Array) -> tuple[float, Array]:
        """Return ``(mean0 - mean1) / sqrt(var0 + var1)`` and its gradient."""
        mean, variance = self.at(weights)
        spread = np.sqrt(variance.sum())
        ratio = (mean[0] - mean[1]) / spread
        widening = (self.linear + self.quadratic @ weights).sum(axis=0) / spread
        return float(ratio), (self.slope[0] - self.slope[1] - ratio * widening) / spread


def score_moments(first: ClassFit, second: ClassFit, dim: int) -> ScoreMoments:
    """Estimate the moments for a pair of classes; a positive score means the first."""
    gram, gap, along, is_first = _geometry(first, second)
    to_t = np.where(is_first, 1 / first.spikes.sigma2, -1 / second.spikes.sigma2)
    delta = 1 / second.spikes.sigma2 - 1 / first.spikes.sigma2
    terms = []
    for model, other, own, e in ((first, second, is_first, 1), (second, first, ~is_first, -1)):
        n, s, s_other = model.count, model.spikes.sigma2, other.spikes.sigma2
        lam, root = model.spikes.sizes, _root_overlap(model.spikes)
        cosines, k = _covariance_along(model.spikes, gram, own)
        k2 = s**2 * (1 + cosines**2 @ (2 * lam + lam**2))
        trace, trace2 = s * (dim + lam.sum()), s**2 * (dim + np.sum(2 * lam + lam**2))
        h, beta = np.where(own, 0, e * along), e * along[own] / root
        length = gap @ gap - trace / n
        signal = max(max(length, h @ h) + lam @ beta**2, 0)
        terms.append(
            (
                delta * trace + e * (length / s_other - trace / (n * s)),
                to_t * (np.diag(k) * (1 + np.where(own, 1, -1) / n) + h * h),
                2 * delta**2 * trace2 + 4 * dim / n + 4 * s / s_other**2 * signal,
                to_t * (2 * delta * k2 + 4 * e * s / s_other * h * (h + cosines @ (lam * beta))),
                np.outer(to_t, to_t) * (2 * k * k + 4 * np.outer(h, h) * k),
            )
        )
    return ScoreMoments(*(np.array(term) for term in zip(*terms)))


def separation(first: ClassFit, second: ClassFit, dim: int) -> tuple[float, Array, Array]:
    """Estimate how the gap between two true means lies among the true spike directions.

    Returns the gap's squared length, its squared projection on each direction of both classes, and
    the cosines between the first class's directions and the second's. The first two are free of
    the noise in the sample means, and so can be negative.
    """
    gram, gap, along, is_first = _geometry(first, second)
    length, projections = gap @ gap, along**2
    for model, own in ((first, is_first), (second, ~is_first)):
        length -= model.spikes.sigma2 * (dim + model.spikes.sizes.sum()) / model.count
        projections = (
            projections - np.diag(_covariance_along(model.spikes, gram, own)[1]) / model.count
        )
    root = np.append(_root_overlap(first.spikes), _root_overlap(second.spikes))
    cosines = (gram / np.outer(root, root))[np.ix_(is_first, ~is_first)]
    return float(length), projections / root**2, np.clip(cosines, -1, 1)


def _geometry(first: ClassFit, second: ClassFit) -> tuple[Array, Array, Array, Array]:
    directions, gap = np.vstack([first.directions, second.directions]), first.mean - second.mean
    is_first = np.arange(len(directions)) < len(first.directions)
    return directions @ directions.T, gap, directions @ gap, is_first


def _root_overlap(spikes: Spikes) -> Array:
    return np.sqrt(np.maximum(spikes.overlap, LEAST_OVERLAP))


def _covariance_along(spikes: Spikes, gram: Array, own: Array) -> tuple[Array, Array]:
    """Return the sample directions' cosines with a class's own, and its covariance on them."""
    cosines = gram[:, own] / _root_overlap(spikes)
    cosines[own] = np.diag(np.sqrt(spikes.overlap))
    cosines /= np.maximum(np.linalg.norm(cosines, axis=1, keepdims=True), 1)
    return cosines, spikes.sigma2 * (gram + cosines * spikes.sizes @ cosines.T)
