"""Fitting the mixture: the spikes that it reports and the rule that predicts. Arrays only."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from .._core.columns import Columns, standardized
from .._core.linalg import with_first_class
from .._core.normal_scores import NormalScores
from .._core.typing import Array, Matrix
from .._discriminant.blend import Competition, accuracy, keep_decisions, winners
from .._discriminant.classes import ClassData
from .._discriminant.coordinates import Coordinates
from .._discriminant.families import SRQDA, Counts, Family, Ridge, Spiked, feasible, fit_classes
from .._discriminant.fisher import FisherProblem
from .._discriminant.plan import Plan, make_plan, out_of_fold
from .._discriminant.rules import Rule
from .._discriminant.screened import Screened
from .._spectral.decomposition import Spectrum
from .._spectral.rank import tracy_widom_counts
from .._spectral.rows import Independent
from .._validation.folds import Assessment, cross_validate
from ._describe import Description, count_spikes, equal_noise_test, summarise
from ._predict import RuleSet

RQDA_GAMMAS = tuple(10 ** (np.arange(-10, 11) / 10))
# Every fold, with four fifths of the rows, must be able to see a lower spike too.
LOWER_SPIKE_RATIO = 0.76
KNOTS = 16  # quantiles of each column, through which its normal scores are drawn


@dataclass(frozen=True)
class MixtureOptions:
    """What the user chose. `gamma` is a table for SR-QDA, NaN where it is to be optimised."""

    method: str
    n_spikes: list[str | Counts]
    gamma: Array
    ridge: float | None
    priors: Array
    seed: int


class MixtureFit:
    """One fit. Cross-validation runs only when the `predictor` is asked for."""

    def __init__(
        self,
        rows: Matrix,
        codes: Array,
        options: MixtureOptions,
        groups: Array | None,
        duplicates: int = 0,
    ) -> None:
        # Normal scores need the exact values, since rounding would break ties by class.
        exact = options.method == "auto" or not isinstance(rows, np.ndarray)
        self.columns = columns = standardized(rows) if exact else None
        if columns is None or isinstance(rows, np.ndarray):
            self.raw = Coordinates.plain(rows, codes)
        else:
            self.raw = Coordinates.of(columns, codes, columns.scale, columns.mean)
        data = self.data = self.raw.data
        data.find_kernel()  # before the classes take their own parts of it
        self.options, self.groups, self.duplicates = options, groups, duplicates
        self.method, self.priors = method, priors = options.method, options.priors
        self.independent = [
            Independent.make(part, None if groups is None else groups[data.codes == code])
            for code, part in enumerate(data.by_class)
        ]
        counts = [
            feasible(part.spectrum, count_spikes(rows.part, wanted))
            for part, rows, wanted in zip(data.by_class, self.independent, options.n_spikes)
        ]
        gamma, ridge = options.gamma, options.ridge
        self.problem = FisherProblem(fit_classes(data, counts), data.dim)
        self.gamma = SRQDA(counts, priors, gamma).gamma_for(self.problem)
        self.srqda = SRQDA(counts, priors, gamma, near=self.gamma)
        baselines: dict[str, Family] = {
            "imqda": SRQDA(counts, priors, gamma, free=True),
            "rqda": Ridge(RQDA_GAMMAS if ridge is None else (ridge,), priors),
            "qda": Ridge((np.inf,), priors),
        }
        self.family = baselines.get(method, self.srqda)

    @cached_property
    def description(self) -> Description:
        """The spikes with their errors."""
        data, problem, gamma = self.data, self.problem, self.gamma
        each = zip(self.independent, problem.models, self.srqda.counts)
        summaries = [summarise(*given, data.mean_variance) for given in each]
        if self.groups is not None:
            problem = FisherProblem([summary.fit for summary in summaries], data.dim)
            gamma = replace(self.srqda, near=None).gamma_for(problem)
        ratio, optimised = problem.ratio(problem.weights(gamma)), np.isnan(self.srqda.gamma).any()
        test = equal_noise_test(data, summaries, self.groups)
        summaries = [replace(each, fit=self.raw.fit_in_columns(each.fit)) for each in summaries]
        return Description(summaries, gamma, bool(optimised), ratio, self.priors, test)

    @cached_property
    def fixed_rule(self) -> Rule | None:
        """The rule that predicts, if it needs no cross-validation."""
        if self.method == "auto" or len(self.family.names) > 1:
            return None
        return self._rule(self.family, 0)

    @cached_property
    def _plan(self) -> Plan:
        return make_plan(
            self.data.codes, self.groups, np.random.default_rng(self.options.seed), self.data.dim
        )

    @cached_property
    def predictor(self) -> RuleSet:
        """The rules that predict, chosen and calibrated out of fold."""
        if self.method == "auto":
            return self._compete()
        truth, families = (
            self._truth,
            [self.family] + [self.srqda] * (self.family is not self.srqda),
        )
        scores = out_of_fold(self.data, self._plan, lambda _: families)[1]
        choices = winners(scores[: len(self.family.names)])
        hits = (choices == truth) * self.priors[truth] / np.bincount(truth)[truth]
        best = int(hits.sum(axis=1).round(12).argmax())
        rule = self.fixed_rule or self._rule(self.family, best)
        blend = keep_decisions(scores[[best]], truth, self.priors, len(self._plan.folds))
        return RuleSet(
            self.method,
            [self.family.names[best]],
            [rule],
            [False],
            None,
            np.empty(0, int),
            blend,
            *self._facts(scores[-1]),
        )

    @property
    def _truth(self) -> Array:
        return self._plan.tile(self.data.codes)

    def _facts(self, srqda: Array) -> tuple[float, int, int]:
        """Return the accuracy of SR-QDA's scores, and the numbers of groups and repeated rows."""
        groups = 0 if self.groups is None else int(self.groups.max()) + 1
        return accuracy(winners(srqda), self._truth, self.priors), groups, self.duplicates

    def rows(self) -> Matrix:
        """Return the rows that were fitted."""
        return self.data.rows() if self.columns is None else self.columns.matrix()

    def assess(self) -> Assessment:
        """Cross-validate the whole fit, from the counting of spikes to the calibration."""

        def procedure(
            rows: Matrix, codes: Array, groups: Array | None, new: Matrix, _: Array
        ) -> Array:
            predictor = MixtureFit(rows, codes, self.options, groups).predictor
            return softmax(with_first_class(predictor.log_odds(new)), axis=0).T

        rows, codes, seed = self.rows(), self.data.codes, self.options.seed
        fitted = winners(self.predictor.log_odds(rows))
        return cross_validate(procedure, rows, codes, self.groups, self.priors, fitted, seed)

    def _compete(self) -> RuleSet:
        """Blend the best class-wise rule, the best pooled rule and the best rule on few columns."""
        assert self.columns is not None
        columns, codes, plan = self.columns, self.data.codes, self._plan
        transformed = columns.transformed(_normal_scores)
        normal = Coordinates.of(transformed, codes, np.ones(columns.p), 0.0)
        screened = Screened(transformed, codes, plan)
        # The priors are to shift the blend and nothing else, so no candidate knows them.
        shares = self.data.counts / len(codes)
        even = np.allclose(shares, self.priors)
        srqda = self.srqda if even else replace(self.srqda, priors=shares)
        raw, raw_scores = out_of_fold(self.data, plan, lambda data: [srqda, *_plug_ins(data)])
        own = raw_scores if even else out_of_fold(self.data, plan, lambda _: [self.srqda])[1]
        others, other_scores = out_of_fold(normal.data, plan, _plug_ins)
        families: list[Any] = [*raw, *others, screened]
        entries = [(at, i) for at, family in enumerate(families) for i in range(len(family.names))]
        kinds = np.array([0, 0, 1, 0, 1, 2])[[at for at, _ in entries]]
        scores = np.concatenate([raw_scores, other_scores, screened.out_of_fold()])
        best, blend = Competition(scores, self._truth, kinds, self.priors, len(plan.folds)).choose()
        chosen = [(families[at], i, at >= len(raw)) for at, i in (entries[each] for each in best)]
        needed = [
            screened.columns_of(i) if family is screened else np.arange(columns.p)
            for family, i, ranks in chosen
            if ranks
        ]
        ranked = max(needed, key=len, default=np.empty(0, dtype=int))
        rules = [
            screened.rule(i, ranked)
            if family is screened
            else normal.rule(family.build(normal.data), i)
            if ranks
            else self._rule(family, i)
            for family, i, ranks in chosen
        ]
        names = [family.names[i] + ", on normal scores" * ranks for family, i, ranks in chosen]
        maps = _learn_scores(columns, ranked) if needed else None
        on_scores = [ranks for *_, ranks in chosen]
        return RuleSet(
            self.method, names, rules, on_scores, maps, ranked, blend, *self._facts(own[0])
        )

    def _rule(self, family: Family, index: int) -> Rule:
        data, problem = self.data, self.problem
        if family is self.srqda:
            parts = problem.precisions(problem.weights(self.gamma), self.priors)
        else:
            parts = family.build(data)
        return self.raw.rule(parts, index)


