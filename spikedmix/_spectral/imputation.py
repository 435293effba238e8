"""Filling gaps with their conditional expectation under a spiked covariance. No label is used."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._core.linalg import blocks
from .._core.typing import Array
from .decomposition import Decomposition
from .rank import MOST_AUTOMATIC, tracy_widom_counts
from .spikes import estimate_spikes

ROUNDS = 4  # of fitting and filling
ROWS_PER_SPIKE, COLUMNS_PER_SPIKE = 6, 3  # so that a loading is better than a guess of zero
LEAST_NOISE = 0.01  # of a column's variance, or one column would fix a row's scores alone


@dataclass(frozen=True)
class Imputer:
    """Standardised columns are ``scores @ loadings`` plus `noise` of their own variance.

    A filled value stays between `low` and `high`, the least and greatest that were seen.
    """

    mean: Array
    scale: Array
    low: Array
    high: Array
    loadings: Array
    noise: Array

    @classmethod
    def learn(cls, matrix: Array) -> Imputer:
        """Fit to a matrix in which every column has some values."""
        (n, p), gaps = matrix.shape, np.isnan(matrix)
        low, high = np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0)
        counts = n - gaps.sum(axis=0)
        mean = np.clip(np.where(gaps, 0, matrix).sum(axis=0) / counts, low, high)
        z = np.where(gaps, 0, matrix - mean)
        scale = np.where(high > low, np.sqrt(np.einsum("np,np->p", z, z) / counts), 1)
        z /= scale
        imputer = cls(mean, scale, low, high, np.empty((0, p)), np.ones(p))
        filled, count = (
            z,
            min(MOST_AUTOMATIC, n // ROWS_PER_SPIKE, p // COLUMNS_PER_SPIKE + (p > 1)),
        )
        for done in range(ROUNDS if np.sum(high > low) > 1 else 0):
            units = np.sqrt(imputer.noise)  # in which every column is equally noisy
            part = Decomposition((filled - filled.mean(axis=0)) / units, n - 1)
            # Later rounds would count the spikes that the filling itself has sharpened.
            count = count if done else tracy_widom_counts(part.spectrum, count)[0]
            if not count:
                break
            index, spikes = np.arange(count), estimate_spikes(part.spectrum, count)
            directions = part.basis(index).take() * units
            errors = np.where(gaps, 0, z - part.scores(index) @ directions)
            noise = np.einsum("np,np->p", errors, errors) / np.maximum(counts - count - 1, 1)
            loadings = directions * np.sqrt(spikes.sigma2 * spikes.sizes * spikes.overlap)[:, None]
            # A column's errors are too small where it makes a spike of its own.
            noise = np.maximum(noise, 1 - np.square(loadings).sum(axis=0))
            imputer = cls(mean, scale, low, high, loadings, np.clip(noise, LEAST_NOISE, 1))
            filled = np.where(gaps, imputer._expected(z, gaps), z)
        return imputer

    def fill(self, matrix: Array) -> Array:
        """Return a copy without NaN. Each row is filled from its own values alone."""
        gaps = np.isnan(matrix)
        z = np.where(gaps, 0, (matrix - self.mean) / self.scale)
        expected = np.clip(self._expected(z, gaps) * self.scale + self.mean, self.low, self.high)
        return np.where(gaps, expected, matrix)

    def _expected(self, z: Array, gaps: Array) -> Array:
        """Return each row's expected standardised values; `z` is zero in the gaps."""
        count, weighted = len(self.loadings), self.loadings / self.noise
        precision = np.tile(np.eye(count) + weighted @ self.loadings.T, (len(z), 1, 1))
        for part in blocks(len(self.noise), count**2, 2**20):
            outer = weighted.T[part, :, None] * self.loadings.T[part, None]
            lost = sparse.csr_matrix(gaps[:, part]) @ outer.reshape(len(outer), count**2)
            precision -= lost.reshape(precision.shape)
        return np.linalg.solve(precision, (z @ weighted.T)[..., None])[..., 0] @ self.loadings
