"""Noticing columns that would do better on another scale."""

from __future__ import annotations

import numpy as np

from .._core.columns import dense
from .._core.typing import Matrix

SAMPLED = 200  # rows and columns that are looked at
LEAST_COLUMNS, LEAST_VALUES = 10, 6  # fewer columns are no omics table; fewer values are a score
HEAVY = 1.5  # skewness, between that of an exponential law (2) and of chi-squared on 4 dof
MANY_READS = 100  # no rating scale or genotype reaches it


def diagnose_scale(matrix: Matrix) -> str | None:
    """Return ``"counts"``, ``"skewed"`` or None, from a sample of the plain columns."""
    steps = [-(-size // SAMPLED) or 1 for size in matrix.shape]
    sample = dense(matrix[:: steps[0]][:, :: steps[1]])
    varied = sample[
        :, np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0) >= LEAST_VALUES
    ]
    if varied.shape[1] < max(LEAST_COLUMNS, sample.shape[1] / 10):
        return None
    z = (varied - varied.mean(axis=0)) / np.ptp(varied, axis=0)
    skewness = np.median(np.mean(z * z * z, axis=0) / np.mean(z * z, axis=0) ** 1.5)
    whole = np.mean((varied >= 0) & (varied % 1 == 0)) > 0.5 and varied.min() >= 0
    # Counts are more spread where they are larger, and lie on many orders of magnitude.
    if (
        whole
        and varied.max() > MANY_READS
        and np.ptp(np.log10(varied.mean(axis=0))) > 1
        and skewness > 0
    ):
        return "counts"
    return "skewed" if abs(skewness) > HEAVY else None