def _normal_scores(rows: Array) -> Array:
    return NormalScores.learn(rows, KNOTS).apply(rows)


def _knots_and_scores(rows: Array) -> Array:
    learnt = NormalScores.learn(rows, KNOTS)
    return np.stack([learnt.knots, learnt.scores], axis=1)


def _learn_scores(columns: Columns, index: Array) -> NormalScores:
    """Return the map that `_normal_scores` applied to some columns, in their own units."""
    chosen = columns if len(index) == columns.p else columns.subset(index)
    knots, scores = chosen.each(_knots_and_scores).swapaxes(0, 1)
    return NormalScores(knots * chosen.scale[:, None] + chosen.mean[:, None], scores.copy())


def _plug_ins(data: ClassData) -> list[Family]:
    """Return the class-wise and the pooled family, limited to the significant spikes."""

    def significant(spectrum: Spectrum) -> Counts:
        upper, lower = tracy_widom_counts(spectrum, 64)
        return feasible(
            spectrum, (upper, lower if spectrum.dim <= LOWER_SPIKE_RATIO * spectrum.dof else 0)
        )

    counts = [significant(part.spectrum) for part in data.by_class]
    if data.dim < len(data.codes):
        pooled = significant(data.pooled.spectrum)
    else:  # wide data have no lower spikes, and this bound saves their costliest decomposition
        pooled = (min(sum(upper + 1 for upper, _ in counts), 64), 0)
    return [Spiked(counts, pooled=False), Spiked([pooled], pooled=True)]
