"""Fitting the sparse classifier that predicts. Arrays in, arrays out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit, softmax

from .._adjustment.aliases import find_twins
from .._core.calibration import calibrate, platt
from .._core.columns import Columns, standardized
from .._core.linalg import with_first_class
from .._core.typing import Array, Matrix
from .._inference.paper import paper_place
from .._solvers.path import Fit, Path, Trace, search
from .._solvers.penalty import Penalty
from .._solvers.problem import Problem
from .._solvers.refits import MOST_ROWS, checked_margins
from .._validation.folds import Assessment, cross_validate
from ..losses import Logistic, Loss


@dataclass(frozen=True)
class Predictor:
    """The penalised fit in the data's units; `link` maps its score to log-odds.

    `scale` holds the columns' standard deviations.
    """

    intercept: float
    coef: Array
    scale: Array
    link: Array
    alpha: float
    tuned: bool
    L1_wt: float
    loss: str
    priors: Array
    converged: bool
    duplicates: int
    path: Trace

    def score(self, matrix: Matrix, columns: Array) -> Array:
        """Return the score of rows that hold the marked `columns`."""
        return matrix @ self.coef[columns] + self.intercept


@dataclass(frozen=True)
class Combination:
    """Turns each class's log-odds against the rest into log-odds against the first class."""

    slope: float
    intercepts: Array
    priors: Array

    def log_odds(self, predictors: list[Predictor], scores: Array) -> Array:
        """Combine the `scores`, a row for each predictor. Two classes have only one."""
        links = np.array([predictor.link for predictor in predictors])
        own = links[:, :1] + links[:, 1:] * scores
        return own if len(own) == 1 else self.slope * (own[1:] - own[0]) + self.intercepts[:, None]


@dataclass(frozen=True)
class Options:
    """What the user chose for the classifier that predicts. `alpha` is None if it is tuned."""

    loss: Loss
    alpha: float | None
    L1_wt: float
    standardize: bool
    priors: Array


@dataclass(frozen=True)
class Settings:
    """All that inference needs beside the data. `cov` is an option's name or a known matrix."""

    free: Array
    groups: Array | None
    cov: str | Array
    window: int | None = None


@dataclass(frozen=True)
class Training:
    """The problem, its path and the fit that predicts."""

    problem: Problem
    path: Path
    fit: Fit
    options: Options
    settings: Settings

    @property
    def is_pilot(self) -> bool:
        """Whether the path is the one that inference needs."""
        problem, penalty = self.problem, self.problem.penalty
        lasso = not penalty.l2.any() and np.all(penalty.l1[~penalty.free] == 1)
        return bool(self.options.alpha is None and lasso and isinstance(problem.loss, Logistic))

    @cached_property
    def paper_fit(self) -> Fit:
        """The fit that the paper's statistics describe. Its penalty is used as given."""
        place = paper_place(
            self.path, self.options.alpha is not None and not isinstance(self.settings.cov, str)
        )
        if place == round(self.path.centre):
            return self.fit
        return self.path.finish(self.settings.groups, place)


def fit_classes(
    columns: Columns, codes: Array, options: Options, settings: Settings, duplicates: int = 0
) -> tuple[list[Predictor], list[Training], Combination]:
    """Fit one predictor for two classes, or one for each of more; calibrate them to the priors."""
    shares, twins = np.bincount(codes) / len(codes), find_twins(columns)
    shift = np.log(options.priors / shares)
    fits = [
        _fit_predictor(columns, codes == code, options, settings, twins)
        for code in range(len(shares) == 2, len(shares))
    ]
    predictors = [replace(fit[0], duplicates=duplicates) for fit in fits]
    trainings, left_out = [fit[1] for fit in fits], np.array([fit[2] for fit in fits])
    if len(fits) == 1:
        predictors[0].link[0] += shift[1] - shift[0]
        return predictors, trainings, Combination(1.0, np.zeros(1), options.priors)
    joint = calibrate((left_out[1:] - left_out[0])[None, None], codes)
    intercepts = joint.intercepts[0] + shift[1:] - shift[0]
    return predictors, trainings, Combination(float(joint.slopes[0, 0]), intercepts, options.priors)


