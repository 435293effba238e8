"""The posterior over sparse logistic models: the chains run until they agree."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from .._core.columns import DenseColumns
from .._core.linalg import indicator
from .._core.progress import progress
from .._core.typing import Array
from .._solvers.path import empty_model
from .._solvers.penalty import Penalty
from .._solvers.problem import Problem
from ..losses import Logistic
from .candidates import Candidates, Probe, make_pool, orthonormal, thin
from .chains import EMPTY, REACH, Chains, Pool, Target, dual
from .gaps import find_companions
from .sets import Draws
from .study import Study

CHAINS = 16
# The sweeps of each round. The working set is chosen anew for every round.
WARM_UP, SWEEPS = (1, 1, 2, 2), 4
LEAST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 3, 12, 36
# The Monte Carlo error of a set's probability: the typical one that is aimed at, and that above
# which the chains disagree. A single stray chain exceeds it.
PRECISE, AGREED = 0.025, 0.05
ROWS_PER_SLOPE, MOST_SLOPES = 8, 60  # "few columns matter"
POOL, POOL_PER_SLOT, PROBED_SLOTS = 144, 6, 64  # these set the speed, and not the posterior


def sample_models(study: Study, seed: int) -> Draws:
    """Draw models of two classes that all hold the study's covariates."""
    if study.free.all():
        return Draws.none(study.columns.p)
    sampler = Sampler(study, np.random.default_rng(seed))
    for sweeps in WARM_UP:
        sampler.run(sweeps)
    rounds = []
    for count in progress(range(1, MOST_ROUNDS + 1), "sampling round", USUAL_ROUNDS):
        rounds.append(sampler.run(SWEEPS))
        if count >= LEAST_ROUNDS:
            slopes, *rates = zip(*rounds[(count + 1) // 4 :])
            inclusion, proposed = np.mean(rates, axis=1)
            draws = Draws.gather(
                sparse.vstack(slopes), inclusion, proposed, sampler.candidates, CHAINS
            )
            typical, worst = draws.errors()
            if worst < AGREED and (typical < PRECISE or count >= USUAL_ROUNDS):
                break
    if study.gaps is not None:
        draws = replace(draws, companions=find_companions(study, draws))
    return replace(
        draws, inclusion=np.where(study.free, np.nan, draws.inclusion), disagreement=worst
    )


class Sampler:
    """The chains, and the working set that is renewed around them."""

    def __init__(self, study: Study, rng: np.random.Generator) -> None:
        columns, terms, free, groups = study.columns, study.terms, study.free, study.groups
        y = 2.0 * study.codes - 1
        covariates, none = columns.with_ones(np.flatnonzero(free)), np.zeros(free.sum())
        fixed = DenseColumns(covariates[1:], none, none + 1)
        null = empty_model(Problem(fixed, y, Logistic(), Penalty(none, none)))
        psi, weights = y * null.dual, null.dual * (1 - null.dual)
        self.candidates = Candidates.make(columns, terms, free, covariates, psi, weights)
        self.allowed = allowed = np.isfinite(self.candidates.log_prior)
        measure = partial(score_variances, orthonormal(covariates, weights), psi, weights, groups)
        z, ratio, noise = self.candidates.each(measure).T
        target = Target(
            likelihood_power(ratio[allowed], noise[allowed]), size_prior(allowed.sum(), len(y))
        )
        self.y, self.rng, self.chains = y, rng, Chains(target, null.margin, CHAINS, rng)
        # With these signs the draws depend neither on a column's sign nor on the classes' names.
        self.sign, self.covariates = np.where(z < 0, -1, 1), covariates * y * y[0]
        self.importance = allowed * 1e-3 * np.exp((z**2 - np.max(z**2)) / np.max(z**2 + 1) * REACH)
        self.index, self.weights = np.empty(0, dtype=int), weights
        self.pool: Pool | None = None

    def run(self, sweeps: int) -> tuple[sparse.csr_matrix, Array, Array]:
        """Return the slopes, a row a draw, and how often each candidate was held, and proposed.

        A stand-in has no slope there: its draws are shared among those that it stands for.
        """
        chains, (pool, chance) = self.chains, self._renew()
        states, proposed = [], np.zeros(len(chance))
        for _ in range(sweeps):
            proposed[self.index] += chains.sweep(pool) * (chance[self.index] == 1)
            states.append(chains.packed(len(chains.target.sizes)))
        held, slopes = map(np.vstack, zip(*states))
        draw, slot = np.nonzero(held != EMPTY)
        column = self.index[held[draw, slot]]
        values, sure = slopes[draw, slot] * self.sign[column], chance[column] == 1
        found = sparse.csr_matrix(
            (values[sure], (draw[sure], column[sure])), (len(held), len(chance)), np.float32
        )
        others = self.importance * (chance < 1)
        shared = others * (np.sum(~sure) / (others.sum() + 1e-300))
        return (
            found,
            np.minimum((found.getnnz(axis=0) + shared) / len(held), 1),
            proposed / len(held),
        )

    def _renew(self) -> tuple[Pool, Array]:
        """Choose the working set; also return each candidate's chance of being in it."""
        chains, candidates = self.chains, self.candidates
        held = np.append(self.index, EMPTY)[chains.members]
        inside = np.unique(held[held != EMPTY])
        size = max(POOL + POOL_PER_SLOT * held.shape[1], 2 * len(inside))
        if self.allowed.sum() <= 2 * size:  # choosing would cost more than it saves
            size = self.allowed.sum()
        elif self.pool is not None:
            chosen = self.rng.permutation(CHAINS)[: max(PROBED_SLOTS // held.shape[1], 2)]
            probe = Probe.make(chains, self.pool, self.y, self.weights, chosen)
            fresh = candidates.each(probe.importance, candidates.log_prior)
            self.importance = self.allowed * fresh + self.importance / 2
        ranked = self.importance.copy()
        ranked[inside] *= 1e100  # what a chain holds must stay
        self.index, chance = thin(ranked, size, self.rng)
        place = np.full(len(chance) + 1, EMPTY)
        place[self.index] = np.arange(len(self.index))
        chains.members, wrong = place[held], dual(chains.margin)
        self.weights = chains.target.power * np.mean(wrong * (1 - wrong), 0, float) + 1e-6
        rows = candidates.take(self.index) * np.outer(self.sign[self.index], self.y)
        log_prior = candidates.log_prior[self.index] - np.log(chance[self.index])
        self.pool = make_pool(rows, self.covariates, self.weights, log_prior)
        return self.pool, chance


def size_prior(p: int, n: int) -> Array:
    """Return the log prior of one model of each size: a size k has weight 1 / (k + 1) in all."""
    k = np.arange(min(p, max(n // ROWS_PER_SLOPE, 3), MOST_SLOPES) + 1)
    return gammaln(k + 1) + gammaln(p - k + 1) - np.log1p(k)


def score_variances(
    basis: Array, psi: Array, weights: Array, groups: Array | None, rows: Array
) -> Array:
    """Return each column's z, its sandwich variance over the model's, and that ratio's noise."""
    rows = rows - rows @ (basis * weights).T @ basis
    terms, model = rows * psi, np.square(rows) @ weights + 1e-9
    if groups is not None:
        terms = (indicator(groups) @ terms.T).T
    squares = np.square(terms - terms.mean(axis=1, keepdims=True))
    ratio, noise = squares.sum(axis=1) / model, squares.var(axis=1) * squares.shape[1] / model**2
    return np.column_stack([rows @ psi / np.sqrt(model), ratio, noise])


def likelihood_power(ratio: Array, noise: Array) -> float:
    """Return the power that makes the likelihood no surer than the rows allow.

    Unequal spread and related rows raise a score's variance. False signals come from the columns
    in which they raise it most, so the ratio is taken two true deviations above its median.
    """
    return float(1 / max(np.median(ratio) + 2 * np.sqrt(max(ratio.var() - noise.mean(), 0)), 1))
