"""Rows that are related, or differ in scale: both spread the eigenvalues as spikes would."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import polygamma

from .._core.linalg import indicator, row_dots
from .._core.typing import Array
from .decomposition import Decomposition, Spectrum
from .spikes import Spikes

# Rows differ in scale if their squared lengths vary this many times as much as normal rows' do.
UNEVEN = 2
LEAST_SHAPE = 2.5  # of an inverse gamma law: that of multivariate t on 5 degrees of freedom


@dataclass(frozen=True)
class Independent:
    """A class's decomposition after its related rows are made uncorrelated.

    `centred` are the original rows, whose variance has `dof` degrees of freedom.
    """

    part: Decomposition
    centred: Array
    dof: float
    groups: Array | None

    @classmethod
    def make(cls, part: Decomposition, groups: Array | None) -> Independent:
        """Divide a group's mean by ``sqrt(1 + (m - 1) rho)``, and the rest by ``sqrt(1 - rho)``.

        Rows that repeat another of their group count once. rho is the analysis of variance's.
        """
        rows = part.centred
        if groups is None or len(np.unique(groups)) == len(groups):
            return cls(part, rows, part.spectrum.dof, None)
        marks = rows @ np.random.default_rng(0).standard_normal(rows.shape[1])
        distinct = np.unique([groups, marks.astype(np.float32)], axis=1, return_index=True)[1]
        rows, groups = rows[distinct], np.unique(groups[distinct], return_inverse=True)[1]
        rows, sizes, n = rows - rows.mean(axis=0), np.bincount(groups), len(rows)
        means = indicator(groups) @ rows / sizes[:, None]
        within, rho = rows - means[groups], 0.0
        if 1 < len(sizes) < n:
            noise = np.vdot(within, within) / (n - len(sizes))
            shared = (sizes @ row_dots(means, means) - (len(sizes) - 1) * noise) / (
                n - sizes @ sizes / n
            )
            rho = float(np.clip(shared / (shared + noise + 1e-300), 0, 1 - 1e-9))
        effects = 1 + (sizes - 1) * rho
        means -= np.average(means, axis=0, weights=sizes / effects)
        white = (means / np.sqrt(effects)[:, None])[groups] + within / np.sqrt(1 - rho)
        whitened = Decomposition(white, n - 1, part.spectrum.dim)
        return cls(whitened, rows, max(n - float(sizes @ effects) / n, 1), groups)

    def in_original_units(self, spikes: Spikes, directions: Array) -> Spikes:
        """Rescale by the original rows' variances, since a spike may have a rho of its own."""
        if self.groups is None or not spikes.sigma2_mle:
            return spikes
        sums = []
        for rows, dof in ((self.centred, self.dof), (self.part.centred, self.part.spectrum.dof)):
            along = np.square(rows @ directions.T).sum(axis=0)
            sums.append(np.append(max(np.vdot(rows, rows) - along.sum(), 1e-300), along) / dof)
        noise, *ratios = sums[0] / sums[1]
        sizes = (1 + spikes.sizes) * ratios / noise - 1
        return replace(
            spikes, sizes=sizes, sigma2=spikes.sigma2 * noise, sigma2_mle=spikes.sigma2_mle * noise
        )


def outside_lengths(part: Decomposition, count: int) -> tuple[Array, Array]:
    """Return each row's squared length outside the leading directions, and its leverage."""
    squares = part.scores(np.arange(count)) ** 2
    total = row_dots(part.centred, part.centred)
    outside = np.maximum(total - squares.sum(axis=1), 1e-12 * total.mean() + 1e-300)
    return outside, squares @ (1 / squares.sum(axis=0))


def evened(part: Decomposition, count: int) -> Spectrum:
    """Return the spectrum of the rows once they have one scale outside `count` spikes."""
    outside, leverage = outside_lengths(part, count)
    variances = outside / np.maximum(1 - leverage, 1e-3) ** 2  # as if each row had been left out
    logs, normal = np.log(variances), polygamma(1, (part.spectrum.dim - count) / 2)
    if logs.var() <= UNEVEN * normal:
        return part.spectrum
    return part.reweighted(np.exp((normal / logs.var() - 1) * (logs - logs.mean()) / 2))


def tail_variance(lengths: Array) -> float:
    """Return the relative variance of squared `lengths` that a multivariate t law would imply.

    A sample usually lacks the rare long rows that hold most of the variance. The spread of the
    logarithms, which is ``trigamma(a)`` for a relative variance of ``1 / (a - 2)``, shows them.
    """
    logs = np.log(lengths)
    spread = np.maximum(logs, np.quantile(logs, 0.05)).var()
    if spread >= polygamma(1, LEAST_SHAPE):
        return 1 / (LEAST_SHAPE - 2)
    return (
        1 / (brentq(lambda a: polygamma(1, a) - spread, LEAST_SHAPE, 1e13) - 2)
        if spread > 1e-12
        else 0.0
    )
