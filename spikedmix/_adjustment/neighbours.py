"""Each column's few neighbours: those that predict it once the factors are removed.

The choice does not use the labels. Choosing on class-centred data makes the tests too liberal.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._core.columns import Columns, DenseColumns
from .._core.linalg import blocks, row_dots
from .._core.progress import progress
from .._core.typing import Array
from .candidates import PairSearch, largest
from .factors import Factors

CANDIDATES = 16
MOST_NEIGHBOURS = 10
MANY_COLUMNS = 4096
BAND = 192  # columns whose windows are screened together
# A candidate with less of its variance left than this cannot be told from rounding in single
# precision.
RESOLUTION = 1e-4
RIVALS = 4  # times the columns: about one column in thirty then gets a false neighbour
CLOSE = 0.95  # the squared correlation from which two columns may be near copies
ROWS_PER_NEIGHBOUR = 6  # so that most degrees of freedom are kept
ROWS_PER_DIFFERENCE = 25  # in a small table, three rows are no longer few
DIFFERING_ROWS = 3  # a difference between two columns that rests on so few rows cannot be tested


@dataclass(frozen=True)
class Screen:
    """Everything that the search of one block needs.

    `scaled` holds the columns, scaled to length 1 once the factors are removed, and `loadings`
    their loadings, a row a column. A column's own factors leave it out, which changes its
    coefficients on them by `tilt`.
    `gram` is their Gram matrix, if that is hardly larger than the data.
    A neighbour must remove the share `needed` of the residual sum of squares. Of two near copies,
    the first in `rank` leads. With a `window`, only the columns in `core` are searched for.
    """

    scaled: Columns
    scores: Array
    loadings: Array
    tilt: Array
    gram: Array | None
    most: int
    needed: Array
    rank: Array
    window: int | None
    core: slice

    @property
    def symmetric(self) -> bool:
        """Whether the columns are so many that one hardly tilts the factors, in screening."""
        return not self.window and max(MANY_COLUMNS - 1, 4 * self.scaled.n) < self.scaled.p

    def blocks(self) -> list[slice]:
        """Split the columns into blocks that suit `largest`."""
        p, start = self.scaled.p, self.core.start
        if self.window:
            return [
                slice(start + s.start, start + s.stop)
                for s in blocks(self.core.stop - start, 1, BAND)
            ]
        return blocks(p, p, 2**18 if self.gram is not None else min(2**23, 256 * p))

    def largest(self, block: slice, count: int, least: Array) -> tuple[Array, Array]:
        """Return which of a block's columns may have a neighbour, and their likeliest ones."""
        if not self.window:
            strengths = self._strengths(block, self.scaled)
            np.fill_diagonal(strengths[:, block], -1)
            return largest(strengths, count, least)
        near = slice(
            max(block.start - self.window, 0), min(block.stop + self.window, self.scaled.p)
        )
        near = slice(
            min(near.start, max(near.stop - count - 1, 0)), near.stop
        )  # a last, short block
        strengths = self._strengths(block, DenseColumns(self.scaled.take(near), least, least))
        strengths *= _band(*strengths.shape, block.start - near.start, self.window)
        np.fill_diagonal(strengths[:, block.start - near.start :], -1)
        linked, candidates = largest(strengths, min(count, 2 * self.window), least)
        # A narrow window holds too few columns. The places left over repeat an adjacent one.
        own, candidates = block.start + linked[:, None], near.start + candidates
        inside = (np.abs(candidates - own) <= self.window) & (candidates != own)
        return linked, np.where(inside, candidates, np.abs(own - 1))

    def _strengths(self, block: slice, others: Columns) -> Array:
        """Return the absolute products of `others` with a block's residuals on their factors."""
        along = self.loadings[block] - (0 if self.symmetric else self.tilt[block])
        if self.gram is None:
            products = others.dot(self.scaled.take(block) - along @ self.scores)
        elif along.size:
            products = along @ self.loadings.T
            products -= self.gram[block]
        else:
            return np.abs(self.gram[block])
        return np.abs(products, out=products)

    def remove_factors(self, gram: Array, members: Array) -> None:
        """Make each Gram matrix conditional on the factors of its member 0."""
        loadings, tilt = self.loadings[members], self.tilt[members[:, 0]]
        # Take out the whole factors and member 0, then put back member 0's residual.
        own = gram[:, 0] - row_dots(loadings, loadings[:, :1])
        residual = own + row_dots(loadings, tilt[:, None])
        residual /= np.sqrt(1 + row_dots(tilt, tilt))[:, None]
        out = np.concatenate([loadings, own[..., None], residual[..., None]], axis=2)
        signs = np.append(np.ones(out.shape[2] - 1), -1).astype(np.float32)
        gram -= out * signs @ out.swapaxes(1, 2)

    def grams(self, members: Array) -> Array:
        """Return the Gram matrix of each row of `members`."""
        if self.gram is not None:
            return self.gram.take(members[:, :, None] * self.scaled.p + members[:, None])
        size, n = members.shape[1], self.scaled.n
        grams = np.empty((len(members), size, size), dtype=np.float32)
        for part in blocks(len(members), size * n):
            rows = self.scaled.take(members[part].ravel()).reshape(-1, size, n)
            grams[part] = rows @ rows.swapaxes(1, 2)
        return grams


