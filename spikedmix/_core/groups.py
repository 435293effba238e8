"""Rows that belong together: how much they are worth, and rows that were entered twice."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from hashlib import blake2b

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .chunked import Chunked
from .columns import Columns, dense
from .linalg import indicator
from .typing import Array, Matrix

CHANCE = 1e-3  # that any two rows of a table match, below which a match is no accident
SAMPLED = 2000  # columns, evenly spaced, on which rows are compared where they are read in chunks
COMPARED = 100  # rows from which that chance is estimated


def group_counts(codes: Array, groups: Array | None, classes: int) -> Array:
    """Return the number of independent rows, or of groups, that each class lies in."""
    owners = codes if groups is None else np.unique(groups * classes + codes) % classes
    return np.bincount(owners, minlength=classes)


def effective_rows(columns: Columns, groups: Array | None) -> float:
    """Return how many independent rows would measure a typical correlation as well.

    That is ``n / (1 + (m - 1) rho**2)`` for groups of size m and a correlation rho within them.
    """
    if groups is None:
        return columns.n
    sizes = np.bincount(groups)
    pairs = sizes @ (sizes - 1)
    between = columns.each(partial(_group_squares, indicator(groups))) - columns.n
    return float(columns.n / (1 + pairs / columns.n * np.mean(np.clip(between / pairs, 0, 1) ** 2)))


def _group_squares(sums: Matrix, rows: Array) -> Array:
    return np.square(sums @ rows.T).sum(axis=0)


def join_duplicates(matrix: Matrix, codes: Array, groups: Array | None) -> tuple[Array | None, int]:
    """Put rows that are identical beyond any chance in one group; also count the repeats found.

    The chance of a match is judged on the columns in which a row differs from the most similar
    other row, since related discrete columns often match as a whole.
    """
    if isinstance(matrix, Chunked):
        matrix = matrix[:, :: -(-matrix.shape[1] // SAMPLED)].toarray()
    n, sets = matrix.shape[0], _identical_rows(matrix)
    if not sets:
        return groups, 0
    lengths = np.asarray(abs(matrix).sum(axis=1)).ravel()
    others = dense(matrix[np.argsort(lengths, kind="stable")[:: -(-n // COMPARED)]])
    pairs = []
    for members in sets:
        differs = others != dense(matrix[members[:1]])
        differs = differs[differs.any(axis=1)]
        surprise = -np.log((len(differs) - differs.sum(axis=0) + 1) / (len(differs) + 1))
        if len(differs) and (differs @ surprise).min() > np.log(n**2 / 2 / CHANCE):
            pairs += [(members[0], row) for row in members[1:]]
    if not pairs:
        return groups, 0
    own = np.arange(n) if groups is None else groups
    links = sparse.csr_matrix((np.ones(len(pairs)), own[np.transpose(pairs)]), (own.max() + 1,) * 2)
    joined = connected_components(links, directed=False)[1][own]
    # A class of one sample throughout is a fact about that class, and could not be left out.
    enough = group_counts(codes, joined, codes.max() + 1).min() >= 2
    return (joined, len(pairs)) if enough else (groups, 0)


def _identical_rows(matrix: Matrix) -> list[list[int]]:
    found = defaultdict(list)
    if sparse.issparse(matrix):
        rows = sparse.csr_matrix(matrix, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        for at, span in enumerate(map(slice, rows.indptr, rows.indptr[1:])):
            found[rows.indices[span].tobytes() + rows.data[span].tobytes()].append(at)
    elif matrix.shape[1]:
        _, places, counts = np.unique(matrix[:, -1], return_inverse=True, return_counts=True)
        for at in np.flatnonzero(counts[places] > 1).tolist():
            found[blake2b(matrix[at] + 0.0).digest()].append(at)
    return [members for members in found.values() if len(members) > 1]
