"""Which columns differ between the classes: a linear model for each, with moderated variances."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import fdtrc, stdtr

from .._core.checks import NoEstimateError
from .._core.columns import Columns
from .._core.linalg import blocks, row_dots
from .._core.typing import Array
from .hidden import hidden_factors
from .moderation import Moderated, moderate, pool_variances, stratum_levels
from .study import Study
from .units import Units

IN_DOUBT = 5  # the z value up to which skewness can change a decision


@dataclass(frozen=True)
class Markers:
    """For each column: the class `means`, and the t or F `statistic` with its `dof` and `pvalue`.

    `error` is that of the difference, for two classes. `free` marks the covariates.
    """

    means: Array
    statistic: Array
    error: Array
    dof: Array
    pvalue: Array
    free: Array


@dataclass(frozen=True)
class Regression:
    """Least squares on a `design` that starts with the classes, for patterns of `known` units.

    `members` marks each unit's stratum. Results have a first axis for the pattern.
    """

    design: Array
    classes: int
    members: Array
    known: Array

    @cached_property
    def solved(self) -> Array:
        """The weights that give the coefficients."""
        seen = self.design * self.known[:, None]
        return np.linalg.pinv(seen @ self.design.T, 1e-10, hermitian=True) @ seen

    @cached_property
    def dof(self) -> Array:
        """Each stratum's residual degrees of freedom."""
        dof = (self.known - np.einsum("gqu,qu->gu", self.solved, self.design)) @ self.members
        return np.where(dof > 1e-6, dof, 0)

    @cached_property
    def contrasts(self) -> Array:
        """The weights that give each class's mean less the first's."""
        return self.solved[:, 1 : self.classes] - self.solved[:, :1]

    @cached_property
    def covariances(self) -> Array:
        """For each stratum, what a unit of its variance adds to the contrasts' covariance."""
        parts = (self.contrasts[:, :, kept > 0] for kept in self.members.T)
        return np.stack([part @ part.swapaxes(1, 2) for part in parts], axis=1)

    @cached_property
    def estimable(self) -> Array:
        """Whether the classes can be compared, with some residual left."""
        recovered = self.solved[:, : self.classes] @ self.design[: self.classes].T
        exact = np.abs(recovered - np.eye(self.classes)).max(axis=(1, 2)) < 1e-6
        return exact & (self.dof.sum(axis=1) > 0.5)

    def summaries(self, values: Array) -> Array:
        """Return a row for each of some columns, which lie along axes (pattern, column, unit).

        It holds the class means, then by stratum the dof, the exposure, and the residuals' sums of
        squares, cubes and fourth powers.
        """
        coef = values @ self.solved.swapaxes(1, 2)
        errors = values - coef @ self.design
        if not self.known.all():
            errors *= self.known[:, None]
        squares = np.square(errors)
        sums = [power @ self.members for power in (squares, squares * errors, squares * squares)]
        shared = [self.dof * self.estimable[:, None], np.einsum("gskk->gs", self.covariances)]
        shared = [np.broadcast_to(part[:, None], sums[0].shape) for part in shared]
        joined = np.concatenate([coef[..., : self.classes], *shared, *sums], axis=2)
        return joined.reshape(-1, joined.shape[2])


