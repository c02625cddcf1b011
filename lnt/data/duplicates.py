"""Detecting duplicate rows, so that a model is not evaluated on copies of its training rows.

Where features have few values, new rows repeat old ones all the time, and a model is rightly evaluated on such repeats.
So equal rows count as copies only if there are many more of them than chance explains.
"""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.splits import Observations, Rows

Data = TypeVar("Data", bound=Observations)

_SAMPLE = 5_000
_EXCESS = 3
_FEW_VALUES = 20
_MOST_USUAL = 0.05
"""Where texts or measurements repeat more often than this, the whole table was copied, as by oversampling."""
_FEWEST_GROUPS = 3


def guard_against_copies(data: Data, features: pl.DataFrame, known: Rows) -> Data:
    """Keep a model from being evaluated on copies of the `known` rows, which are those that it learns from.

    Copies among the known rows get one group, so they share a fold. Validation rows that are copies are dropped, and
    test rows that are copies are marked in `repeated`. All seeds must have the same split.
    """
    duplicates, split, warnings = _Duplicates(features), data.first_split, list(data.warnings)
    groups = duplicates.merged_groups(data.groups, known)
    repeated = duplicates.copies_of(known, split.test, split.unlabeled) | np.isin(groups[split.test], groups[known])
    if (copies := duplicates.copies_of(split.labeled, split.validation, split.unlabeled)).any():
        warnings.append(f"{copies.sum():,} validation rows are copies of a labeled training row, and are left out.")
        split = replace(split, validation=split.validation[~copies])
    if (unlabeled := duplicates.copies_of(split.unlabeled, split.test).sum()) > len(split.test) / 4:
        warnings.append(
            f"{unlabeled:,} of {len(split.test):,} test rows are also unlabeled training rows, "
            "on which the model may do better than on new ones."
        )
    splits = dict.fromkeys(data.splits, split)
    return replace(data, groups=groups, splits=splits, warnings=warnings, repeated=repeated if repeated.any() else None)


class _Duplicates:
    def __init__(self, features: pl.DataFrame) -> None:
        self._features = features
        self._has_fractions = [cells.dtype == pl.Float64 and (cells != cells.round()).any() for cells in features]
        self._keys = sum(map(self._hashes, range(features.width)), np.zeros(features.height, np.uint64))

    def _hashes(self, index: int, rows: Rows | None = None) -> NDArray[np.uint64]:
        """Hash a column's cells. The last digits and the letter case are ignored, since exports often change them."""
        column = self._features.to_series(index)[slice(None) if rows is None else rows]
        if self._has_fractions[index]:
            column = column.cast(pl.Float32)
        return (column.str.to_lowercase() if column.dtype == pl.String else column).hash(seed=index).to_numpy()

    def copies_of(self, known: Rows, rows: Rows, like: Rows | None = None) -> NDArray[np.bool_]:
        """Which of `rows` are copies of a `known` one. The rows in `like` show how often rows are equal by chance."""
        equal = np.isin(self._keys[rows], self._keys[known])
        if not equal.any():
            return equal
        usual = np.isin(self._keys[like], self._keys[known]).mean() if like is not None and len(like) else 0.0
        if any(column.n_unique() > _FEW_VALUES for column in self._features.head(_SAMPLE)):
            usual = min(usual, _MOST_USUAL)
        return equal & _far_above(
            equal.sum(), len(rows) * max(usual, self._chance(len(known)), self._neighbour_share(known))
        )

    def merged_groups(self, groups: NDArray[np.int64], rows: Rows) -> NDArray[np.int64]:
        """The groups, merged so that any copies among `rows` share one."""
        _, copy_of = np.unique(self._keys[rows], return_inverse=True)
        repeats = len(rows) - (copy_of.max(initial=-1) + 1)
        if not repeats or not _far_above(
            repeats, len(rows) * max(self._chance(len(rows) / 2), self._neighbour_share(rows))
        ):
            return groups
        merged = groups
        while True:
            least = np.full(len(rows), len(groups))
            np.minimum.at(least, copy_of, merged[rows])
            if (least[copy_of] == merged[rows]).all():
                return merged if len(np.unique(merged[rows])) >= _FEWEST_GROUPS else groups
            renamed = np.arange(len(groups))
            np.minimum.at(renamed, merged[rows], least[copy_of])
            merged = renamed[merged]

    def _chance(self, others: float) -> float:
        """The probability that a row equals one of so many others, if the columns were independent."""
        rows = np.random.default_rng(0).permutation(len(self._keys))[:_SAMPLE]
        _, copy_of, copies = np.unique(self._keys[rows], return_inverse=True, return_counts=True)
        shares = np.ones(len(rows))
        for index in range(self._features.width):
            _, value, counts = np.unique(self._hashes(index, rows), return_inverse=True, return_counts=True)
            # Where values are mostly rare, a row's own copies are no sign that its value is common.
            shares *= (counts[value] - copies[copy_of] * (len(counts) > max(len(rows) / 5, 3))) / len(rows)
        return float(-np.expm1(-others * shares).mean())

    def _neighbour_share(self, rows: Rows) -> float:
        """The share of rows that equal another, and also differ from a third in just one column of few values.

        Correlated columns make equal rows far more likely than independent ones would. Such rows also have near
        matches, which true copies lack.
        """
        rows = np.random.default_rng(0).permutation(rows)[: 4 * _SAMPLE]
        keys, first, copies = np.unique(self._keys[rows], return_index=True, return_counts=True)
        has_neighbour = np.zeros(len(keys), bool)
        for index in range(self._features.width):
            hashes = self._hashes(index, rows[first])
            if len(np.unique(hashes)) <= min(_FEW_VALUES, len(keys) / 2):
                _, rest, alike = np.unique(keys - hashes, return_inverse=True, return_counts=True)
                has_neighbour |= alike[rest] > 1
        return float(copies[has_neighbour & (copies > 1)].sum() / len(rows))


def _far_above(count: int, expected: float) -> bool:
    return bool(count > _EXCESS * (expected + math.sqrt(expected)))