@lru_cache(maxsize=4)
def _band(height: int, width: int, offset: int, window: int) -> Array:
    return np.abs(np.arange(width) - offset - np.arange(height)[:, None]) <= window


def find_neighbours(
    columns: Columns,
    factors: Factors,
    effective_rows: float,
    kurtosis: Array,
    rank: Array,
    window: int | None = None,
    core: slice | None = None,
) -> tuple[Array, Array]:
    """Return a row of neighbours for each column, padded with -1, and the (lead, copy) pairs.

    Two columns that differ in only a row or two would hide each other's effect, however large.
    The lead is therefore not adjusted for its near copy, and stands for both.
    """
    n, p = columns.n, columns.p
    loadings, weights, columns = (
        columns.dot(factors.scores),
        factors.weights(columns),
        columns.rough,
    )
    most = int(
        min(MOST_NEIGHBOURS, effective_rows / ROWS_PER_NEIGHBOUR, 2 * (window or 0) or p - 1)
    )
    if most == 0:
        return np.empty((p, 0), dtype=int), np.empty((0, 2), dtype=int)
    inverse_norm = np.maximum(n - (loadings**2).sum(axis=0), RESOLUTION * n) ** -0.5
    scaled = columns.times(inverse_norm)
    outside = np.maximum(1 - (loadings * weights).sum(axis=0), RESOLUTION)
    rivals = min(2 * window, p) if window else p
    screen = Screen(
        scaled,
        factors.scores.astype(np.float32),
        np.ascontiguousarray((loadings * inverse_norm).T, dtype=np.float32),
        np.ascontiguousarray((weights / (inverse_norm * outside)).T, dtype=np.float32),
        scaled.gram if p <= 4 * n and not window and isinstance(columns, DenseColumns) else None,
        most,
        # More than the best useless rival, among the rows that carry the column's variance.
        -np.expm1(-2 * np.log(RIVALS * rivals) / effective_rows * np.maximum(kurtosis / 3, 1)),
        rank,
        window,
        core or slice(0, p),
    )
    members = _with_candidates(screen)
    neighbours, pairs = np.full((p, most), -1, np.int32), [np.empty((0, 2), dtype=int)]
    parts = blocks(len(members), members.shape[1] ** 2)
    for part in parts:
        neighbours[members[part, 0]], copies = block_neighbours(screen, members[part])
        pairs.append(copies)
    return neighbours, np.vstack(pairs)


