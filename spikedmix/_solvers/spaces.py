"""Smaller problems that have the same solutions as a wide one."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from .._core.columns import ChunkedColumns, DenseColumns
from .._core.typing import Array
from .penalty import Penalty
from .problem import Problem, Solution

VAST = 2**16  # columns, from which a pass over them costs more than solving a path again
BATCH = 2000  # columns that join a working set at once
CLEAR = 0.95  # of the penalty; a pull below it stays below as a loose solution is refined


class Space:
    """The `problem` that stands for the `whole`. Only the columns in `index` can enter."""

    def __init__(self, whole: Problem) -> None:
        self.whole = self.problem = whole
        self.index = np.arange(whole.columns.p)

    def coefficients(self, solutions: list[Solution]) -> Array:
        """Return a row of coefficients on the columns in `index` for each solution."""
        return np.array([solution.coef for solution in solutions])

    def expand(self, solution: Solution) -> Solution:
        """Return a solution in terms of all columns."""
        if self.problem is self.whole:
            return solution
        coef = np.zeros(self.whole.columns.p)
        coef[self.index] = self.coefficients([solution])[0]
        return replace(
            solution, coef=coef, pull=self.whole.columns.dot(self.whole.y * solution.dual)
        )


class RowSpace(Space):
    """A wide ridge problem, rotated onto the span of its rows."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Tell whether it is one."""
        columns, penalty = problem.columns, problem.penalty
        return not penalty.l1.any() and columns.p - penalty.free.sum() > columns.n

    def __init__(self, whole: Problem) -> None:
        super().__init__(whole)
        columns, free = whole.columns, whole.penalty.free
        self.inverse = np.divide(1, whole.penalty.l2, out=np.zeros(columns.p), where=~free)
        values, vectors = np.linalg.eigh(columns.kernel(np.sqrt(self.inverse)))
        kept = values > 1e-12 * values[-1]
        self.axes, self.values = vectors.T[kept] * np.sqrt(columns.n), values[kept]
        rows = np.vstack([self.axes, columns.take(np.flatnonzero(free))])
        l2 = np.append(columns.n / self.values, np.zeros(free.sum()))
        rotated = DenseColumns(rows, np.zeros(len(rows)), np.ones(len(rows)))
        self.problem = replace(whole, columns=rotated, penalty=Penalty(np.zeros(len(rows)), l2))

    def coefficients(self, solutions: list[Solution]) -> Array:
        along, free = np.split(super().coefficients(solutions), [len(self.values)], axis=1)
        coef = self.inverse * self.whole.columns.dot((along / self.values) @ self.axes)
        coef[:, self.whole.penalty.free] = free
        return coef


def is_vast(problem: Problem) -> bool:
    """Tell whether passes over the columns are so costly that a `WorkingSet` pays."""
    return problem.columns.p >= VAST or isinstance(problem.columns, ChunkedColumns)


class WorkingSet(Space):
    """Some of the columns, held in memory."""

    def __init__(self, whole: Problem, index: Array) -> None:
        super().__init__(whole)
        if len(index) < whole.columns.p or isinstance(whole.columns, ChunkedColumns):
            penalty = Penalty(whole.penalty.l1[index], whole.penalty.l2[index])
            columns = whole.columns.subset(index).in_memory()
            self.problem, self.index = replace(whole, columns=columns, penalty=penalty), index

    @classmethod
    def first(cls, whole: Problem) -> WorkingSet:
        """Take the columns that differ most between the classes."""
        pulls = _greatest_pulls(whole, (whole.y - whole.y.mean())[None])
        return cls(
            whole, np.sort(np.argsort(-pulls, kind="stable")[: BATCH + whole.penalty.free.sum()])
        )

    def enlarged(self, solutions: list[Solution]) -> WorkingSet | None:
        """Add the columns that come closest to entering; return None if none comes close."""
        y = self.whole.y
        # A penalty of zero is reached only where every column is held.
        if len(self.index) == self.whole.columns.p:
            return None
        pulls = _greatest_pulls(
            self.whole, np.array([y * s.dual / (len(y) * s.alpha) for s in solutions])
        )
        pulls[self.index] = 0
        if pulls.max() < CLEAR:
            return None
        new = np.argsort(-pulls, kind="stable")[: max(BATCH, len(self.index) // 2)]
        return WorkingSet(self.whole, np.union1d(self.index, new))


def _greatest_pulls(whole: Problem, residuals: Array) -> Array:
    """Return each column's largest product with the residuals, over its penalty."""
    pulls = whole.columns.each(partial(_largest_products, residuals))
    return np.divide(
        pulls, whole.penalty.l1, out=np.full(len(pulls), np.inf), where=whole.penalty.l1 > 0
    )


def _largest_products(vectors: Array, rows: Array) -> Array:
    return np.abs(vectors @ rows.T).max(axis=0)
