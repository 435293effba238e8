"""Axes and colours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Array

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>P"
GREY = "#808080"
MANY = 5000  # beyond this, points are rasterised to keep vector files small
NAMED = 8  # points at most


def colour(index: int) -> str:
    """Return the colour of a series."""
    return COLOURS[index % len(COLOURS)]


def literal(name: Any) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    text = str(name).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def axes(ax: Any, xlabel: str, ylabel: str, height: float = 4.2) -> Any:
    """Label the given axes, or new ones."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("Plots need matplotlib: pip install matplotlib.") from error
        ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend_above(ax: Any, ncols: int = 2, **options: Any) -> None:
    """Put the legend where its symbols cannot be taken for data."""
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=ncols, frameon=False, **options)


def heights(pvalues: pd.Series) -> Array:
    """Return minus the decimal logarithm of p-values."""
    return -np.log10(np.maximum(pvalues.to_numpy(), 1e-300))


def column_axis(names: pd.Index) -> tuple[Array, str]:
    """Return where to draw each column, and what that means.

    Names that are numbers in order, such as wavenumbers, are the axis. The few covariates among
    them lie just before its start.
    """
    values = pd.to_numeric(pd.Series(names.astype(str)), errors="coerce").to_numpy(dtype=float)
    known = np.isfinite(values)
    steps = np.diff(values[known])
    if known.mean() < 0.8 or not len(steps) or not (np.all(steps > 0) or np.all(steps < 0)):
        return np.arange(1, len(names) + 1), "Column"
    before = values[known].min() - np.ptp(values[known]) / 50 * np.cumsum(~known)
    return np.where(known, values, before), "Column name"


def name_points(ax: Any, x: Array, y: Array, names: Sequence[Any]) -> None:
    """Label the highest points, passing over any whose label would cover a point or a label."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    across, up = (x - left) / (right - left), (y - bottom) / (top - bottom)
    boxes: list[tuple[float, float, float]] = []
    for at in np.argsort(-y, kind="stable")[: 5 * NAMED]:
        text = literal(names[at])
        width = 0.02 + 6.5 * len(text) / (ax.bbox.width / ax.figure.dpi * 72)
        side = 1 if across[at] + width < 1 else -1
        low, high = sorted([across[at], across[at] + side * width])
        covered = (low + 0.01 < across) & (across < high) & (np.abs(up - up[at] - 0.05) < 0.02)
        taken = any(low < b and a < high and abs(level - up[at]) < 0.05 for a, b, level in boxes)
        if len(boxes) < NAMED and not taken and not covered.any():
            boxes.append((low, high, up[at]))
            align = {"ha": "left" if side > 0 else "right", "va": "bottom", "fontsize": "small"}
            line = {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "relpos": (1.0 * (side < 0), 0)}
            ax.annotate(text, (x[at], y[at]), (7 * side, 8), "data", "offset points", line, **align)


def log_x(ax: Any) -> None:
    """Make the x axis logarithmic, with labels that do not collide on a short range."""
    from matplotlib import ticker

    ax.set_xscale("log")
    low, high = sorted(ax.get_xlim())
    if high < 300 * low:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
