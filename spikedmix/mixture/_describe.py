"""The spiked model of each class, with its errors and tests. Arrays only."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._core.linalg import row_dots
from .._core.typing import Array
from .._core.welch import welch_f
from .._discriminant.classes import ClassData
from .._discriminant.families import Counts, feasible, fit_class
from .._discriminant.moments import ClassFit
from .._spectral.decomposition import Decomposition, Spectrum
from .._spectral.laws import tracy_widom_sf
from .._spectral.rank import (
    automatic_counts,
    bema_count,
    bulk_spread,
    edge_statistic,
    tracy_widom_counts,
)
from .._spectral.rows import Independent, evened, outside_lengths, tail_variance
from .._spectral.spikes import log_errors

COUNTERS = {
    "auto": automatic_counts,
    "tw": tracy_widom_counts,
    "bema": lambda spectrum: (bema_count(spectrum), 0),
}


@dataclass(frozen=True)
class ClassSummary:
    """A class's fit and spectrum, with the log-scale errors and p-values of its estimates."""

    fit: ClassFit
    spectrum: Spectrum
    noise_error: float
    spike_errors: Array
    pvalues: Array
    dof: float


@dataclass(frozen=True)
class Description:
    """The spiked model of every class, in the data's own units, and SR-QDA's gammas.

    `equal_noise` holds the F statistic for equal noise variances, and its second dof.
    """

    classes: list[ClassSummary]
    gamma: Array
    optimised: bool
    fisher_ratio: float
    priors: Array
    equal_noise: Array


def count_spikes(part: Decomposition, wanted: str | Counts) -> Counts:
    """Count by a rule, or take the given counts. The default does not count a few long rows."""
    spectrum = part.spectrum
    if not isinstance(wanted, str):
        return feasible(spectrum, wanted)
    if spectrum.rank < 2:
        return 0, 0
    counts = COUNTERS[wanted](spectrum)
    if wanted == "auto" and counts[0] and (even := evened(part, counts[0])) is not spectrum:
        upper, lower = automatic_counts(even)
        counts = feasible(spectrum, (min(counts[0], upper), lower))
    return counts


def summarise(rows: Independent, plain: ClassFit, counts: Counts, unit: float) -> ClassSummary:
    """Describe one class. `plain` takes its rows as independent; `unit` is the mean variance."""
    fit, spectrum = plain, rows.part.spectrum
    if rows.groups is not None:
        fit = fit_class(rows.part, plain.count, plain.mean, counts, unit)
        fit = replace(fit, spikes=rows.in_original_units(fit.spikes, fit.directions))
    spikes, scores = fit.spikes, rows.centred @ fit.directions.T
    outside = np.maximum(row_dots(rows.centred, rows.centred) - row_dots(scores, scores), 1e-300)
    errors = log_errors(spikes, spectrum.dof, scores, outside, tail_variance(outside), rows.groups)
    statistics = [edge_statistic(spectrum, j, 0, below=False) for j in range(spikes.upper)]
    statistics += [
        edge_statistic(spectrum, spikes.upper, j, below=True) for j in range(spikes.lower)
    ]
    dof = spectrum.dof if rows.groups is None else max(rows.groups.max(), 1)
    return ClassSummary(fit, spectrum, *errors, tracy_widom_sf(np.array(statistics)), dof)


def equal_noise_test(data: ClassData, classes: list[ClassSummary], groups: Array | None) -> Array:
    """Return Welch's F and its second dof, for the rows' log squared lengths outside the spikes.

    The same pooled directions are removed from every class, so like is compared with like however
    the classes differ in size, and however far the noise is from white.
    """
    order = np.argsort(data.codes, kind="stable")
    codes, pooled = data.codes[order], data.pooled
    uppers, rank = [c.fit.spikes.upper for c in classes], pooled.spectrum.rank
    count = max(min(sum(uppers), max(*uppers, rank // 2), rank - 1), 0)
    outside, leverage = outside_lengths(pooled, count)
    logs = np.log(outside / np.maximum(1 - leverage - 1 / data.counts[codes], 1e-3))
    means, variances, dofs = np.empty((3, len(classes)))
    for code, summary in enumerate(classes):
        own, spikes = logs[codes == code], summary.fit.spikes
        units = np.arange(len(own)) if groups is None else groups[order][codes == code]
        sums = np.bincount(np.unique(units, return_inverse=True)[1], own - own.mean())
        dofs[code] = max(len(sums) - 1, 1)
        variances[code] = sums @ sums / len(own) ** 2 * len(sums) / dofs[code] + 1e-24
        # Lower spikes shorten the rows, where they are not merely the tail of uneven noise.
        lacking = spikes.sizes[spikes.upper :].sum() * bulk_spread(summary.spectrum, spikes)[1]
        means[code] = own.mean() - np.log1p(max(lacking / (data.dim - count), -0.9))
    # A small class's own variance is often too low when the lengths are skewed.
    pooled_variance = np.average(variances * data.counts, weights=dofs)
    return welch_f(means, np.maximum(variances, pooled_variance / data.counts), dofs)
