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
        self.scores = scores
        fixed = frequency_odds(np.bincount(codes)) if len(priors) > MANY_CLASSES else None
        parts = (scores[part] for part in blocks(len(kinds), scores[0].size, 2**17))
        fits = (
            calibrate(_squash(own, *_location(own))[:, None], codes, fixed, repeats)
            for own in parts
        )
        self.totals = np.concatenate([fit.losses.sum(axis=1) for fit in fits])

    def choose(self) -> tuple[Array, Blend]:
        """Return the winners, the weightiest first, and their blend."""
        totals, codes = self.totals, self.codes
        members = [np.flatnonzero(self.kinds == kind) for kind in np.unique(self.kinds)]
        best = np.array([own[np.argmin(totals[own].round(2))] for own in members])
        best = best[np.argsort(totals[best].round(2), kind="stable")]
        centre, width = _location(self.scores[best])
        features = _squash(self.scores[best], centre, width)
        # Rules that coincide, as all do on one column, would share a slope arbitrarily.
        distinct = [
            not any(np.allclose(features[i], features[j], atol=1e-6) for j in range(i))
            for i in range(len(best))
        ]
        best, features, centre, width = (part[distinct] for part in (best, features, centre, width))
        fit = calibrate(features[None], codes, repeats=self.repeats)
        weights = fit.slopes[0] * features.std(axis=2).mean(axis=1)
        order = np.argsort(-weights, kind="stable")[: max(1, np.count_nonzero(weights))]
        shift = np.log(
            self.priors / np.maximum(np.bincount(codes, minlength=len(self.priors)), 0.5)
        )
        intercepts = fit.intercepts[0] + shift[1:] - shift[0]
        return best[order], Blend(centre[order], width[order], fit.slopes[0, order], intercepts)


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
