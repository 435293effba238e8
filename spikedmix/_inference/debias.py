"""De-biased log-odds slopes and their standard errors from one pilot, in standardised units."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from .._adjustment.residuals import Adjustment, Residuals
from .._core.typing import Array
from .exact import exact_tests, open_ended
from .intervals import SIDES, Z95, Slopes, intervals
from .pilot import Pilot
from .scale import LeftOut, exposures, scale_factors
from .scores import Clusters, column_scores
from .shape import shape_corrections
from .variance import welch_variance

# At 1 / 1.96 Fieller's interval has no end. The scale is bounded, so normal theory is cut off here.
MOST_RELATIVE_ERROR = 0.45


def debias(
    adjustment: Adjustment, pilot: Pilot, left_out: LeftOut | None, clusters: Clusters | None
) -> Slopes:
    """Test and estimate every column. Maximum likelihood needs no `left_out` scores.

    The test is ``T / sqrt(V)``. The estimate is T over its information, times a factor for the
    column's shape and over one for the common scale. Neither factor changes a test.
    """
    batches = adjustment.scan(partial(_measure, pilot, left_out, clusters), pilot.psi)
    moments, shape, exact, *exposed = _joined(batches, adjustment.columns.p)

    variance, dof = welch_variance(moments)
    statistic, information, gain = moments.statistic, moments.information, moments.gain
    del moments  # the largest thing held
    error = np.sqrt(variance) / information * shape.stretch
    estimate = statistic / information * shape.stretch
    factor, relative = np.ones(len(dof)), np.zeros(len(dof))
    if left_out:
        factor, relative = scale_factors(
            adjustment, pilot, left_out, clusters, exposed[0], variance, information
        )
    # A large slope is less certain than the test's error, which holds at zero, implies.
    spread = np.maximum(shape.variance, (error * gain) ** 2)
    excess = (spread - error**2) / (estimate**2 + 4 * spread)
    relative = np.sqrt(relative**2 + np.maximum(excess, shape.relative_variance))
    slopes = Slopes.plain(exact.limit(estimate / factor, error / factor, dof), error / factor, dof)
    slopes = slopes._replace(relative_error=np.minimum(relative, MOST_RELATIVE_ERROR))
    bent = np.flatnonzero((shape.reach > 1).any(axis=1))
    more = (shape.reach - 1) * (Z95 * np.sqrt(spread) / factor)[:, None]
    ends = intervals(slopes.take(bent), 0.05) + SIDES * more[bent]
    slopes.limits[bent] = np.where(more[bent] > 0, ends, np.nan)
    return slopes._replace(limits=open_ended(slopes.limits, exact.side))


def _measure(
    pilot: Pilot,
    left_out: LeftOut | None,
    clusters: Clusters | None,
    index: Array,
    residuals: Residuals,
    rows: Array,
) -> list[Any]:
    """Return all that the tests need to know of some columns."""
    exact = exact_tests(rows, pilot.y > 0)
    moments = column_scores(index, residuals, pilot, clusters, exact.side)
    found: list[Any] = [moments, shape_corrections(index, rows, moments, pilot, exact.side), exact]
    return found + ([exposures(index, residuals, pilot, left_out)] if left_out else [])


def _joined(batches: Iterable[tuple[Array, list[Any]]], p: int) -> list[Any]:
    """Join the batches' named tuples of arrays, in the columns' order."""
    joined: list[Any] = []
    for index, records in batches:
        joined = joined or [
            type(record)(*(np.empty((p, *f.shape[1:]), f.dtype) for f in record))
            for record in records
        ]
        for whole, record in zip(joined, records):
            for target, field in zip(whole, record):
                target[index] = field
    return joined
