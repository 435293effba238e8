"""Markov chains over sparse logistic models, all moved together.

A model is a few slots, each empty or holding a column and its slope. Proposals come from a normal
approximation, and are accepted or refused on the logistic likelihood itself.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from .._core.linalg import row_dots
from .._core.typing import Array

SINGLE = np.float32
DEVIATIONS = np.geomspace(0.15, 3, 9)  # of the slopes, per standard deviation of a column
EMPTY = -1
REACH = 40  # in log-odds; beyond it single precision has slow subnormal numbers
# A chain sticks where the approximation is too sure. So slopes are proposed from Student's t, and
# the empty slot and the unlikely columns each get about one proposal in DEFENCE.
DOF, DEFENCE = 6, 20
LOG_T = np.log(DOF / 2) + 2 * (gammaln(DOF / 2) - gammaln((DOF + 1) / 2))  # its constant, doubled


@dataclass(frozen=True)
class Target:
    """What the posterior depends on beside the columns.

    The likelihood is raised to `power`. `sizes` is the log prior of any one model of each size.
    """

    power: float
    sizes: Array

    def fill_odds(self, others: Array, slots: int) -> Array:
        """Return the log prior odds that a slot holds a given column, beside so many `others`."""
        return self.sizes[others + 1] - self.sizes[others] - np.log(slots - others)


@dataclass(frozen=True)
class Pool:
    """The columns among which the chains move. A last row of zeros stands for an empty slot.

    Attributes
    ----------
    rows : ndarray
        Each column times the label of -1 or 1, less what the covariates explain.
    gram : ndarray
        Their products, weighted by a typical model's curvature.
    covariates : ndarray
        The intercept and covariates times the label, orthonormal under those weights.
    log_prior : ndarray
        Each column's prior weight.
    curvature : float
        The sum of the weights.
    """

    rows: Array
    gram: Array
    covariates: Array
    log_prior: Array
    curvature: float

    def inverse_hessian(self, members: Array, precision: Array) -> Array:
        """Return the approximate covariance of each model's slopes."""
        gram = self.gram[members[:, :, None], members[:, None]]
        # The ridge outweighs the rounding of the products, however many rows there are.
        ridge = np.maximum(precision, 1e-5 * self.gram.diagonal().max())
        return np.linalg.inv(gram + ridge[:, None, None] * np.eye(members.shape[1]))


def dual(margin: Array) -> Array:
    """Return the probability of the wrong class. In single precision this beats `expit`."""
    return 1 / (1 + np.exp(np.minimum(margin, REACH)))


def log_likelihood(margin: Array) -> Array:
    """Sum the logistic log-likelihood over the last axis."""
    terms = np.minimum(margin, 0) - np.log(1 + np.exp(-np.minimum(np.abs(margin), REACH)))
    return terms.sum(axis=-1).astype(float)


