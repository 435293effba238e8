"""The penalised margin classifier."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._base.model import ClassModel, lists_keywords
from .._core.checks import (
    check_choice,
    check_count,
    check_number,
    check_size,
    checked_cholesky,
    listing,
)
from .._core.columns import standardized
from .._core.groups import join_duplicates
from .._core.linalg import submatrix
from .._core.typing import Array, Matrix
from .._data.groups import encode_groups
from .._data.levels import level_keys, level_places
from .._data.matrices import side_by_side
from .._data.prepare import Prepared
from .._data.response import Response
from ..losses import NAMED_LOSSES, Loss, as_loss
from ._fit import Options, Settings, fit_classes
from .multiclass import MulticlassMarginResults
from .results import PenalizedMarginResults, warn_unless

LEAST_GROUPS = 8  # the fewest at which the level of the tests has been measured


class PenalizedMarginClassifier(ClassModel):
    """A sparse linear classifier, with a p-value and an interval for every column.

    It minimises ``mean(V(y (b0 + x'b))) + alpha (L1_wt |b|_1 + (1 - L1_wt) |b|**2 / 2)``, then
    removes the penalty's bias from each coefficient.

    Parameters
    ----------
    endog : array_like
        Class labels: text, booleans, numbers or categories. Of two classes, the second in sorted
        or category order is the positive one.
    exog : array_like, DataFrame, sparse matrix or Dask array
        One row an observation. There is always an intercept, so no column of ones is needed.
    loss : str or Loss
        ``"logistic"``, ``"hinge"``, ``"squared_hinge"``, ``"dwd"``, ``"lum"``, ``"exponential"``,
        or an object from `spikedmix.losses`.
    positive : label, optional
        The positive class. With more than two classes, it is set against the rest; without it,
        each of them is.
    missing : {"auto", "impute", "drop", "raise", "none"}
        What to do with gaps in numeric columns. ``"auto"`` drops their rows if that loses at most
        a tenth, and otherwise fills them. With the last two they are an error.

    References
    ----------
    Huang and Zeng (2025), "Statistical inference in classification of high-dimensional Gaussian
    mixture", Journal of Physics A 58, 175002.

    Examples
    --------
    >>> from spikedmix import PenalizedMarginClassifier, datasets
    >>> model = PenalizedMarginClassifier.from_formula("label ~ .", datasets.load_ionosphere())
    >>> model.fit().classes.tolist()
    ['bad', 'good']
    """

    _kinds = ("classifier", "multiclass")

    @lists_keywords
    def __init__(
        self,
        endog: Any,
        exog: Any,
        loss: str | Loss = "logistic",
        positive: Any = None,
        missing: str = "auto",
    ) -> None:
        # Saved results keep only a named loss.
        self.loss = None if loss is None and isinstance(endog, Prepared) else as_loss(loss)
        super().__init__(endog, exog, missing)
        if not self._layout.intercept:
            raise ValueError(
                "The tests need the intercept, so the formula cannot drop it. Remove `- 1` or `0`."
            )
        response = self._layout.response
        if positive is None and len(response.classes) > 2:
            response.check_sizes(response.counts.min())
        else:
            response, is_positive = _two_classes(response, positive)
            self._layout, positive = replace(self._layout, response=response), response.classes[1]
            if self._rows is not None:
                self.endog = is_positive[self._rows.codes]
                self._rows = replace(self._rows, codes=self.endog)
        self.positive, self.k_constant = positive, 1
        self.data.param_names = self.exog_names

    @property
    def exog_names(self) -> list[Any]:
        """The names of the coefficients, and of the columns of `exog`."""
        return ["Intercept", *self._layout.design.names]

    @cached_property
    def exog(self) -> Matrix:
        """The design matrix of the rows that are used, with the intercept first."""
        rows = self._rows
        return rows and side_by_side(np.ones((len(rows.codes), 1)), rows.matrix)

    @lists_keywords
    def fit(
        self,
        alpha: float | str = "auto",
        L1_wt: float = 1.0,
        unpenalized: Any = None,
        cov: Any = "auto",
        standardize: bool = True,
        groups: Any = None,
        priors: Any = None,
        window: int | None = None,
    ) -> PenalizedMarginResults | MulticlassMarginResults:
        """Fit the classifier. The inference is run when a result first needs it.

        Parameters
        ----------
        alpha : float or "auto"
            The penalty. ``"auto"`` tunes it by approximate leave-one-out.
        L1_wt : float
            1 for the L1 penalty, 0 for ridge, and in between for the elastic net.
        unpenalized : name or list of names, optional
            Columns or formula terms that always stay in the model.
        cov : {"auto", "spiked", "sample"} or array_like
            How the columns depend on each other within a class: through factors, neighbours and,
            as far as the rows allow, all others; through factors alone; in any way, which needs
            more rows than columns; or by a covariance matrix that is truly known, never an
            estimated one.
        standardize : bool
            Penalise the coefficients of standardised columns. Results are always in the data's
            own units.
        groups : array_like or str, optional
            One value a row, or a column's name. Related rows are left out together in tuning, and
            errors are clustered.
        priors : sequence, dict, Series or "balanced", optional
            The classes' shares among the rows to be predicted. By default, those in the data. They
            move the probabilities and the decisions, but no slope.
        window : int, optional
            The columns are in a meaningful order, as along a genome or a spectrum: look for each
            one's neighbours only within so many places. The p-values then take linear time.

        Returns
        -------
        PenalizedMarginResults or MulticlassMarginResults
            The second for three or more classes.
        """
        rows, design = self._need_rows("Fitting"), self._layout.design
        if self.loss is None:
            raise ValueError("A loss object is not saved. Build the model again to refit it.")
        if isinstance(alpha, str):
            check_choice("alpha", alpha, ("auto",), "a non-negative number")
        if standardize not in (True, False):
            raise ValueError(f"standardize must be True or False, not {standardize!r}.")
        names = [] if unpenalized is None else unpenalized
        names = list(names) if pd.api.types.is_list_like(names) else [names]
        free = design.find([name for name in names if name != "Intercept"], "unpenalized")
        cov, matrix = self._covariance(cov), design.without_constants(rows.matrix)
        groups = encode_groups(groups, self._layout, rows, LEAST_GROUPS)
        groups, duplicates = join_duplicates(matrix, rows.codes, groups)
        options = Options(
            loss=self.loss,
            alpha=None if isinstance(alpha, str) else check_number("alpha", alpha, 0),
            L1_wt=check_number("L1_wt", L1_wt, 0, 1),
            standardize=standardize,
            priors=self._priors(priors),
        )
        window = None if window is None else check_count("window", window, 1)
        settings = Settings(free[design.varying], groups, cov, window)
        predictors, trainings, combination = fit_classes(
            standardized(matrix), rows.codes, options, settings, duplicates
        )
        warn_unless(all(predictor.converged for predictor in predictors), "penalised fit")
        if len(predictors) == 1:
            return PenalizedMarginResults(self, predictors[0], trainings[0])
        parts = map(PenalizedMarginResults, self._against_rest(), predictors, trainings)
        return MulticlassMarginResults(self, list(parts), combination)

    def _against_rest(self) -> list[PenalizedMarginClassifier]:
        """Return a model of each class against the rest, on the same rows."""
        data: Any = Prepared(self._layout, self._rows)
        loss: Any = self.loss
        return [type(self)(data, None, loss, label) for label in self._layout.response.classes]

    def _options(self) -> dict[str, Any]:
        return {
            "loss": next((name for name, loss in NAMED_LOSSES.items() if loss == self.loss), None)
        }

    def _covariance(self, cov: Any) -> str | Array:
        """Check the `cov` option; return its name, or the matrix for the columns that vary."""
        design, n = self._layout.design, int(self._layout.response.counts.sum())
        p = len(design.varying)
        if isinstance(cov, str) or np.ndim(cov) == 0:
            check_choice("cov", cov, ("auto", "spiked", "sample"), "a known covariance matrix")
            if cov == "sample":
                check_size('cov="sample"', p, p, 'Use cov="auto".')
                if n < design.varying.sum() + 3:
                    raise ValueError(
                        f'cov="sample" needs more rows than columns, but there are {n:,} rows and '
                        f'{p:,} columns. Use cov="auto".'
                    )
            return cov
        check_size("A known covariance", p, p, 'Use cov="auto".')
        if isinstance(cov, pd.DataFrame) and design.plain is not None:
            if absent := [
                name for name in design.names if name not in cov.index or name not in cov
            ]:
                raise ValueError(f"cov has no row and column for {listing(map(repr, absent))}.")
            cov = cov.loc[design.names, design.names]
        matrix = np.asarray(cov, dtype=float)
        if matrix.shape != (p, p):
            raise ValueError(f"cov must be {p} x {p}, without the intercept, not {matrix.shape}.")
        matrix = submatrix(matrix, np.flatnonzero(design.varying))
        checked_cholesky(matrix)
        return matrix


def _two_classes(response: Response, positive: Any) -> tuple[Response, Array]:
    """Put the positive class second; return the new response and each old class's new number."""
    classes, counts = response.classes, response.counts
    at = 1 if positive is None else level_places(level_keys(classes), [positive])[0]
    at = classes.index(positive) if positive in classes else at
    if at < 0:
        raise ValueError(
            f"positive={positive!r} is not one of the classes ({response.describe()})."
        )
    other = classes[1 - at] if len(classes) == 2 else f"not {classes[at]}"
    sizes = np.array([counts.sum() - counts[at], counts[at]])
    response.check_sizes(sizes.min())
    return Response(response.name, [other, classes[at]], sizes), (np.arange(len(classes)) == at) * 1
