"""Scikit-learn estimators. Each wraps one model, whose full results are in ``results_``."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core.checks import check_choice
from ._core.typing import Array
from ._data.containers import Named
from ._data.labels import as_labels
from ._data.response import encode_response
from .classifier import PenalizedMarginClassifier
from .losses import Loss
from .mixture import SpikedGaussianMixture

__all__ = ["MarginClassifier", "SpikedQDA"]


class _Estimator(ClassifierMixin, BaseEstimator):
    """Translates scikit-learn's calls into those of a model and its results."""

    results_: Any
    priors: Any
    class_weight: Any
    missing: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing != "raise"
        return tags

    @property
    def _accepted(self) -> dict[str, Any]:
        finite = self.missing == "raise" or "allow-nan"
        return {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": finite}

    def _missing(self, columns: Named) -> str:
        """Return the model's option. In a pipeline every row with some values must be kept."""
        check_choice("missing", self.missing, ("auto", "impute", "raise"))
        gaps = self.missing == "auto" and np.isnan(columns.matrix.sum())
        return "impute" if gaps else self.missing

    def _training_data(self, X: Any, y: Any) -> tuple[Any, Named]:
        declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        X, y = validate_data(self, X, y, ensure_min_samples=4, **self._accepted)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if not declared:
            encode_response("y", as_labels(y).dropna())
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])])
        return pd.Categorical(y, self.classes_), Named(X, list(names))

    def _priors(self, labels: Any) -> Any:
        """Return the class shares that `priors` and `class_weight` amount to."""
        if self.class_weight is None:
            return self.priors
        if self.priors is not None:
            raise ValueError("Give priors or class_weight, not both.")
        weights = compute_class_weight(
            self.class_weight, classes=self.classes_, y=np.asarray(labels)
        )
        totals = weights * np.bincount(labels.codes)
        return totals / totals.sum()

    def _predict(self, X: Any, which: str) -> Array:
        check_is_fitted(self, "results_")
        X = validate_data(self, X, reset=False, **self._accepted)
        found = self.results_.predict(X, which)
        if self.results_._design.imputer is None and found.isna().to_numpy().any():
            raise ValueError(
                'X contains NaN, but the training rows had none. Fit with missing="impute".'
            )
        if found.isna().to_numpy().any():  # a row that is mostly empty is taken as an average one
            usual = self.results_.predict(self.results_._design.imputer.mean[None], which).iloc[0]
            found = found.where(found.notna(), usual, **({"axis": 1} if found.ndim == 2 else {}))
        return found.to_numpy(copy=True)

    def predict(self, X: Any) -> Array:
        """Return the predicted class of each row of `X`."""
        return self._predict(X, "class").astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> Array:
        """Return calibrated probabilities, a column for each of ``classes_``."""
        return self._predict(X, "prob")

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of `predict_proba`."""
        return np.log(np.maximum(self.predict_proba(X), 1e-300))

    def decision_function(self, X: Any) -> Array:
        """Return the log-odds of the second class, or log-probabilities if there are more."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs


class SpikedQDA(_Estimator):
    """`SpikedGaussianMixture` as a scikit-learn classifier.

    Parameters
    ----------
    method, n_spikes, gamma, priors, seed
        As in `SpikedGaussianMixture.fit`.
    class_weight : dict or "balanced", optional
        Multiplies each class's share of the rows, to give the priors.
    missing : {"auto", "impute", "raise"}
        ``"auto"`` learns to fill gaps if the training rows have any, and ``"impute"`` always does.

    Attributes
    ----------
    results_ : SpikedMixtureResults
    """

    def __init__(
        self,
        method: str = "auto",
        n_spikes: Any = "auto",
        gamma: Any = None,
        priors: Any = None,
        seed: int = 0,
        class_weight: Any = None,
        missing: str = "auto",
    ) -> None:
        self.missing = missing
        self.method = method
        self.n_spikes = n_spikes
        self.gamma = gamma
        self.priors = priors
        self.seed = seed
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, groups: Any = None) -> SpikedQDA:
        """Fit to rows `X` and labels `y`, keeping `groups` whole in the inner folds."""
        labels, columns = self._training_data(X, y)
        options = (self.method, self.n_spikes, self.gamma, self._priors(labels))
        self.results_ = SpikedGaussianMixture(labels, columns, self._missing(columns)).fit(
            *options, _by_position(groups), self.seed
        )
        return self


