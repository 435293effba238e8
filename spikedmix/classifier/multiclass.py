"""The results of a penalised margin classifier of three or more classes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import ContrastResults, WaldTestResults

from .._base.model import ClassModel, lists_keywords
from .._base.multiple import adjusted_pvalues, simes
from .._base.results import ClassResults
from .._core.checks import check_count, check_number
from .._core.columns import Columns
from .._core.typing import Array, Matrix
from .._plots import coefficients, discoveries
from .._summary.report import Report
from .._validation.folds import Assessment
from . import _saved
from ._fit import Combination, Training, assess
from ._inference import Groundwork
from ._report import multiclass_report
from ._signals import named_sets, signal_block
from .results import PenalizedMarginResults


class MulticlassMarginResults(ClassResults):
    """A `PenalizedMarginClassifier` fitted to three or more classes.

    Each class is set against the rest, and has its own penalty, slopes and tests. What
    `PenalizedMarginResults` has once is here a column, or a block of rows, for each class.
    """

    _kind = "multiclass"

    def __init__(
        self, model: ClassModel, parts: list[PenalizedMarginResults], combination: Combination
    ) -> None:
        super().__init__(model)
        self._parts, self._combination = parts, combination
        for code, part in enumerate(parts):
            part._within = (self, code)

    def _across(self, name: str) -> pd.DataFrame:
        values = [getattr(part, name) for part in self._parts]
        return pd.concat(values, axis=1).set_axis(self.classes, axis=1)

    def _down(self, table: Callable[[PenalizedMarginResults], pd.DataFrame]) -> pd.DataFrame:
        stacked = pd.concat([table(part) for part in self._parts], keys=range(len(self._parts)))
        return stacked.set_axis(
            stacked.index.set_levels(self.classes, level=0).set_names(["class", None])
        )

    def _part(self, positive: Any) -> PenalizedMarginResults:
        response = self._layout.response
        if positive not in response.classes:
            raise ValueError(f"Name one of the classes with positive= ({response.describe()}).")
        return self._parts[response.classes.index(positive)]

    @property
    def alpha(self) -> pd.Series:
        """Each class's penalty."""
        return pd.Series([part.alpha for part in self._parts], self.classes)

    @property
    def priors(self) -> pd.Series:
        """The class shares that predictions assume."""
        return pd.Series(self._combination.priors, self.classes, copy=True)

    @property
    def converged(self) -> bool:
        """Whether every penalised fit met its optimality conditions."""
        return all(part.converged for part in self._parts)

    @property
    def params_penalized(self) -> pd.DataFrame:
        """The coefficients of the sparse classifiers that predict."""
        return self._across("params_penalized")

    @property
    def params(self) -> pd.DataFrame:
        """The de-biased slopes on the log-odds of each class against the rest."""
        return self._across("params")

    @property
    def bse(self) -> pd.DataFrame:
        """Their standard errors."""
        return self._across("bse")

    @property
    def tvalues(self) -> pd.DataFrame:
        """`params` divided by `bse`."""
        return self._across("tvalues")

    @property
    def pvalues(self) -> pd.DataFrame:
        """Two-sided p-values for a column having no effect on a class, given all other columns."""
        return self._across("pvalues")

    @property
    def pvalues_joint(self) -> pd.Series:
        """One p-value for each column having no effect on any class, by Simes' rule."""
        pvalues = self.pvalues.iloc[1:]
        return pd.Series(simes(pvalues.to_numpy()), pvalues.index)

    @property
    def inclusion(self) -> pd.DataFrame:
        """Each column's posterior probability of a non-zero slope, for each class."""
        return self._across("inclusion")

    @property
    def path(self) -> pd.DataFrame:
        """Each class's tuning path."""
        return self._down(lambda part: part.path)

    @property
    def untested(self) -> pd.DataFrame:
        """The columns that have no test of their own, and the reason."""
        return self._parts[0].untested

    @lists_keywords
    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return intervals at significance level `alpha`, indexed by class and column."""
        return self._down(lambda part: part.conf_int(alpha))

    @lists_keywords
    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return every class's table, indexed by class and column, with intervals at `alpha`."""
        return self._down(lambda part: part.summary_frame(alpha))

    @lists_keywords
    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the factors on the odds of each class against the rest, by class and column."""
        return self._down(lambda part: part.odds_ratios(alpha))

    def _adjusted(self, method: str, level: float) -> Array:
        """Adjust the tests of all classes together; the result has a row for each."""
        return adjusted_pvalues(np.array([part._family for part in self._parts]), method, level)

    @cached_property
    def _usual_adjusted(self) -> Array:
        return self._adjusted("fdr_bh", 0.1)

    def _with_class(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        stacked = pd.concat([table for table in tables if len(table)] or tables[:1])
        return stacked.assign(**{"class": pd.Categorical.from_codes(codes, self.classes)})

    @lists_keywords
    def select(self, fdr: float = 0.1, method: str = "fdr_bh") -> pd.DataFrame:
        """Return the pairs of a column and a class that pass multiple-testing control.

        Parameters
        ----------
        fdr : float
            The false discovery rate over all classes together.
        method : str
            Any method of statsmodels' ``multipletests``.

        Returns
        -------
        DataFrame
            As for two classes, with the ``class``. A column appears once for each that it affects.
        """
        adjusted = self._adjusted(method, check_number("fdr", fdr, 0, 1, strict=True))
        tables = [part._selected(own, fdr) for part, own in zip(self._parts, adjusted)]
        return self._with_class(tables).sort_values("pvalue", kind="stable")

    @lists_keywords
    def signals(self, fdr: float = 0.1, seed: int = 0) -> pd.DataFrame:
        """Return each class's signals against the rest.

        Parameters
        ----------
        fdr : float
            The most that a class's sets' probabilities of being false may average.
        seed : int
            Seeds the sampler.

        Returns
        -------
        DataFrame
            As for two classes, with the ``class``. The sets of different classes may overlap.
        """
        tables = [part.signals(fdr, seed) for part in self._parts]
        return self._with_class(tables).reset_index(drop=True)

    def t_test(self, r_matrix: Any, positive: Any = None) -> ContrastResults:
        """Test restrictions on the slopes of the class `positive`, one at a time."""
        return self._part(positive).t_test(r_matrix)

    def wald_test(self, r_matrix: Any, positive: Any = None, **options: Any) -> ContrastResults:
        """Test restrictions on the slopes of the class `positive` jointly."""
        return self._part(positive).wald_test(r_matrix, **options)

    def f_test(self, r_matrix: Any, positive: Any = None) -> ContrastResults:
        """Test them as `wald_test` does with ``use_f=True``."""
        return self._part(positive).f_test(r_matrix)

    def cov_params(self, positive: Any = None, **options: Any) -> pd.DataFrame:
        """Return the covariance of some slopes of the class `positive`."""
        return self._part(positive).cov_params(**options)

    @lists_keywords
    def wald_test_terms(self, skip_single: bool = False, scalar: bool = True) -> WaldTestResults:
        """Run one joint test for each term, over all classes.

        Parameters
        ----------
        skip_single, scalar : bool
            As for two classes.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults
            Its ``table`` holds the F test of the class that a term affects most clearly. The
            ``pvalue`` allows for that choice, by Simes' rule.
        """
        tables = [part.wald_test_terms(skip_single).table for part in self._parts]
        values = np.array([table.to_numpy(dtype=float) for table in tables])
        best = np.nan_to_num(values[..., 1], nan=2).argmin(axis=0)
        table = pd.DataFrame(values[best, np.arange(len(best))], tables[0].index, tables[0].columns)
        table = table.assign(pvalue=simes(values[..., 1].T)).astype({"df_constraint": int})
        return WaldTestResults(None, "F", None, table=table)

    @lists_keywords
    def summary(self, alpha: float = 0.05, max_rows: int | None = 5) -> Report:
        """Return the report, which prints as text and converts to HTML, LaTeX and CSV.

        Parameters
        ----------
        alpha : float
            The significance level of the intervals.
        max_rows : int or None
            The most columns in each class's table: those that `select` returns, and then those
            that the classifier leans on most.

        Returns
        -------
        statsmodels.iolib.summary.Summary
        """
        facts = [part._facts(alpha, max_rows, self.accuracy) for part in self._parts]
        judged, *notes = self._shared_parts(self._parts[0]._predictor.duplicates)
        blocks = [signal_block(self.signals()), *self._marker_block(), *judged]
        return multiclass_report(self._layout.response, facts, blocks, *notes)

    def plot_forest(self, top: int = 15, alpha: float = 0.05, ax: Any = None) -> Any:
        """Draw `top` coefficients of the report, with the classes taking turns."""
        tables = [part._forest(top, alpha, per_sd=True) for part in self._parts]
        turns = np.concatenate([np.arange(len(table)) for table in tables])
        chosen = np.sort(np.argsort(turns, kind="stable")[: check_count("top", top, 1)])
        table = self._with_class(tables).iloc[chosen]
        table.index = [f"{name} ({label})" for name, label in table["class"].items()]
        return coefficients.plot_forest(table, "SD", alpha, ax)

    def plot_manhattan(self, fdr: float = 0.1, ax: Any = None) -> Any:
        """Draw every column's joint p-value, with those that pass at `fdr` marked."""
        pvalues = self.pvalues_joint
        passed = adjusted_pvalues(pvalues.to_numpy()) <= check_number("fdr", fdr, 0, 1, strict=True)
        return coefficients.plot_manhattan(pvalues, passed, fdr, ax)

    def plot_qq(self, ax: Any = None) -> Any:
        """Draw the z values of all classes against the normal law."""
        return coefficients.plot_qq(np.concatenate([part._z() for part in self._parts]), ax)

    def plot_path(self, positive: Any = None, ax: Any = None) -> Any:
        """Draw the tuning path of the class `positive`, by default the first."""
        return (self._parts[0] if positive is None else self._part(positive)).plot_path(ax)

    def plot_signals(self, fdr: float = 0.1, ax: Any = None) -> Any:
        """Draw each column's greatest `inclusion`, and the signals at `fdr` with their classes."""
        return discoveries.plot_signals(
            self.inclusion.max(axis=1).dropna(), named_sets(self.signals(fdr)), ax
        )

    @cached_property
    def _groundwork(self) -> Groundwork:
        assert self._parts[0]._settings is not None
        return Groundwork(self._study, self._parts[0]._settings)

    def _fitted_rows(self) -> tuple[Columns | None, Array | None, Array]:
        return self._parts[0]._fitted_rows()

    def _private_rows(self) -> Matrix | None:
        return self._parts[0]._private_rows()

    @cached_property
    def _used(self) -> Array:
        return np.any([part._used for part in self._parts], axis=0)

    def _assess(self) -> Assessment:
        trainings: list[Training] = [part._training for part in self._parts if part._training]
        predictors = [part._predictor for part in self._parts]
        return assess(trainings, predictors, self._combination, self._study.codes)

    def _scores(self, matrix: Matrix, which: str) -> Array:
        predictors = [part._predictor for part in self._parts]
        scores = np.array([p.score(matrix, self._used[self._design.varying]) for p in predictors])
        return (
            scores[1:] - scores[0]
            if which == "linear"
            else self._combination.log_odds(predictors, scores)
        )

    def _record(self, keep_data: bool) -> dict[str, Any]:
        return {
            "classes": [part._record(keep_data) for part in self._parts],
            "combination": _saved.COMBINATION.dump(self._combination),
        }

    def _forget(self) -> None:
        self.__dict__.pop("_groundwork", None)
        for part in self._parts:
            part._forget()
            part._drop_rows()

    @classmethod
    def _restore(cls, model: Any, saved: dict[str, Any]) -> MulticlassMarginResults:
        each = zip(model._against_rest(), saved["classes"])
        parts = [PenalizedMarginResults._restore(own, record) for own, record in each]
        return cls(model, parts, _saved.COMBINATION.load(saved["combination"]))
