"""The results of a spiked Gaussian mixture."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from statsmodels.stats.contrast import ContrastResults

from .._base.absent import Absent
from .._base.model import ClassModel, lists_keywords
from .._base.results import ClassResults
from .._core.checks import NoEstimateError, check_count, check_number
from .._core.columns import Columns, dense
from .._core.typing import Array, Matrix
from .._discriminant.moments import separation
from .._spectral.rank import bulk_spread
from .._summary.report import Report
from .._validation.folds import Assessment
from . import _saved
from ._describe import Description
from ._fit import MixtureFit
from ._plots import MixturePlots
from ._predict import RuleSet, rule_scores
from ._report import MixtureFacts, mixture_report


class Separation(NamedTuple):
    """How the gap between two class means lies among their spikes.

    Attributes
    ----------
    alpha : Series
        By class: the squared distance between the means, over that class's noise variance.
    b : Series
        By spike: the share of that squared distance which lies along it. NaN where the distance
        cannot be told from zero.
    psi : DataFrame
        The cosine between each spike of the first class and each of the second.
    """

    alpha: pd.Series
    b: pd.Series
    psi: pd.DataFrame


class SpikedMixtureResults(MixturePlots, ClassResults):
    """A fitted `SpikedGaussianMixture`.

    The spikes, noise variances and gammas describe the classes in the data's own units, whichever
    `rule` predicts.
    """

    _kind = "mixture"

    cov_params = t_test = f_test = wald_test = Absent(
        "the mixture has no slopes. Use conf_int() and test_equal_sigma2(), or the classifier."
    )

    def __init__(self, model: ClassModel, training: MixtureFit | None) -> None:
        # statsmodels reads the names of `params` from the model, and here they depend on the fit.
        model = copy.copy(model)
        model.data = copy.copy(model.data)
        super().__init__(model)
        self._training, self._groups = training, training.groups if training else None
        self._saved_scores: list[Array] | None = None  # of a file that has no assessment
        if training is not None:
            self._name_params([fit.spikes for fit in training.problem.models])
            self._fixed_rule = training.fixed_rule
            if self._fixed_rule is None:
                self._predictor = training.predictor

    @property
    def method(self) -> str:
        """The method that was fitted."""
        return self._training.method if self._training else self._predictor.method

    @property
    def rule(self) -> str:
        """The rule that predicts, or the rules that are blended, the weightiest first."""
        return " + ".join(self._predictor.names)

    @property
    def accuracy_srqda(self) -> float:
        """The cross-validated accuracy of SR-QDA itself."""
        return self._predictor.accuracy_srqda

    @property
    def priors(self) -> pd.Series:
        """The class shares that predictions assume."""
        return pd.Series(self._description.priors, self.classes)

    @property
    def n_spikes(self) -> pd.DataFrame:
        """The numbers of ``upper`` and ``lower`` spikes, a row a class."""
        counts = [(c.fit.spikes.upper, c.fit.spikes.lower) for c in self._description.classes]
        return pd.DataFrame(counts, self.classes, ["upper", "lower"])

    @property
    def sigma2(self) -> pd.Series:
        """Each class's noise variance, corrected for the bias that the spikes cause."""
        return pd.Series([c.fit.spikes.sigma2 for c in self._description.classes], self.classes)

    @property
    def sigma2_mle(self) -> pd.Series:
        """Each class's uncorrected noise variance: the mean of the other eigenvalues."""
        return pd.Series([c.fit.spikes.sigma2_mle for c in self._description.classes], self.classes)

    @property
    def gamma(self) -> pd.DataFrame:
        """SR-QDA's ``upper`` and ``lower`` gamma by class; NaN where there is no such spike."""
        return pd.DataFrame(self._description.gamma, self.classes, ["upper", "lower"], copy=True)

    @property
    def fisher_ratio(self) -> float:
        """The Fisher ratio of SR-QDA at `gamma`; of the hardest pair if there are more classes."""
        return self._description.fisher_ratio

    @property
    def bulk_fit(self) -> pd.DataFrame:
        """By class: the bulk's ``spread`` over that of white noise, and whether it is ``white``."""
        fits = [bulk_spread(c.spectrum, c.fit.spikes) for c in self._description.classes]
        return pd.DataFrame(fits, self.classes, ["spread", "white"])

    @property
    def spikes(self) -> pd.DataFrame:
        """The relative spikes, by class and j (1, 2, ... upper; -1, -2, ... lower)."""
        return self.summary_frame()[self._orders != 0].set_axis(self._spike_index)

    @property
    def means(self) -> pd.DataFrame:
        """The class means: a row a class, a column a column of the data."""
        means = [c.fit.mean for c in self._description.classes]
        return pd.DataFrame(
            self._design.spread(np.array(means), self._design.constants),
            self.classes,
            self._design.names,
        )

    @property
    def loadings(self) -> pd.DataFrame:
        """The unit direction of each spike: a row a column of the data, a column a spike."""
        directions = np.vstack([c.fit.directions for c in self._description.classes])
        return pd.DataFrame(
            self._design.spread(directions, 0).T, self._design.names, self._spike_index
        )

    @property
    def params(self) -> pd.Series:
        """Each class's noise variance, followed by its spikes."""
        return self.summary_frame()["estimate"].rename(None)

    @property
    def bse(self) -> pd.Series:
        """Standard errors of `params` that allow for heavy tails."""
        return self.summary_frame()["std_err"].rename(None)

    @property
    def tvalues(self) -> pd.Series:
        """`params` divided by `bse`. The p-values do not come from it."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Tracy-Widom tests of each spike against white noise; NaN for the noise variances."""
        return self.summary_frame()["pvalue"].rename(None)

    @lists_keywords
    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return intervals for `params`, built on the log scale.

        Parameters
        ----------
        alpha : float
            The significance level.

        Returns
        -------
        DataFrame
            Columns 0 and 1 hold the lower and upper ends.
        """
        return self.summary_frame(alpha)[["ci_lower", "ci_upper"]].set_axis([0, 1], axis=1)

    @lists_keywords
    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the report's table for every noise variance and spike.

        Parameters
        ----------
        alpha : float
            The significance level of the intervals.

        Returns
        -------
        DataFrame
            Columns ``estimate``, ``std_err``, ``pvalue``, ``ci_lower``, ``ci_upper``, and for
            spikes the sample ``eigenvalue`` and squared ``overlap`` with the true direction.
        """
        check_number("alpha", alpha, 0, 1, strict=True)
        parts = []
        for summary in self._description.classes:
            spikes, spectrum = summary.fit.spikes, summary.spectrum
            level = np.append(spikes.sigma2, 1 + spikes.sizes)
            shift = np.append(0, np.ones(len(spikes.sizes)))
            errors = np.append(summary.noise_error, summary.spike_errors)
            factor = np.exp(np.minimum(-stdtrit(summary.dof, alpha / 2) * errors, 300))
            eigenvalues = spectrum.values[spectrum.positions(spikes.upper, spikes.lower)]
            columns = {
                "estimate": np.append(spikes.sigma2, spikes.sizes),
                "std_err": level * errors,
                "pvalue": np.append(np.nan, summary.pvalues),
                "ci_lower": level / factor - shift,
                "ci_upper": level * factor - shift,
                "eigenvalue": np.append(np.nan, eigenvalues),
                "overlap": np.append(np.nan, spikes.overlap),
            }
            parts.append(np.column_stack(list(columns.values())))
        return pd.DataFrame(np.vstack(parts), self.model.data.param_names, list(columns))

    @lists_keywords
    def summary(self, alpha: float = 0.05, max_rows: int | None = 8) -> Report:
        """Return the report, which prints as text and converts to HTML, LaTeX and CSV.

        Parameters
        ----------
        alpha : float
            The significance level of the intervals.
        max_rows : int or None
            The most upper spikes, and the most lower ones, that are shown for each class.

        Returns
        -------
        statsmodels.iolib.summary.Summary
        """
        most = np.inf if max_rows is None else check_count("max_rows", max_rows, 0)
        shown, predictor = np.abs(self._orders) <= most, self._predictor
        facts = MixtureFacts(
            response=self._layout.response,
            columns=len(self._design.varying),
            description=self._description,
            predictor=predictor,
            accuracy=self.accuracy,
            equal_noise=float(self.test_equal_sigma2().pvalue),
            bulk_fit=self.bulk_fit,
            table=self.summary_frame(alpha)[shown],
            hidden=int((~shown).sum()),
            alpha=alpha,
        )
        judged, *notes = self._shared_parts(predictor.duplicates)
        return mixture_report(facts, [*self._marker_block(), *judged], *notes)

    def test_equal_sigma2(self) -> ContrastResults:
        """Test that all classes have the same noise variance.

        The spikes of all classes are removed from each, and Welch's test compares what is left of
        the rows, on the log scale.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        statistic, dof = self._description.equal_noise
        return ContrastResults(F=float(statistic), df_num=len(self.classes) - 1, df_denom=dof)

    def spike_scores(self, exog: Any = None) -> pd.DataFrame:
        """Return each row's coordinate along each spike, measured from that class's mean.

        Parameters
        ----------
        exog : DataFrame or array_like, optional
            As in `predict`.

        Returns
        -------
        DataFrame
            A column for each (class, j).
        """
        matrix, missing, index = self._new_rows(exog)
        rows = dense(matrix)
        fits = [c.fit for c in self._description.classes]
        scores = np.hstack([(rows - fit.mean) @ fit.directions.T for fit in fits])
        scores[missing] = np.nan
        return pd.DataFrame(scores, index, self._spike_index)

    def separation(self, first: Any = None, second: Any = None) -> Separation:
        """Estimate the paper's alpha, b and psi for two classes.

        Parameters
        ----------
        first, second : label, optional
            The classes; needed only if there are more than two.

        Returns
        -------
        Separation
        """
        classes = self._layout.response.classes
        pair = classes if first is None and second is None else [first, second]
        if len(pair) != 2 or pair[0] == pair[1] or not all(label in classes for label in pair):
            raise ValueError(f"Name two of the classes ({self._layout.response.describe()}).")
        fits = [self._description.classes[classes.index(label)].fit for label in pair]
        dim = len(fits[0].mean)
        length, projections, cosines = separation(fits[0], fits[1], dim)
        # The standard deviation of that squared length, at most, if the means were equal.
        norms = [
            f.spikes.sigma2 * np.sqrt(dim + f.spikes.sizes @ (2 + f.spikes.sizes)) / f.count
            for f in fits
        ]
        shares = projections / (length if length > 2 * np.sqrt(2) * sum(norms) else np.nan)
        own = [
            self._spike_index[self._spike_index.codes[0] == classes.index(label)] for label in pair
        ]
        return Separation(
            pd.Series([length / fit.spikes.sigma2 for fit in fits], pair),
            pd.Series(shares, own[0].append(own[1])),
            pd.DataFrame(cosines, *own),
        )

    def _name_params(self, spikes: list[Any]) -> None:
        """Number each class's noise variance 0, its upper spikes from 1 and its lower from -1."""
        orders = [[0, *range(1, s.upper + 1), *range(-1, -s.lower - 1, -1)] for s in spikes]
        self._owners = np.repeat(np.arange(len(spikes)), [len(order) for order in orders])
        self._orders = np.concatenate(orders)
        classes = self._layout.response.classes
        self.model.data.param_names = [
            f"spike{j}[{classes[k]}]" if j else f"sigma2[{classes[k]}]"
            for k, j in zip(self._owners, self._orders)
        ]

    @property
    def _spike_index(self) -> pd.MultiIndex:
        owners, orders = self._owners[self._orders != 0], self._orders[self._orders != 0]
        labels = pd.Categorical.from_codes(owners, self.classes)
        return pd.MultiIndex.from_arrays([labels, orders], names=["class", "j"])

    @cached_property
    def _description(self) -> Description:
        assert self._training is not None
        return self._training.description

    @cached_property
    def _predictor(self) -> RuleSet:
        assert self._training is not None
        return self._training.predictor

    @property
    def _held_out(self) -> list[Array]:
        """The out-of-fold log-odds and the class of each row."""
        if self._saved_scores is not None:
            return self._saved_scores
        assessment = self._need_assessment()
        logs = np.log(np.maximum(assessment.prob.T, 1e-300))
        return [logs[1:] - logs[0], assessment.codes]

    def _private_rows(self) -> Matrix | None:
        return self._training.rows() if self._training else None

    def _fitted_rows(self) -> tuple[Columns | None, Array | None, Array]:
        if self._training is None and self._groups is None and self._predictor.groups:
            raise NoEstimateError("These results were saved without their groups. Fit again.")
        columns = self._training.columns if self._training else None
        return columns, self._groups, np.zeros(self._design.varying.sum(), dtype=bool)

    def _assess(self) -> Assessment:
        assert self._training is not None
        return self._training.assess()

    def _scores(self, matrix: Matrix, which: str) -> Array:
        if self._fixed_rule is not None and which in ("class", "linear"):
            return rule_scores([self._fixed_rule], matrix)[0]
        return self._predictor.log_odds(matrix)

    def _record(self, keep_data: bool) -> dict[str, Any]:
        return {
            "description": _saved.DESCRIPTION.dump(self._description),
            "predictor": _saved.PREDICTOR.dump(self._predictor),
            "fixed_rule": self._fixed_rule is not None,
            "groups": self._groups if keep_data else None,
            "held_out": self._saved_scores,
        }

    def _forget(self) -> None:
        self._training = self._groups = None
        self._saved_scores = None

    @classmethod
    def _restore(cls, model: ClassModel, saved: dict[str, Any]) -> SpikedMixtureResults:
        results = cls(model, None)
        results._description = _saved.DESCRIPTION.load(saved["description"])
        results._predictor = _saved.PREDICTOR.load(saved["predictor"])
        results._fixed_rule = results._predictor.rules[0] if saved["fixed_rule"] else None
        results._saved_scores, results._groups = saved["held_out"], saved["groups"]
        results._name_params([c.fit.spikes for c in results._description.classes])
        return results
