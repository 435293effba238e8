"""Pictures of signals and markers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Array
from .canvas import (
    GREY,
    MANY,
    MARKERS,
    axes,
    colour,
    column_axis,
    heights,
    legend_above,
    literal,
    name_points,
)


def plot_volcano(
    gap: Array, pvalues: pd.Series, highest: Array, labels: Sequence[Any], name: str, ax: Any
) -> Any:
    """Draw p-values against differences; `highest` is a marker's class, or -1 for the others."""
    ax, height = axes(ax, literal(name), r"$-\log_{10} p$"), heights(pvalues)
    style = {"lw": 0, "rasterized": len(gap) > MANY}
    ax.scatter(gap[highest < 0], height[highest < 0], 6, GREY, alpha=0.5, **style)
    for at in np.unique(highest[highest >= 0]):
        own, marker = highest == at, MARKERS[at % len(MARKERS)]
        label = f"highest in {literal(labels[at])} ({own.sum():,})"
        ax.scatter(gap[own], height[own], 12, colour(at), marker=marker, label=label, **style)
    ax.set_ylim(0, 1.08 * height.max(initial=1))
    name_points(ax, gap[highest >= 0], height[highest >= 0], pvalues.index[highest >= 0])
    if np.any(highest >= 0):
        legend_above(ax)
    return ax.figure


def plot_heatmap(
    values: Array, names: Sequence[Any], codes: Array, labels: Sequence[Any], ax: Any
) -> Any:
    """Draw standardised columns across the rows, which are sorted by class."""
    ax = axes(ax, "Rows, by class", "", 1.6 + 0.15 * max(len(values), 8))
    ends = np.bincount(codes).cumsum()
    ax.set_xticks(ends - np.bincount(codes) / 2 - 0.5, map(literal, labels))
    ax.set_yticks(range(len(names)), map(literal, names), fontsize="x-small")
    if not len(values):
        ax.set_title("No column is a marker")
        return ax.figure
    ax.set_facecolor(GREY)
    ordered = values[:, np.argsort(codes, kind="stable")]
    image = ax.imshow(ordered, "RdBu_r", aspect="auto", interpolation="nearest", vmin=-3, vmax=3)
    ax.vlines(ends[:-1] - 0.5, -0.5, len(values) - 0.5, "black", lw=1)
    ax.figure.colorbar(image, ax=ax, label="Standard deviations", shrink=0.7)
    return ax.figure


def plot_signals(inclusion: pd.Series, sets: list[tuple[list[Any], float, str]], ax: Any) -> Any:
    """Draw each column's probability; a set is (its columns, its probability, its label)."""
    place, name = column_axis(inclusion.index)
    ax, values = axes(ax, name, "Probability of a non-zero slope"), inclusion.to_numpy()
    ax.scatter(place, values, 6, GREY, lw=0, rasterized=len(values) > MANY)
    leads = inclusion.index.get_indexer([columns[0] for columns, _, _ in sets])
    for rank, (columns, probability, _) in enumerate(sets):
        at, marker = inclusion.index.get_indexer(columns), MARKERS[rank % len(MARKERS)]
        ax.vlines(place[at[0]], 0, probability, colour(rank), lw=0.8)
        ax.scatter(place[at], values[at], 22, colour(rank), marker=marker, lw=0, zorder=3)
        ax.scatter(place[at[0]], probability, 70, "none", marker=marker, edgecolors=colour(rank))
    ax.set_ylim(-0.02, 1.12)
    name_points(ax, place[leads], np.array([p for _, p, _ in sets]), [text for *_, text in sets])
    ax.plot([], [], "o", ms=4, color=GREY, label="a column")
    ax.plot([], [], "o", ms=8, mfc="none", color=GREY, label="its whole signal")
    legend_above(ax)
    return ax.figure
