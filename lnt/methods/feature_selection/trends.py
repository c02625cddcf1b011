"""The monotonicity rules `increasing` and `decreasing`, trained and measured on row pairs that differ in one column."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.experiment_data import ExperimentData
from lnt.methods.feature_selection.compiled_rules import CompiledRules

TOLERANCE = 0.001
"""A probability that moves the wrong way by less is no violation."""

_MOST_PAIRS, _FEWEST_PAIRS, _CELLS = 2_000, 16, 4_000_000
_HINGE_WEIGHT = 0.25


@dataclass(frozen=True)
class TrendPairs:
    """In each, the second row should be at least as likely as the first to have the target class."""

    rows: NDArray[np.int64]
    """Shape (2, pairs)."""
    targets: NDArray[np.int64]
    rules: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, which: slice | NDArray[np.int64]) -> "TrendPairs":
        return TrendPairs(self.rows[:, which], self.targets[which], self.rules[which])

    @property
    def training(self) -> "TrendPairs":
        return self[0::2]

    @property
    def held_out(self) -> "TrendPairs":
        return self[1::2]

    def _drops(self, values: Tensor) -> Tensor:
        """From shape (models, classes, 2 * pairs), laid out as `rows.ravel()`, to (models, pairs)."""
        first, second = values.unflatten(2, (2, -1)).unbind(2)
        return (first - second)[:, self.targets, np.arange(len(self))]

    def violated(self, log_probs: Tensor) -> NDArray[np.bool_]:
        return (self._drops(log_probs.exp()) > TOLERANCE).cpu().numpy()

    def hinge_targets(self, log_probs: Tensor, weights: Tensor) -> Tensor:
        """Targets whose cross-entropy has the gradient of the mean drop in log-probability, where it drops."""
        gradients = (self._drops(log_probs) > 0) * weights * (_HINGE_WEIGHT / len(self))
        targets = torch.zeros_like(log_probs).unflatten(2, (2, -1))
        for side, sign in enumerate((-1, 1)):
            targets[:, :, side][:, self.targets, np.arange(len(self))] = sign * gradients
        return targets.flatten(2)


def perturbed_pairs(
    data: ExperimentData, compiled: CompiledRules, applies: NDArray[np.bool_]
) -> tuple[list[pl.DataFrame], TrendPairs]:
    """Training rows with one cell taken from another row, and the pairs that they make with the originals.

    The new rows are numbered after the last row of the data.
    """
    count = int(np.clip(_CELLS // (compiled.width * max(len(compiled.trends), 1)), _FEWEST_PAIRS, _MOST_PAIRS))
    random, start = np.random.default_rng(0), data.frame.height
    frames, found = [], [np.empty((4, 0), np.int64)]
    for rule, trend in compiled.trends:
        column = data.frame[data.schema.features[trend.column]]
        rows = data.non_test_rows[(applies[rule] & column.is_not_null().to_numpy())[data.non_test_rows]]
        originals, donors = rows[random.integers(len(rows), size=(2, count))] if len(rows) else (rows, rows)
        change = np.sign(column.to_numpy()[donors] - column.to_numpy()[originals]).astype(np.int64) * trend.direction
        originals, donors, change = (part[change != 0] for part in (originals, donors, change))
        frames.append(data.frame[originals].with_columns(column[donors]))
        perturbed, start = start + np.arange(len(originals)), start + len(originals)
        ordered = np.where(change > 0, [originals, perturbed], [perturbed, originals])
        found.append(np.vstack([ordered, np.full_like(originals, trend.target), np.full_like(originals, rule)]))
    table = np.hstack(found)
    return frames, TrendPairs(table[:2], table[2], table[3])
