"""The results of a penalised margin classifier."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtr
from statsmodels.stats.contrast import ContrastResults, WaldTestResults
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from .._base.model import ClassModel, lists_keywords
from .._base.multiple import adjusted_pvalues
from .._base.results import ClassResults
from .._core.checks import check_count, check_number, check_size, listing
from .._core.columns import Columns
from .._core.typing import Array, Matrix
from .._discovery.study import Study
from .._inference.intervals import Slopes, intervals
from .._inference.paper import ORDER_PARAMETERS, Observed, observe
from .._summary.report import Report
from .._validation.folds import Assessment
from . import _contrasts, _saved
from ._fit import Combination, Predictor, Settings, Training, assess
from ._inference import (
    DEPENDENT,
    IDENTICAL,
    NEAR_COPY,
    SEPARATING,
    TESTED,
    Estimates,
    Groundwork,
    Inference,
)
from ._plots import ClassifierPlots
from ._report import Facts, classifier_report
from ._signals import SignalMethods, signal_block

CONSTANT = -1
REASONS = {
    CONSTANT: "constant",
    IDENTICAL: "identical",
    DEPENDENT: "linearly dependent",
    SEPARATING: "separates the classes",
    NEAR_COPY: "near copy",
}


def warn_unless(converged: bool, what: str) -> None:
    """Raise statsmodels' `ConvergenceWarning` for a fit that stopped short."""
    if not converged:
        message = f"The {what} did not converge, so its numbers are not reliable."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