@dataclass(frozen=True)
class Comparison:
    """The design of the comparison. `gaps` is as in `Study`."""

    columns: Columns
    units: Units
    design: Array
    classes: int
    gaps: Array | None

    @cached_property
    def complete(self) -> Regression:
        """The regression of a column without gaps."""
        return self._regression(np.ones((1, len(self.units.strata))))

    def _regression(self, known: Array) -> Regression:
        members = np.equal.outer(self.units.strata, np.unique(self.units.strata)).astype(float)
        return Regression(self.design, self.classes, members, known)

    def incomplete(self) -> list[tuple[Array, Array]]:
        """Return blocks of the columns with gaps, and their rows with NaN there."""
        if self.gaps is None:
            return []
        index = np.flatnonzero(self.gaps.any(axis=1))
        parts = (index[part] for part in blocks(len(index), self.design.size))
        return [
            (at, self.units.apply(np.where(self.gaps[at], np.nan, self.columns.take(at))))
            for at in parts
        ]

    def summaries(self) -> list[Array]:
        """Return the parts of `Regression.summaries` for all columns."""
        found = self.columns.each(partial(_summarise, self.units, self.complete))
        for index, values in self.incomplete():
            regression = self._regression(1.0 * ~np.isnan(values))
            found[index] = regression.summaries(np.nan_to_num(values)[:, None])
        return [found[:, : self.classes], *np.split(found[:, self.classes :], 5, axis=1)]

    def regressions(self) -> list[tuple[Array, Regression]]:
        """Return blocks of columns with their regression. A later block overrules an earlier."""
        every = np.arange(self.columns.p)
        shared = [(every[part], self.complete) for part in blocks(len(every), self.classes**2)]
        return shared + [(at, self._regression(1.0 * ~np.isnan(v))) for at, v in self.incomplete()]


def _summarise(units: Units, regression: Regression, rows: Array) -> Array:
    return regression.summaries(units.apply(rows)[None])


def find_markers(
    study: Study, free: Array, others: Array, factors: int | None, equal_var: bool
) -> Markers:
    """Test each column given the `free` ones, the rows of `others` and some hidden `factors`.

    With None their number is estimated.
    """
    columns, codes, gaps, tested = study.columns, study.codes, study.gaps, ~free
    classes, units = int(codes.max()) + 1, Units.make(codes, study.groups)
    covariates = np.vstack([columns.take(np.flatnonzero(free)), others])
    covariates = covariates - covariates.mean(axis=1, keepdims=True)
    covariates = covariates / (covariates.std(axis=1, keepdims=True) + 1e-300)
    rows = np.vstack([np.equal.outer(np.arange(classes), codes), covariates])

    def compare(design: Array) -> tuple[Comparison, list[Array], Array]:
        comparison = Comparison(columns, units, design, classes, gaps)
        if not comparison.complete.estimable[0]:
            raise NoEstimateError(
                "The classes cannot be compared: the covariates determine the class, or leave no "
                "rows to spare. Adjust for fewer."
            )
        parts = comparison.summaries()
        return comparison, parts, tested & parts[1].any(axis=1)

    comparison, (means, dof, exposure, *sums), valid = compare(units.apply(rows))
    if units.strata.max() >= classes and valid.any():  # weigh comparisons within groups and between
        levels = np.ones(classes + 2)
        spread = sums[0][valid] / np.maximum(dof[valid], 1e-6)
        levels[np.unique(units.strata)] = stratum_levels(spread, dof[valid]).clip(1e-4)
        units = units.weighted(levels)
        comparison, (means, dof, exposure, *sums), valid = compare(units.apply(rows))
    if factors != 0 and valid.any():
        design, squares = comparison.design, np.where(valid, sums[0].sum(axis=1), np.nan)
        hidden = hidden_factors(columns, units, design, means, squares, factors)
        comparison, (means, dof, exposure, *sums), valid = compare(np.vstack([design, hidden]))
    found = np.full((4, columns.p), np.nan)
    if valid.any():
        found[:, valid] = _tests(comparison, valid, means, dof, exposure, sums, equal_var)
    means = np.where(valid[:, None], means * columns.scale[:, None] + columns.mean[:, None], np.nan)
    return Markers(means, found[0], found[1], found[2], found[3], free)


