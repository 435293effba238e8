"""Pictures of many tests at once."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri

from .._core.typing import Array
from .canvas import (
    GREY,
    MANY,
    axes,
    colour,
    column_axis,
    heights,
    legend_above,
    literal,
    name_points,
)


def plot_forest(table: pd.DataFrame, unit: str, alpha: float, ax: Any) -> Any:
    """Draw coefficients with their intervals, the first at the top; those not selected are grey."""
    found = table["pvalue_adj"].to_numpy() <= 0.1
    ax = axes(
        ax, f"Log-odds per {unit}, with {1 - alpha:.0%} interval", "", 1.7 + 0.25 * len(table)
    )
    place = np.arange(len(table))[::-1]
    ax.axvline(0, color=GREY, lw=0.8)
    ends = table[["ci_lower", "ci_upper"]].to_numpy()
    shown = np.append(table["coef"], [0, *ends[np.isfinite(ends)]])
    edges = np.array([shown.min(), shown.max()]) + 0.05 * np.ptp(shown) * np.array([-1, 1])
    inks = np.where(found, colour(0), GREY)
    ax.hlines(place, *np.clip(ends, *edges).T, color=inks)
    for side, arrow in enumerate("<>"):  # an open end runs to the edge
        rows = np.isinf(ends[:, side])
        ax.scatter(np.full(rows.sum(), edges[side]), place[rows], c=inks[rows], marker=arrow)
    for rows, fill, text in (
        (found, colour(0), "selected at FDR 0.1"),
        (~found, "white", "not selected"),
    ):
        if rows.any():
            style = {"color": inks[rows][0], "mfc": fill, "label": text}
            ax.plot(table["coef"][rows], place[rows], "o", **style)
    if len(table):
        legend_above(ax)
    else:
        ax.set_title("No column is selected, and the classifier uses none")
    ax.set_yticks(place, map(literal, table.index))
    return ax.figure


def plot_manhattan(pvalues: pd.Series, selected: Array, fdr: float, ax: Any) -> Any:
    """Draw each column's p-value in column order, with the cut that controls the FDR."""
    place, name = column_axis(pvalues.index)
    ax, height = axes(ax, name, r"$-\log_{10} p$"), heights(pvalues)
    size = 14 if len(height) < 500 else 5
    ax.scatter(place[~selected], height[~selected], size, GREY, lw=0, rasterized=len(height) > MANY)
    ax.scatter(place[selected], height[selected], 24, colour(1), marker="^", lw=0)
    cut = fdr * max(selected.sum(), 1) / max(np.isfinite(height).sum(), 1)
    ax.axhline(-np.log10(cut), color=colour(0), ls="--", lw=1, label=f"FDR {fdr:g}")
    ax.set_ylim(bottom=0)
    name_points(ax, place[selected], height[selected], pvalues.index[selected])
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return ax.figure


def plot_qq(z: Array, ax: Any) -> Any:
    """Draw sorted z values against normal quantiles, with a pointwise 95% band."""
    ax = axes(ax, "Expected z if no column has an effect", "Observed z")
    rank = np.arange(1, len(z) + 1)
    expected = ndtri((rank - 0.5) / len(z))
    some = np.unique(np.searchsorted(expected, np.linspace(expected[0], expected[-1], 80)))
    band = [ndtri(betaincinv(rank[some], len(z) + 1 - rank[some], q)) for q in (0.025, 0.975)]
    ax.fill_between(expected[some], *band, color=GREY, alpha=0.25, lw=0, label="95% band")
    ax.axline((0, 0), slope=1, color=GREY, lw=0.8)
    ax.scatter(expected, np.sort(z), 10, colour(0), lw=0, rasterized=len(z) > MANY)
    ax.legend(frameon=False)
    return ax.figure
