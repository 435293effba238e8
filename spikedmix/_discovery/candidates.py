"""What may enter a sparse model, and the working set of it that the chains see."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from .._core.columns import Columns
from .._core.linalg import row_dots
from .._core.typing import Array
from .chains import DEVIATIONS, EMPTY, REACH, SINGLE, Chains, Pool, dual


def orthonormal(rows: Array, weights: Array) -> Array:
    """Return rows that span the same, and are orthonormal under the `weights`."""
    values, vectors = np.linalg.eigh((rows * weights) @ rows.T)
    kept = values > 1e-9 * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ rows


@dataclass(frozen=True)
class Candidates:
    """The single columns, followed by one `merged` row for each term of several columns.

    `owner` gives each column's candidate, and `shares` its coefficient there. A candidate that may
    not enter has a `log_prior` of minus infinity.
    """

    columns: Columns
    merged: Array
    owner: Array
    shares: Array
    log_prior: Array

    @classmethod
    def make(
        cls,
        columns: Columns,
        terms: Array,
        free: Array,
        covariates: Array,
        psi: Array,
        weights: Array,
    ) -> Candidates:
        """Merge terms, given the residuals `psi` and the curvature of the covariates' own fit.

        A term enters along the direction that best fits those residuals, whatever its coding. Its
        prior weight pays for that choice: it restores the Bayes factor of the whole term.
        """
        owner, shares, penalties = np.arange(columns.p), np.ones(columns.p), []
        merged: list[Array] = []
        basis = orthonormal(covariates, weights)
        for term in np.flatnonzero(np.bincount(terms, ~free) > 1):
            members = np.flatnonzero((terms == term) & ~free)
            rows = columns.take(members)
            rows = rows - (rows * weights) @ basis.T @ basis
            if np.abs(rows).max() < 1e-6:  # the covariates determine it
                continue
            axes = orthonormal(rows, weights)
            scores = axes @ psi
            row = (scores + 1e-12) @ axes
            owner[members] = columns.p + len(merged)
            shares[members] = np.linalg.lstsq(rows.T, row, rcond=1e-6)[0]
            merged.append((row - row.mean()) / row.std())
            one, whole = (
                _log_bayes_factor(scores @ scores, weights.sum(), width) for width in (1, len(axes))
            )
            penalties.append(whole - one)
        barred = np.where(free | (owner >= columns.p), -np.inf, 0)
        return cls(
            columns,
            np.reshape(merged, (-1, columns.n)),
            owner,
            shares,
            np.append(barred, penalties),
        )

    def take(self, index: Array) -> Array:
        """Return the chosen candidates as rows."""
        single, rows = index < self.columns.p, np.empty((len(index), self.columns.n))
        rows[single] = self.columns.take(index[single])
        rows[~single] = self.merged[index[~single] - self.columns.p]
        return rows

    def each(self, function: Callable[..., Array], *per_candidate: Array) -> Array:
        """As in `Columns`."""
        p = self.columns.p
        found = self.columns.each(function, *(values[:p] for values in per_candidate))
        if not len(self.merged):
            return found
        return np.concatenate([found, function(self.merged, *(v[p:] for v in per_candidate))])


def _log_bayes_factor(chi2: float, information: float, width: int) -> float:
    """Return it for `width` slopes that share one slope's prior variance."""
    ratio = information * DEVIATIONS**2 / width
    return float(logsumexp((chi2 * ratio / (1 + ratio) - width * np.log1p(ratio)) / 2))


def make_pool(rows: Array, covariates: Array, weights: Array, log_prior: Array) -> Pool:
    """Prepare `rows` and `covariates`, both already times the label."""
    basis = orthonormal(covariates, weights)
    padded = np.zeros((len(rows) + 1, len(weights)), SINGLE)
    padded[:-1] = rows - rows @ (basis * weights).T @ basis
    scaled = padded * np.sqrt(weights).astype(SINGLE)
    return Pool(
        padded,
        scaled @ scaled.T,
        basis.astype(SINGLE),
        np.append(log_prior, 0).astype(SINGLE),
        float(weights.sum()),
    )