def assess(
    trainings: list[Training], predictors: list[Predictor], combination: Combination, codes: Array
) -> Assessment:
    """Cross-validate the whole fit, with its tuning and calibration."""
    columns, options, settings = (
        trainings[0].problem.columns,
        trainings[0].options,
        trainings[0].settings,
    )

    def procedure(
        rows: Matrix, labels: Array, groups: Array | None, new: Matrix, kept: Array
    ) -> Array:
        own = Settings(settings.free[kept], groups, "auto")
        fits, _, joint = fit_classes(standardized(rows), labels, options, own)
        used = np.any([fit.coef != 0 for fit in fits], axis=0)
        scores = np.array([fit.score(new[:, used], used) for fit in fits])
        return softmax(with_first_class(joint.log_odds(fits, scores)), axis=0).T

    scores = np.array([each.problem.y * each.fit.solution.margin for each in trainings])
    fitted = with_first_class(combination.log_odds(predictors, scores)).argmax(axis=0)
    return cross_validate(
        procedure, columns.matrix(), codes, settings.groups, options.priors, fitted
    )


def _fit_predictor(
    columns: Columns,
    positive: Array,
    options: Options,
    settings: Settings,
    twins: tuple[Array, Array],
) -> tuple[Predictor, Training, Array]:
    """Fit one class against the rest; also return each row's left-out log-odds."""
    y, free, groups = np.where(positive, 1.0, -1.0), settings.free, settings.groups
    loss, alpha, L1_wt, standardize = (
        options.loss,
        options.alpha,
        options.L1_wt,
        options.standardize,
    )
    weight = np.where(free, 0.0, 1.0 if standardize else 1 / columns.scale)
    problem = Problem(columns, y, loss, Penalty(L1_wt * weight, (1 - L1_wt) * weight**2))
    path = search(problem, alpha, groups)
    fit = path.finish(groups)
    trace = path.trace(fit.solution)
    coef = _share_among_twins(fit.solution.coef, weight, *twins) / columns.scale
    link, left_out = np.array([logit(positive.mean()), 0.0]), 0 * y
    if coef.any():
        # Tuning on few rows picks out lucky fits, whose own probabilities are too bold.
        trusted = isinstance(loss, Logistic) and (alpha is not None or columns.n > MOST_ROWS)
        left_out = y * checked_margins(problem, fit, groups)
        # A left-out score can be absurd where a row has leverage near 1.
        reach = 3 * np.quantile(np.abs(left_out), 0.9)
        left_out = np.clip(left_out, -reach, reach)
        link = _link(left_out, positive, trusted)
    predictor = Predictor(
        intercept=float(fit.solution.intercept - coef @ columns.mean),
        coef=coef,
        scale=columns.scale,
        link=link,
        alpha=float(fit.solution.alpha),
        tuned=alpha is None,
        L1_wt=L1_wt,
        loss=loss.name,
        priors=options.priors,
        converged=fit.solution.converged,
        duplicates=0,
        path=replace(trace, coef=trace.coef / columns.scale[trace.entered]),
    )
    return predictor, Training(problem, path, fit, options, settings), link[0] + link[1] * left_out


def _share_among_twins(coef: Array, weight: Array, first: Array, sign: Array) -> Array:
    """Spread a coefficient evenly over identical columns, where that costs the same penalty."""
    even = np.bincount(first, ~np.isclose(weight, weight[first], rtol=1e-9, atol=0))[first] == 0
    shared = sign * np.bincount(first, sign * coef)[first] / np.bincount(first)[first]
    return np.where(even, shared, coef) + 0.0


def _link(score: Array, positive: Array, trusted: bool) -> Array:
    """Calibrate the left-out scores. `trusted` ones are kept unless they are clearly worse."""
    intercept, slope = platt(score, positive)
    if trusted:
        y, loss = np.where(positive, 1, -1), Logistic()
        gain = np.sum(loss.value(y * score) - loss.value(y * (intercept + slope * score)))
        if gain < 3:  # half the 95% point of chi-squared on two degrees of freedom
            return np.array([0.0, 1.0])
    return np.array([intercept, slope])
