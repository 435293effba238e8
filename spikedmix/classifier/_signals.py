"""The signals of the classifier's results: their table, their part of the report and their plot."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from .._base.model import lists_keywords
from .._core.checks import check_count, check_number, listing
from .._discovery.posterior import AGREED, sample_models
from .._discovery.sets import Draws
from .._plots import discoveries
from .._summary.report import Block, count_of

SHOWN = 10  # signals in a report


class SignalMethods:
    """What the classifier's results know of the few columns that carry the information."""

    @lists_keywords
    def signals(self: Any, fdr: float = 0.1, seed: int = 0) -> pd.DataFrame:
        """Return small sets of columns that each hold at least one with a non-zero slope.

        The members of a set can stand in for each other. The sets come from the posterior of a
        logistic model in which few columns matter, and are the same for every loss and penalty.
        The fit's `unpenalized` covariates and `groups` apply, and a factor is one candidate.

        Parameters
        ----------
        fdr : float
            The most that the sets' probabilities of being false may average.
        seed : int
            Seeds the sampler.

        Returns
        -------
        DataFrame
            A row for each set, the surest first: its likeliest member, the ``lead``; all its
            ``columns``, the likeliest first; their number, ``size``; its ``probability``; and the
            ``direction``, 1 if a larger lead favours the positive class and otherwise -1.
        """
        check_number("fdr", fdr, 0, 1, strict=True)
        draws = self._need_draws(check_count("seed", seed, 0))
        if draws.disagreement > AGREED:
            warnings.warn(
                "The sampler's chains did not agree, so the signals' probabilities are rough. "
                "Compare signals(seed=1).",
                ConvergenceWarning,
                stacklevel=3,
            )
        names, found = self._column_names[self._design.varying], draws.signals(fdr)
        columns = pd.Series([tuple(names[signal.columns]) for signal in found], dtype=object)
        return pd.DataFrame(
            {
                "lead": names[[signal.columns[0] for signal in found]],
                "columns": columns,
                "size": np.array([len(members) for members in columns], dtype=int),
                "probability": np.array([signal.hits.mean() for signal in found]),
                "direction": np.array([signal.direction for signal in found], dtype=int),
            }
        )

    @property
    def inclusion(self: Any) -> pd.Series:
        """Each column's posterior probability of a non-zero slope; NaN for a covariate."""
        return pd.Series(self._design.spread(self._need_draws(0).inclusion, 0), self._column_names)

    def _need_draws(self: Any, seed: int) -> Draws:
        return self._sample(seed) if seed or self._draws is None else self._draws

    def _sample(self: Any, seed: int) -> Draws:
        self.model._need_rows("Sampling the signals")
        return sample_models(self._study, seed)

    @cached_property
    def _draws(self: Any) -> Draws | None:
        """The default draws, unless the rows are gone."""
        return self.model._rows and self._sample(0)

    def plot_signals(self: Any, fdr: float = 0.1, ax: Any = None) -> Any:
        """Draw each column's `inclusion` along the columns, with each signal in its own colour.

        Parameters
        ----------
        fdr : float
            The false discovery rate of the signals.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return discoveries.plot_signals(self.inclusion.dropna(), named_sets(self.signals(fdr)), ax)


def named_sets(table: pd.DataFrame) -> list[tuple[list[Any], float, str]]:
    """Return each signal's columns, its probability and a short label."""
    classes = [f" ({label})" for label in table["class"]] if "class" in table else [""] * len(table)
    return [
        (
            list(columns),
            probability,
            f"{columns[0]}" + f" +{len(columns) - 1}" * (len(columns) > 1) + own,
        )
        for columns, probability, own in zip(table["columns"], table["probability"], classes)
    ]


def signal_block(table: pd.DataFrame) -> Block:
    """Return the report's table of the surest signals; of many classes, of each."""
    caption = "Signals: which few columns carry the information? "
    caption += f"{count_of(len(table), 'set').capitalize()} at FDR 0.1."
    many = "class" in table
    shown = table.groupby("class", observed=True).head(SHOWN // 3) if many else table[:SHOWN]
    rows = [
        (*own, lead, "+" if direction > 0 else "-", f"{chance:.2f}" if chance < 0.995 else ">0.99")
        + (size, listing(columns[1:], 3))
        for lead, columns, size, chance, direction, *own in shown.itertuples(index=False)
    ]
    first = "surest leads" if len(shown) < len(table) else "lead"
    headings = ["class"] * many + [first, "direction", "probability", "size", "could stand in"]
    return Block(rows, headings, (0, int(many), 4 + many), caption)