def _with_candidates(screen: Screen) -> Array:
    """Return a row for each column that may have a neighbour: itself, then its candidates."""
    scaled = screen.scaled
    search: Screen | PairSearch = screen
    if screen.symmetric and isinstance(scaled, DenseColumns):
        search = PairSearch(scaled.rows, screen.loadings, screen.scores)
    least = np.sqrt(screen.needed * (1 + row_dots(screen.tilt, screen.tilt)))
    parts, members = search.blocks(), []
    for part in parts if screen.window else progress(parts, "screening block", len(parts)):
        linked, candidates = search.largest(part, min(CANDIDATES, scaled.p - 1), least[part])
        members.append(np.column_stack([part.start + linked, candidates]))
    return np.vstack(members)


def block_neighbours(screen: Screen, members: Array) -> tuple[Array, Array]:
    """Select among the candidates of some columns. Blocks are independent of each other."""
    gram = screen.grams(members)
    lengths = np.einsum("bii->bi", gram).copy()
    close = gram[:, 0] ** 2 > CLOSE * lengths * lengths[:, :1]
    later = screen.rank[members] > screen.rank[members[:, :1]]
    row, place = _near_copies(screen.scaled, members, close & later)
    if len(screen.scores):
        screen.remove_factors(gram, members)
    gram[row, place, place] = 0
    chosen = forward_selection(
        gram, screen.most, screen.needed[members[:, 0]], RESOLUTION * lengths
    )
    neighbours = np.where(chosen > 0, np.take_along_axis(members, chosen, axis=1), -1)
    return neighbours, np.column_stack([members[row, 0], members[row, place]])


def _near_copies(columns: Columns, members: Array, close: Array) -> tuple[Array, Array]:
    """Locate the `close` candidates that equal member 0 in nearly every row."""
    row, place = np.nonzero(close)
    few = np.zeros(len(row), dtype=bool)
    for part in blocks(len(row), columns.n):
        lead, other = (
            columns.take(members[row[part], at]).astype(float) for at in (0, place[part])
        )
        squares = (lead - (row_dots(lead, other) / row_dots(other, other))[:, None] * other) ** 2
        agreeing = np.argsort(squares, axis=1)[
            :, : columns.n - min(DIFFERING_ROWS, columns.n // ROWS_PER_DIFFERENCE)
        ]
        lead, other = (np.take_along_axis(rows, agreeing, axis=1) for rows in (lead, other))
        lead, other = (rows - rows.mean(axis=1, keepdims=True) for rows in (lead, other))
        lengths = row_dots(lead, lead) * row_dots(other, other)
        few[part] = row_dots(lead, other) ** 2 > (1 - 1e-10) * lengths + 1e-20
    return row[few], place[few]


def forward_selection(gram: Array, most: int, needed: Array, floor: Array) -> Array:
    """Regress member 0 on the others greedily, in each Gram matrix; 0 marks an unused place.

    A member whose remaining variance is below its `floor` is passed over.
    """
    chosen = np.zeros((len(gram), most), dtype=int)
    active = np.arange(len(gram))
    variance, covariance = np.einsum("bii->bi", gram).astype(float), gram[:, 0].astype(float)
    factor = np.empty((len(gram), gram.shape[1], 0))
    for step in range(most):
        gain = np.where(variance > floor, covariance**2 / np.maximum(variance, floor), 0)
        gain[:, 0] = 0
        going = (gain.max(axis=1) > needed[active] * variance[:, 0]) & (
            variance[:, 0] > floor[:, 0] / 100
        )
        best, active = gain.argmax(axis=1)[going], active[going]
        variance, covariance, factor = variance[going], covariance[going], factor[going]
        floor = floor[going]
        if not len(active):
            break
        chosen[active, step] = best
        each = np.arange(len(active))
        column = gram[active, best] - row_dots(factor, factor[each, best][:, None])
        column /= np.sqrt(variance[each, best])[:, None]
        variance, covariance = variance - column**2, covariance - column * column[:, :1]
        factor = np.concatenate([factor, column[..., None]], axis=2)
    return chosen
