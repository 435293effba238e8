"""A checked population, which remembers its last solution as a start for the next."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._core.checks import check_choice, check_number, check_size, checked_cholesky
from .._core.linalg import invert_lower
from .._core.typing import Array
from ..losses import Loss, as_loss
from ._coefficients import MonteCarlo, Route, Separable
from ._solver import FixedPoint, Setting, solve


class Population:
    """Two equally likely normal classes at -mu and mu, and the classifier to be fitted to them."""

    def __init__(
        self,
        mu: Any,
        cov: Any,
        loss: str | Loss,
        L1_wt: float,
        method: str,
        draws: int | None,
        seed: int,
    ) -> None:
        check_choice("method", method, ("auto", "monte_carlo"))
        self.names = getattr(mu, "index", None) if hasattr(mu, "iloc") else None
        if self.names is not None and hasattr(cov, "loc"):
            cov = cov.loc[self.names, self.names] if np.ndim(cov) == 2 else cov.loc[self.names]
        mu = np.asarray(mu, dtype=float)
        if mu.ndim != 1 or not np.isfinite(mu).all() or not mu.any():
            raise ValueError("mu must be a finite vector with one entry a column, not all zero.")
        p, norm = len(mu), float(np.linalg.norm(mu))
        if np.shape(cov) not in ((), (p,), (p, p)):
            raise ValueError(f"cov must be one variance, {p} variances or a {p} x {p} matrix.")
        if np.ndim(cov) == 2 or method == "monte_carlo":
            check_size("A dense covariance", p, p, "Give the variances alone, or fewer columns.")
        cov = np.asarray(cov, dtype=float)
        variances = np.diag(cov) if cov.ndim == 2 else np.broadcast_to(cov, p)
        if not np.all((variances > 0) & np.isfinite(variances)):
            raise ValueError("The variances in cov must be positive and finite.")
        diagonal = cov.ndim < 2 or np.count_nonzero(cov) == p
        if diagonal:
            self.solved, self.precision = mu / variances, 1 / variances
        else:
            root = checked_cholesky(cov)
            inverse = invert_lower(root)
            self.solved = inverse.T @ (inverse @ mu)
            self.precision = np.einsum("ij,ij->j", inverse, inverse)
        self.bayes_accuracy = float(ndtr(np.sqrt(mu @ self.solved)))
        self.unit = float(np.sqrt(variances.mean()))
        self.setting = Setting(as_loss(loss), p, norm, 1, 1, check_number("L1_wt", L1_wt, 0, 1))
        # The same marginal problem, without correlation, is solved first for a start.
        self._rough = Separable(variances, mu / norm)
        self.route: Route = self._rough
        if method == "monte_carlo" or (not diagonal and L1_wt > 0):
            count = (
                max(32, min(2000, 64_000 // p))
                if draws is None
                else int(check_number("draws", draws, 8))
            )
            if diagonal:
                cov, root = np.diag(variances), np.diag(np.sqrt(variances))
            self.route = MonteCarlo(cov, root, mu / norm, count, seed)
        elif not diagonal:
            values, vectors = np.linalg.eigh(cov)
            self.route = Separable(values, mu @ vectors / norm)
        self._last: tuple[Setting, Array, Array, Array] | None = None

    def typical_lam(self, nobs: float) -> float:
        """Return a penalty at which noise alone would admit a modest share of the columns."""
        setting = self.setting
        pull = (
            -float(setting.loss.derivative(np.zeros(1))[0]) * self.unit * np.sqrt(nobs / setting.p)
        )
        return pull if setting.L1_wt > 0.05 else pull * np.sqrt(setting.p) * self.unit

    def solve(self, nobs: float, lam: float) -> tuple[Setting, FixedPoint]:
        """Solve at one sample size and penalty."""
        setting = replace(
            self.setting, nobs=check_number("nobs", nobs, 1), lam=check_number("lam", lam, 0)
        )
        if lam == 0 and nobs <= setting.p:
            raise ValueError("With lam=0 the estimate exists only if nobs exceeds the columns.")
        rough, jacobian = self._solve_rough(setting)
        point, offset = rough, np.zeros(3)
        if self.route is not self._rough:
            offset = self._last[3] if self._last else offset
            point, _ = solve(setting, self.route, rough.state + offset, jacobian)
        self._last = (setting, rough.state, jacobian, point.state - rough.state)
        return setting, point

    def _solve_rough(self, setting: Setting) -> tuple[FixedPoint, Array]:
        """Walk to the wanted setting in short steps, from the last one or from an easy one."""
        if self._last:
            here, state = self._last[:2]
        else:
            here = replace(setting, lam=self.typical_lam(setting.nobs))
            ratio = setting.nobs / setting.p
            slope = -float(setting.loss.derivative(np.zeros(1))[0])
            zeta = 0.3 * slope * ratio
            state = np.log(
                np.array([0.7 * slope * ratio**0.5, 0.5 * slope * ratio * setting.mu_norm, 1])
                / zeta
            )
        floor = 1e-4 * self.typical_lam(setting.nobs)
        ends = np.log([[here.nobs, max(here.lam, floor)], [setting.nobs, max(setting.lam, floor)]])
        count = int(np.abs(ends[1] - ends[0]).max() / 0.7) + 2
        for nobs, lam in np.exp(np.linspace(ends[0], ends[1], count)[bool(self._last) : -1]):
            state = solve(replace(setting, nobs=nobs, lam=lam), self._rough, state)[0].state
        return solve(setting, self._rough, state)
