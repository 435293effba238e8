"""From the training data to a table of tests, in the data's units. Arrays in, arrays out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._adjustment.aliases import Aliases
from .._adjustment.choose import Survey, check_search
from .._adjustment.residuals import KnownCovariance
from .._core.groups import effective_rows
from .._core.linalg import blocks, cholesky, invert, submatrix
from .._core.typing import Array, Matrix
from .._discovery.study import Study
from .._inference.analysis import Analysis
from .._inference.exact import open_ended
from .._inference.intervals import Slopes
from .._inference.paper import paper_slopes
from .._inference.pilot import pilot_problem
from .._solvers.path import Path, search
from .._solvers.problem import Problem
from .._solvers.spaces import WorkingSet
from ._fit import Settings, Training

TESTED, IDENTICAL, DEPENDENT, SEPARATING, NEAR_COPY = range(5)


@dataclass(frozen=True)
class Estimates:
    """De-biased coefficients in the data's units: the intercept, then each non-constant column.

    Attributes
    ----------
    estimate, error, dof, relative_error : ndarray
        As in `Slopes`.
    limits : ndarray
        Lower and upper limits that a 95% interval must reach, or NaN.
    status : ndarray
        Why a column has no test of its own.
    first : ndarray
        The column whose test stands for it. Identical columns hold their joint estimate.
    near_copies : ndarray
        (lead, copy) pairs.
    """

    estimate: Array
    error: Array
    dof: Array
    relative_error: Array
    limits: Array
    status: Array
    first: Array
    near_copies: Array
    method: str
    factors: int
    clusters: int
    alpha: float
    converged: bool

    @property
    def slopes(self) -> Slopes:
        """What the intervals are made from."""
        return Slopes(self.estimate, self.error, self.dof, self.relative_error, self.limits)


class Groundwork:
    """What the tests of every class share: the distinct columns, and their dependence."""

    def __init__(self, study: Study, settings: Settings) -> None:
        self.study, self.settings = study, settings

    @cached_property
    def aliases(self) -> Aliases:
        """The columns that can be told apart."""
        return Aliases.find(self.study.columns, self.study.codes)

    @cached_property
    def survey(self) -> Survey:
        """Their factors and neighbours."""
        study, aliases, groups = self.study, self.aliases, self.study.groups
        return Survey(
            aliases.columns,
            study.codes,
            effective_rows(aliases.columns, groups),
            len(study.codes) if groups is None else int(groups.max()) + 1,
            aliases.merge(study.free, False) > 0,
            study.terms[aliases.kept],
            self.settings.window,
        )

    @cached_property
    def known(self) -> KnownCovariance:
        """Their adjustment by a covariance that was given."""
        columns = self.aliases.columns.in_memory()
        scaled = submatrix(np.asarray(self.settings.cov), self.aliases.kept) / columns.scale
        scaled /= columns.scale[:, None]
        return KnownCovariance(columns, invert(scaled))


class Inference:
    """Tests the columns that can be told apart, and spreads the results over all.

    `y` is 1 in the positive class and -1 in the others. Without a `training`, only
    `covariance_root` is of use.
    """

    def __init__(self, ground: Groundwork, y: Array, training: Training | None) -> None:
        self._ground, self._y, self._training = ground, y, training
        self._columns, self._settings = ground.study.columns, ground.settings
        if isinstance(self._settings.cov, str) and self._settings.cov != "spiked":
            check_search(self._columns.n, self._columns.p, self._settings.window)
        self._aliases = ground.aliases
        # The paper's statistic has no form for groups, gaps or a class that is a mixture.
        study, known = ground.study, not isinstance(self._settings.cov, str)
        self._as_paper = (
            known and study.groups is None and study.gaps is None and study.codes.max() == 1
        )

    @cached_property
    def _analysis(self) -> Analysis:
        ground, aliases, settings = self._ground, self._aliases, self._settings
        problem = pilot_problem(aliases.columns, self._y, ground.survey.free)
        if self._training and self._training.is_pilot and not aliases.separating.any():
            path = self._on_kept(self._training.path, problem)
        else:
            path = search(problem, None, settings.groups)
        cov = settings.cov if isinstance(settings.cov, str) else ground.known
        gaps = None if ground.study.gaps is None else ground.study.gaps[aliases.kept]
        return Analysis.prepare(path, ground.survey, settings.groups, aliases.closures, cov, gaps)

    def _on_kept(self, path: Path, problem: Problem) -> Path:
        """Return a path on all columns as one of the same `problem` without the twins."""
        aliases, held = self._aliases, path.space.index
        if len(aliases.kept) == self._columns.p:
            return path
        index, first, place = np.unique(aliases.places[held], True, True)
        sign = aliases.sign[held]
        merged = [
            replace(fit, coef=np.bincount(place, fit.coef * sign), pull=(fit.pull * sign)[first])
            for fit in path.solutions
        ]
        return replace(path, space=WorkingSet(problem, index), solutions=merged)

    def estimates(self) -> Estimates:
        """Run the tests."""
        aliases, groups = self._aliases, self._settings.groups
        slopes, leads = Slopes.plain(*np.empty((3, 0))), np.arange(len(aliases.kept))
        intercept, method, factors, alpha, converged = (np.nan,) * 3, "sample", 0, 0.0, True
        if len(leads) and self._as_paper:
            assert self._training is not None
            fit, method = self._training.paper_fit, "known"
            slopes = paper_slopes(
                self._ground.known, self._y, aliases.merge(fit.solution.coef), fit
            )
            alpha, converged = fit.solution.alpha, fit.solution.converged
        elif len(leads):
            analysis = self._analysis
            slopes, leads, method = analysis.slopes(), analysis.leads, analysis.method
            start = analysis.starts[0]
            factors = start.adjustment.factors
            converged = all(start.pilot.solution.converged for start in analysis.starts)
            if method != "likelihood":
                alpha = start.pilot.solution.alpha
            elif not (
                np.isinf(slopes.limits).any()
                or aliases.any_relation
                or self._ground.study.gaps is not None
            ):
                intercept = analysis.intercept(slopes.estimate)
        own, separating = np.arange(self._columns.p), aliases.separating
        if separating.any():  # a column that marks one class rules the others out
            separating = (separating != 0) * np.sign(self._columns.dot(self._y)).astype(int)
        first = np.where(separating, own, aliases.spread(aliases.kept[leads], 0))
        status = np.select(
            [aliases.separating != 0, first != aliases.first, aliases.dependent, aliases.shared],
            [SEPARATING, NEAR_COPY, DEPENDENT, IDENTICAL],
        )
        units = aliases.sign / self._columns.scale
        limits = np.column_stack([aliases.spread(end) * units for end in slopes.limits.T])
        limits[units < 0] = limits[units < 0, ::-1]
        limits[aliases.separating != 0] = 0
        limits = open_ended(limits, separating)
        copies = np.flatnonzero(status == NEAR_COPY)
        return Estimates(
            estimate=np.append(intercept[0], aliases.spread(slopes.estimate) * units),
            error=np.append(intercept[1], aliases.spread(slopes.error) * np.abs(units)),
            dof=np.append(intercept[2], aliases.spread(slopes.dof)),
            relative_error=np.append(0, aliases.spread(slopes.relative_error)),
            limits=np.vstack([[np.nan, np.nan], limits]),
            status=np.append(TESTED, status),
            first=np.append(0, first + 1),
            near_copies=np.column_stack([first[copies], copies]) + 1,
            method=method,
            factors=factors,
            clusters=0 if groups is None else int(groups.max()) + 1,
            alpha=float(alpha),
            converged=converged,
        )

    def covariance_root(self, weights: Matrix, positions: Array, errors: Array) -> Array:
        """Return a root of the covariance of `weights` times the estimates at `positions`.

        Their `errors` are given, since those of loaded results are not recomputed.
        """
        total, places = np.zeros((1, 1)), np.append(-1, self._aliases.places)
        for block in blocks(len(positions), self._columns.n):
            index = places[positions[block]]
            rows = self._known_root[index] if self._as_paper else self._analysis.influence(index)
            scale = errors[block] / np.linalg.norm(rows, axis=1)
            total = total + weights[:, block] @ (rows * scale[:, None])
        return total

    @cached_property
    def _known_root(self) -> Array:
        return cholesky(self._ground.known.precision)
