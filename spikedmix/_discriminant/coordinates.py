"""The rows in no more coordinates than there are rows, and the way back to the columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._core.columns import Columns
from .._core.linalg import invert_lower
from .._core.typing import Array
from .classes import ClassData
from .moments import ClassFit, with_positive_peak
from .rules import Precisions, Rule


@dataclass(frozen=True)
class Coordinates:
    """The `data` of some `columns` times `weights`, whose mean in their own units is `center`.

    With a `root`, the data's rows are those of this triangular matrix. Otherwise they are the
    columns themselves.
    """

    data: ClassData
    center: Array
    columns: Columns | None = None
    weights: Array | None = None
    root: Array | None = None

    @classmethod
    def plain(cls, rows: Array, codes: Array) -> Coordinates:
        """Copy the rows as they are."""
        data = ClassData.from_rows(rows, codes)
        return cls(data, data.center)

    @classmethod
    def of(
        cls, columns: Columns, codes: Array, weights: Array, offset: Array | float
    ) -> Coordinates:
        """Take ``columns * weights + offset`` in one pass."""
        root = columns.root(weights)
        center = columns.dot(np.full(columns.n, 1 / columns.n)) * weights + offset
        data = ClassData.from_rows(root, codes, columns.p)
        return cls(data, center, columns, weights, root if columns.p > columns.n else None)

    def expand(self, vectors: Array) -> Array:
        """Express differences between rows, or directions among them, in the columns."""
        if self.root is None or self.columns is None:
            return vectors
        mixes = vectors @ invert_lower(self.root)
        return self.columns.dot(mixes - mixes.mean(axis=1, keepdims=True)) * self.weights

    def rule(self, parts: list[Precisions], index: int) -> Rule:
        """Return candidate `index` as a rule on the columns."""
        rule = Rule.assemble(parts, index, self.data.means - self.data.center)
        linear, basis = np.split(self.expand(np.vstack([rule.linear, rule.basis])), [len(parts)])
        ones = np.ones(len(self.center))
        return replace(rule, center=self.center, inverse_scale=ones, linear=linear, basis=basis)

    def fit_in_columns(self, fit: ClassFit) -> ClassFit:
        """Return a class's fit with its mean and directions in the columns."""
        if self.columns is None:
            return fit
        vectors = self.expand(np.vstack([fit.mean - self.data.center, fit.directions]))
        return replace(
            fit, mean=self.center + vectors[0], directions=with_positive_peak(vectors[1:])
        )
