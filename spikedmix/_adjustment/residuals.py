"""Adjustments: each says what is left of a column, given the others and the class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import fdtri

from .._core.columns import Columns
from .._core.linalg import blocks, center_within, invert, row_dots, whitener
from .._core.progress import progress
from .._core.typing import Array
from .factors import Factors

TILE = 2**21  # cells of the columns that make one piece of work
RIDGE = 1e-12  # of a column's sum of squares, so that dependent regressors do no harm


@dataclass(frozen=True)
class Residuals:
    """The regressions of some columns on their regressors and the class; one row a column.

    Attributes
    ----------
    values : ndarray
        ``r = x - B g``, which keeps the differences between the classes.
    weights : ndarray
        u, such that ``r'v = x'u`` for the vector v that was given.
    leverage : ndarray
        The share of each row's variance that the regressors B remove, by row or by column and row.
    dense : ndarray
        The share of r that is adjusted for every other column.
    seen : ndarray or float
        By column and class, the share of the rows that r is made from, and is divided by.
    unblended : ndarray or None
        r before it was moved towards another regression.
    """

    values: Array
    weights: Array
    leverage: Array
    dense: Array
    seen: Any = 1.0
    unblended: Array | None = None

    def blend(self, other: Residuals, share: Array) -> Residuals:
        """Move each column by its `share` towards a regression on more regressors."""
        each, kept = (
            share[:, None],
            (1 - other.leverage.mean(axis=-1)) / (1 - self.leverage.mean(axis=-1)),
        )
        return Residuals(
            self.values + each * (other.values - self.values),
            self.weights + each * (other.weights - self.weights),
            other.leverage + (1 - each) ** 2 * (self.leverage - other.leverage),
            share * kept / (1 - share + share * kept + 1e-300),
            unblended=self.values,
        )


# Takes some columns' positions, their residuals and their values.
Visit = Callable[[Array, Residuals, Array], Any]


class Adjustment(ABC):
    """Anything that can residualise columns."""

    columns: Columns
    factors = 0

    @abstractmethod
    def residuals(self, index: Array, vector: Array) -> Residuals:
        """Return the residuals of the chosen columns."""

    def scan(self, visit: Visit, vector: Array) -> Iterable[tuple[Array, Any]]:
        """Visit all columns in batches; give each batch's positions with what `visit` returned."""
        # Each batch reads all the data, so it must not be small.
        p, n = self.columns.p, self.columns.n
        parts = blocks(p, n, min(256 * n, 2**22))
        for part in progress(parts, "de-biasing block", len(parts)):
            index = np.arange(part.start, part.stop)
            yield index, visit(index, self.residuals(index, vector), self.columns.take(part))


class KnownCovariance(Adjustment):
    """The true within-class `precision` of the standardised columns."""

    def __init__(self, columns: Columns, precision: Array) -> None:
        self.columns, self.precision = columns, precision

    def residuals(self, index: Array, vector: Array) -> Residuals:
        values = self.columns.combine(self.precision[index] / self.precision[index, index][:, None])
        return Residuals(values, vector[None], np.zeros(len(vector)), np.ones(len(index)))


class AllColumns(Adjustment):
    """Each column regressed on every other within `codes`, through one inverse. It needs n > p.

    `weights` weight the rows. Each of the `closures` is given unit variance, as if the columns
    were free to move along it. The `skipped` columns are no regressors.
    """

    def __init__(
        self,
        columns: Columns,
        codes: Array,
        closures: Array,
        skipped: Array,
        weights: Array | None = None,
    ) -> None:
        self.columns, self.codes = columns, codes
        self.mean_weight = 1.0 if weights is None else weights.mean()
        self.weights = np.ones(columns.n) if weights is None else weights / self.mean_weight
        members = np.equal.outer(np.arange(codes.max() + 1), codes) * self.weights
        self.averages = members / members.sum(axis=1, keepdims=True)
        means = columns.dot(self.averages)
        scatter = columns.gram if weights is None else columns.weighted_gram(self.weights)
        scatter = scatter - means.T * members.sum(axis=1) @ means
        scatter += columns.n * (closures.T @ closures)
        scatter.flat[:: columns.p + 1] += columns.n * np.where(skipped, 1 / RIDGE, RIDGE)
        root = whitener(scatter)
        self.inverse = root.T @ root
        self.leverage = self.weights * sum(
            np.square(self._centred(columns.combine(root[part]))).sum(axis=0)
            for part in blocks(columns.p, columns.n, 2**22)
        )
        self._vector = np.empty(0)

    def _centred(self, rows: Array) -> Array:
        return rows - (rows @ self.averages.T)[..., self.codes]

    def apply(self, products: Array) -> Array:
        """Return ``Z inv(Z'WZ) products``, for the weights W."""
        return self._centred(self.columns.combine(self.inverse @ products)) / self.mean_weight

    def solve(self, vector: Array) -> Array:
        """Return the change in the scores that a Newton step makes, for residuals `vector`."""
        return self.apply(self.columns.dot(vector))

    def residuals(self, index: Array, vector: Array) -> Residuals:
        if vector is not self._vector:
            self._vector, self._slopes = vector, self.inverse @ self.columns.dot(vector)
            self._rest = vector - self.weights * self._centred(self.columns.combine(self._slopes))
        values = self.columns.combine(self.inverse[index] / self.inverse[index, index][:, None])
        # The vector's residual on all columns, with each column's own part put back.
        weights = self._centred(values)
        weights *= self.weights
        weights *= self._slopes[index, None]
        weights += self._rest
        return Residuals(values, weights, self.leverage, np.ones(len(index)))


