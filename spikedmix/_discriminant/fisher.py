"""SR-QDA: the spike weights that maximise the Fisher ratio, and the threshold to go with them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit, log_ndtr, logit, softmax

from .._core.typing import Array
from .._spectral.decomposition import Basis
from .moments import ClassFit, score_moments
from .rules import Precisions

RIVALS = 8  # classes nearest to each, against which it is judged; others are rarely confused
MANY_UNKNOWNS = 32  # from which the cubic cost of SLSQP shows
REACH = 7.0  # the search covers logit(omega) from -REACH to REACH


class FisherProblem:
    """The Fisher ratios of pairs of classes, as functions of the spike weights.

    A table of gammas has a row for each class and columns (upper, lower). With more than two
    classes the ratios are combined through the normal error that each implies.
    """

    def __init__(self, models: list[ClassFit], dim: int) -> None:
        self.models = models
        self.sizes = np.concatenate([model.spikes.sizes for model in models])
        self.owner = np.repeat(np.arange(len(models)), [len(m.spikes.sizes) for m in models])
        self.group = 2 * self.owner + (self.sizes < 0)
        self.pairs = [
            (
                i,
                j,
                np.flatnonzero((self.owner == i) | (self.owner == j)),
                score_moments(models[i], models[j], dim),
            )
            for i, j in _close_pairs(models)
        ]

    @property
    def largest(self) -> Array:
        """The largest absolute spike of each group, as a table; NaN where there is none."""
        table = np.full(2 * len(self.models), np.nan)
        np.fmax.at(table, self.group, np.abs(self.sizes))
        return table.reshape(-1, 2)

    def weights(self, gamma: Array) -> Array:
        """Return each spike's weight for a table of gammas."""
        product = gamma.ravel()[self.group] * self.sizes
        return product / (1 + product)

    def ratio(self, weights: Array) -> float:
        """Return the Fisher ratio: that of the hardest pair, if there are several."""
        return min(moments.fisher_ratio(weights[own])[0] for _, _, own, moments in self.pairs)

    def best_gamma(self, near: Array | None = None) -> Array:
        """Return gamma*. Given a table that lies `near` it, one search from there will do."""
        largest = self.largest.ravel()
        present = np.flatnonzero(~np.isnan(largest))
        is_lower, place = present % 2 == 1, present.searchsorted(self.group)

        def position(gamma: Array | float) -> Array:
            product = np.maximum(np.nan_to_num(gamma * largest, nan=0.5)[present], 1e-300)
            return np.where(is_lower, logit(np.minimum(product, 1 - 1e-9)), np.log(product))

        starts = [position(1), 0.0 * present] if near is None else [position(near.ravel())]
        best = self._search(self.sizes / largest[self.group], place, starts)
        gamma = np.full(largest.size, np.nan)
        gamma[present] = np.where(is_lower, expit(best), np.exp(best))
        return (gamma / largest).reshape(-1, 2)

    def best_free_weights(self) -> Array:
        """Return a separately optimised weight for each upper spike."""
        ones, own = np.ones(len(self.sizes)), np.arange(len(self.sizes))
        return expit(self._search(ones, own, [np.log(self.sizes), 0 * ones]))

    def _search(self, share: Array, place: Array, starts: list[Array]) -> Array:
        """Minimise the error over logit(omega); spike j has ``share[j]`` of ``omega[place[j]]``."""
        upper = share > 0

        def objective(x: Array) -> tuple[float, Array]:
            product = share * np.where(upper, np.exp(x[place]), expit(x[place]))
            growth = product * np.where(upper, 1, expit(-x[place])) / (1 + product) ** 2
            value, gradient = self._error(product / (1 + product))
            return value, np.bincount(place, gradient * growth, len(x))

        return _minimize(objective, starts, REACH) if len(share) else np.empty(0)

    def _error(self, weights: Array) -> tuple[float, Array]:
        """Return a smooth stand-in for minus the smallest ratio, and its gradient."""
        ratios, gradients = np.empty(len(self.pairs)), np.zeros((len(self.pairs), len(weights)))
        for at, (_, _, own, moments) in enumerate(self.pairs):
            ratios[at], gradients[at, own] = moments.fisher_ratio(weights[own])
        if len(ratios) == 1:
            return -ratios[0], -gradients[0]
        value, slopes = _log_error(np.sqrt(2) * ratios, np.zeros(len(ratios)))
        return value, np.sqrt(2) * slopes @ gradients

    def precisions(self, weights: Array, priors: Array) -> list[Precisions]:
        """Return each class's rule, with the offsets that minimise the normal approximate error."""
        rows = []
        for i, j, own, moments in self.pairs:
            mean, variance = moments.at(weights[own])
            contrast = 1.0 * (np.arange(len(priors)) == i) - (np.arange(len(priors)) == j)
            rows += [np.append(mean[0], 2 * contrast) / np.sqrt(variance[0])]
            rows += [-np.append(mean[1], 2 * contrast) / np.sqrt(variance[1])]
        level, design = np.array(rows)[:, 0], np.array(rows)[:, 2:]
        log_priors = np.log(priors)[[k for i, j, _, _ in self.pairs for k in (i, j)]]
        # Start where each pair's two errors are equal, and search in standard deviations.
        start = np.linalg.lstsq(design[::2] - design[1::2], level[1::2] - level[::2], rcond=None)[0]
        unit = 1 / np.abs(design).max(axis=0)

        def convex(x: Array) -> tuple[float, Array]:
            terms = -level - design @ (start + unit * x)
            return float(np.logaddexp.reduce(terms)), -unit * (softmax(terms) @ design)

        if len(priors) > 2:  # the pairs may disagree, and a hopeless pair's error has no slope
            start = start + unit * _minimize(convex, [0 * start], 1e9)

        def objective(x: Array) -> tuple[float, Array]:
            value, slopes = _log_error(level + design @ (start + unit * x), log_priors)
            return value, unit * (slopes @ design)

        offsets = np.append(0, start + unit * _minimize(objective, [0 * start], 20.0))
        return [
            Precisions(
                Basis(model.directions),
                -weights[None, self.owner == k] / model.spikes.sigma2,
                np.array([1 / model.spikes.sigma2]),
                offsets[[k]],
            )
            for k, model in enumerate(self.models)
        ]


