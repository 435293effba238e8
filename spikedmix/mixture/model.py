"""The spiked Gaussian mixture."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._base.model import ClassModel, lists_keywords
from .._core.checks import check_choice, check_number, check_size
from .._core.groups import join_duplicates
from .._data.groups import encode_groups
from .._discriminant.families import Counts, feasible
from .._spectral.decomposition import Spectrum
from ._describe import COUNTERS
from ._fit import MixtureFit, MixtureOptions
from .results import SpikedMixtureResults

LEAST_GROUPS = 3
METHODS = ("auto", "srqda", "imqda", "rqda", "qda")


class SpikedGaussianMixture(ClassModel):
    """Quadratic discriminant analysis with spiked covariances (SR-QDA).

    Each class is normal with covariance ``sigma2 * (I + sum(lambda_j v_j v_j'))``: white noise,
    with a few directions of larger or smaller variance.

    Parameters
    ----------
    endog : array_like
        Class labels: text, booleans, numbers or categories, of two or more classes.
    exog : array_like or DataFrame
        One row an observation.
    missing : {"auto", "impute", "drop", "raise", "none"}
        What to do with gaps in numeric columns. ``"auto"`` drops their rows if that loses at most
        a tenth, and otherwise fills them. With the last two they are an error.

    References
    ----------
    Luo, Li, Bai and Liu (2025), "Spectrally-corrected and regularized QDA classifier for spiked
    covariance model", arXiv:2503.13582.

    Examples
    --------
    >>> from spikedmix import SpikedGaussianMixture, datasets
    >>> results = SpikedGaussianMixture.from_formula("label ~ .", datasets.load_ionosphere()).fit()
    >>> results.accuracy > 0.9
    True
    """

    _kinds = ("mixture",)

    @lists_keywords
    def __init__(self, endog: Any, exog: Any, missing: str = "auto") -> None:
        super().__init__(endog, exog, missing)
        self._layout.response.check_sizes(self._layout.response.counts.min())

    @lists_keywords
    def fit(
        self,
        method: str = "auto",
        n_spikes: Any = "auto",
        gamma: Any = None,
        priors: Any = None,
        groups: Any = None,
        seed: int = 0,
    ) -> SpikedMixtureResults:
        """Estimate each class's spikes, and build the rule that predicts.

        Parameters
        ----------
        method : {"auto", "srqda", "imqda", "rqda", "qda"}
            ``"srqda"`` is the paper's rule at gamma*, which needs no cross-validation; the last
            three are its baselines. ``"auto"`` blends the best of SR-QDA and other Gaussian
            rules, on the values or their normal scores, and on all columns or a few.
        n_spikes : {"auto", "tw", "bema"}, int, (int, int) or dict
            The spikes that are reported and that SR-QDA uses: by a rule, as a number of upper
            spikes, as (upper, lower), or as a dict of these by class.
        gamma : float, (float, float), dict or DataFrame, optional
            Replaces gamma*: one number, (upper, lower), a dict of these by class, or a frame like
            the results' `gamma`. With it ``"auto"`` means ``"srqda"``. For ``"rqda"``, one number.
        priors : sequence, dict, Series or "balanced", optional
            The classes' shares among the rows to be predicted. By default, those in the data.
        groups : array_like or str, optional
            One value a row, or a column's name. Related rows stay in one fold, and count for less
            in the spikes and their errors.
        seed : int
            Seeds the folds.

        Returns
        -------
        SpikedMixtureResults
        """
        rows, design = self._need_rows("Fitting"), self._layout.design
        check_choice("method", method, METHODS)
        if not isinstance(seed, numbers.Integral) or seed < 0:
            raise ValueError(f"seed must be a non-negative integer, not {seed!r}.")
        if gamma is not None and method in ("imqda", "qda"):
            raise ValueError(f'method="{method}" has no gamma. Use "srqda" or "rqda".')
        matrix, classes = design.without_constants(rows.matrix), self._layout.response.classes
        if sparse.issparse(matrix):
            check_size("The mixture, on dense rows,", *matrix.shape, "Use fewer columns.")
            matrix = matrix.toarray()
        check_size("The mixture", *[min(matrix.shape)] * 2, "Use fewer rows, or the classifier.")
        ridge = None
        if method == "rqda" and gamma is not None:
            ridge, gamma = check_number("gamma", gamma, 0), None
        wanted = self._by_class("n_spikes", n_spikes, "auto")
        options = MixtureOptions(
            "srqda" if method == "auto" and gamma is not None else method,
            [_spike_option(each) for each in wanted],
            np.array([_gamma_pair(value) for value in self._by_class("gamma", gamma, None)]),
            ridge,
            self._priors(priors),
            seed,
        )
        groups = encode_groups(groups, self._layout, rows, LEAST_GROUPS)
        training = MixtureFit(
            matrix, rows.codes, options, *join_duplicates(matrix, rows.codes, groups)
        )
        for label, part, counts in zip(classes, training.data.by_class, options.n_spikes):
            _check_class(label, part.spectrum, counts, method)
        for label, given, used in zip(classes, training.srqda.gamma[:, 1], training.gamma[:, 1]):
            if used < given:
                raise ValueError(
                    f"The lower gamma of class {label!r} must be below {used:.4g}, or its "
                    "covariance is not positive definite."
                )
        return SpikedMixtureResults(self, training)


def _spike_option(wanted: Any) -> str | Counts:
    if isinstance(wanted, str):
        return check_choice(
            "n_spikes", wanted, COUNTERS, "a number, (upper, lower), or a dict by class"
        )
    pair = tuple(wanted) if np.ndim(wanted) == 1 else (wanted, 0)
    if len(pair) != 2 or not all(isinstance(n, int | np.integer) and n >= 0 for n in pair):
        raise ValueError(f"n_spikes must be a whole number or (upper, lower), not {wanted!r}.")
    return int(pair[0]), int(pair[1])


def _check_class(label: Any, spectrum: Spectrum, wanted: str | Counts, method: str) -> None:
    if method == "qda" and spectrum.rank < spectrum.dim:
        raise ValueError(
            f"Plain QDA must invert the covariance of class {label!r}, which is singular: "
            f'{spectrum.dim:,} columns, but rank {spectrum.rank:,}. Use method="rqda".'
        )
    if not isinstance(wanted, str):
        counts = (wanted[0], wanted[1] * spectrum.shows_lower_spikes)  # the report says if so
        if feasible(spectrum, counts) != counts:
            raise ValueError(
                f"n_spikes={wanted if wanted[1] else wanted[0]} is too many for class {label!r}, "
                f"which can show at most {max(spectrum.rank - 1, 0)}."
            )


def _gamma_pair(value: Any) -> list[float]:
    pair = list(value) if np.ndim(value) == 1 else [value, value]
    if len(pair) != 2:
        raise ValueError(f"gamma must be a number or (upper, lower), not {value!r}.")
    return [np.nan if pd.isna(item) else check_number("gamma", item, 0) for item in pair]