class Neighbourhoods(Adjustment):
    """Each column regressed on the factors, the `free` columns and its `neighbours`.

    A column's own part is taken out of the factors before they are used to predict it. Any set of
    columns needs only their neighbours, so the work is done tile by tile.
    """

    def __init__(
        self, columns: Columns, codes: Array, factors: Factors, neighbours: Array, free: Array
    ) -> None:
        self.columns, self.factors, self.free = columns, len(factors.scores), free
        self.neighbours = neighbours
        self._shared = (codes, factors, columns.take(np.flatnonzero(free)))

    def _tile(self, index: Array) -> tuple[Array, tuple[Array, ...]]:
        """Return the columns that are needed, and the arguments of their `Tile`."""
        neighbours = np.where(
            np.append(self.free, True)[self.neighbours[index]], -1, self.neighbours[index]
        )
        neighbours = np.sort(neighbours, axis=1)[:, ::-1]
        neighbours = neighbours[:, (neighbours >= 0).any(axis=0)]
        needed = np.union1d(index, neighbours[neighbours >= 0])
        members = np.column_stack([index, neighbours])
        local = np.where(members < 0, -1, needed.searchsorted(members)).astype(np.int32)
        return needed, (local, np.flatnonzero(self.free)[:, None] == index)

    def residuals(self, index: Array, vector: Array) -> Residuals:
        needed, (members, own) = self._tile(index)
        tile = Tile(*self._shared, self.columns.subset(needed).in_memory(), members, own)
        return tile.residuals(np.arange(len(index)), vector)

    def scan(self, visit: Visit, vector: Array) -> Iterable[tuple[Array, Any]]:
        p, n, jobs = self.columns.p, self.columns.n, []
        for part in blocks(p, n, max(TILE, 1024 * n)):
            needed, arguments = self._tile(np.arange(part.start, part.stop))
            jobs.append((needed, (*arguments, part.start)))
        work = partial(_scan_tile, self._shared, visit, vector)
        return chain.from_iterable(self.columns.map(work, jobs, "de-biasing tile"))


def _scan_tile(
    shared: Any,
    visit: Visit,
    vector: Array,
    columns: Columns,
    members: Array,
    own: Array,
    start: int,
) -> list[tuple[Array, Any]]:
    codes, factors, covariates = shared
    tile = Tile(codes, factors, covariates, columns, members, own)
    return [
        (start + at, visit(start + at, tile.residuals(at, vector), columns.take(members[at, 0])))
        for at in tile.batches()
    ]


