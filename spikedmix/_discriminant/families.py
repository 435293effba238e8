"""Families of rules. Each turns class data into many candidates that share their eigenvectors."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np

from .._core.typing import Array
from .._spectral.decomposition import Decomposition, Spectrum
from .._spectral.spikes import Spikes, estimate_spikes
from .classes import ClassData
from .fisher import FisherProblem
from .moments import ClassFit, with_positive_peak
from .rules import Precisions

Counts = tuple[int, int]  # upper and lower spikes

RANKS = (0, 1, 2, 4, 8, 16, 32, 64)
RIDGES = (0.0, 0.03, 0.3)  # added to every variance, as a share of the mean variance
SHRINKAGES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


class Family(Protocol):
    """A set of named candidates."""

    @property
    def names(self) -> list[str]:
        """What each candidate is."""

    def build(self, data: ClassData) -> list[Precisions]:
        """Return the candidates' matrices for each class."""


def feasible(spectrum: Spectrum, counts: Counts) -> Counts:
    """Cut spike counts down to what a spectrum, such as a fold's, can show."""
    upper = max(0, min(counts[0], spectrum.rank - 1))
    return upper, min(counts[1], spectrum.rank - 1 - upper) if spectrum.shows_lower_spikes else 0


def fit_spikes(spectrum: Spectrum, counts: Counts, mean_variance: float) -> Spikes:
    """Estimate the spikes; a class without any variance gets a trace of noise."""
    if spectrum.values[0] <= 1e-20 * mean_variance:
        return Spikes(np.empty(0), 0, 1e-6 * mean_variance, 0.0, spectrum.dim / spectrum.dof)
    return estimate_spikes(spectrum, *feasible(spectrum, counts))


def fit_class(part: Decomposition, size: int, mean: Array, counts: Counts, unit: float) -> ClassFit:
    """Fit one class's spiked covariance; `unit` is the mean variance of all."""
    spikes = fit_spikes(part.spectrum, counts, unit)
    directions = part.basis(part.spectrum.positions(spikes.upper, spikes.lower)).take()
    return ClassFit(int(size), mean, spikes, with_positive_peak(directions))


def fit_classes(data: ClassData, counts: list[Counts]) -> list[ClassFit]:
    """Fit each class's spiked covariance."""
    each = zip(data.by_class, data.counts, data.means, counts)
    return [fit_class(*given, data.mean_variance) for given in each]


@dataclass(frozen=True)
class SRQDA:
    """The paper's rule at `gamma`, or at gamma* where that is NaN; or with `free` weights.

    `near` is gamma* of nearly the same rows, from which to search.
    """

    counts: list[Counts]
    priors: Array
    gamma: Array
    free: bool = False
    near: Array | None = None

    @property
    def names(self) -> list[str]:
        return ["Im-QDA" if self.free else "SR-QDA"]

    def gamma_for(self, problem: FisherProblem) -> Array:
        """Return the table of gammas to use."""
        largest, gamma = problem.largest, self.gamma
        if np.any(np.isnan(gamma) & ~np.isnan(largest)):
            gamma = np.where(np.isnan(gamma), problem.best_gamma(self.near), gamma)
        return np.minimum(gamma, np.array([np.inf, 1 - 1e-12]) / largest)

    def build(self, data: ClassData) -> list[Precisions]:
        counts = [(upper, 0 if self.free else lower) for upper, lower in self.counts]
        problem = FisherProblem(fit_classes(data, counts), data.dim)
        weights = (
            problem.best_free_weights() if self.free else problem.weights(self.gamma_for(problem))
        )
        return problem.precisions(weights, self.priors)


@dataclass(frozen=True)
class Ridge:
    """R-QDA, with covariance ``v I + gamma S`` for the mean variance v; QDA at infinite gamma."""

    gammas: tuple[float, ...]
    priors: Array

    @property
    def names(self) -> list[str]:
        return ["QDA" if np.isinf(g) else f"R-QDA, gamma = {g:.3g}" for g in self.gammas]

    def build(self, data: ClassData) -> list[Precisions]:
        gammas = np.array(self.gammas)
        noise = data.mean_variance * np.where(np.isinf(gammas), 1e-9, 1)
        factor = np.where(np.isinf(gammas), 1, gammas)
        parts = []
        for part, prior in zip(data.by_class, self.priors):
            index = np.arange(part.spectrum.rank)
            variances = noise[:, None] + np.outer(factor, part.spectrum.values[index])
            rule = Precisions.from_variances(part.basis(index), variances, noise, data.dim)
            parts.append(rule.shifted(np.log(prior)))
        return parts


@dataclass(frozen=True)
class Spiked:
    """Plug-in rules over a grid of ranks and ridges, and with every eigenvalue kept.

    `counts` limits each covariance's spikes; it has one entry if the covariance is pooled.
    """

    counts: list[Counts]
    pooled: bool

    @property
    def ranks(self) -> list[int]:
        """The caps on the number of spikes that give different rules."""
        return sorted({min(rank, max(map(sum, self.counts))) for rank in RANKS})

    @property
    def names(self) -> list[str]:
        kind = "pooled" if self.pooled else "class-wise"
        spiked = [
            f"{kind}, rank {rank}" + (f", ridge {ridge:g}" if ridge else "")
            for rank, ridge in product(self.ranks, RIDGES)
        ]
        return spiked + [f"{kind}, full rank, ridge {ridge:g}" for ridge in SHRINKAGES]

    def build(self, data: ClassData) -> list[Precisions]:
        parts = [data.pooled] if self.pooled else data.by_class
        rules = [self._grid(part, counts, data) for part, counts in zip(parts, self.counts)]
        rules *= len(data.counts) // len(rules)
        # A sample mean's own noise adds trace(H Sigma) / n to its class's squared distances.
        return [rule.shifted(data.dim / (2 * size)) for rule, size in zip(rules, data.counts)]

    def _grid(self, part: Decomposition, counts: Counts, data: ClassData) -> Precisions:
        spectrum, unit = part.spectrum, data.mean_variance
        values = spectrum.values[: spectrum.rank]
        variances, noise = [], []
        for rank in self.ranks:
            upper = min(rank, counts[0])
            spikes = fit_spikes(spectrum, (upper, min(rank - upper, counts[1])), unit)
            along = np.full(len(values), spikes.sigma2)
            along[spectrum.positions(spikes.upper, spikes.lower)] *= (
                1 + spikes.sizes * spikes.overlap
            )
            variances += [along + ridge * unit for ridge in RIDGES]
            noise += [spikes.sigma2 + ridge * unit for ridge in RIDGES]
        variances += [values + ridge * unit for ridge in SHRINKAGES]
        noise += [ridge * unit for ridge in SHRINKAGES]
        basis = part.basis(np.arange(len(values)))
        return Precisions.from_variances(basis, np.array(variances), np.array(noise), data.dim)
