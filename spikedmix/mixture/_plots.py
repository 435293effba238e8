"""The plot methods of the mixture's results."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.linalg import center_within, whitener, with_first_class
from .._discriminant.fisher import REACH, FisherProblem
from .._plots import classes, lines
from .._spectral.decomposition import Decomposition
from .._spectral.laws import bulk_quantiles


class MixturePlots:
    """Each method draws on `ax`, or on new axes, and returns the figure."""

    def plot_spectrum(self: Any, ax: Any = None) -> Any:
        """Draw each class's eigenvalues against the Marchenko-Pastur law, with spikes ringed.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        spectra = []
        for label, summary in zip(self.classes, self._description.classes):
            spectrum, spikes = summary.spectrum, summary.fit.spikes
            count, dof = len(spectrum.values) - len(spikes.sizes), spectrum.dof - spikes.upper
            law = bulk_quantiles(
                1 - (np.arange(count) + 0.5) / count, spikes.ratio * spectrum.dof / dof
            )
            expected = law * spikes.sigma2 * dof / spectrum.dof
            places = spectrum.positions(spikes.upper, spikes.lower)
            spectra.append((label, spectrum.values[: spectrum.rank], expected, places))
        return classes.plot_spectra(spectra, ax)

    def plot_fisher(self: Any, ax: Any = None) -> Any:
        """Draw SR-QDA's Fisher ratio as each gamma moves away from its chosen value.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        fits = [summary.fit for summary in self._description.classes]
        problem, gamma = FisherProblem(fits, len(fits[0].mean)), self._description.gamma
        curves = []
        for k, side in np.argwhere(~np.isnan(gamma)):
            odds = np.exp(np.linspace(-REACH, REACH, 120))
            grid = (odds / (1 + odds) if side else odds) / problem.largest[k, side]
            ratios, moved = [], gamma.copy()
            for moved[k, side] in grid:
                ratios.append(problem.ratio(problem.weights(moved)))
            label = f"{self.classes[k]}, {('upper', 'lower')[side]}"
            curves.append((label, grid, np.array(ratios), gamma[k, side]))
        if not curves:
            raise ValueError("No class has a spike, so there is no gamma to plot.")
        return lines.plot_fisher(curves, self.fisher_ratio, ax)

    def plot_spike_scores(self: Any, x: Any = None, y: Any = None, ax: Any = None) -> Any:
        """Draw the training rows in the coordinates of two spikes.

        Parameters
        ----------
        x, y : tuple, optional
            Spikes as (class, j). By default, the leading spike of the first two classes.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        codes, scores = self.model._need_rows("Plotting the rows").codes, self.spike_scores()
        spikes = sorted(scores.columns, key=lambda spike: (spike[1] < 0, abs(spike[1])))
        if len(spikes) < 2:
            raise ValueError("This plot needs two spikes. Ask for them with fit(n_spikes=...).")
        others = iter(spike for spike in spikes if spike not in (x, y))
        chosen = [x or next(others), y or next(others)]
        if not set(chosen) <= set(spikes):
            raise ValueError(f"x and y must be among the spikes {spikes}.")
        names = [f"Spike {j} of class {label}" for label, j in chosen]
        return classes.plot_points(scores[chosen].to_numpy(), codes, self.classes, names, ax)

    def plot_discriminant(self: Any, ax: Any = None) -> Any:
        """Draw the rows in the two directions that tell the classes apart best.

        The coordinates come from out-of-fold log-odds, since on wide data any labels can be
        separated by a fit that has seen them. Two classes have one such direction, which is drawn
        against the first principal component.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        logs, study = np.log(self.performance().predictions.to_numpy().T + 1e-300), self._study
        if len(logs) == 2:
            root = study.columns.root(np.ones(study.columns.p))
            first = Decomposition(root - root.mean(axis=0), len(root) - 1).scores(np.arange(1))
            points = np.column_stack([logs[1] - logs[0], first])
            names = [f"Out-of-fold log-odds of {self.classes[1]}", "First principal component"]
        else:
            logs = logs[1:] - logs[0]
            within = center_within(logs, study.codes)
            white = whitener(np.cov(within)) @ (logs - logs.mean(axis=1, keepdims=True))
            points = white.T @ np.linalg.eigh(np.cov(white))[1][:, [-1, -2]]
            names = ["First discriminant, out of fold", "Second discriminant, out of fold"]
        return classes.plot_points(points, study.codes, self.classes, names, ax)

    def plot_scores(self: Any, ax: Any = None) -> Any:
        """Draw the out-of-fold log-odds of the rows of each class.

        With more than two classes, the log-odds are of a row's own class against its best rival.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.figure.Figure
        """
        log_odds, codes = self._held_out
        values, name = log_odds[0], f"Out-of-fold log-odds of {self.classes[1]}"
        if len(log_odds) > 1:
            full = with_first_class(log_odds)
            own = np.arange(len(full))[:, None] == codes
            values = full.T[own.T] - np.where(own, -np.inf, full).max(axis=0)
            name = "Out-of-fold log-odds, true class against best rival"
        return classes.plot_histograms(values, codes, self.classes, name, ax)