class Tile:
    """The regressions of some `columns`. A row of `members` is one of them and its neighbours.

    `own` marks which of them each of the `covariates` is.
    """

    def __init__(
        self,
        codes: Array,
        factors: Factors,
        covariates: Array,
        columns: Columns,
        members: Array,
        own: Array,
    ) -> None:
        self.columns, self.members, self.counts = (
            columns,
            members,
            (members[:, 1:] >= 0).sum(axis=1),
        )
        root = np.sqrt(columns.n)
        self.common = np.vstack([factors.scores * root, covariates])
        self.own_part = np.vstack([factors.weights(columns)[:, members[:, 0]] * root, own]).T
        self.centred = center_within(self.common, codes)
        self.common_gram = self.centred @ self.centred.T
        self.classes = np.equal.outer(np.arange(codes.max() + 1), codes)
        self.classes = self.classes / np.sqrt(self.classes.sum(axis=1, keepdims=True))
        products = np.ascontiguousarray(columns.dot(np.vstack([self.centred, self.classes])).T)
        self.cross, self.between = np.split(products, [len(self.common)], axis=1)
        self.leverage = np.zeros(columns.n)
        if len(self.common):
            solved = invert(self.common_gram) @ self.centred
            self.leverage = np.einsum("kn,kn->n", self.centred, solved)

    def batches(self) -> list[Array]:
        """Split the members into sets whose residuals are quickest to find together."""
        n, batches = self.columns.n, []
        for count in np.unique(self.counts).tolist():
            index = np.flatnonzero(self.counts == count)
            cells = min(max(2**16, 64 * n), 2**18, 2**22 // (count + 1))
            batches += [index[part] for part in blocks(len(index), n, cells)]
        return batches

    def residuals(self, index: Array, vector: Array) -> Residuals:
        counts = self.counts[index]
        members = self.members[index, : 1 + counts.max()]
        count, local = members.shape
        n, size = self.columns.n, local + len(self.common)
        rows = self.columns.take(members.ravel()).reshape(count, local, n)
        # The neighbours' leverage is spread evenly over the rows.
        shares = counts[:1] if counts.min() == counts.max() else counts
        leverage = self.leverage + shares[:, None] / n
        if size == 1:
            return Residuals(rows[:, 0], vector[None], leverage, np.zeros(count))
        between, own = self.between[members], self.own_part[index]
        gram = np.empty((count, size, size + 1))  # the last column holds products with the vector
        gram[:, :local, :local] = rows @ rows.swapaxes(1, 2) - between @ between.swapaxes(1, 2)
        gram[:, :local, local:size] = self.cross[members]
        gram[:, local:, :local] = self.cross[members].swapaxes(1, 2)
        gram[:, local:, local:size] = self.common_gram
        gram[:, :local, size], gram[:, local:, size] = rows @ vector, self.common @ vector
        gram[:, local:] -= own[:, :, None] * gram[:, :1]
        gram[:, :, local:size] -= gram[:, :, :1] * own[:, None]
        row, place = np.nonzero(np.arange(local) > counts[:, None])
        gram[row, place] = gram[row, :, place] = 0
        system = gram[:, 1:, 1:size] + 100 * RIDGE * n * np.eye(size - 1)
        coef = np.zeros((count, 2, size))
        coef[:, :, 1:] = -np.linalg.solve(system, gram[:, 1:, [0, size]]).swapaxes(1, 2)
        coef[:, 0, 0] = 1
        coef[:, :, 0] -= np.einsum("bck,bk->bc", coef[:, :, local:], own)
        values, weights = (coef[:, :, :local] @ rows).swapaxes(0, 1)
        class_means = (coef[:, 1:, :local] @ between)[:, 0]
        shared = np.column_stack([coef[:, 1, local:], -class_means, np.ones(count)])
        return Residuals(
            values + coef[:, 0, local:] @ self.common,
            weights + shared @ np.vstack([self.centred, self.classes, vector]),
            leverage,
            np.zeros(count),
        )


class Shrunk(Adjustment):
    """A sparse regression, moved towards that on all columns as far as an F test demands.

    The share is James and Stein's ``1 - F_95 / F``, so a column that its neighbours explain keeps
    its degrees of freedom, and any further dependence is removed once the rows can show it.
    """

    def __init__(self, sparse: Neighbourhoods, full: AllColumns, effective_rows: float) -> None:
        self.sparse, self.full, self.columns = sparse, full, full.columns
        self.factors, self.effective_rows = sparse.factors, effective_rows

    def residuals(self, index: Array, vector: Array) -> Residuals:
        few, many = self.sparse.residuals(index, vector), self.full.residuals(index, vector)
        errors = center_within(np.stack([few.values, many.values]), self.full.codes)
        before, after = row_dots(errors, errors)
        added = np.maximum(self.columns.p - 1 - few.leverage.sum(axis=-1), 1)
        spare = self.effective_rows - self.columns.p - 1
        expected = after * added / spare * fdtri(added, spare, 0.95)
        return few.blend(many, np.maximum(1 - expected / np.maximum(before - after, 1e-300), 0))
