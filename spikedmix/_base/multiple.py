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
