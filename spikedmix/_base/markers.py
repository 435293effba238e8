"""The markers of both models' results: their table, their part of the report and their plots."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .._core.checks import NoEstimateError, check_choice, check_count, check_number
from .._data.covariates import find_covariates
from .._discovery.markers import Markers, find_markers
from .._plots import discoveries
from .._summary.report import Block, number, p_value
from .model import lists_keywords
from .multiple import adjusted_pvalues

SHOWN = 5  # markers in a report


class MarkerMethods:
    """What both results know of the columns that differ between the classes."""

    @lists_keywords
    def markers(
        self: Any, fdr: float = 0.1, adjust: Any = None, factors: Any = 0, equal_var: bool = False
    ) -> pd.DataFrame:
        """Return the columns that differ between the classes, the most significant first.

        Each column is tested on its own, with variances that borrow strength from the other
        columns. The fit's `groups` apply, and cells that were filled are left out.

        Parameters
        ----------
        fdr : float
            The false discovery rate. 1 gives every column but the covariates.
        adjust : name or list of names, optional
            Covariates: columns or terms of the model, or other columns of its table. By default
            the fit's `unpenalized`; ``[]`` adjusts for none.
        factors : int or "auto"
            How many hidden factors to remove, such as batches that were not recorded.
        equal_var : bool
            Assume normal columns with one variance in all classes. This is limma's test.

        Returns
        -------
        DataFrame
            Each class's ``mean_<class>``, adjusted for the covariates; the t or F ``statistic``;
            ``pvalue`` and ``pvalue_adj``. Two classes add the ``difference`` of the second from
            the first, its ``std_err``, and the 95% limits ``ci_lower`` and ``ci_upper``. More
            classes add the one with the ``highest`` mean.
        """
        check_number("fdr", fdr, 0, 1)
        if equal_var not in (True, False):
            raise ValueError(f"equal_var must be True or False, not {equal_var!r}.")
        if isinstance(factors, str):
            check_choice("factors", factors, ("auto",), "a whole number")
        count = None if isinstance(factors, str) else check_count("factors", factors, 0)
        if adjust is None and count == 0 and not equal_var and self._markers:
            return self._marker_table(self._markers, fdr)
        return self._marker_table(self._find_markers(adjust, count, equal_var), fdr)

    def _find_markers(self: Any, adjust: Any, factors: int | None, equal_var: bool) -> Markers:
        rows, study = self.model._need_rows("Finding markers"), self._study
        free, others = study.free, np.empty((0, len(study.codes)))
        if adjust is not None:
            free, others = find_covariates(adjust, self._layout, rows)
        return find_markers(study, free, others, factors, equal_var)

    @cached_property
    def _markers(self: Any) -> Markers | None:
        """The default markers, unless the rows are gone or too few."""
        with suppress(NoEstimateError):
            return self.model._rows and self._find_markers(None, 0, False)
        return None

    def _marker_table(self: Any, found: Markers, fdr: float) -> pd.DataFrame:
        design, labels = self._design, self._layout.response.classes
        statistic, error, dof, pvalue = (
            design.spread(values, np.nan)
            for values in (found.statistic, found.error, found.dof, found.pvalue)
        )
        adjusted = adjusted_pvalues(pvalue)
        at = np.flatnonzero(design.spread(~found.free, True) if fdr == 1 else adjusted <= fdr)
        at = at[np.lexsort([-np.abs(statistic[at]), pvalue[at]])]
        means = design.spread(found.means.T, design.constants)[:, at]
        table = {f"mean_{label}": mean for label, mean in zip(labels, means)}
        tests = {"statistic": statistic[at], "pvalue": pvalue[at], "pvalue_adj": adjusted[at]}
        if len(labels) == 2:
            gap, reach = means[1] - means[0], _t_quantiles(dof[at]) * error[at]
            table |= {"difference": gap, "std_err": error[at], **tests}
            table |= {"ci_lower": gap - reach, "ci_upper": gap + reach}
        else:
            highest = np.where(np.isnan(pvalue[at]), -1, means.argmax(axis=0))
            table |= {"highest": pd.Categorical.from_codes(highest, self.classes), **tests}
        return pd.DataFrame(table, self._column_names[at])

    @cached_property
    def _column_names(self: Any) -> pd.Index:
        return pd.Index(self._design.names)

    def _marker_block(self: Any) -> list[Block]:
        """Return the report's table of the first markers."""
        if self._markers is None:
            return []
        table, labels = self.markers(), self._layout.response.classes
        caption = f"Markers: which columns differ between the classes? {len(table):,} at FDR 0.1."
        formats: dict[str, Any]
        if len(labels) == 2:
            formats = {"difference": number, "ci_lower": number, "ci_upper": number}
            headings = [f"{labels[1]} - {labels[0]}", "[0.025", "0.975]", "t"]
        else:
            formats, headings = {"highest": str}, ["highest in", "F"]
        formats |= {"statistic": "{:.3f}".format, "pvalue": p_value, "pvalue_adj": p_value}
        cells = [map(form, table[key].iloc[:SHOWN]) for key, form in formats.items()]
        return [
            Block(
                zip(table.index, *cells),
                [f"first {SHOWN}" * (len(table) > SHOWN), *headings, "P", "adj. P"],
                caption=caption,
            )
        ]

    def plot_volcano(self: Any, fdr: float = 0.1, ax: Any = None, **options: Any) -> Any:
        """Draw each column's p-value against its difference, with the markers coloured.

        With more than two classes, the difference is that of the highest class from the others.

        Parameters
        ----------
        fdr : float
            The false discovery rate of the markers.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        **options
            As in `markers`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        table, labels = self.markers(1, **options).dropna(subset="pvalue"), self.classes
        means = table.iloc[:, : len(labels)].to_numpy()
        gap, name = means[:, 1] - means[:, 0], f"Mean of {labels[1]} less mean of {labels[0]}"
        if len(labels) > 2:
            gap = (means.max(axis=1) - means.mean(axis=1)) * len(labels) / (len(labels) - 1)
            name = "Highest class's mean less the others'"
        found = table["pvalue_adj"].to_numpy() <= check_number("fdr", fdr, 0, 1, strict=True)
        highest = np.where(found, means.argmax(axis=1), -1)
        return discoveries.plot_volcano(gap, table["pvalue"], highest, labels, name, ax)

    def plot_heatmap(
        self: Any, top: int = 30, fdr: float = 0.1, ax: Any = None, **options: Any
    ) -> Any:
        """Draw the standardised values of the first markers, with the rows sorted by class.

        The classes take turns, so that each shows the markers that are highest in it.

        Parameters
        ----------
        top : int
            How many markers to draw.
        fdr : float
            Their false discovery rate.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        **options
            As in `markers`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        self.model._need_rows("Plotting the rows")
        table, study = self.markers(fdr, **options).dropna(subset="pvalue"), self._study
        highest = pd.Series(table.iloc[:, : len(self.classes)].to_numpy().argmax(axis=1))
        turns = highest.groupby(highest).cumcount().sort_values(kind="stable")
        chosen = highest[turns.index[: check_count("top", top, 1)]].sort_values(kind="stable").index
        at = self._column_names[self._design.varying].get_indexer(table.index[chosen])
        values = study.columns.take(at)
        if study.gaps is not None:
            values = np.where(study.gaps[at], np.nan, values)
        return discoveries.plot_heatmap(values, table.index[chosen], study.codes, self.classes, ax)


def _t_quantiles(dof: Any) -> Any:
    """Return Student's 97.5% points. They are slow to find, and smooth in 1 / dof."""
    known = dof[~np.isnan(dof)]
    if len(known) <= 128:
        return stdtrit(dof, 0.975)
    grid = np.linspace(1 / known.max(), 1 / known.min(), 128)
    return np.exp(np.interp(1 / dof, grid, np.log(stdtrit(1 / grid, 0.975))))
