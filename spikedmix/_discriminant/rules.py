"""Gaussian rules: a precision matrix for each class, and the scores that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.linalg import row_dots
from .._core.typing import Array
from .._spectral.decomposition import Basis


@dataclass(frozen=True)
class Precisions:
    """Candidate matrices ``bulk * I + basis' diag(excess) basis`` on one orthonormal basis.

    `excess`, `bulk` and `offset` have an entry for each candidate. A class's score is
    ``offset - (x - mean)' H (x - mean) / 2``.
    """

    basis: Basis
    excess: Array
    bulk: Array
    offset: Array

    @classmethod
    def from_variances(cls, basis: Basis, variances: Array, noise: Array, dim: int) -> Precisions:
        """Build normal log-densities from the variances along the basis and outside it."""
        log_det = np.log(variances).sum(axis=1) + (dim - variances.shape[1]) * np.log(noise)
        return cls(basis, 1 / variances - 1 / noise[:, None], 1 / noise, -log_det / 2)

    def shifted(self, amount: float | Array) -> Precisions:
        """Return the same matrices with `amount` added to their offsets."""
        return replace(self, offset=self.offset + amount)

    def times(self, index: int, vector: Array) -> Array:
        """Apply the matrix of candidate `index`."""
        along = self.excess[index] * self.basis.project(vector)
        return self.bulk[index] * vector + self.basis.combine(along)


def class_scores(parts: list[Precisions], rows: Array, means: Array) -> Array:
    """Return the score of each candidate, for each class, of each row."""
    scores, basis = [], None
    for part, mean in zip(parts, means):
        if part.basis is not basis:  # pooled rules share one projection
            basis, origin, away = part.basis, mean, rows - mean
            projected, lengths = basis.project(away), row_dots(away, away)
            form = part.excess @ projected**2 + np.outer(part.bulk, lengths)
        step = mean - origin
        along = basis.project(step)
        shift = (part.excess * along) @ (along[:, None] - 2 * projected) if step.any() else 0
        shift = shift + np.outer(part.bulk, step @ step - 2 * (away @ step))
        scores.append(part.offset[:, None] - (form + shift) / 2)
    return np.stack(scores, axis=1)


@dataclass(frozen=True)
class Rule:
    """One rule in the form that predicts fastest.

    With ``z = (x - center) * inverse_scale``, the class scores are ``constant + linear @ z +
    weights @ (basis @ z)**2 + isotropic * |z|**2``.
    """

    center: Array
    inverse_scale: Array
    constant: Array
    linear: Array
    basis: Array
    weights: Array
    isotropic: Array

    @classmethod
    def from_linear(cls, constant: Array, linear: Array) -> Rule:
        """Return the rule ``constant + linear @ x``."""
        p, none = linear.shape[1], np.empty((len(linear), 0))
        return cls(np.zeros(p), np.ones(p), constant, linear, linear[:0], none, 0 * constant)

    @classmethod
    def assemble(cls, parts: list[Precisions], index: int, means: Array) -> Rule:
        """Take candidate `index` of each class."""
        linear = np.array([part.times(index, mean) for part, mean in zip(parts, means)])
        constant = np.array([part.offset[index] for part in parts]) - row_dots(linear, means) / 2
        isotropic = -np.array([part.bulk[index] for part in parts]) / 2
        pooled = all(part.basis is parts[0].basis for part in parts)  # the squares then cancel
        used = [(part.excess[index] != 0) & (not pooled) for part in parts]
        basis = np.vstack([part.basis.take(kept) for part, kept in zip(parts, used)])
        excess = np.concatenate([part.excess[index, kept] for part, kept in zip(parts, used)])
        owner = np.repeat(np.arange(len(parts)), [kept.sum() for kept in used])
        weights = np.equal.outer(np.arange(len(parts)), owner) * -excess / 2
        rule = cls.from_linear(constant, linear)
        return replace(rule, basis=basis, weights=weights, isotropic=isotropic - isotropic[0])

    @cached_property
    def per_column(self) -> tuple[Array, Array, Array]:
        """The arguments of `rule_sums`, with a row for each column."""
        directions = (np.vstack([self.linear, self.basis]) * self.inverse_scale).T
        return self.center, directions, self.inverse_scale**2 * self.isotropic.any()

    def scores(self, sums: Array) -> Array:
        """Return the scores against the first class from `rule_sums`: a row for each other."""
        count = len(self.constant)
        scores = self.constant + sums[:, :count] + sums[:, count:-1] ** 2 @ self.weights.T
        scores += np.outer(sums[:, -1], self.isotropic)
        return (scores[:, 1:] - scores[:, :1]).T


def rule_sums(block: Array, center: Array, directions: Array, squared_scale: Array) -> Array:
    """Return what some columns add to each row's projections, and to its squared length."""
    away = block - center
    projected = away @ directions
    lengths = (
        np.square(away, out=away) @ squared_scale if squared_scale.any() else np.zeros(len(away))
    )
    return np.column_stack([projected, lengths])