@dataclass(frozen=True)
class Probe:
    """A few models, in the form that judges any column as a stand-in for each of their slots.

    `vectors` are multiplied with the column: each model's residuals, its weighted columns, then the
    weighted covariates. `rival` is the log odds of what a slot now holds.
    """

    vectors: Array
    weights: Array
    inverse: Array
    slopes: Array
    ridge: Array
    rival: Array

    @classmethod
    def make(cls, chains: Chains, pool: Pool, y: Array, weights: Array, chosen: Array) -> Probe:
        """Describe the `chosen` chains at their nearest peak, with one empty slot added."""
        sizes, ridge = chains.sizes[chosen], chains.precision[chosen, None]
        members, slopes = (part[chosen] for part in chains.packed(sizes.max() + 1))
        rows, psi = pool.rows[members], chains.target.power * dual(chains.margin[chosen])
        inverse = pool.inverse_hessian(members, ridge[:, 0])
        step = (inverse @ (row_dots(rows, psi[:, None]) - ridge * slopes)[..., None])[..., 0]
        psi = psi - weights * (
            (step[:, None] @ rows)[:, 0] + psi @ pool.covariates.T @ pool.covariates
        )
        slopes, variances = slopes + step, np.einsum("cll->cl", inverse)
        filled, prior = members != EMPTY, chains.target.sizes
        own = (slopes**2 / variances + np.log(variances * ridge)) / 2 + pool.log_prior[members]
        others = np.minimum(sizes[:, None] - filled, len(prior) - 2)
        empty = prior[others] - prior[others + 1]
        rival = np.where(
            filled, np.logaddexp(own, empty), empty + np.log(members.shape[1] - sizes)[:, None]
        )
        vectors = (
            np.vstack([psi, rows.reshape(-1, len(y)) * weights, pool.covariates * weights]) * y
        )
        parts = (vectors, weights, inverse, slopes, ridge, rival)
        return cls(*(part.astype(SINGLE) for part in parts))

    def importance(self, rows: Array, log_prior: Array) -> Array:
        """Return roughly how often each of some columns would be drawn in a sweep."""
        rows, (count, slots) = rows.astype(SINGLE), self.slopes.shape
        score, cross, fixed = np.split(self.vectors @ rows.T, [count, count * (slots + 1)])
        cross = cross.reshape(count, slots, -1)
        coef = self.inverse @ cross
        net = np.square(rows) @ self.weights - np.square(fixed).sum(axis=0)
        net = np.maximum(net - np.einsum("clm,clm->cm", coef, cross), 0) + self.ridge
        freed = coef / np.einsum("cll->cl", self.inverse)[..., None]
        score, information = (
            score[:, None] + self.slopes[..., None] * freed,
            net[:, None] + coef * freed,
        )
        logits = score * score / information - np.log(information / self.ridge[..., None])
        logits = logits / 2 + (log_prior.astype(SINGLE) - self.rival[..., None])
        return np.exp(np.clip(logits, -REACH, 0)).sum(axis=(0, 1)) / count


def thin(importance: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Keep about `size` candidates; return them, the likeliest first, and everyone's chance.

    The likely ones are certain. Each of the others that is kept stands in for those that are not,
    so that the posterior still allows for them.
    """
    order = np.argsort(-importance, kind="stable")[: np.count_nonzero(importance)]
    chance = 1.0 * (importance > 0)
    if len(order) > size:
        certain = 3 * size // 4
        rest = np.sqrt(importance[order[certain:]])
        chance[order[certain:]] = np.minimum(rest * (size - certain) / rest.sum(), 1)
    marks = np.floor(np.cumsum(chance[order]) + rng.random())
    return order[np.diff(marks, prepend=0) > 0], chance