class MarginClassifier(SelectorMixin, _Estimator):
    """`PenalizedMarginClassifier` as a scikit-learn classifier, and as a feature selector.

    Before the last step of a pipeline it passes on the columns that it finds at `fdr`. The search
    runs only then, or when ``results_`` is asked for it.

    Parameters
    ----------
    loss
        As in `PenalizedMarginClassifier`.
    alpha, L1_wt, unpenalized, cov, standardize, priors, window
        As in `PenalizedMarginClassifier.fit`.
    fdr : float
        The false discovery rate of the selection.
    class_weight : dict or "balanced", optional
        Multiplies each class's share of the rows, to give the priors.
    select_by : {"select", "signals", "markers"}
        The method of the results that finds those columns. A signal gives all its members.
    missing : {"auto", "impute", "raise"}
        As in `SpikedQDA`.

    Attributes
    ----------
    results_ : PenalizedMarginResults or MulticlassMarginResults
    coef_, intercept_ : ndarray
        The penalised coefficients, calibrated so that they give `decision_function`.
    """

    def __init__(
        self,
        loss: str | Loss = "logistic",
        alpha: float | str = "auto",
        L1_wt: float = 1.0,
        unpenalized: Any = None,
        cov: Any = "auto",
        standardize: bool = True,
        fdr: float = 0.1,
        priors: Any = None,
        class_weight: Any = None,
        select_by: str = "select",
        missing: str = "auto",
        window: int | None = None,
    ) -> None:
        self.missing = missing
        self.window = window
        self.select_by = select_by
        self.loss = loss
        self.alpha = alpha
        self.L1_wt = L1_wt
        self.unpenalized = unpenalized
        self.cov = cov
        self.standardize = standardize
        self.fdr = fdr
        self.priors = priors
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, groups: Any = None) -> MarginClassifier:
        """Fit to rows `X` and labels `y`, with errors clustered by `groups`."""
        check_choice("select_by", self.select_by, ("select", "signals", "markers"))
        labels, columns = self._training_data(X, y)
        options = (self.alpha, self.L1_wt, self.unpenalized, self.cov, self.standardize)
        model = PenalizedMarginClassifier(
            labels, columns, self.loss, missing=self._missing(columns)
        )
        self.results_ = model.fit(*options, _by_position(groups), self._priors(labels), self.window)
        results: Any = self.results_
        parts = getattr(results, "_parts", [results])
        links = np.array([part._predictor.link for part in parts])
        params = links[:, 1:] * np.array([part.params_penalized for part in parts])
        params[:, 0] += links[:, 0]
        if len(parts) > 1:
            params = results._combination.slope * (params - params[0])
            params[1:, 0] += results._combination.intercepts
        self.intercept_, self.coef_ = params[:, 0], self._by_feature(params[:, 1:])
        return self

    def decision_function(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``: log-odds against the first class."""
        check_is_fitted(self, "results_")
        if len(self.classes_) > 2:
            logs = self.predict_log_proba(X)
            return logs - logs[:, :1]
        score = self._predict(X, "linear")
        level, slope = self.results_._predictor.link
        return level + slope * score

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "results_")
        found = getattr(self.results_, self.select_by)(self.fdr)
        names = found["columns"].explode() if self.select_by == "signals" else found.index
        return self._by_feature(self.results_._column_names.isin(names))

    def _by_feature(self, values: Array) -> Array:
        """Put back the column of ones that the model took as its intercept."""
        ones = self.results_._design.ones
        return values.copy() if ones < 0 else np.insert(values, ones, 0, axis=-1)


def _by_position(groups: Any) -> Array | None:
    return None if groups is None else np.asarray(groups)