def _tests(
    comparison: Comparison,
    valid: Array,
    means: Array,
    dof: Array,
    exposure: Array,
    sums: list[Array],
    equal_var: bool,
) -> Array:
    """Return the `valid` columns' statistics, errors, dof and p-values."""
    scale = comparison.columns.scale[valid, None]
    unit = np.exp(np.log(scale).mean())  # fourth powers in the data's own units could overflow
    dof, scale = dof[valid], scale / unit
    # A regression leaves each residual this share of its variance.
    counts = comparison.complete.members.sum(axis=0)
    kept = np.maximum(comparison.complete.dof[0], 1e-6) / counts
    spread, third, fourth = (
        total[valid] / np.maximum(dof, 1e-6) * scale**power / kept ** (power / 2 - 1)
        for total, power in zip(sums, (2, 3, 4))
    )
    if equal_var:
        variances, third = pool_variances(spread, dof), 0 * third
    else:
        variances = moderate(spread, fourth, dof, exposure[valid])
        # A small class rarely shows its long tail. The third moment grows as the squared variance.
        plain = np.unique(comparison.units.strata) < comparison.classes
        levels, weights = stratum_levels(spread, dof)[plain] ** 2, dof[:, plain]
        third[:, plain] = np.outer(
            row_dots(weights, third[:, plain] / levels) / (weights.sum(axis=1) + 1e-300), levels
        )
    gaps = (means[valid, 1:] - means[valid, :1]) * scale
    found, place = np.empty((3, len(dof))), np.cumsum(valid) - 1
    for index, regression in comparison.regressions():
        at = place[index[valid[index]]]
        own = valid[index] if regression is not comparison.complete else slice(None)
        part = Moderated(*(field[at] for field in variances))
        found[:, at] = _wald(regression, own, gaps[at], part, third[at], dof[at])
    (chi2, variance, left), count = found, gaps.shape[1]
    if count == 1:
        error = np.sqrt(variance)
        statistic = gaps[:, 0] / error
        return np.array([statistic, error * unit, left, 2 * stdtr(left, -np.abs(statistic))])
    statistic = chi2 / count
    return np.array([statistic, np.nan * left, left, fdtrc(count, left, statistic)])


def _wald(
    regression: Regression,
    own: Array | slice,
    gaps: Array,
    variances: Moderated,
    third: Array,
    dof: Array,
) -> Array:
    """Return Wald's statistic, the first contrast's variance, and the degrees of freedom.

    Both corrections are those of the contrast in which the classes differ most. Its degrees of
    freedom are Satterthwaite's. In a skewed column a class's variance rises and falls with its
    mean; where that flatters the test, it is undone as by Hall (1992).
    """
    parts, count = regression.covariances[own], gaps.shape[1]
    flat = parts.reshape(len(parts), parts.shape[1], count**2)
    covariance = (variances.variance[:, None] @ flat).reshape(-1, count, count) + 1e-200 * np.eye(
        count
    )
    solved = (
        gaps / covariance[:, 0]
        if count == 1
        else np.linalg.solve(covariance, gaps[..., None])[..., 0]
    )
    chi2 = row_dots(gaps, solved)
    best = np.where(chi2[:, None] > 0, solved, 1.0)
    best /= np.sqrt(row_dots(best, (covariance @ best[..., None])[..., 0]))[:, None]
    squares = (flat @ (best[:, :, None] * best[:, None]).reshape(-1, count**2, 1))[..., 0]
    sizes = np.maximum(regression.known[own] @ regression.members, 1)[:, None]
    centres = (best[:, None] @ (regression.contrasts[own] @ regression.members / sizes))[:, 0]
    drift = row_dots(third * squares, centres * (variances.own - 1 / 3))
    caution = 1 + np.maximum(-drift, 0) * np.sqrt(chi2).clip(0, IN_DOUBT)
    surplus = squares * variances.variance - dof / dof.sum(axis=1, keepdims=True)
    left = 1 / (1 / variances.dof + row_dots(variances.own, surplus**2 / np.maximum(dof, 0.5)))
    return np.array([chi2 / caution, covariance[:, 0, 0] * caution, left])
