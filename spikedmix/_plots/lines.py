"""Curves over a tuning parameter."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Array
from .canvas import GREY, axes, colour, legend_above, literal, log_x


def plot_path(path: pd.DataFrame, coef: pd.DataFrame, alpha: float, ax: Any) -> Any:
    """Draw coefficients against the penalty, with the tuning curve on a second axis."""
    ax = axes(ax, "Penalty alpha", "Penalised coefficient per SD")
    size = coef.iloc[int(np.argmin(np.abs(coef.index - alpha)))].abs()
    order = np.argsort(-size.to_numpy(), kind="stable")
    shown = coef[coef.index > 0]
    ax.plot(shown.index, shown.iloc[:, order[5:200]], color=GREY, lw=0.6, alpha=0.5)
    for rank, at in enumerate(order[:5]):
        ax.plot(shown.index, shown.iloc[:, at], color=colour(rank), label=literal(coef.columns[at]))
    if alpha > 0:
        ax.axvline(alpha, color="black", lw=0.8, ls=":", label="chosen alpha")
    log_x(ax)
    ax.invert_xaxis()
    twin = ax.twinx()
    twin.plot(shown.index, path["loss"][path["alpha"] > 0], "k--", lw=1.8)
    ax.plot([], [], "k--", lw=1.8, label="left-out loss")
    twin.set_ylabel("Left-out loss")
    twin.spines["top"].set_visible(False)
    legend_above(ax, 3, fontsize="small")
    return ax.figure


def plot_fisher(curves: list[tuple[str, Array, Array, float]], best: float, ax: Any) -> Any:
    """Draw the Fisher ratio as each gamma moves alone; a curve is (label, x, y, chosen x)."""
    ax = axes(ax, "gamma, with the others held fixed", "Fisher ratio")
    for at, (label, gammas, ratios, chosen) in enumerate(curves):
        ax.plot(gammas, ratios, color=colour(at), ls=("-", "--")[at % 2], label=literal(label))
        ax.plot(chosen, best, "o", color=colour(at))
    log_x(ax)
    ax.legend(frameon=False)
    return ax.figure


def plot_theory(frame: pd.DataFrame, column: str, label: str, limit: float | None, ax: Any) -> Any:
    """Draw a column against the penalty, a line a sample size, or against the sample size."""
    by_lam = frame["nobs"].duplicated().any()
    ax = axes(ax, "Penalty lambda" if by_lam else "Number of rows", label)
    lines = frame.groupby("nobs") if by_lam else [(None, frame)]
    for at, (nobs, part) in enumerate(lines):
        part = part.sort_values(x := "lam" if by_lam else "nobs")
        ax.plot(part[x], part[column], "o-", ms=3, color=colour(at), label=nobs and f"n = {nobs:g}")
    if limit is not None:
        ax.axhline(limit, color=GREY, ls="--", label="Bayes limit")
    if by_lam:
        log_x(ax)
    if by_lam or limit is not None:
        ax.legend(frameon=False)
    return ax.figure
