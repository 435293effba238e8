"""The plot methods of the classifier's results."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtri

from .._core.checks import check_count, check_number
from .._plots import coefficients, lines


class ClassifierPlots:
    """Each method draws on `ax`, or on new axes, and returns the figure."""

    def plot_forest(self: Any, top: int = 15, alpha: float = 0.05, ax: Any = None) -> Any:
        """Draw the coefficients that the report shows, with their intervals.

        Those that `select` returns come first. Those that the classifier merely leans on are grey:
        their intervals do not allow for their having been picked. They are
        per standard deviation if the columns' spreads differ more than tenfold.

        Parameters
        ----------
        top : int
            How many to draw.
        alpha : float
            The significance level of the intervals.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        scale = self._series(np.append(1, self._predictor.scale))[
            self._forest(top, alpha, False).index
        ]
        per_sd = bool(scale.max() > 10 * scale.min())
        return coefficients.plot_forest(
            self._forest(top, alpha, per_sd), "SD" if per_sd else "unit", alpha, ax
        )

    def _forest(self: Any, top: int, alpha: float, per_sd: bool) -> Any:
        few = len(self._names) - 1 <= check_count("top", top, 1)
        rows = self._ranked(np.arange(1, len(self._names))) if few else self._leading()
        rows = rows[self.params.notna().to_numpy()[rows]][:top]
        table, scale = self._table(alpha, rows), self._series(np.append(1, self._predictor.scale))
        table[["coef", "ci_lower", "ci_upper"]] *= scale.to_numpy()[rows, None] if per_sd else 1
        return table

    def plot_manhattan(self: Any, fdr: float = 0.1, ax: Any = None) -> Any:
        """Draw every column's p-value, with those that `select` keeps marked.

        Parameters
        ----------
        fdr : float
            The false discovery rate at which the line is drawn.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        adjusted = self._adjusted[1:]
        pvalues = self._series(self._pvalues).iloc[1:].where(np.isfinite(adjusted))
        selected = adjusted <= check_number("fdr", fdr, 0, 1, strict=True)
        return coefficients.plot_manhattan(pvalues, selected, fdr, ax)

    def plot_qq(self: Any, ax: Any = None) -> Any:
        """Draw the z values against the normal law, as a check of calibration.

        Where most columns have no effect, the middle of the plot should follow the line.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return coefficients.plot_qq(self._z(), ax)

    def _z(self: Any) -> Any:
        z = -np.sign(self.params) * ndtri(np.maximum(self.pvalues, 1e-300) / 2)
        if z.iloc[1:].isna().all():
            raise ValueError("No column has a test, so there is nothing to draw. See untested.")
        return z.iloc[1:].dropna().to_numpy()

    def plot_path(self: Any, ax: Any = None) -> Any:
        """Draw the standardised coefficients and the left-out loss against the penalty.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        scale = self._predictor.scale[self._predictor.path.entered]
        return lines.plot_path(self.path, self.path_params * scale, self.alpha, ax)
