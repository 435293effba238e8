"""Hidden factors, such as batches, including the part of each that follows the label."""

from __future__ import annotations

import numpy as np

from .._core.columns import Columns
from .._core.linalg import row_dots
from .._core.typing import Array
from .._spectral.decomposition import Decomposition
from .._spectral.rank import automatic_counts
from .._spectral.spikes import estimate_spikes
from .units import Units

COLUMNS_PER_FACTOR = 10  # with fewer, a column's own noise shapes the factor
HUBER, TUKEY = 1.345, 4.685  # each is 95% efficient for normal errors
LEAST_OVERLAP = 0.5  # a direction that is mostly noise cannot be scaled back up


def hidden_factors(
    columns: Columns, units: Units, design: Array, means: Array, squares: Array, count: int | None
) -> Array:
    """Return a row for each factor, found among the residuals of the `design`.

    `means` are each column's class means and `squares` its residual sum of squares. Residuals
    cannot show how a factor differs between the classes. Most columns differ only through the
    factors, so a robust regression on the loadings does (Wang, Zhao, Hastie and Owen 2017).
    """
    usable = squares > 1e-9 * np.nanmedian(squares)
    dof, solved = design.shape[1] - np.linalg.matrix_rank(design), np.linalg.pinv(design)

    def decompose(noise: Array) -> Decomposition:
        root = units.apply(columns.root(np.where(usable, noise, np.inf) ** -0.5).T)
        return Decomposition((root - root @ solved @ design).T, dof, int(usable.sum()))

    def measure(part: Decomposition, count: int) -> tuple[Array, Array, Array]:
        """Return the factors' scores, the columns' loadings, and the squares that are left."""
        scores = part.scores(np.arange(count)).T
        scores /= np.linalg.norm(scores, axis=1, keepdims=True)
        loadings = columns.dot(units.back(scores)).T
        return scores, loadings, np.maximum(squares - row_dots(loadings, loadings), squares / 100)

    part = decompose(squares)
    most = max(min(part.spectrum.rank - 2, part.spectrum.dim // COLUMNS_PER_FACTOR), 0)
    if count is not None and count > most:
        raise ValueError(f"factors={count} is too many: these data can show at most {most}.")
    if count is None:
        count = min(automatic_counts(part.spectrum)[0], most) if most else 0
    if not count:
        return design[:0]
    part = decompose(measure(part, count)[2])  # the noise is white once it sets the scale
    scores, loadings, noise = measure(part, count)
    gaps, unit = (means - means.mean(axis=1, keepdims=True))[usable], np.sqrt(noise[usable, None])
    shifts = np.array([robust_slopes(loadings[usable] / unit, gap) for gap in (gaps / unit).T])
    # Noise in the loadings flattens the slopes by the squared overlap with the true direction.
    shifts /= np.maximum(estimate_spikes(part.spectrum, count).overlap, LEAST_OVERLAP)
    classes = design[: len(shifts)]
    shifts -= np.average(shifts, axis=0, weights=row_dots(classes, classes))
    return scores + shifts.T @ classes


def robust_slopes(exog: Array, endog: Array) -> Array:
    """Regress through the origin with Huber's weights, and from there with Tukey's."""
    weights = np.ones(len(endog))
    for step in range(20):
        weighted = exog.T * weights
        slopes = np.linalg.lstsq(weighted @ exog, weighted @ endog, rcond=None)[0]
        errors = np.abs(endog - exog @ slopes)
        errors /= 1.4826 * np.median(errors) + 1e-100
        if step < 10:
            weights = HUBER / np.maximum(errors, HUBER)
        else:
            weights = (1 - np.minimum(errors / TUKEY, 1) ** 2) ** 2
    return slopes
