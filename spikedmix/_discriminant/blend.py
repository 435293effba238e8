"""Choosing and calibrating rules from their out-of-fold scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.calibration import calibrate, frequency_odds
from .._core.linalg import blocks, with_first_class
from .._core.typing import Array

MANY_CLASSES = 10  # beyond which only the blend, and not each candidate, gets its own intercepts


@dataclass(frozen=True)
class Blend:
    """Turns the scores of a few rules into log-odds against the first class.

    Each rule's scores are squashed about `centre` by `width`, since quadratic scores have wild
    tails. With a `bonus`, the blend keeps a single rule's decisions: it only adds to the winner.
    """

    centre: Array
    width: Array
    slopes: Array
    intercepts: Array
    bonus: Array | None = None

    def log_odds(self, scores: Array) -> Array:
        """Combine scores with axes (rule, class after the first, row)."""
        if self.bonus is None:
            features, slopes = _squash(scores, self.centre, self.width), self.slopes
        else:
            features, slopes = (
                _winner_features(scores, self.width),
                np.append(self.slopes, self.bonus),
            )
        return np.tensordot(slopes, features, 1) + self.intercepts[:, None]


class Competition:
    """Keeps the best candidate of each kind, by calibrated log-loss, and blends the winners.

    `scores` are out of fold, with axes (candidate, class after the first, row).
    """

    def __init__(
        self, scores: Array, codes: Array, kinds: Array, priors: Array, repeats: int
    ) -> None:
        self.codes, self.kinds, self.priors, self.repeats = codes, kinds, priors, repeats
        self.centre, self.width = _location(scores)
        self.features = _squash(scores, self.centre, self.width)
        parts = blocks(len(kinds), self.features[0].size, 2**17)
        fixed = frequency_odds(np.bincount(codes)) if len(priors) > MANY_CLASSES else None
        fits = [calibrate(self.features[part, None], codes, fixed, repeats) for part in parts]
        self.losses = np.vstack([fit.losses for fit in fits])

    def choose(self) -> tuple[Array, Blend]:
        """Return the winners, the weightiest first, and their blend."""
        totals, codes = self.losses.sum(axis=1), self.codes
        members = [np.flatnonzero(self.kinds == kind) for kind in np.unique(self.kinds)]
        best = np.array([own[np.argmin(totals[own].round(2))] for own in members])
        best = best[np.argsort(totals[best].round(2), kind="stable")]
        features = self.features[best]
        # Rules that coincide, as all do on one column, would share a slope arbitrarily.
        distinct = [
            not any(np.allclose(features[i], features[j], atol=1e-6) for j in range(i))
            for i in range(len(best))
        ]
        best, features = best[distinct], features[distinct]
        fit = calibrate(features[None], codes, repeats=self.repeats)
        weights = fit.slopes[0] * features.std(axis=2).mean(axis=1)
        order = np.argsort(-weights, kind="stable")[: max(1, np.count_nonzero(weights))]
        shift = np.log(
            self.priors / np.maximum(np.bincount(codes, minlength=len(self.priors)), 0.5)
        )
        intercepts = fit.intercepts[0] + shift[1:] - shift[0]
        best = best[order]
        return best, Blend(self.centre[best], self.width[best], fit.slopes[0, order], intercepts)


def keep_decisions(scores: Array, codes: Array, priors: Array, repeats: int) -> Blend:
    """Calibrate one rule's scores (1, class, row) so that its likeliest class is unchanged."""
    centre, width = _location(scores)
    weights = priors[codes] / np.bincount(codes)[codes] * len(codes)
    fit = calibrate(
        _winner_features(scores, width)[None], codes, np.zeros(len(priors) - 1), repeats, weights
    )
    slopes = np.maximum(fit.slopes[0], 1e-9)
    return Blend(0 * centre, width, slopes[:1], fit.intercepts[0], slopes[1:])


def winners(scores: Array) -> Array:
    """Return the class with the highest score, from scores against the first class."""
    return _all_classes(scores).argmax(axis=-2)


def accuracy(predicted: Array, codes: Array, priors: Array) -> float:
    """Return the share of right predictions, with the classes in the proportions `priors`."""
    return float(priors @ (np.bincount(codes, predicted == codes) / np.bincount(codes)))


def _all_classes(scores: Array) -> Array:
    """Restore the first class, and centre so that no class is special."""
    full = with_first_class(scores)
    return full - full.mean(axis=-2, keepdims=True)


def _location(scores: Array) -> tuple[Array, Array]:
    full = _all_classes(scores)
    centre = np.median(full, axis=2)
    away = np.abs(full - centre[..., None])
    return centre, 2 * np.median(away, axis=2).mean(axis=1) + 1e-9 * away.mean(axis=(1, 2)) + 1e-9


def _squash(scores: Array, centre: Array, width: Array) -> Array:
    squashed = np.arcsinh((_all_classes(scores) - centre[..., None]) / width[:, None, None])
    return squashed[:, 1:] - squashed[:, :1]


def _winner_features(scores: Array, width: Array) -> Array:
    """Return the squashed scores, then a feature for each class that marks where it wins."""
    squashed = np.arcsinh(_all_classes(scores) / width[:, None, None])
    classes = np.arange(squashed.shape[1])
    marks = np.eye(len(classes))[:, :, None] * (winners(scores[0]) == classes[:, None])[:, None]
    features = np.concatenate([squashed, marks])
    return features[:, 1:] - features[:, :1]
