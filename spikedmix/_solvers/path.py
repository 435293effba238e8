"""The penalty path, and the choice of a penalty on it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from .._core.checks import NoEstimateError
from .._core.progress import progress
from .._core.typing import Array
from ..losses import Loss
from .hinge import solve_hinge
from .leave_out import LeaveOut, leave_out
from .newton import solve_smooth
from .penalty import Penalty
from .problem import Problem, Solution, is_separated
from .spaces import RowSpace, Space, WorkingSet, is_vast

RATIO = 0.8  # between neighbouring penalties
MAX_POINTS = 45
PATIENCE = 12  # the most penalties tried beyond the best
LOSS_CAP = 4  # times the loss at margin 0
LOOSE, TIGHT = 4e-2, 1e-8  # tolerances along the path, and at the chosen penalties
SEPARATION = (
    "With alpha=0 there is no estimate, because of separation: a plane splits the classes, wholly "
    "or in part, so the coefficients grow without limit. This always happens with as many columns "
    'as rows. Use alpha="auto" or a positive penalty.'
)


@dataclass(frozen=True)
class Fit:
    """A solution with its left-out margins."""

    solution: Solution
    left_out: LeaveOut


@dataclass(frozen=True)
class Trace:
    """The path, one entry a penalty. `coef` has a column for each index in `entered`."""

    alpha: Array
    support: Array
    loss: Array
    accuracy: Array
    effective_size: Array
    entered: Array
    coef: Array


@dataclass(frozen=True)
class Path:
    """Loose solutions in a `space` at falling penalties, with their left-out loss and margins.

    `centre` is the position of the best penalty, which need not be a whole number.
    """

    space: Space
    solutions: list[Solution]
    losses: Array
    margins: list[Array]
    centre: float

    @property
    def problem(self) -> Problem:
        """The problem that the solutions solve."""
        return self.space.problem

    @property
    def sizes(self) -> Array:
        """Each solution's effective size."""
        return np.array([solution.effective_size for solution in self.solutions])

    def finish(self, groups: Array | None, place: int | None = None) -> Fit:
        """Refine a solution, by default the best, to full precision."""
        problem, start = (
            self.problem,
            self.solutions[round(self.centre) if place is None else place],
        )
        final = solve(problem, start.alpha, start)
        if final.alpha == 0 and is_separated(problem.rows(np.arange(problem.columns.p)), final):
            raise NoEstimateError(SEPARATION)
        return Fit(self.space.expand(final), leave_out(problem, final, groups))

    def trace(self, best: Solution) -> Trace:
        """Tabulate the path, with the refined solution in its place."""
        space, alphas = self.space, np.array([solution.alpha for solution in self.solutions])
        coef = space.coefficients(self.solutions)
        coef[alphas == best.alpha] = best.coef[space.index]
        entered = np.flatnonzero(coef.any(axis=0))
        support, accuracy = (
            np.count_nonzero(coef, axis=1),
            np.mean(np.array(self.margins) > 0, axis=1),
        )
        return Trace(
            alphas,
            support,
            self.losses,
            accuracy,
            self.sizes,
            space.index[entered],
            coef[:, entered],
        )


def solve(problem: Problem, alpha: float, start: Solution, tolerance: float = TIGHT) -> Solution:
    """Solve at one penalty, with the solver that suits the loss."""
    if not problem.is_smooth:
        return start if start.alpha == alpha else solve_hinge(problem, alpha, start)
    return solve_smooth(problem, alpha, start, tolerance)


def approach(problem: Problem, alpha: float, start: Solution) -> Solution:
    """Solve loosely, in single precision if that gets there in a few steps."""
    rough = problem.rough
    if rough is not problem:
        start = solve_smooth(rough, alpha, start, LOOSE, max_steps=15)
        if start.converged:
            return start
    return solve(problem, alpha, start, LOOSE)


def empty_model(problem: Problem) -> Solution:
    """Fit the intercept and free columns; the result's `alpha` is where the path starts."""
    columns, y, loss, penalty = problem.columns, problem.y, problem.loss, problem.penalty
    if not problem.is_smooth:
        intercept = float(np.sign(y.sum()))
        counts = np.where(y > 0, np.sum(y > 0), np.sum(y < 0))
        dual = counts.min() / counts
    else:
        intercept = brentq(lambda b: y @ loss.derivative(y * b), -1e4, 1e4) if y.sum() else 0.0
        dual = -loss.derivative(y * intercept)
    fit = Solution(
        np.inf, intercept, np.zeros(columns.p), y * intercept, dual, columns.dot(y * dual), True
    )
    free = penalty.free
    if free.any():
        barred = Penalty(np.where(free, 0, 1e3), np.zeros(columns.p))
        fit = solve(replace(problem, penalty=barred), 1.0, fit)
        if is_separated(problem.rows(np.flatnonzero(free)), fit):
            raise NoEstimateError(
                "The unpenalized columns separate the classes, wholly or in part, so their "
                "coefficients are infinite. Penalise them, or merge their rare levels."
            )
    # Ridge never gives exact zeros: start it where it leaves about one degree of freedom.
    entry = np.abs(fit.pull[~free]) / np.maximum(penalty.l1[~free], 1e-300)
    ridge_start = 2 * fit.dual.sum() * np.sum(1 / np.maximum(penalty.l2[~free], 1e-100))
    start = min(entry.max(initial=0), ridge_start) if penalty.l1.any() else ridge_start
    return replace(fit, alpha=max(start / columns.n, 1e-12) * (1 + 1e-9))