def draw(logits: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw a position in each row, by these log weights; also return the expected counts."""
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -REACH))
    totals = weights.cumsum(axis=1)
    level = (totals[:, -1] * rng.random(len(totals))).astype(totals.dtype)
    return (totals >= level[:, None]).argmax(axis=1), 1 / totals[:, -1] @ weights


class Chains:
    """Each chain's `members` of the pool, their `slopes`, prior `precision` and `margin`."""

    def __init__(self, target: Target, margin: Array, count: int, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.margin = np.tile(margin.astype(SINGLE), (count, 1))
        self.members, self.slopes = np.full((count, 1), EMPTY), np.zeros((count, 1))
        self.precision = np.resize(DEVIATIONS[3:], count) ** -2.0

    def sweep(self, pool: Pool) -> Array:
        """Update every slot, then all slopes, then their prior; return the expected proposals."""
        self._shuffle()
        sweep = Sweep(self, pool)
        expected = np.sum([sweep.update(slot) for slot in range(self.members.shape[1])], axis=0)
        sweep.move_slopes()
        squares = row_dots(self.slopes, self.slopes)
        logits = -np.outer(self.sizes, np.log(DEVIATIONS)) - np.outer(squares, DEVIATIONS**-2 / 2)
        self.precision = DEVIATIONS[draw(logits, self.rng)[0]] ** -2
        return expected

    @property
    def sizes(self) -> Array:
        """The number of columns in each model."""
        return (self.members != EMPTY).sum(axis=1)

    def packed(self, slots: int) -> tuple[Array, Array]:
        """Return the members and slopes in so many slots, with the empty ones last."""
        members = np.pad(self.members, ((0, 0), (0, slots)), constant_values=EMPTY)
        slopes = np.pad(self.slopes, ((0, 0), (0, slots)))
        order = np.argsort(members == EMPTY, axis=1, kind="stable")[:, :slots]
        return np.take_along_axis(members, order, 1), np.take_along_axis(slopes, order, 1)

    def _shuffle(self) -> None:
        """Deal each model into enough slots that the largest can grow."""
        slots = min(5 * int(self.sizes.max()) // 4 + 2, len(self.target.sizes) - 1)
        order = self.rng.random((len(self.members), slots)).argsort(axis=1)
        self.members, self.slopes = (np.take_along_axis(a, order, 1) for a in self.packed(slots))


class Direction(NamedTuple):
    """A column of each chain, less its regression `coef` on the model's other columns."""

    column: Array
    coef: Array
    rows: Array


class Sweep:
    """The chains' models in a form that lets one slot change cheaply.

    `inverse` is that of the models' approximate Hessians, and `information` is each column's, net
    of a model's columns.
    """

    def __init__(self, chains: Chains, pool: Pool) -> None:
        self.chains, self.pool, members = chains, pool, chains.members
        self.each = np.arange(len(members))
        self.rows, self.cross = pool.rows[members], pool.gram[members]
        self.ridge = chains.precision.astype(SINGLE)[:, None]
        self.inverse = pool.inverse_hessian(members, chains.precision)
        explained = np.einsum("clm,clm->cm", self.inverse.astype(SINGLE) @ self.cross, self.cross)
        self.information = np.diagonal(pool.gram) + self.ridge - explained

    def update(self, slot: int) -> Array:
        """Draw the slot's column and slope anew, with the other slopes moving to make up for it."""
        chains, each = self.chains, self.each
        old, size = self._remove(slot)
        odds = chains.target.fill_odds(chains.sizes, chains.members.shape[1])
        logits, guesses = self._proposal(odds)
        new, expected = draw(logits, chains.rng)
        both = Direction(*map(np.array, zip(old, self._direction(new))))
        centre, curvature = self._peak(both, guesses[each, both.column])
        filled = both.column != len(self.pool.rows) - 1
        step = chains.rng.standard_t(DOF, len(each)) / np.sqrt(curvature[1])
        sizes = filled * np.array([size, centre[1] + step])
        margins = chains.margin + sizes.astype(SINGLE)[..., None] * both.rows
        slopes = chains.slopes - sizes[..., None] * both.coef
        slopes[..., slot] = sizes
        # The posterior over the proposal's density, for the old state and the new.
        ratios = chains.target.power * log_likelihood(margins)
        ratios -= chains.precision * row_dots(slopes, slopes) / 2 + logits[each, both.column]
        density = (DOF + 1) * np.log1p(curvature * (sizes - centre) ** 2 / DOF) + LOG_T
        density += np.log(chains.precision / curvature)
        ratios += filled * (self.pool.log_prior[both.column] + odds + density / 2)
        kept = 1 * (chains.rng.exponential(size=len(each)) > ratios[0] - ratios[1]), each
        chains.margin, chains.slopes = margins[kept], slopes[kept]
        self._insert(slot, np.where(filled[kept], both.column[kept], EMPTY), both.coef[kept])
        return expected[:EMPTY]

    def _remove(self, slot: int) -> tuple[Direction, Array]:
        chains, pivot = self.chains, self.inverse[:, slot] / self.inverse[:, slot, slot, None]
        column, size = chains.members[:, slot] % len(self.pool.rows), chains.slopes[:, slot].copy()
        variance, single = self.inverse[:, slot, slot, None].copy(), pivot.astype(SINGLE)[:, None]
        rows = (single @ self.rows)[:, 0]
        self.information += variance.astype(SINGLE) * (single @ self.cross)[:, 0] ** 2
        self.inverse -= pivot[:, :, None] * (variance * pivot)[:, None]
        chains.margin = chains.margin - size.astype(SINGLE)[:, None] * rows
        chains.slopes = chains.slopes - size[:, None] * pivot
        chains.members[:, slot], pivot[:, slot] = EMPTY, 0
        self.inverse[:, slot] = self.inverse[:, :, slot] = 0
        return Direction(column, -pivot, rows), size

    def _insert(self, slot: int, column: Array, coef: Array) -> None:
        self.chains.members[:, slot] = column
        self.rows[:, slot], self.cross[:, slot] = self.pool.rows[column], self.pool.gram[column]
        pivot = -coef
        pivot[:, slot] = 1
        variance = 1 / np.maximum(self.information[self.each, column, None], self.ridge)
        self.information -= variance * (pivot.astype(SINGLE)[:, None] @ self.cross)[:, 0] ** 2
        self.inverse += pivot[:, :, None] * (variance * pivot)[:, None]

    def _proposal(self, odds: Array) -> tuple[Array, Array]:
        """Return each column's approximate log odds against an empty slot, and its likely slope."""
        chains, held = self.chains, (self.each[:, None], self.chains.members)
        wrong = dual(chains.margin)
        # BLAS is several times quicker with the larger matrix on the left.
        score = np.multiply((self.pool.rows @ wrong.T).T, SINGLE(chains.target.power), order="C")
        gradient = score[held] - self.ridge * chains.slopes
        score -= ((gradient[:, None] @ self.inverse).astype(SINGLE) @ self.cross)[:, 0]
        information = np.maximum(self.information, self.ridge)
        # A chain that lags far behind the others has far more curvature than the pool assumes.
        lag = chains.target.power * row_dots(wrong, 1 - wrong) / self.pool.curvature
        information *= np.maximum(lag / 2, 1)[:, None]
        guesses = score / information
        logits = (score * guesses - np.log(information / self.ridge)) / 2
        logits += self.pool.log_prior
        logits += odds.astype(SINGLE)[:, None]
        logits[held] = logits[:, EMPTY] = -1e30
        top = logits.max(axis=1, keepdims=True)
        np.maximum(logits, top - math.log(DEFENCE * logits.shape[1]), out=logits)
        logits[held] = -1e30
        logits[:, EMPTY] = np.minimum(np.maximum(top - math.log(DEFENCE), 0), top + REACH)[:, 0]
        return logits, guesses

    def _direction(self, column: Array) -> Direction:
        coef = (self.inverse @ self.cross[self.each, :, column][..., None])[..., 0]
        rows = self.pool.rows[column] - (coef.astype(SINGLE)[:, None] @ self.rows)[:, 0]
        return Direction(column, coef, rows)

    def _peak(self, along: Direction, guess: Array) -> tuple[Array, Array]:
        """Return where the posterior peaks along a direction, and its curvature: a Newton step."""
        chains, power = self.chains, self.chains.target.power
        wrong = dual(chains.margin + guess[..., None] * along.rows)
        pulls = wrong * along.rows
        stiffness = chains.precision * (1 + row_dots(along.coef, along.coef))
        curvature = power * row_dots(pulls, along.rows - pulls) + stiffness
        slope = power * pulls.sum(axis=-1) - stiffness * guess
        slope += chains.precision * row_dots(along.coef, chains.slopes)
        return guess + slope / curvature, curvature

    def move_slopes(self) -> None:
        """Take Langevin steps in the slopes and the covariates' coefficients."""
        chains, rng, fixed = self.chains, self.chains.rng, len(self.pool.covariates)
        root = np.linalg.cholesky(self.inverse) * (chains.members != EMPTY)[..., None]
        shared = np.broadcast_to(self.pool.covariates, (len(root), *self.pool.covariates.shape))
        rows = np.concatenate([shared, root.swapaxes(1, 2).astype(SINGLE) @ self.rows], axis=1)

        def height(margin: Array, slopes: Array) -> tuple[Array, Array]:
            gradient = chains.target.power * (rows @ dual(margin)[..., None])[..., 0].astype(float)
            gradient[:, fixed:] -= self.ridge * (slopes[:, None] @ root)[:, 0]
            prior = chains.precision * row_dots(slopes, slopes) / 2
            return chains.target.power * log_likelihood(margin) - prior, gradient

        level, gradient = height(chains.margin, chains.slopes)
        for _ in range(2):
            length = rng.uniform(0.4, 1.4, (len(root), 1))
            momentum = rng.standard_normal(gradient.shape)
            half = momentum + length / 2 * gradient
            step = length * half
            margin = chains.margin + (step.astype(SINGLE)[:, None] @ rows)[:, 0]
            slopes = chains.slopes + (root @ step[:, fixed:, None])[..., 0]
            reached, pull = height(margin, slopes)
            end = half + length / 2 * pull
            fall = level - reached + (row_dots(end, end) - row_dots(momentum, momentum)) / 2
            moved = rng.exponential(size=len(root)) > fall
            chains.margin[moved], chains.slopes[moved] = margin[moved], slopes[moved]
            level[moved], gradient[moved] = reached[moved], pull[moved]
