"""The leading principal components of the columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from .._core.columns import Columns
from .._core.linalg import center_within, row_dots, whitener
from .._core.typing import Array
from .._spectral.decomposition import Spectrum
from .._spectral.rank import gap_count, tracy_widom_counts

MOST_FACTORS = 30
# Factors must leave most degrees of freedom, and a bulk of eigenvalues to be compared with.
ROWS_PER_FACTOR, COLUMNS_PER_FACTOR = 6, 4
STRONGEST = 8  # factors, which may be strong enough to set the lengths of the rows
SAMPLED = 200  # columns, whose pairs give the median correlation to within about 2%
# Larger matrices are decomposed in part: in the fewer steps if the leading eigenvalues lie within
# the ratio FLAT of each other, so that there is no strong factor to refine.
EXACT_SIZE, KRYLOV_STEPS, FLAT = 800, (3, 5), 1.5
DIFFUSE = 1.15  # how far the median squared correlation may exceed that of noise

Leading = Callable[[int], Array]


@dataclass(frozen=True)
class Factors:
    """K orthonormal `scores` (K x n) that equal ``duals @ Z @ Z.T``."""

    scores: Array
    duals: Array

    @classmethod
    def none(cls, columns: Columns) -> Factors:
        """Return no factors."""
        return cls(np.empty((0, columns.n)), np.empty((0, columns.n)))

    def weights(self, columns: Columns) -> Array:
        """Return the weight of each of some columns in each score."""
        return columns.dot(self.duals)


class RowScaled:
    """Columns whose rows are multiplied by `weights`, about their weighted means."""

    def __init__(self, columns: Columns, weights: Array) -> None:
        self.columns, self.weights, self.n, self.p = columns, weights, columns.n, columns.p
        self.unit = weights / np.linalg.norm(weights)

    def _centred(self, rows: Array) -> Array:
        return rows - (rows @ self.unit)[..., None] * self.unit

    def take(self, index: Array) -> Array:
        """As in `Columns`, like the other methods."""
        return self._centred(self.columns.take(index) * self.weights)

    def on_rows(self, vectors: Array) -> Array:
        """Return the vectors that have the same products with the original columns."""
        return self._centred(vectors) * self.weights

    def kernel_times(self, vectors: Array) -> Array:
        """Return ``vectors @ Z @ Z.T``."""
        return self._centred(self.columns.kernel_times(self.on_rows(vectors)) * self.weights)

    def combine(self, weights: Array) -> Array:
        """Return ``weights @ Z.T``."""
        return self._centred(self.columns.combine(weights) * self.weights)

    def scatter(self) -> Array:
        """Return the smaller of ZZ' and Z'Z."""
        if self.p > self.n:
            kernel = self.columns.kernel() * np.outer(self.weights, self.weights)
            return self._centred(self._centred(kernel).T)
        means = self.columns.dot(self.unit * self.weights)
        return self.columns.weighted_gram(self.weights**2) - np.outer(means, means)


def noise_variances(columns: Columns, lengths: Array, kurtosis: Array) -> Array:
    """Return each row's relative variance outside the strongest factors, shrunk by its own noise.

    `lengths` are the rows' squared lengths. The factors come from two power steps on the other half
    of the rows, so that a noisy row cannot become one itself.
    """
    n, p = columns.n, columns.p
    count, ranks = (
        min(STRONGEST, n // ROWS_PER_FACTOR, p // COLUMNS_PER_FACTOR),
        np.argsort(np.argsort(lengths)),
    )
    outside = lengths.copy()
    if count:
        halves = (ranks % 2 == np.arange(2)[:, None])[:, None]
        scores = np.random.default_rng(0).standard_normal((count, n))[:, ranks]
        for _ in range(2):
            vectors = scores * halves / (lengths + lengths.mean())
            images = columns.kernel_times(vectors.reshape(-1, n)).reshape(vectors.shape)
            scores = np.array([whitener(image @ v.T) @ image for image, v in zip(images, vectors)])
        outside -= np.sum(np.square(scores) * ~halves, axis=(0, 1))
    outside = np.maximum(outside, 1e-9 * p)
    outside /= outside.mean()
    share = max(1 - (kurtosis.mean() - 1) / (p - count) / (outside.var() + 1e-300), 0)
    return 1 + share * (1 - 1 / p) * (outside - 1)


def find_factors(
    original: Columns,
    codes: Array,
    lengths: Array,
    kurtosis: Array,
    effective_rows: float,
    spiked: bool,
) -> Factors:
    """Return the components that columns must be adjusted for.

    Those above a clear gap suffice when the correlation they leave is sparse, since neighbours
    take care of it. Otherwise, or if `spiked`, every significant component is used. They are found
    on rows of equal variance, or every noisy row would pass for one.
    """
    n, p = original.n, original.p
    columns = RowScaled(original, noise_variances(original, lengths, kurtosis) ** -0.5)
    # Columns picked by their tails depend on neither the order of rows nor of columns.
    sample = columns.take(np.argsort(kurtosis)[:: max(1, p // SAMPLED)])
    values, leading = _krylov(columns, sample) if min(n, p) > EXACT_SIZE else _exact(columns)
    spectrum = Spectrum(values[: n - 1] / (n - 1), n - 1, p)
    most = int(min(MOST_FACTORS, effective_rows / ROWS_PER_FACTOR, p / COLUMNS_PER_FACTOR))
    significant = tracy_widom_counts(spectrum, most)[0]
    count = significant if spiked else min(gap_count(spectrum, most), significant)
    none = np.empty((0, n))
    if count < significant and _is_diffuse(
        sample, leading(count) if count else none, np.argsort(lengths), effective_rows
    ):
        count = significant
    scores = leading(count) if count else none
    # The gap between the class means makes a component too; adjusting for it only costs power.
    within = center_within(scores, codes)
    kept = np.flatnonzero(values[:count] * row_dots(within, within) > values[count])
    if not len(kept):
        return Factors.none(original)
    # One more product makes the scores exactly the weighted columns, as leaving one out needs.
    duals = columns.on_rows(scores[kept]) / values[kept, None]
    scores = original.kernel_times(duals)
    whiten = whitener(scores @ scores.T)
    return Factors(whiten @ scores, whiten @ duals)


def _exact(columns: RowScaled) -> tuple[Array, Leading]:
    """Return the eigenvalues of Z'Z, and a function for the leading components' scores."""
    wide = columns.p > columns.n
    scatter = columns.scatter()
    values = np.maximum(np.linalg.eigvalsh(scatter)[::-1], 0)
    vectors = cache(lambda: np.linalg.eigh(scatter)[1].T[::-1])

    def leading(count: int) -> Array:
        top = vectors()[:count]
        return top if wide else columns.combine(top / np.sqrt(values[:count, None]))

    return values, leading


def _krylov(columns: RowScaled, sample: Array) -> tuple[Array, Leading]:
    """Return the same as `_exact` by block Lanczos steps; the lesser eigenvalues get their mean."""
    single, size = RowScaled(columns.columns.rough, columns.weights), MOST_FACTORS + 6
    block = np.array([rows.sum(axis=0) for rows in np.array_split(sample, size)])
    basis = np.empty((0, columns.n))
    images: list[Array] = []
    for steps in KRYLOV_STEPS:
        while len(images) < steps:
            block = images[-1] if images else block
            for _ in range(2):  # the second pass removes what rounding left
                block = block - block @ basis.T @ basis
                block = whitener(block @ block.T) @ block
            basis, images = np.vstack([basis, block]), [*images, single.kernel_times(block)]
        ritz, vectors = np.linalg.eigh(np.vstack(images) @ basis.T)
        if ritz[-1] < FLAT * ritz[-size]:
            break
    top, others = np.maximum(ritz[: -size - 1 : -1], 0), min(columns.n - 1, columns.p) - size
    rest = np.full(
        others,
        np.clip(
            (np.vdot(sample, sample) * columns.p / len(sample) - top.sum()) / others, 0, top[-1]
        ),
    )
    return np.append(top, rest), lambda count: vectors.T[::-1][:count] @ basis


def _is_diffuse(sample: Array, scores: Array, order: Array, effective_rows: float) -> bool:
    """Tell whether a typical pair of columns is still correlated once `scores` are removed.

    The yardstick is the same columns shuffled, from the given `order` of rows, since heavy tails
    make most chance correlations smaller than the normal law's.
    """
    rows = sample - sample @ scores.T @ scores
    shuffled = np.random.default_rng(0).permuted(sample[:, order], axis=1)
    medians = []
    for values in (rows, shuffled):
        values = values / np.sqrt(np.maximum(row_dots(values, values), 1e-12))[:, None]
        medians.append(np.median((values @ values.T)[np.tri(len(values), k=-1, dtype=bool)] ** 2))
    left = max(effective_rows - len(scores) - 2, 1)
    return bool(medians[0] * left > DIFFUSE * medians[1] * (len(order) - 2))