def _close_pairs(models: list[ClassFit]) -> list[tuple[int, int]]:
    """Pair each class with its nearest `RIVALS`, and with enough others to link them all."""
    if len(models) <= RIVALS + 1:
        return list(combinations(range(len(models)), 2))
    distances = squareform(pdist(np.array([model.mean for model in models])) + 1e-100)
    linked = minimum_spanning_tree(distances / distances.max() + 1).toarray() > 0
    np.put_along_axis(linked, np.argsort(distances, axis=1)[:, : RIVALS + 1], True, axis=1)
    return [(i, j) for i, j in np.argwhere(np.triu(linked | linked.T, 1)).tolist()]


def _log_error(distances: Array, log_weights: Array) -> tuple[float, Array]:
    """Return ``log(sum(weights * Phi(-distances)))`` and its gradient."""
    distances = np.clip(distances, -1e3, 1e3)
    total = np.logaddexp.reduce(log_weights + log_ndtr(-distances))
    return float(total), -np.exp(log_weights - distances**2 / 2 - total) / np.sqrt(2 * np.pi)


def _minimize(
    objective: Callable[[Array], tuple[float, Array]], starts: list[Array], reach: float
) -> Array:
    if len(starts[0]) > MANY_UNKNOWNS:
        bounds = [(-reach, reach)] * len(starts[0])
        start, limits = np.clip(starts[0], -reach, reach), {"maxiter": 30}
        return minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=limits
        ).x
    # L-BFGS-B would wake the threads of SciPy's BLAS, and so slow NumPy's. The box is given as
    # constraints, since older versions of SLSQP warn when rounding takes them past a bound.
    sides = np.vstack([np.eye(len(starts[0])), -np.eye(len(starts[0]))])
    box = {"type": "ineq", "fun": lambda x: reach + sides @ x, "jac": lambda x: sides}
    options = {"jac": True, "method": "SLSQP", "constraints": box, "tol": 1e-9}

    def near_the_box(x: Array) -> tuple[float, Array]:
        return objective(np.clip(x, -2 * reach, 2 * reach))

    results = [minimize(near_the_box, np.clip(x, -reach, reach), **options) for x in starts]
    return np.clip(min(results, key=lambda result: result.fun).x, -reach, reach)
