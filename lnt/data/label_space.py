"""The outcomes that a model gives probabilities to, so that the same formulas serve one label a row and several.

With one label a row, the outcomes are the classes, and they form one group whose probabilities add up to 1. With
several labels, each class is a group of two outcomes: it does not apply, or it applies. Arrays have one axis for all
outcomes. With several labels it lists every "does not apply" first, so its last entries are always the classes.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use, and loading a model needs none.
from numpy.typing import NDArray

Mask = NDArray[Any]
"""Marks outcomes on its last axis. It says that in each group where it marks any, one of the marked ones is true."""


@dataclass(frozen=True)
class LabelSpace:
    classes: int
    multi_label: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The outcomes of a group, and then the groups if there are several."""
        return (2, self.classes) if self.multi_label else (self.classes,)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def grouped(self, values: NDArray[Any], axis: int = -1) -> NDArray[Any]:
        """The array with its axis of outcomes split into `shape`."""
        axis %= values.ndim
        return values.reshape(*values.shape[:axis], *self.shape, *values.shape[axis + 1 :])

    def group_sums(self, values: NDArray[Any], axis: int = -1) -> NDArray[Any]:
        """The array with each entry replaced by the sum over its group."""
        grouped = self.grouped(values, axis)
        return np.broadcast_to(grouped.sum(axis=axis % values.ndim, keepdims=True), grouped.shape).reshape(values.shape)

    def log_softmax(self, scores: NDArray[Any], axis: int = -1) -> NDArray[Any]:
        """Log-probabilities that add up to 1 in each group."""
        if not self.multi_label:
            return scipy.special.log_softmax(scores, axis=axis)
        # This is several times quicker than a softmax over an axis of two.
        log_odds = self.logits(scores, axis)
        against = np.minimum(-log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds)))
        return np.concatenate([against, against + log_odds], axis=axis)

    def logits(self, scores: NDArray[Any], axis: int = -1) -> NDArray[Any]:
        """From a score for each outcome to one for each class that gives the same probabilities."""
        return -np.subtract(*np.split(scores, 2, axis=axis)) if self.multi_label else scores

    def completed(self, probabilities: NDArray[Any]) -> NDArray[Any]:
        """From a probability for each class to one for each outcome, on the last axis."""
        return np.concatenate([1 - probabilities, probabilities], axis=-1) if self.multi_label else probabilities

    def one_hot(self, answers: NDArray[Any]) -> NDArray[np.float32]:
        """Shape (rows, outcomes). `answers` has each group's outcome, with rows on its last axis."""
        marks = np.equal.outer(np.arange(self.shape[0]), answers)
        return marks.reshape(self.size, answers.shape[-1]).T.astype(np.float32, order="C")

    def marking(self, classes: NDArray[np.bool_], applies: bool = True) -> NDArray[np.bool_]:
        """The mask which says that the label is among these classes, or that each of them applies. Or the opposite."""
        mask = np.pad(classes, (self.size - self.classes, 0))
        return mask if applies else self.opposite(mask)

    def concerns(self, mask: Mask) -> NDArray[np.bool_]:
        """All outcomes of the groups in which the mask marks any."""
        return self.group_sums(mask) > 0

    def opposite(self, mask: Mask) -> NDArray[np.bool_]:
        """The outcomes that the mask rules out."""
        return self.concerns(mask) & (mask == 0)

    def chance(self, mask: Mask) -> NDArray[np.float64]:
        """The probability that a uniform guess in one of the mask's groups is right."""
        return np.count_nonzero(mask, axis=-1) / self.concerns(mask).sum(axis=-1)

    def per_group(self, mask: Mask) -> NDArray[np.float32]:
        """Weights whose product with probabilities is the mask's probability, as a mean over its groups."""
        return (mask * self.shape[0] / self.concerns(mask).sum(axis=-1, keepdims=True)).astype(np.float32)

    def distribution(self, mask: Mask, confidence: float) -> NDArray[np.float64]:
        """The marked outcomes of a group share the confidence, and its others the rest. Other groups are uniform."""
        choices, marked = self.shape[0], self.group_sums(mask)
        shared = np.where(mask, confidence, 1 - confidence) / np.where(mask, marked, choices - marked)
        return np.where(marked > 0, shared, 1 / choices)

    def compatible(self, first: Mask, second: Mask) -> NDArray[np.bool_]:
        """For each pair of masks, whether both can be true. With a label's `one_hot`, whether the other is right."""
        first, second = first.astype(np.float32), second.astype(np.float32)
        shared_groups = self.concerns(first).astype(np.float32) @ self.concerns(second).T / self.shape[0]
        return first @ second.T >= shared_groups
