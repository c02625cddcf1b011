"""The role of each row (labeled, unlabeled, validation or test), and the division of labeled rows into folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lnt.errors import InputError

OUTER_FOLDS = 5

Rows = NDArray[np.int64]
"""Positions among all the rows of an experiment. The training table comes first, then validation, then test."""


@dataclass(frozen=True)
class Split:
    labeled: Rows
    unlabeled: Rows
    validation: Rows
    test: Rows

    @property
    def known(self) -> Rows:
        """The labeled rows that training and model selection may use."""
        return np.concatenate([self.labeled, self.validation])


@dataclass(frozen=True, kw_only=True)
class Observations:
    """The label, the group and the role of every row. The runner needs nothing else to split and score them."""

    labels: NDArray[np.int64]
    groups: NDArray[np.int64]
    """Rows with the same number here always share a fold."""
    splits: Mapping[int, Split]
    """By seed. The user's tables give every seed the same split, and the toy task gives each its own rows."""
    warnings: list[str] = field(default_factory=list)
    repeated: NDArray[np.bool_] | None = None
    """Which test rows are copies of a labeled row, or share a group with one. It is None if no row is."""

    @property
    def first_split(self) -> Split:
        """The split of the first seed. Its parts have the same sizes as those of every other seed."""
        return next(iter(self.splits.values()))

    @property
    def units(self) -> NDArray[np.int64]:
        """Rows with the same number here count as one observation in an interval."""
        return self.groups

    @cached_property
    def non_test_rows(self) -> Rows:
        """The training and validation rows of every seed."""
        included = np.zeros(len(self.labels), bool)
        for split in self.splits.values():
            included[split.known] = included[split.unlabeled] = True
        return np.flatnonzero(included)


@dataclass(frozen=True)
class Trial:
    """The rows for one complete fit of a model and its baseline. A trial never holds a test row."""

    seed: int
    fold: int | None
    """The outer fold that is held out, or None for a fit on all labels."""
    labeled: Rows
    validation: Rows
    unlabeled: Rows
    held_out: Rows
    """The rows of the outer fold. Nothing may be learned from them or chosen on them."""
    validated_on: Rows
    """The rows on which this trial gives validation figures. It is empty if the trial gives none."""
    is_evaluated: bool
    """Whether the trial counts for the verdict, on the test rows or else on `held_out`."""
    is_final: bool
    """Whether the user gets this trial's model."""

    def random(self, purpose: int) -> np.random.Generator:
        """A random stream that does not depend on which other trials are trained at the same time."""
        return np.random.default_rng([self.seed, 0 if self.fold is None else self.fold + 1, purpose, 1])


def folds(data: Observations, rows: Rows, count: int, random: np.random.Generator) -> list[Rows]:
    """Up to `count` folds that keep each group whole and spread each class evenly.

    scikit-learn's splitters refuse a class with fewer rows than folds, which is common with few labels.
    """
    _, first, member, sizes = np.unique(data.groups[rows], return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("the labeled rows belong to too few groups to hold any out; label rows of more groups")
    count = min(count, len(sizes))
    # Assigning the groups to the folds in turn, by class and largest first, evens out both class mix and size.
    order = np.lexsort((random.random(len(sizes)), -sizes, data.labels[rows[first]]))
    fold_of: NDArray[np.int64] = np.empty_like(order)
    fold_of[order] = (np.arange(len(order)) + random.integers(count)) % count
    return [rows[fold_of[member] == fold] for fold in range(count)]


def apart_from(data: Observations, rows: Rows, held_out: Rows) -> Rows:
    """The rows that share no group with any held-out row."""
    return rows[~np.isin(data.groups[rows], data.groups[held_out])]
