"""Small linear-algebra helpers.

NumPy and SciPy each bring their own BLAS, whose idle threads spin. Alternating between the two
slows a loop eightfold on two cores, so everything threaded here goes through NumPy.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from .typing import Array

Solve = Callable[[Array], Array]


def blocks(count: int, width: int, cells: int = 2**18) -> list[slice]:
    """Split `count` items of `width` numbers each into slices of about `cells` numbers."""
    step = max(1, cells // max(width, 1))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def row_dots(left: Array, right: Array) -> Array:
    """Return the inner products along the last axis."""
    if left.shape[-1] < 16:  # a call of BLAS for each would cost more than it saves
        return np.einsum("...k,...k->...", left, right)
    return (left[..., None, :] @ right[..., None])[..., 0, 0]


def submatrix(matrix: Array, index: Array) -> Array:
    """Return a copy of the chosen rows and columns of a square matrix."""
    return matrix.take(index, axis=0).take(index, axis=1)


def with_first_class(scores: Array) -> Array:
    """Put the first class's row of zeros above scores that are measured against it."""
    return np.concatenate([np.zeros_like(scores[..., :1, :]), scores], axis=-2)


def weighted_products(rows: Array, weights: Array) -> Array:
    """Return ``rows diag(weights) rows'``, in the rows' precision and in cache-sized strips."""
    roots = np.sqrt(weights).astype(rows.dtype)
    strips = (rows[:, part] * roots[part] for part in blocks(len(weights), 1, 2048))
    return reduce(np.add, ((strip @ strip.T).astype(float, copy=False) for strip in strips))


def indicator(codes: Array) -> sparse.csr_matrix:
    """Return the matrix that sums rows which share a code."""
    return sparse.csr_matrix((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def center_within(values: Array, codes: Array) -> Array:
    """Subtract from each entry of the last axis the mean of its class."""
    members = np.equal.outer(np.arange(codes.max() + 1), codes).astype(float)
    return values - (values @ members.T / members.sum(axis=1)) @ members


def regress_out(
    values: Array, vector: Array, regressors: Array, levels: Array, weights: Array
) -> tuple[Array, Array]:
    """Regress each row of `values` on its own `regressors` and the indicators in `levels`.

    Returns r, which is less only the regressors' part, and the u with ``r'vector = values'u``.
    """
    shared = np.broadcast_to(levels, (len(values), *levels.shape))
    design, count = np.concatenate([regressors, shared], axis=1), regressors.shape[1]
    weighted = design * weights[:, None]
    gram = weighted @ design.swapaxes(1, 2) + 1e-9 * np.eye(design.shape[1])
    sides = np.zeros((*gram.shape[:2], 2))
    sides[..., 0], sides[:, :count, 1] = (
        row_dots(weighted, values[:, None]),
        row_dots(regressors, vector[:, None]),
    )
    coef = np.linalg.solve(gram, sides).swapaxes(1, 2)
    return values - (coef[:, :1, :count] @ regressors)[:, 0], vector - (coef[:, 1:] @ weighted)[
        :, 0
    ]


def cholesky(matrix: Array) -> Array:
    """Factor a positive semi-definite matrix, raising its diagonal as far as rounding requires."""
    lifted = matrix
    for jitter in (1e-13, 1e-11, 1e-9, 1e-7, 1e-4):
        try:
            return np.linalg.cholesky(lifted.T)
        except np.linalg.LinAlgError:
            diagonal = np.diag(matrix)
            lifted = matrix + np.diag(jitter * (diagonal + 1e-6 * diagonal.mean() + 1e-12))
    return np.linalg.cholesky(lifted)


def invert_lower(factor: Array) -> Array:
    """Invert a lower triangular matrix by halves, down to pieces too small to be threaded."""
    if len(factor) <= 60:
        return lapack.dtrtri(factor, lower=1)[0]
    half = len(factor) // 2
    inverse = np.zeros(factor.shape)
    top = inverse[:half, :half] = invert_lower(factor[:half, :half])
    bottom = inverse[half:, half:] = invert_lower(factor[half:, half:])
    inverse[half:, :half] = -bottom @ factor[half:, :half] @ top
    return inverse


def whitener(matrix: Array) -> Array:
    """Return the lower triangular W with ``W @ matrix @ W.T`` the identity."""
    return invert_lower(cholesky(matrix))


def invert(matrix: Array) -> Array:
    """Invert a positive semi-definite matrix."""
    root = whitener(matrix)
    return root.T @ root


def cholesky_solver(matrix: Array) -> Solve:
    """Return the function that solves with a positive semi-definite matrix."""
    factor = cholesky(matrix)

    def solve(rhs: Array) -> Array:
        if rhs.ndim == 1:
            return blas.dtrsv(factor.T, blas.dtrsv(factor.T, rhs, trans=1), overwrite_x=1)
        root = invert_lower(factor)
        return root.T @ (root @ rhs)

    return solve
