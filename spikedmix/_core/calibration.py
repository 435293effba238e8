"""Turning scores into probabilities, for many candidate rules at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .linalg import row_dots
from .typing import Array


@dataclass(frozen=True)
class Calibration:
    """For each candidate: non-negative slopes, intercepts against class 0, and each row's loss."""

    slopes: Array
    intercepts: Array
    losses: Array


def calibrate(
    scores: Array,
    codes: Array,
    intercepts: Array | None = None,
    repeats: int = 1,
    weights: Array | None = None,
) -> Calibration:
    """Fit a multinomial logistic model to each candidate's scores, by projected Newton steps.

    `scores` has axes (candidate, feature, class, row), with every class but the first given as its
    difference from the first. Platt's targets keep the slopes finite on separable scores; they
    count each row once, though it may stand `repeats` times. The `intercepts` are fitted unless
    they are given.
    """
    count, features, others, _ = scores.shape
    sizes = np.bincount(codes, minlength=others + 1)
    doubt = 1 / (sizes[codes] / repeats + 2)
    share = np.where(codes == np.arange(others + 1)[:, None], 0, sizes[:, None] + 1e-9)
    targets = np.where(share == 0, 1 - doubt, doubt * share / share.sum(axis=0))[1:]
    weights = np.ones(len(codes)) if weights is None else weights
    spread = np.sqrt((scores**2).mean(axis=(2, 3))) + 1e-12
    scores = scores / spread[:, :, None, None]
    theta = np.zeros((count, features + others))
    theta[:, features:] = frequency_odds(sizes) if intercepts is None else intercepts
    free = theta.shape[1] if intercepts is None else features

    def evaluate(x: Array, at: Array) -> tuple[Array, Array]:
        logits = np.einsum("bf,bfkn->bkn", at[:, :features], x) + at[:, features:, None]
        top = np.maximum(logits.max(axis=1), 0)
        odds = np.exp(logits - top[:, None])
        total = odds.sum(axis=1) + np.exp(-top)
        return odds / total[:, None], weights * (
            np.log(total) + top - (logits * targets).sum(axis=1)
        )

    prob, losses = evaluate(scores, theta)
    active, length, diagonal = np.arange(count), np.ones(count), np.arange(free)
    for _ in range(60):
        x, p = scores[active], prob[active]
        gradient, hessian = _derivatives(x, p, targets * weights, weights, intercepts is None)
        held = (theta[active, :free] <= 0) & (gradient > 0)
        held[:, features:] = False
        gradient[held] = 0
        hessian *= ~held[:, :, None] & ~held[:, None]
        hessian[:, diagonal, diagonal] += held + 1e-8
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        trial = theta[active]
        trial[:, :free] -= length[active, None] * step
        trial[:, :features] = np.maximum(trial[:, :features], 0)
        trial_prob, trial_losses = evaluate(x, trial)
        better = trial_losses.sum(axis=1) <= losses[active].sum(axis=1)
        moved = active[better]
        theta[moved], prob[moved], losses[moved] = (
            part[better] for part in (trial, trial_prob, trial_losses)
        )
        length[active] = np.where(better, 1, length[active] / 4)
        active = active[row_dots(step, gradient) * length[active] > 1e-3]
        if not len(active):
            break
    return Calibration(theta[:, :features] / spread, theta[:, features:], losses)


def frequency_odds(sizes: Array) -> Array:
    """Return the log-odds of each class against the first, from their sizes."""
    return np.log((sizes[1:] + 0.5) / (sizes[0] + 0.5))


def _derivatives(
    x: Array, prob: Array, targets: Array, weights: Array, intercepts: bool
) -> tuple[Array, Array]:
    count, features, others, _ = x.shape
    weighted = x * prob[:, None]
    mean = np.concatenate([weighted.sum(axis=2), prob[:, : others * intercepts]], axis=1)
    hessian = -(mean * weights) @ mean.swapaxes(1, 2)
    weighted *= weights
    flat = x.reshape(count, features, -1)
    hessian[:, :features, :features] += weighted.reshape(flat.shape) @ flat.swapaxes(1, 2)
    if not intercepts:
        return mean @ weights - flat @ targets.ravel(), hessian
    cross = weighted.sum(axis=3)
    hessian[:, :features, features:] += cross
    hessian[:, features:, :features] += cross.swapaxes(1, 2)
    hessian[:, features:, features:] += (prob @ weights)[..., None] * np.eye(others)
    observed = np.hstack([flat @ targets.ravel(), np.tile(targets.sum(axis=1), (count, 1))])
    return mean @ weights - observed, hessian


def platt(score: Array, positive: Array) -> tuple[float, float]:
    """Return the intercept and slope that turn a two-class score into log-odds."""
    centre = score.mean()
    fit = calibrate((score - centre)[None, None, None], positive.astype(int))
    slope = float(fit.slopes[0, 0])
    return float(fit.intercepts[0, 0] - slope * centre), slope
