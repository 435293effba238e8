"""Cross-validation folds, and every candidate's out-of-fold scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.checks import NoEstimateError
from .._core.groups import group_counts
from .._core.progress import progress
from .._core.typing import Array
from .._validation.folds import assign_folds
from .classes import ClassData
from .families import Family
from .rules import class_scores

FOLDS = 5
SMALL, REPEATS = 150, 3  # small samples are cross-validated several times over
MOST_HELD = 5000  # rows scored out of fold; more would not change the choice
# From so many rows and columns, decompositions are slow, and one fold is large enough to judge by.
LARGE, MOST_HELD_ONCE = 1000, 2000


@dataclass(frozen=True)
class Plan:
    """Each row's fold in each repeat, and the rows that are scored. Fold -1 is never left out."""

    folds: Array
    held: Array

    @cached_property
    def splits(self) -> list[tuple[int, Array]]:
        """Each repeat's number with the rows of one of its folds."""
        return [
            (at, folds == k)
            for at, folds in enumerate(self.folds)
            for k in np.unique(folds[folds >= 0])
        ]

    def tile(self, values: Array) -> Array:
        """Line up one value a row with the out-of-fold scores."""
        return np.tile(values[self.held], len(self.folds))


def make_plan(codes: Array, groups: Array | None, rng: np.random.Generator, dim: int) -> Plan:
    """Draw the folds for rows of `dim` columns."""
    repeats = REPEATS if len(codes) < SMALL else 1
    folds = np.array([assign_folds(codes, groups, rng, FOLDS) for _ in range(repeats)])
    counts = np.bincount(codes)
    if any(group_counts(codes, each, len(counts)).min() < 2 for each in folds):
        raise NoEstimateError("One class lies in too few groups to be cross-validated.")
    if min(len(codes), dim) >= LARGE:
        held = assign_folds(codes, groups, rng, max(FOLDS, len(codes) // MOST_HELD_ONCE)) == 0
        if np.all(
            np.bincount(codes[held], minlength=len(counts)).clip(max=1)
            & (np.bincount(codes[~held], minlength=len(counts)) > 1)
        ):
            return Plan(held[None] - 1, held)
    return Plan(folds, rng.random(len(codes)) * counts[codes] < MOST_HELD / len(counts) + 100)


def out_of_fold(
    data: ClassData, plan: Plan, choose: Callable[[ClassData], list[Family]]
) -> tuple[list[Family], Array]:
    """Return the families, and their scores with axes (candidate, class after the first, row).

    They are chosen on all rows; or on the rest, if there is one fold, to save a decomposition.
    """
    families: list[Family] = []
    for repeat, inside in progress(plan.splits, "fold", len(plan.splits)):
        rest, left_out = data.split(inside)
        if not families:
            families = choose(data if len(plan.splits) > 1 else rest)
            count, classes = sum(len(family.names) for family in families), len(data.counts)
            scores = np.zeros((count, classes - 1, len(plan.folds), plan.held.sum()))
        left_out = left_out[plan.held[inside]]
        found = np.concatenate(
            [class_scores(f.build(rest), left_out, rest.means) for f in families]
        )
        scores[:, :, repeat, inside[plan.held]] = found[:, 1:] - found[:, :1]
    return families, scores.reshape(count, classes - 1, -1)
