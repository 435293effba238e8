"""Choosing what each column is adjusted for."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .._core.chunked import Job
from .._core.columns import Columns
from .._core.linalg import blocks, row_dots
from .._core.typing import Array
from .factors import Factors, find_factors
from .neighbours import find_neighbours
from .residuals import TILE

ROWS_PER_SIBLING = 4  # a term with more columns than this allows is adjusted by neighbours alone
# The search takes about this long for each row and pair of columns, on one core of 2025.
SECONDS_PER_PRODUCT, MOST_SECONDS = 1.4e-11, 3600


def check_search(n: int, p: int, window: int | None) -> None:
    """Refuse a search of all pairs of columns that would run for hours."""
    seconds = SECONDS_PER_PRODUCT * n * p**2
    if window is None and seconds > MOST_SECONDS:
        raise ValueError(
            f"The p-values compare every pair of the {p:,} columns, which would take about "
            f"{seconds / 3600:,.1f} hours. If the columns are in a meaningful order, as along a "
            "genome or a spectrum, pass window=500 to fit(). predict(), performance(), markers() "
            "and signals() need no such search."
        )


@dataclass(frozen=True)
class Structure:
    """The factors, each column's neighbours, and its lead: itself, unless it is a near copy."""

    factors: Factors
    neighbours: Array
    leads: Array


@dataclass(frozen=True)
class Survey:
    """Finds how the columns depend on each other, once for all the classes in `codes`.

    Every column is adjusted for the `free` ones, and for the others of its term. `units` counts the
    independent rows or groups, which limit the factors.
    """

    columns: Columns
    codes: Array
    effective_rows: float
    units: int
    free: Array
    terms: Array
    window: int | None
    _found: dict[tuple[bool, bool], Structure] = field(default_factory=dict)

    def structure(self, factors: bool, neighbours: bool) -> Structure:
        """Return the structure, with or without each of its two parts."""
        if (factors, neighbours) not in self._found:
            self._found[factors, neighbours] = self._find(factors, neighbours)
        return self._found[factors, neighbours]

    def _find(self, factors: bool, neighbours: bool) -> Structure:
        columns, rows = self.columns, self.effective_rows
        found, leads = np.empty((columns.p, 0), dtype=int), np.arange(columns.p)
        common, lengths, kurtosis = (
            Factors.none(columns),
            columns.total(_lengths),
            columns.each(_kurtosis),
        )
        if factors:
            common = find_factors(
                columns, self.codes, lengths, kurtosis, min(rows, self.units), not neighbours
            )
        if neighbours:
            found, leads = self._search(common, np.argsort(lengths, kind="stable"), kurtosis)
        return Structure(
            common, _with_siblings(found, self.terms, int(rows // ROWS_PER_SIBLING)), leads
        )

    def _search(self, factors: Factors, rows: Array, kurtosis: Array) -> tuple[Array, Array]:
        """Return each column's neighbours and its lead.

        The values themselves set an order of the `rows` and of the columns, so that ties and
        rounding fall the same way however the user arranged the table.
        """
        columns, window, marks = self.columns, self.window, np.empty(len(rows))
        marks[rows] = np.random.default_rng(0).standard_normal(columns.n)
        members = np.equal.outer(np.arange(self.codes.max() + 1), self.codes)
        marked, *sums = np.abs(columns.dot(np.vstack([marks, members])))
        # Of near copies, the one that the user keeps in, or that is closest to the label, leads.
        precedence = np.sum(sums, axis=0) + columns.n * self.free
        rank = np.argsort(np.lexsort([marked, -precedence.round(6)]))
        jobs: list[Job]
        if window and window < columns.p - 1:
            work, jobs = partial(_search_tile, factors, self.effective_rows, window), []
            for core in blocks(columns.p, columns.n, max(TILE, 4 * window * columns.n)):
                near = np.arange(max(core.start - window, 0), min(core.stop + window, columns.p))
                jobs.append((near, (kurtosis[near], rank[near], core, near[0])))
        else:
            work = partial(_search_all, factors, self.effective_rows, rows)
            jobs = [(np.arange(columns.p), (kurtosis, rank))]
        tiles, pairs = zip(*columns.map(work, jobs, "screening tile"))
        leads, copies = np.arange(columns.p), np.vstack(pairs)
        for lead, copy in copies[np.argsort(rank[copies[:, 0]], kind="stable")]:
            if leads[copy] == copy and not self.free[copy]:
                leads[copy] = leads[lead]
        return np.vstack(tiles), leads


def _lengths(rows: Array) -> Array:
    return np.einsum("bn,bn->n", rows, rows)


def _kurtosis(rows: Array) -> Array:
    squares = np.square(rows)
    return row_dots(squares, squares) / rows.shape[1]


def _search_all(
    factors: Factors,
    effective_rows: float,
    rows: Array,
    columns: Columns,
    kurtosis: Array,
    rank: Array,
) -> tuple[Array, Array]:
    order, arranged = np.argsort(rank), Factors(factors.scores[:, rows], factors.duals[:, rows])
    found, pairs = find_neighbours(
        columns.subset(order, rows), arranged, effective_rows, kurtosis[order], rank[order]
    )
    return np.append(order, -1)[found[rank]], order[pairs]


def _search_tile(
    factors: Factors,
    effective_rows: float,
    window: int,
    columns: Columns,
    kurtosis: Array,
    rank: Array,
    core: slice,
    start: int,
) -> tuple[Array, Array]:
    core = slice(core.start - start, core.stop - start)
    found, pairs = find_neighbours(columns, factors, effective_rows, kurtosis, rank, window, core)
    return np.where(found[core] < 0, -1, found[core] + np.int32(start)), pairs + start


def _with_siblings(neighbours: Array, terms: Array, most: int) -> Array:
    """Add a term's other columns, such as a factor's dummies, unless there are over `most`."""
    sizes = np.bincount(terms)
    shared = np.flatnonzero((sizes > 1) & (sizes <= most + 1))
    if not len(shared):
        return neighbours
    added = np.full((len(neighbours), sizes[shared].max()), -1, np.int32)
    for members in (np.flatnonzero(terms == term) for term in shared):
        for column in members:
            new = np.setdiff1d(members, [column, *neighbours[column]])
            added[column, : len(new)] = new
    return np.hstack([neighbours, added])
