"""The variance of a difference between two classes that may differ in spread and be skewed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.linalg import blocks, row_dots
from .._core.typing import Array

LEAST_NOISE = 0.5  # kurtosis less 1, which is near 0 in a balanced binary column


class Moments(NamedTuple):
    """What is known of each column's statistic ``T = u'x``; pairs have a column for each class.

    Attributes
    ----------
    statistic, linear : ndarray
        T, and the part of it that is a difference between means.
    information : ndarray
        How much T grows with the slope.
    kept : ndarray
        The share of the residual's variance that the regression left.
    spread, third, fourth, dof : ndarray
        Pairs: the residual's weighted central moments, and their degrees of freedom.
    plain : ndarray
        Pairs: its variance without weights.
    coupling, squares, cubes : ndarray
        Pairs: the weighted mean of u, and the sums of its squares and cubes.
    effect, groups : ndarray
        The factor by which related rows raise the variance, and its pair of degrees of freedom.
    gain : ndarray
        The factor by which the z value exceeds Wald's.
    """

    statistic: Array
    linear: Array
    information: Array
    kept: Array
    spread: Array
    plain: Array
    third: Array
    fourth: Array
    dof: Array
    coupling: Array
    squares: Array
    cubes: Array
    effect: Array
    groups: Array
    gain: Array


def welch_variance(m: Moments) -> tuple[Array, Array]:
    """Return each statistic's variance, ``sum_k s_k**2 |u_k|**2``, and Satterthwaite's dof.

    A column's ratio of class variances is shrunk towards that of all columns, by empirical Bayes.
    Skewness makes a variance rise and fall with the mean, and is removed as by Hall (1992).
    """
    # In blocks, since a million columns would need many copies of each array.
    p = len(m.statistic)
    parts = [Moments(*(field[part] for field in m)) for part in blocks(p, 1, 2**15)]
    levels = np.ones(2)
    for _ in range(10):  # each class's level, with every column on its own scale
        sums = [np.sum(part.spread / _pooled(part, levels), axis=0) for part in parts]
        levels = np.maximum(np.sum(sums, axis=0) / p, 1e-12)
    noise, gaps = np.hstack([_ratio_scatter(part, levels) for part in parts])
    between = max(np.sum(gaps / noise - 1) / np.sum(1 / noise), 0)
    variance, dof = np.hstack([_shrunk_variance(part, levels, between, 1 / p) for part in parts])
    return variance, dof


def _pooled(m: Moments, levels: Array) -> Array:
    return (row_dots(m.dof, m.spread / levels) / m.dof.sum(axis=1))[:, None]


def _ratio_scatter(m: Moments, levels: Array) -> Array:
    """Return the expected and the observed squared gap between the classes' relative variances."""
    common = _pooled(m, levels) * levels
    kurtosis = row_dots(m.dof, m.fourth / common**2) / m.dof.sum(axis=1)
    noise = np.maximum(kurtosis - 1, LEAST_NOISE) * np.sum(1 / m.dof, axis=1)
    return np.array([noise, np.diff(m.spread / common)[:, 0] ** 2])


def _shrunk_variance(m: Moments, levels: Array, between: float, least: float) -> Array:
    shares, common = m.dof / m.dof.sum(axis=1, keepdims=True), _pooled(m, levels) * levels
    noise, gaps = _ratio_scatter(m, levels)
    own = np.maximum(between / (between + noise), least)
    # Where its own ratio is the more cautious, a column keeps what of it exceeds noise.
    larger = row_dots(m.squares, m.spread - common) > 0
    own = np.maximum(own, larger * (1 - noise / np.maximum(gaps, 1e-100)))[:, None]
    weights = own * m.squares + (1 - own) * shares / levels * (m.squares @ levels)[:, None]
    variance = np.maximum(row_dots(weights, m.spread), 1e-200)
    spread = own * m.spread + (1 - own) * common
    dof = _satterthwaite(weights * spread, m.dof)
    # The third moment grows as the squared variance, as in gamma and count laws.
    third = row_dots(shares, m.third / levels**2)[:, None] * levels**2
    drift = row_dots(third, weights * m.coupling - m.cubes / 3) / row_dots(m.squares, common)
    shift = drift * m.linear / variance
    variance *= (1 + np.abs(shift)) ** -np.sign(shift)
    dof = np.minimum(dof, _satterthwaite(m.squares * spread, m.groups))
    return np.array([variance * m.effect / m.gain**2, dof])


def _satterthwaite(parts: Array, dof: Array) -> Array:
    shares = (parts + 1e-300) / (parts + 1e-300).sum(axis=1, keepdims=True)
    return np.clip(1 / (np.sum(shares**2 / dof, axis=1) + 1e-300), 1, 1e12)