def walk(problem: Problem, empty: Solution, last: float | None = None) -> Iterator[Solution]:
    """Yield solutions at falling penalties, ending at `last` if it is given."""
    ratio = RATIO if problem.penalty.l1.any() else RATIO**2  # a ridge path changes slowly
    count = MAX_POINTS if last is None else MAX_POINTS // 2
    if last is not None and last > 0:
        count = max(0, int(np.ceil(np.log(last / empty.alpha) / np.log(ratio) - 1e-9)))
    alphas = list(empty.alpha * ratio ** np.arange(min(count, 2 * MAX_POINTS)))
    alphas += [] if last is None else [last]
    previous = current = replace(empty, alpha=np.inf)
    for alpha in progress(alphas, "penalty", len(alphas)):
        start = current
        if np.isfinite(previous.alpha) and alpha != last and problem.is_smooth:
            guess = 2 * current.coef - previous.coef
            guess[guess * current.coef <= 0] = 0
            start = replace(
                current, coef=guess, pull=current.pull + ratio * (current.pull - previous.pull)
            )
        if alpha >= empty.alpha and not problem.penalty.l2.any():
            start = replace(empty, alpha=alpha)
        previous, current = current, approach(problem, alpha, start)
        yield current


def search(problem: Problem, alpha: float | None, groups: Array | None) -> Path:
    """Walk down to `alpha`, or if it is None until the left-out loss is past its best."""
    if alpha == 0 and problem.columns.p >= problem.columns.n - 1:
        raise NoEstimateError(SEPARATION)
    if RowSpace.suits(problem):
        return _search(RowSpace(problem), alpha, groups)
    if not is_vast(problem):
        return _search(Space(problem), alpha, groups)
    # As in snpnet's BASIL: solve on likely columns, then check the whole path in one pass.
    space: WorkingSet | None = WorkingSet.first(problem)
    while space is not None:
        path = _search(space, alpha, groups)
        space = space.enlarged(path.solutions)
    return path


def _search(space: Space, alpha: float | None, groups: Array | None) -> Path:
    reduced = space.problem
    solutions: list[Solution] = []
    risks, margins, last_empty = [], [], 0
    for solution in walk(reduced, empty_model(reduced), alpha):
        margin = leave_out(reduced.rough, solution, groups).margin
        solutions.append(solution)
        risks.append(capped_loss(reduced.loss, margin))
        margins.append(margin)
        # The hinge can stay empty for many penalties, which must not pass for a flat optimum.
        if reduced.is_empty(solution):
            last_empty = len(risks) - 1
        if alpha is None and _past_best(risks[last_empty:]):
            break
    centre = len(solutions) - 1 if alpha is not None else _centre_of_best(reduced.loss, risks)
    return Path(space, solutions, np.mean(risks, axis=1), margins, centre)


def capped_loss(loss: Loss, margin: Array) -> Array:
    """Return each row's loss, capped so that one wild left-out margin cannot decide the penalty."""
    return np.minimum(loss.value(margin), LOSS_CAP * loss.value(np.zeros(1)))


def _past_best(risks: list[Array]) -> bool:
    """Tell whether smaller penalties are clearly worse, or have stopped making a difference."""
    totals = np.sum(risks, axis=1)
    beyond = len(totals) - 1 - np.argmin(totals)
    change = risks[-1] - risks[np.argmin(totals)]
    if beyond >= PATIENCE or (beyond >= 3 and change.sum() > 2 * change.std() * len(change) ** 0.5):
        return True
    return len(totals) > 8 and np.ptp(totals[-4:]) < 2e-4 * totals[-1]


def _centre_of_best(loss: Loss, risks: list[Array]) -> float:
    """Average the path's positions by their left-out likelihood, which is steadier than argmin."""
    totals = np.sum(risks, axis=1) * np.log(2) / loss.value(np.zeros(1))
    return float(np.average(np.arange(len(totals)), weights=np.exp(totals.min() - totals)))
