"""Pictures with one series for each class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.typing import Array
from .canvas import GREY, MARKERS, axes, colour, legend_above, literal


def plot_spectra(spectra: list[tuple[Any, Array, Array, Array]], ax: Any) -> Any:
    """Draw eigenvalues by rank; each entry is (class, values, white-noise values, spike places)."""
    ax = axes(ax, "Rank", "Eigenvalue")
    for at, (label, values, expected, spikes) in enumerate(spectra):
        rank, marker = np.arange(1, len(values) + 1), MARKERS[at % len(MARKERS)]
        bulk = np.delete(rank, spikes)
        ax.plot(bulk, expected[: len(bulk)], color=colour(at), lw=1)
        ax.plot(rank, values, marker, ms=2.5, color=colour(at), label=literal(label))
        ax.plot(rank[spikes], values[spikes], marker, ms=9, mfc="none", color=colour(at))
    ax.plot([], [], color=GREY, lw=1, label="Marchenko-Pastur law")
    ax.plot([], [], "o", ms=9, mfc="none", color=GREY, label="spike")
    ax.set_yscale("log")
    ax.legend(frameon=False)
    return ax.figure


def plot_points(
    points: Array, codes: Array, labels: Sequence[Any], names: list[str], ax: Any
) -> Any:
    """Scatter two columns of coordinates by class."""
    ax = axes(ax, literal(names[0]), literal(names[1]))
    size = float(np.clip(4000 / len(codes), 3, 24))
    for at, label in enumerate(labels):
        style = {
            "marker": MARKERS[at % len(MARKERS)],
            "alpha": 0.75,
            "lw": 0,
            "label": literal(label),
        }
        ax.scatter(*points[codes == at].T, size, colour(at), rasterized=len(codes) > 5000, **style)
    legend_above(ax, 4, markerscale=(24 / size) ** 0.5)
    return ax.figure


def plot_histograms(values: Array, codes: Array, labels: Sequence[Any], name: str, ax: Any) -> Any:
    """Draw a histogram of `values` for each class, with a line at zero."""
    ax = axes(ax, literal(name), "Rows")
    edges = np.histogram_bin_edges(values, int(np.clip(2 * np.sqrt(len(values)), 10, 50)))
    for at, label in enumerate(labels):
        counts = np.histogram(values[codes == at], edges)[0]
        ax.stairs(counts, edges, color=colour(at), fill=True, alpha=0.25)
        ax.stairs(
            counts, edges, color=colour(at), ls=("-", "--")[at % 2], lw=1.4, label=literal(label)
        )
    ax.axvline(0, color=GREY, lw=0.8)
    ax.legend(frameon=False)
    return ax.figure
