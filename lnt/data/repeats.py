"""Rows that are copies of one another, as against rows that are equal by chance.

Where features have few values, new rows repeat old ones all the time, and a model is rightly judged on such repeats.
So equal rows count as copies only if there are many more of them than chance explains.
"""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

Positions = NDArray[np.int64]

_SAMPLE = 5_000
_EXCESS = 3
_FEWEST_GROUPS = 3


class Repeats:
    def __init__(self, features: pl.DataFrame) -> None:
        self._features = features
        self._keys = features.hash_rows().to_numpy()

    def of(self, known: Positions, rows: Positions, like: Positions | None = None) -> NDArray[np.bool_]:
        """Which of `rows` are copies of a `known` one. Rows `like` them show how often that happens anyway."""
        equal = np.isin(self._keys[rows], self._keys[known])
        if not equal.any():
            return equal
        usual = np.isin(self._keys[like], self._keys[known]).mean() if like is not None and len(like) else 0.0
        return equal & _far_above(equal.sum(), len(rows) * max(usual, self._chance(len(known))))

    def joined(self, groups: Positions, rows: Positions) -> Positions:
        """The groups, merged so that any copies among `rows` share one."""
        _, copy_of = np.unique(self._keys[rows], return_inverse=True)
        repeats = len(rows) - (copy_of.max() + 1)
        if not repeats or not _far_above(repeats, len(rows) * self._chance(len(rows) / 2)):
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
        """That a row equals one of so many others, if the columns were independent."""
        rows = np.random.default_rng(0).permutation(len(self._keys))[:_SAMPLE]
        _, copy_of, copies = np.unique(self._keys[rows], return_inverse=True, return_counts=True)
        shares = np.ones(len(rows))
        for column in self._features[rows]:
            _, value, counts = np.unique(column.hash().to_numpy(), return_inverse=True, return_counts=True)
            # Where values are mostly rare, a row's own copies are no sign that its value is common.
            shares *= (counts[value] - copies[copy_of] * (len(counts) > max(len(rows) / 5, 3))) / len(rows)
        return float(-np.expm1(-others * shares).mean())


def _far_above(count: int, expected: float) -> bool:
    return bool(count > _EXCESS * (expected + math.sqrt(expected)))
