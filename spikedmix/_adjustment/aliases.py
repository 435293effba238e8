"""Columns whose effects cannot be told apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.columns import Columns
from .._core.linalg import Solve, cholesky_solver, whitener
from .._core.typing import Array

BROAD = 50  # columns in a relation, beyond which sparsity tells them apart
# Unexplained shares of a variance: that of shares printed to two or three digits, and the least
# that double precision can tell from none in a Gram matrix.
ROUNDED, EXACT = 1e-2, 1e-10


@dataclass(frozen=True)
class Aliases:
    """The map between all columns and the distinct ones that are analysed.

    Attributes
    ----------
    columns : Columns
        The first of each set of identical columns, without any that is the label itself.
    kept, places : ndarray
        Where those lie among all columns, and the reverse.
    first, sign : ndarray
        As from `find_twins`.
    separating : ndarray
        Marks the columns that are the label of a class, or its opposite.
    dependent : ndarray
        Marks the columns that others determine.
    closures : ndarray
        As from `find_closures`, for the kept columns.
    """

    columns: Columns
    kept: Array
    places: Array
    first: Array
    sign: Array
    separating: Array
    dependent: Array
    closures: Array

    @classmethod
    def find(cls, columns: Columns, codes: Array) -> Aliases:
        """Examine the columns."""
        first, sign = find_twins(columns)
        members = np.equal.outer(np.arange(codes.max() + 1), codes)[int(codes.max() == 1) :]
        correlations = columns.dot(members / (members.std(axis=1, keepdims=True) * columns.n))
        separating = np.any(np.abs(correlations) > 1 - EXACT, axis=0)
        kept = np.flatnonzero((first == np.arange(columns.p)) & (separating == 0))
        distinct = columns if len(kept) == columns.p else columns.subset(kept)
        closures = find_closures(distinct)
        dependent = np.isin(first, kept[find_dependent(distinct, closures)])
        places = np.where(separating, len(kept), np.searchsorted(kept, first))
        return cls(distinct, kept, places, first, sign, separating, dependent, closures)

    @property
    def shared(self) -> Array:
        """Marks the columns that have a twin."""
        return np.bincount(self.first)[self.first] > 1

    @property
    def any_relation(self) -> bool:
        """Whether some columns are tied to the intercept, or may be."""
        return bool(len(self.closures) or self.dependent.any() or self.separating.any())

    def merge(self, values: Array, signed: bool = True) -> Array:
        """Sum values, such as coefficients, over each kept column and its twins."""
        return np.bincount(self.first, values * self.sign**signed, len(values))[self.kept]

    def spread(self, values: Array, fill: float = np.nan) -> Array:
        """Give each column the value of the kept one that stands for it."""
        return np.append(values, fill)[self.places]


def find_twins(columns: Columns) -> tuple[Array, Array]:
    """Return, for each column, the first that equals it up to units and sign, and that sign."""
    probes = np.random.default_rng(0).standard_normal((3, columns.n))
    marks = columns.dot(probes)
    sign, order = np.where(marks[0] < 0, -1.0, 1.0), np.argsort(np.abs(marks[0]))
    # The other two probes rule out a tie by chance.
    steps = np.abs(np.diff((marks * sign)[:, order])).max(axis=0, initial=0)
    starts = np.append(True, steps > 1e-7 * np.sqrt(columns.n))
    first = np.empty(columns.p, dtype=int)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    return first, sign * sign[first]


def find_closures(columns: Columns) -> Array:
    """Return unit vectors v with Z v near 0 that constrain the columns without aliasing them.

    These are shares, which sum to a constant, and a lone relation among very many columns. The
    data say nothing about the slopes along v, so inference takes the sparsest that fit. With more
    columns than rows that is so in most directions, and none is singled out.
    """
    n, p = columns.n, columns.p
    closures = np.empty((0, p))
    if not 2 < p < n - 1:
        return closures
    correlation = columns.gram / n
    continuous = ~np.isin(np.arange(p), _two_valued(columns))
    for _ in range(p // 3):
        filled = correlation + closures.T @ closures
        solve = cholesky_solver(filled + 1e-10 * np.eye(p))
        weakest = solve(np.ones(p))  # inverse iteration; the weights of shares are all positive
        raw = weakest / columns.scale
        alike = np.abs(raw / raw[np.abs(weakest).argmax()] - 1) < 0.5
        found = [columns.scale * (members & continuous) for members in (continuous, alike)]
        found = [v / np.linalg.norm(v) for v in found if np.count_nonzero(v) > 2]
        found = [v for v in found if v @ filled @ v < ROUNDED] or _broad_relation(filled, solve)
        if not found:
            break
        closures = np.vstack([closures, found[0]])
    return closures


def _broad_relation(correlation: Array, solve: Solve) -> list[Array]:
    """Return the weakest direction, if it stands alone and involves very many columns."""
    probe = solve(solve(np.random.default_rng(0).standard_normal(len(correlation))))
    if len(probe) <= BROAD or probe @ correlation @ probe > ROUNDED**2 * (probe @ probe):
        return []
    values, vectors = np.linalg.eigh(correlation)
    weights = np.abs(vectors[:, 0])
    alone = max(values[0], EXACT) < ROUNDED**2 * values[1]
    return [vectors[:, 0]] if alone and np.sum(weights > ROUNDED * weights.max()) > BROAD else []


def find_dependent(columns: Columns, closures: Array) -> Array:
    """Mark the columns that others determine exactly, apart from the `closures`.

    With more columns than rows all are related, so only two-valued columns are examined: these
    hold the full sets of dummies.
    """
    dependent = np.zeros(columns.p, dtype=bool)
    tall = columns.p < columns.n - 1
    index = np.arange(columns.p) if tall else _two_valued(columns)
    if len(index) < 2 or (not tall and len(index) > columns.n / 2):
        return dependent
    gram = columns.gram if tall else columns.subset(index).in_memory().gram
    correlation = gram / columns.n + (closures.T @ closures if tall else 0)
    root = whitener(correlation + EXACT**1.5 * np.eye(len(index)))
    dependent[index] = np.einsum("kj,kj->j", root, root) > 1 / EXACT
    return dependent


def _two_valued(columns: Columns) -> Array:
    return np.flatnonzero(columns.each(_has_two_values))


def _has_two_values(rows: Array) -> Array:
    likely = (np.diff(np.sort(rows[:, :3], axis=1), axis=1) == 0).any(axis=1)
    rows = rows[likely]
    ends = (rows == rows.min(axis=1, keepdims=True)) | (rows == rows.max(axis=1, keepdims=True))
    likely[likely] = ends.all(axis=1)
    return likely
