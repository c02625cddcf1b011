"""The role of each row (labeled, unlabeled, validation or test), and the division of labeled rows into folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lnt.data.classes import UNLABELED
from lnt.errors import InputError

Scalar = TypeVar("Scalar", bound=np.generic)
OUTER_FOLDS = 5
_NEVER_EVALUATED = 1 / 3
"""The share of labeled rows, earliest first, that only train. A model of fewer would say little of the final one."""
_FEWEST_PERIODS, _MOST_PERIODS = 6, 20
FEWEST_TO_EVALUATE = 4
"""It takes this many labels to train on some and check on others."""
COPIES = "are copies of a labeled row, or share its group"

Rows = NDArray[np.int64]
"""Positions among all the rows of an experiment. The training table comes first, then validation, then test."""
Times = NDArray[np.float64]
"""The rank of each row's time, from 1. It is infinite where the time is missing."""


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
    """A code for each row: that of its class, or else that of its set of classes."""
    label_sets: NDArray[np.bool_] | None = None
    """If a row can have several labels, the classes that each code stands for, in shape (codes, classes)."""
    groups: NDArray[np.int64]
    """Rows with the same number here always share a fold."""
    splits: Mapping[int, Split]
    """By seed. The user's tables give every seed the same split, and the toy task gives each its own rows."""
    warnings: list[str] = field(default_factory=list)
    repeated: NDArray[np.bool_] | None = None
    """Which test rows are copies of a labeled row, or share a group with one. It is None if no row is."""
    repeated_because: str = COPIES
    """With `data.time`, test rows that are too early count as `repeated` too, and this says so."""
    times: Times | None = None
    time_column: str | None = None
    chosen: NDArray[np.bool_] | None = None
    """Which rows were chosen for labeling, and so are not typical of the rest. It is None if no row was."""

    def answers(self, rows: Rows) -> NDArray[np.int64]:
        """The labels in the form of predictions. Several labels are 0 or 1 in shape (classes, rows), or UNLABELED."""
        codes = self.labels[rows]
        if self.label_sets is None:
            return codes
        return np.pad(self.label_sets.T.astype(np.int64), [(0, 0), (0, 1)], constant_values=UNLABELED)[:, codes]

    def classes_among(self, rows: Rows) -> NDArray[np.int64]:
        """The classes that some of these labeled rows have."""
        codes = np.unique(self.labels[rows])
        return codes if self.label_sets is None else np.flatnonzero(self.label_sets[codes].any(axis=0))

    def can_evaluate(self, rows: Rows) -> NDArray[np.bool_]:
        """Which of these labeled rows may evaluate a model. Chosen rows only train it."""
        return np.ones(len(rows), bool) if self.chosen is None else ~self.chosen[rows]

    @property
    def typical_labels(self) -> NDArray[np.int64]:
        """The labels of `non_test_rows`, without those of chosen rows, on which any rule would look poor."""
        return np.where(self.can_evaluate(self.non_test_rows), self.labels[self.non_test_rows], UNLABELED)

    @property
    def first_split(self) -> Split:
        """The split of the first seed. Its parts have the same sizes as those of every other seed."""
        return next(iter(self.splits.values()))

    @property
    def units(self) -> NDArray[np.int64]:
        """Rows with the same number here count as one observation in an interval."""
        return self.groups if self.times is None else self._periods

    @cached_property
    def _periods(self) -> NDArray[np.int64]:
        """Neighbours in time are not independent, so each table's rows are merged into runs (batch means)."""
        assert self.times is not None
        split, units = self.first_split, self.groups.copy()
        for rows, share in ((split.labeled, 1 - _NEVER_EVALUATED), (split.validation, 1), (split.test, 1)):
            rows = rows[np.argsort(self.times[rows], kind="stable")]
            _, first, member = np.unique(self.groups[rows], return_index=True, return_inverse=True)
            shortest, longest = (len(rows) * share / count for count in (_MOST_PERIODS, _FEWEST_PERIODS))
            length = max(int(np.clip(2 * _persistence(self.labels[rows]), shortest, longest)), 1)
            # A group joins the run of its first row, and a run takes the number of the row that it starts with.
            units[rows] = rows[first[member] // length * length]
        return units

    @cached_property
    def non_test_rows(self) -> Rows:
        """The training and validation rows of every seed."""
        included = np.zeros(len(self.labels), bool)
        for split in self.splits.values():
            included[split.known] = included[split.unlabeled] = True
        return np.flatnonzero(included)


def _persistence(labels: NDArray[np.int64]) -> float:
    """For about how many rows a label lasts: how many times more often shuffled labels would change than these do."""
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    changes = int(np.count_nonzero(np.diff(labels)))
    return float(len(labels) * (1 - shares @ shares) / max(changes, 1))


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
    """Divide the rows into up to `count` parts that keep each group whole and spread each class evenly.

    Rows that are ordered in time are cut into runs instead, latest first. A part's model may then have seen later rows,
    so whatever can be evaluated on fewer than all the rows should use `held_out_folds`.

    scikit-learn's splitters refuse a class with fewer rows than folds, which is common with few labels.
    """
    _, first, member, sizes = np.unique(data.groups[rows], return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("the labeled rows belong to too few groups to hold any out; label rows of more groups")
    count = min(count, len(sizes))
    if data.times is not None:
        latest_first = np.argsort(-data.times[rows[first]], kind="stable")
        return [rows[np.isin(member, part)] for part in np.array_split(latest_first, count)]
    # Assigning the groups to the folds in turn, by class and largest first, evens out both class mix and size.
    order = np.lexsort((random.random(len(sizes)), -sizes, data.labels[rows[first]]))
    fold_of: NDArray[np.int64] = np.empty_like(order)
    fold_of[order] = (np.arange(len(order)) + random.integers(count)) % count
    return [rows[fold_of[member] == fold] for fold in range(count)]


def at_most(count: int, values: NDArray[Scalar]) -> NDArray[Scalar]:
    """All the values, or a seeded random sample of them. Every nth value would mislead where rows repeat in a cycle."""
    return values if len(values) <= count else np.random.default_rng(0).choice(values, count, replace=False)


def apart_from(data: Observations, rows: Rows, held_out: Rows) -> Rows:
    """The rows that share no group with any held-out row."""
    return rows[~np.isin(data.groups[rows], data.groups[held_out])]


@dataclass(frozen=True)
class Fold:
    """Labeled rows that are held out to evaluate a model."""

    data: Observations
    held_out: Rows
    is_after_training: bool = False

    def training(self, rows: Rows) -> Rows:
        """Those of the rows, labeled or not, that the fold's model may learn from."""
        if self.is_after_training and self.data.times is not None:
            rows = rows[self.data.times[rows] < self.data.times[self.held_out].min()]
        return apart_from(self.data, rows, self.held_out)


def held_out_folds(data: Observations, rows: Rows, count: int, random: np.random.Generator) -> list[Fold]:
    """Up to `count` folds for cross-validation. They are blocks of time wherever the rows' times allow it."""
    return time_folds(data, rows, count) or [Fold(data, part) for part in folds(data, rows, count, random)]


def time_folds(data: Observations, rows: Rows, count: int) -> list[Fold]:
    """Up to `count` blocks of time, latest first, each to be evaluated with a model of earlier rows.

    Rows with the same time share a block. The earliest rows, and those without a time, are in none.
    """
    if data.times is None or not np.isfinite(times := data.times[rows]).any():
        return []
    in_order = np.sort(times[np.isfinite(times)])
    # Rounding a cut up to the next distinct time keeps ties together, and gives the first block something before it.
    cuts = np.linspace(_NEVER_EVALUATED * len(in_order), len(in_order), count, endpoint=False).astype(np.int64)
    last_before = np.unique(np.minimum(in_order[cuts - 1], in_order[in_order < in_order[-1]].max(initial=0)))
    blocks = np.searchsorted(last_before, times) * np.isfinite(times)
    found = []
    for block, time in enumerate(last_before, start=1):
        held_out = _sparing_earlier_rows(data, rows[blocks == block], rows[times <= time], block)
        # Training needs two groups, since it holds one out in its turn.
        if len(held_out) and len(np.unique(data.groups[apart_from(data, rows[times <= time], held_out)])) > 1:
            found.append(Fold(data, held_out, is_after_training=True))
    return found[::-1]


def _sparing_earlier_rows(data: Observations, block: Rows, earlier: Rows, seed: int) -> Rows:
    """The rows of a block that can be held out, given that the earlier rows of their groups can then not train.

    Where groups span the blocks, as returning customers do, only so many are held out that half the earlier rows
    remain.
    """
    groups, member = np.unique(data.groups[block], return_inverse=True)
    lost = np.bincount(data.groups[earlier], minlength=data.groups.max() + 1)[groups]
    order = np.lexsort((np.random.default_rng(seed).random(len(groups)), lost > 0))
    return block[np.isin(member, order[np.cumsum(lost[order]) <= len(earlier) / 2])]
