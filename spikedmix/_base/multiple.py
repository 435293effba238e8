"""Adjusting p-values for the number of tests."""

from __future__ import annotations

import numpy as np
from statsmodels.stats.multitest import fdrcorrection, multipletests

from .._core.typing import Array


def adjusted_pvalues(pvalues: Array, method: str = "fdr_bh", level: float = 0.1) -> Array:
    """Adjust by one of statsmodels' methods; NaN is no test."""
    adjusted, tests = np.full(pvalues.shape, np.nan), ~np.isnan(pvalues)
    if method == "fdr_bh":  # the general function collects garbage, which takes longer than a fit
        adjusted[tests] = fdrcorrection(pvalues[tests])[1]
    elif tests.any():
        with np.errstate(divide="ignore"):
            adjusted[tests] = multipletests(pvalues[tests], level, method)[1]
    return adjusted


def simes(pvalues: Array) -> Array:
    """Combine the p-values in each row into a test that all their hypotheses hold."""
    counts = np.sum(~np.isnan(pvalues), axis=1, keepdims=True)
    return np.fmin.reduce(np.sort(pvalues) * counts / np.arange(1, pvalues.shape[1] + 1), axis=1)
