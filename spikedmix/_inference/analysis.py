"""The whole method, from the columns to a test of each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from .._adjustment.choose import Survey
from .._adjustment.gaps import Observed
from .._adjustment.residuals import Adjustment, AllColumns, Neighbourhoods, Shrunk
from .._core.typing import Array
from .._solvers.leave_out import leave_out
from .._solvers.path import Path
from .._solvers.problem import Problem
from .debias import debias
from .intervals import Slopes
from .pilot import FINENESS, Pilot, fit_pilot, good_enough, least_penalty, tuned_penalty
from .scale import LeftOut
from .scores import Clusters

# Effective rows a column. Near the first, maximum likelihood ceases to exist; from the second, the
# first-order correction removes its bias.
SCARCE, PLENTIFUL = 3.0, 6.0


@dataclass(frozen=True)
class Start:
    """A pilot with the adjustment that suits it, and their `weight` in the result."""

    weight: float
    pilot: Pilot
    adjustment: Adjustment

    def on_observed(self, gaps: Array, neighbours: Array) -> Start:
        """Return the start with tests that pass over the filled cells."""
        pilot, plentiful = self.pilot, self.pilot.step is not None
        weights = pilot.curvature if plentiful else np.ones(len(pilot.y))
        observed = Observed(
            self.adjustment,
            gaps,
            neighbours,
            pilot.classes,
            pilot.solution.dual,
            weights,
            not plentiful,
        )
        return replace(self, adjustment=observed)


@dataclass(frozen=True)
class Analysis:
    """One or two `starts`. `leads` names the column that stands for each near copy."""

    problem: Problem
    starts: list[Start]
    clusters: Clusters | None
    leads: Array
    method: str

    @classmethod
    def prepare(
        cls,
        path: Path,
        survey: Survey,
        groups: Array | None,
        closures: Array,
        cov: str | Adjustment,
        gaps: Array | None,
    ) -> Analysis:
        """Choose the starts, given the tuning `path` of the `pilot_problem`.

        With few rows a column it is the tuned pilot, and with many the unpenalised one. Between
        `SCARCE` and `PLENTIFUL` the weight passes gradually from one to the other.
        """
        problem = path.space.whole
        columns, codes, free = problem.columns, (problem.y > 0).astype(int), problem.penalty.free
        rows, own = survey.effective_rows, np.arange(columns.p)
        clusters = None if groups is None else Clusters(groups, rows)
        if isinstance(cov, Adjustment):
            pilot = fit_pilot(path, tuned_penalty(path), own < 0, closures)
            return cls(problem, [Start(1, pilot, cov)], clusters, own, "known")
        size = (
            np.interp(good_enough(path), np.arange(len(path.sizes)), path.sizes) * rows / columns.n
        )
        grade = np.interp(np.log(size / columns.p), np.log([SCARCE, PLENTIFUL]), [0, cov == "auto"])
        plenty = round(grade * FINENESS) / FINENESS
        structure = survey.structure(plenty < 1, cov != "spiked")
        sparse = Neighbourhoods(columns, codes, structure.factors, structure.neighbours, free)
        leads = structure.leads
        if clusters:
            clusters = replace(clusters, factors=sparse.factors)
        starts, copies, method = [], leads != own, "neighbours" if cov == "auto" else cov
        if plenty < 1:
            adjustment: Adjustment = sparse
            if cov == "sample":
                adjustment = AllColumns(columns, codes, closures, copies)
            elif cov == "auto" and rows > columns.p + 2:
                full = AllColumns(columns, codes, closures, copies)
                adjustment, method = Shrunk(sparse, full, rows), "shrunk"
            pilot = fit_pilot(path, tuned_penalty(path), copies, closures)
            starts.append(Start(1 - plenty, pilot, adjustment))
        if plenty > 0:
            pilot = fit_pilot(path, least_penalty(path), copies, closures)
            full = AllColumns(columns, 0 * codes, closures, copies, pilot.curvature)
            starts.append(Start(plenty, replace(pilot, step=full.solve(pilot.psi)), full))
        if gaps is not None:
            starts = [start.on_observed(gaps, structure.neighbours) for start in starts]
        return cls(problem, starts, clusters, leads, "likelihood" if plenty == 1 else method)

    def slopes(self) -> Slopes:
        """Test and estimate every column."""
        parts = [
            debias(s.adjustment, s.pilot, self._left_out(s.pilot), self.clusters)
            for s in self.starts
        ]
        if len(parts) == 1:
            return parts[0]
        correlation = np.corrcoef([start.pilot.psi for start in self.starts])[0, 1]
        return parts[0].blend(parts[1], self.starts[1].weight, correlation)

    def _left_out(self, pilot: Pilot) -> LeftOut | None:
        if pilot.step is not None:
            return None
        groups = self.clusters.groups if self.clusters else None
        margin = leave_out(self.problem, pilot.solution, groups).margin
        return LeftOut.calibrate(pilot.y * margin, pilot.y > 0)

    def intercept(self, slopes: Array) -> tuple[float, float, float]:
        """Return the intercept in the data's units, with its error and dof, for plentiful rows."""
        columns, share = self.problem.columns, np.mean(self.problem.y > 0)
        slopes = np.where(self.leads == np.arange(columns.p), slopes, 0)
        score = columns.combine(slopes)
        reach = np.abs(score).max() + abs(logit(share)) + 1
        level = brentq(lambda b: expit(b + score).mean() - share, -reach, reach)
        influence = self.influence(np.array([-1]))
        dof = influence.shape[1] - 1 if self.clusters else np.inf
        error = np.linalg.norm(influence) * np.sqrt(1 + 1 / dof)
        return level - slopes @ (columns.mean / columns.scale), float(error), dof

    def influence(self, index: Array) -> Array:
        """Return rows whose cosines are the correlations of the chosen estimates.

        The index -1 is the intercept, whose row has the length of its standard error.
        """
        start = max(self.starts, key=lambda start: start.weight)
        pilot, adjustment, columns = start.pilot, start.adjustment, self.problem.columns
        residuals, dual = adjustment.residuals(np.maximum(index, 0), pilot.psi), pilot.solution.dual
        means = residuals.values @ (pilot.classes * dual[:, None]) / (dual @ pilot.classes)
        rows = residuals.values - means @ pilot.classes.T
        weights = np.broadcast_to(residuals.weights, rows.shape).copy()
        if np.any(index < 0) and isinstance(adjustment, AllColumns):
            total = pilot.curvature.sum()
            offsets = columns.mean / columns.scale + columns.dot(pilot.curvature) / total
            rows[index < 0], weights[index < 0] = 1 / total - adjustment.apply(offsets), pilot.psi
        if self.clusters is None:
            return rows * np.sqrt(pilot.curvature)
        return self.clusters.sums(rows * weights)