class PenalizedMarginResults(SignalMethods, ClassifierPlots, ClassResults):
    """A fitted `PenalizedMarginClassifier`.

    `params` and its tests describe the population: each column's effect on the log-odds, given all
    the others. `predict` uses `params_penalized`, which are far less noisy taken together.
    """

    _kind = "classifier"

    def __init__(self, model: ClassModel, predictor: Predictor, training: Training | None) -> None:
        super().__init__(model)
        self._predictor, self._training = predictor, training
        self._settings: Settings | None = training.settings if training else None
        self._varies = np.append(True, self._design.varying)
        self._within: tuple[Any, int] | None = None  # the results of many classes, and this one's

    @property
    def alpha(self) -> float:
        """The penalty of the classifier that predicts."""
        return self._predictor.alpha

    @property
    def alpha_inference(self) -> float:
        """The penalty of the logistic fit that the tests start from; 0 for maximum likelihood."""
        return self._estimates.alpha

    @property
    def priors(self) -> pd.Series:
        """The class shares that predictions assume."""
        return pd.Series(self._predictor.priors, self.classes, copy=True)

    @property
    def converged(self) -> bool:
        """Whether the penalised fit met its optimality conditions."""
        return self._predictor.converged

    @property
    def params_penalized(self) -> pd.Series:
        """The coefficients of the sparse classifier that predicts, on the scale of its loss."""
        return self._series(np.append(self._predictor.intercept, self._predictor.coef), 0.0)

    @property
    def path(self) -> pd.DataFrame:
        """The tuning path: penalty, support size, left-out loss and accuracy, effective size."""
        names = ("alpha", "support", "loss", "accuracy", "effective_size")
        return pd.DataFrame({name: getattr(self._predictor.path, name) for name in names})

    @property
    def path_params(self) -> pd.DataFrame:
        """The penalised coefficients along the path, for the columns that ever enter."""
        path = self._predictor.path
        names = self._names[self._varies][1:][path.entered]
        return pd.DataFrame(path.coef, pd.Index(path.alpha, name="alpha"), names)

    @property
    def params(self) -> pd.Series:
        """The de-biased coefficients, on the log-odds scale; NaN where there is no valid one."""
        return self._tested(self._estimates.estimate)

    @property
    def bse(self) -> pd.Series:
        """The standard errors that the tests use. `conf_int` adds the doubt about the scale."""
        return self._tested(self._estimates.error)

    @property
    def tvalues(self) -> pd.Series:
        """`params` divided by `bse`."""
        return self._tested(self._estimates.estimate / self._estimates.error)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for each column having no effect given all the others."""
        return self._tested(self._pvalues)

    @property
    def order_params(self) -> pd.Series:
        """The replica theory's order parameters and tau, as observed in this classifier's fit."""
        return pd.Series(self._observed.order, ORDER_PARAMETERS)

    @property
    def w_bar(self) -> pd.Series:
        """The de-biased slopes on the paper's scale."""
        return self.params.iloc[1:] * self._observed.scale

    @property
    def untested(self) -> pd.DataFrame:
        """The columns that have no test of their own, and the reason.

        Identical columns, and the near copies of one lead, share a number in ``set``. Their
        ``pvalue`` is that of the set.
        """
        estimates = self._estimates
        status = self._series(estimates.status, CONSTANT)
        shared = status.isin((IDENTICAL, NEAR_COPY))
        frame = pd.DataFrame(
            {
                "reason": status.map(REASONS),
                "set": self._series(estimates.first, -1).where(shared),
                "pvalue": self._series(self._pvalues).where(shared),
            }
        )[status != TESTED]
        return frame.assign(set=frame["set"].rank(method="dense").astype("Int64"))

    @property
    def near_copies(self) -> pd.DataFrame:
        """Pairs of columns that differ in three rows at most; the ``lead``'s test stands for both.

        The lead is not adjusted for its ``copy``, which would hide any effect that they share. The
        copy has no test of its own.
        """
        names, (lead, copy) = self._names[self._varies], self._estimates.near_copies.T
        return pd.DataFrame({"lead": names[lead], "copy": names[copy]})

    @property
    def open_ended(self) -> pd.Index:
        """The columns that separate the classes, or so nearly that their interval has no end."""
        return self._names[self._varies][np.isinf(self._estimates.limits).any(axis=1)]

    @lists_keywords
    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return confidence intervals for `params`.

        They exclude zero exactly when the test rejects. They reach further than a quantile times
        ``bse`` where the slopes' common scale is uncertain, or a column is heavy-tailed.

        Parameters
        ----------
        alpha : float
            The significance level.

        Returns
        -------
        DataFrame
            Columns 0 and 1 hold the lower and upper ends.
        """
        return pd.DataFrame(self._intervals(alpha, np.arange(len(self._names))), self._names)

    @lists_keywords
    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the report's table for every coefficient.

        Parameters
        ----------
        alpha : float
            The significance level of the intervals.

        Returns
        -------
        DataFrame
            Columns ``penalized``, ``coef``, ``std_err``, ``z``, ``pvalue``, ``ci_lower``,
            ``ci_upper``, and ``pvalue_adj``: the least false discovery rate at which `select`
            returns the column.
        """
        return self._table(alpha, np.arange(len(self._names)))

    @lists_keywords
    def summary(self, alpha: float = 0.05, max_rows: int | None = 20) -> Report:
        """Return the report, which prints as text and converts to HTML, LaTeX and CSV.

        Parameters
        ----------
        alpha : float
            The significance level of the intervals.
        max_rows : int or None
            If there are more columns than this, the table shows those that `select` returns, and
            then those that the classifier leans on most.

        Returns
        -------
        statsmodels.iolib.summary.Summary
        """
        facts = self._facts(alpha, max_rows, self.accuracy)
        judged, *notes = self._shared_parts(self._predictor.duplicates)
        found = [signal_block(self.signals())] if self._draws else []
        return classifier_report(facts, [*found, *self._marker_block(), *judged], *notes)

    def _facts(self, alpha: float, max_rows: int | None, accuracy: float) -> Facts:
        rows = np.arange(len(self._names))
        if max_rows is not None and len(rows) - 1 > (most := check_count("max_rows", max_rows, 1)):
            rows = np.append(0, self._leading()[:most])
        return Facts(
            response=self._layout.response,
            columns=len(self._names) - 1,
            predictor=self._predictor,
            estimates=self._estimates,
            names=self._names[self._varies],
            pvalues=self._pvalues,
            accuracy=accuracy,
            selected=int(np.sum(self._adjusted <= 0.1)),
            table=self._table(alpha, rows),
            alpha=alpha,
        )

    @lists_keywords
    def select(self, fdr: float = 0.1, method: str = "fdr_bh") -> pd.DataFrame:
        """Return the columns that pass multiple-testing control, the most significant first.

        Parameters
        ----------
        fdr : float
            The false discovery rate, or the family-wise error rate for such a `method`.
        method : str
            Any method of statsmodels' ``multipletests``.

        Returns
        -------
        DataFrame
            The rows of `summary_frame`. Identical columns, or a lead and its
            near copies, count as one test and are listed together with its p-value.
        """
        check_number("fdr", fdr, 0, 1, strict=True)
        return self._selected(adjusted_pvalues(self._family, method, fdr), fdr)

    def _selected(self, family: Array, fdr: float) -> pd.DataFrame:
        adjusted = self._shared_out(family)
        rows = self._ranked(np.flatnonzero(adjusted <= fdr))
        pvalues = self._series(self._pvalues).to_numpy()[rows]
        return self._table(0.05, rows).assign(pvalue=pvalues, pvalue_adj=adjusted[rows])

    @lists_keywords
    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the factor on the odds of the positive class for one unit of each column.

        Parameters
        ----------
        alpha : float
            The significance level of the intervals.

        Returns
        -------
        DataFrame
            Columns ``odds_ratio``, ``ci_lower``, ``ci_upper`` and ``pvalue``.
        """
        table = self.summary_frame(alpha).iloc[1:].rename(columns={"coef": "odds_ratio"})
        with np.errstate(over="ignore"):
            ratios = np.exp(table[["odds_ratio", "ci_lower", "ci_upper"]])
        return ratios.assign(pvalue=table["pvalue"])

    def t_test(self, r_matrix: Any) -> ContrastResults:
        """Test linear restrictions on `params`, one at a time.

        Parameters
        ----------
        r_matrix : str, list of str, array_like or tuple
            Names of columns or terms; equations such as ``"x1 = x2"``; an array R with a column
            for each entry of `params`; a dict of names and values; or a pair
            (R, q) for ``R params = q``.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return _contrasts.SlopeContrasts(*self._restrict(r_matrix, joint=False)[:2])

    def wald_test(
        self, r_matrix: Any, use_f: bool | None = None, scalar: bool = True
    ) -> ContrastResults:
        """Test linear restrictions on `params` jointly.

        Parameters
        ----------
        r_matrix : str, list of str, array_like or tuple
            As in `t_test`.
        use_f : bool, optional
            Refer the statistic to F rather than chi-squared. The default does so wherever the
            degrees of freedom are finite.
        scalar : bool
            Accepted as in statsmodels. The statistic is always a scalar.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        clustered = self._estimates.clusters > 0
        return _contrasts.wald_result(*self._restrict(r_matrix, joint=True), clustered, use_f)

    def f_test(self, r_matrix: Any) -> ContrastResults:
        """Test linear restrictions jointly, as `wald_test` does with ``use_f=True``."""
        return self.wald_test(r_matrix, use_f=True)

    @lists_keywords
    def cov_params(self, r_matrix: Any = None, column: Any = None) -> pd.DataFrame:
        """Return the covariance of some of the `params`, as the tests use it.

        Parameters
        ----------
        r_matrix : array_like, optional
            Give that of ``r_matrix @ params``.
        column : name, position or list of them, optional
            The coefficients. By default all, with NaN for those that have no standard error.

        Returns
        -------
        DataFrame
        """
        if r_matrix is not None:
            root = self._restrict(r_matrix, joint=True)[2]
            return pd.DataFrame(root @ root.T)
        rows = np.arange(len(self._names))
        if column is not None:
            wanted = list(column) if pd.api.types.is_list_like(column) else [column]
            if absent := [c for c in wanted if c not in self._names and c not in rows.tolist()]:
                raise ValueError(f"There is no coefficient {listing(map(repr, absent))}.")
            rows = np.array([self._names.get_loc(c) if c in self._names else c for c in wanted])
        check_size("The covariance", len(rows), len(rows), "Choose some with column=.")
        cov, valid = np.full((len(rows),) * 2, np.nan), self.bse.notna().to_numpy()[rows]
        if valid.any():
            chosen = sparse.identity(len(self._names), format="csr")[rows[valid]]
            root = self._restrict(chosen, joint=True)[2]
            cov[np.ix_(valid, valid)] = root @ root.T
        return pd.DataFrame(cov, self._names[rows], self._names[rows])

    @lists_keywords
    def wald_test_terms(self, skip_single: bool = False, scalar: bool = True) -> WaldTestResults:
        """Run one joint test for each term of the formula, so that a factor has one p-value.

        Parameters
        ----------
        skip_single : bool
            Leave out the terms of one column.
        scalar : bool
            Accepted as in statsmodels. The statistics are always scalars.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults
            Its ``table`` has the columns ``statistic`` (F), ``pvalue``, ``df_constraint`` and
            ``df_denom``. A term with an untested column, or too many columns, has NaN.
        """
        values = {"statistic": self.tvalues**2, "pvalue": self.pvalues, "df_constraint": 1}
        table = pd.DataFrame({**values, "df_denom": self._tested(self._estimates.dof)})
        table = table.iloc[1:].set_axis(self._design.terms)
        table = table[~table.index.duplicated()].copy()
        for term, *test in self._term_tests:
            table.loc[term] = test
        table = table[table["df_constraint"] > skip_single]
        return WaldTestResults(None, "F", None, table=table.astype({"df_constraint": int}))

    @cached_property
    def _term_tests(self) -> list[list[Any]]:
        """The tests of terms with several columns, kept since they need the training rows."""
        tests, terms = [], pd.Series(self._design.coded_terms, dtype=object)
        for term in terms[terms.duplicated()].unique():
            rows = 1 + np.flatnonzero(terms == term)
            rows = rows[self._varies[rows]]
            try:
                test = self.wald_test(sparse.identity(len(self._names), format="csr")[rows], True)
                tests.append([term, test.statistic, float(test.pvalue), len(rows), test.df_denom])
            except ValueError:
                tests.append([term, np.nan, np.nan, len(rows), np.nan])
        return tests

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index(self.model.exog_names)

    @cached_property
    def _inference(self) -> Inference:
        self.model._need_rows("A test that involves several coefficients")
        assert self._settings is not None
        ground = (
            self._within[0]._groundwork if self._within else Groundwork(self._study, self._settings)
        )
        return Inference(ground, 2.0 * self._study.codes - 1, self._training)

    def _make_study(self) -> Study:
        if self._within:
            return replace(self._within[0]._study, codes=self.model._need_rows("This").codes)
        return super()._make_study()

    def _fitted_rows(self) -> tuple[Columns | None, Array | None, Array]:
        assert self._settings is not None
        columns = self._training.problem.columns if self._training else None
        return columns, self._settings.groups, self._settings.free

    @cached_property
    def _estimates(self) -> Estimates:
        estimates = self._inference.estimates()
        warn_unless(estimates.converged, "fit behind the tests")
        return estimates

    @cached_property
    def _observed(self) -> Observed:
        assert self._training is not None
        problem = self._training.problem
        return observe(problem.columns, problem.y, self._training.paper_fit)

    @cached_property
    def _pvalues(self) -> Array:
        """Each column's p-value, or that of the column which stands for it."""
        estimates = self._estimates
        pvalues = 2 * stdtr(estimates.dof, -np.abs(estimates.estimate / estimates.error))
        return np.where(estimates.status == DEPENDENT, np.nan, pvalues)[estimates.first]

    def _series(self, values: Array, fill: Any = np.nan) -> pd.Series:
        """Label values for the intercept and the varying columns, and fill in the constant ones."""
        return pd.Series(np.append(values[0], self._design.spread(values[1:], fill)), self._names)

    def _tested(self, values: Array) -> pd.Series:
        return self._series(np.where(self._estimates.status == TESTED, values, np.nan))

    def _ranked(self, rows: Array) -> Array:
        """Sort positions of columns by significance, with a lead before its near copies."""
        copies = self._series(self._estimates.status == NEAR_COPY, False).to_numpy()
        return rows[np.lexsort([copies[rows], self._series(self._pvalues).to_numpy()[rows]])]

    def _leading(self) -> Array:
        """Return the positions of the discoveries, then of the others that the classifier uses.

        Ranking the rest by their p-values would list whichever useless columns were luckiest.
        """
        found, predictor = self._ranked(np.flatnonzero(self._adjusted <= 0.1)), self._predictor
        weights = np.append(0, self._design.spread(np.abs(predictor.coef) * predictor.scale, 0))
        weights[found] = 0
        return np.append(found, np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)])

    @property
    def _family(self) -> Array:
        """The p-values that count as tests: each set of identical columns has one."""
        first = self._estimates.first
        return np.where((first == np.arange(len(first))) & (first > 0), self._pvalues, np.nan)

    def _shared_out(self, family: Array) -> Array:
        """Give every column the value of the test that stands for it."""
        return self._series(family[self._estimates.first]).to_numpy()

    @cached_property
    def _adjusted(self) -> Array:
        """Each column's adjusted p-value; of many classes, among the tests of all."""
        within = self._within
        return self._shared_out(
            within[0]._usual_adjusted[within[1]] if within else adjusted_pvalues(self._family)
        )

    def _intervals(self, alpha: float, rows: Array) -> Array:
        check_number("alpha", alpha, 0, 1, strict=True)
        estimates, at = self._estimates, np.cumsum(self._varies)[rows] - 1
        ends = intervals(estimates.slopes.take(at), alpha)
        ends[~(self._varies[rows] & np.isin(estimates.status[at], (TESTED, SEPARATING)))] = np.nan
        return ends

    def _table(self, alpha: float, rows: Array) -> pd.DataFrame:
        columns = [self.params_penalized, self.params, self.bse, self.tvalues, self.pvalues]
        values = np.column_stack(
            [*(c.to_numpy()[rows] for c in columns), self._intervals(alpha, rows)]
        )
        names = ["penalized", "coef", "std_err", "z", "pvalue", "ci_lower", "ci_upper"]
        return pd.DataFrame(values, self._names[rows], names).assign(
            pvalue_adj=self._adjusted[rows]
        )

    def _restrict(self, spec: Any, joint: bool) -> tuple[Slopes, Array, Array]:
        """Return R params, q, and a root of the covariance of R params."""
        terms = ["Intercept", *self._design.terms]
        matrix, values = _contrasts.restrictions(spec, self.model.exog_names, terms)
        matrix.eliminate_zeros()
        counts, used = np.diff(matrix.indptr), np.unique(matrix.indices)
        if not len(counts) or not counts.all():
            raise ValueError("Each restriction must involve at least one coefficient.")
        errors = self.bse.to_numpy()[used]
        if np.isnan(errors).any():
            names = listing(map(repr, self._names[used[np.isnan(errors)]]))
            raise ValueError(f"{names} has no standard error, for the reason that summary() gives.")
        matrix, at = matrix[:, used], np.cumsum(self._varies)[used] - 1
        if counts.max() == 1 and (len(used) == 1 or not joint):
            root = (matrix @ errors)[:, None]
        else:
            root = self._inference.covariance_root(matrix, at, errors)
        return _contrasts.combined(self._estimates.slopes.take(at), matrix, root), values, root

    @cached_property
    def _used(self) -> Array:
        return self._design.spread(self._predictor.coef != 0, False)

    def _private_rows(self) -> Matrix | None:
        return self._training.problem.columns.matrix() if self._training else None

    def _assess(self) -> Assessment:
        assert self._training is not None
        alone = Combination(1.0, np.zeros(1), self._predictor.priors)
        return assess([self._training], [self._predictor], alone, self._study.codes)

    def _scores(self, matrix: Matrix, which: str) -> Array:
        predictor = self._predictor
        score = predictor.score(matrix, predictor.coef != 0)
        return (score if which == "linear" else predictor.link[0] + predictor.link[1] * score)[None]

    def _record(self, keep_data: bool) -> dict[str, Any]:
        return {
            "predictor": _saved.PREDICTOR.dump(self._predictor),
            "estimates": _saved.ESTIMATES.dump(self._estimates),
            "observed": None if self._within else _saved.OBSERVED.dump(self._observed),
            "draws": _saved.DRAWS.dump(self._draws),
            "term_tests": self._term_tests,
            "settings": _saved.SETTINGS.dump(self._settings) if keep_data else None,
        }

    def _forget(self) -> None:
        self._training = self._settings = None
        self.__dict__.pop("_inference", None)

    @classmethod
    def _restore(cls, model: ClassModel, saved: dict[str, Any]) -> PenalizedMarginResults:
        results = cls(model, _saved.PREDICTOR.load(saved["predictor"]), None)
        results._estimates = _saved.ESTIMATES.load(saved["estimates"])
        results._observed = _saved.OBSERVED.load(saved["observed"])
        results._settings = _saved.SETTINGS.load(saved["settings"])
        if saved["draws"]:
            results._draws = _saved.DRAWS.load(saved["draws"])
        results._term_tests = saved["term_tests"]
        return results
