"""Metrics that depend only on how many rows of each class were predicted, and predicted correctly."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from lnt.evaluation.predictions import Codes
from lnt.rules.columns.firings import Floats


class ClassCounts(NamedTuple):
    """The last axis of each array runs over the classes. Any axes before it run over models."""

    right: Floats
    predicted: Floats
    true: Floats

    @classmethod
    def of(cls, labels: Codes, predicted: Codes, class_count: int) -> Self:
        """The last axis of `labels` and `predicted` runs over the rows."""
        models = predicted.shape[:-1]
        offsets = class_count * np.arange(np.prod(models, dtype=int)).reshape(*models, 1)

        def count(cells: Codes, kinds: int = 1) -> Floats:
            found = np.bincount(cells.ravel(), minlength=offsets.size * class_count * kinds)
            return found.reshape(*models, class_count, kinds).astype(np.float64)

        wrong_and_right = count(2 * (predicted + offsets) + (predicted == labels), kinds=2)
        return cls(wrong_and_right[..., 1], wrong_and_right.sum(axis=-1), count(labels + offsets)[..., 0])


Terms = Callable[[ClassCounts], tuple[Floats, Floats]]
"""Gives a numerator and a denominator for each class. The metric is the ratio of their sums over the classes."""


def accuracy_terms(counts: ClassCounts) -> tuple[Floats, Floats]:
    return counts.right, counts.true


def f1_terms(counts: ClassCounts) -> tuple[Floats, Floats]:
    """As in scikit-learn, the mean is over the classes that are true or predicted for some row."""
    return _mean_terms(2 * counts.right, counts.predicted + counts.true)


def true_class_f1_terms(counts: ClassCounts) -> tuple[Floats, Floats]:
    """The mean is only over the classes that are true for some row."""
    return _mean_terms(2 * counts.right, (counts.predicted + counts.true) * (counts.true > 0))


def positive_f1_terms(counts: ClassCounts) -> tuple[Floats, Floats]:
    """Of two classes, only the second counts, and only if it is true for some row."""
    return _mean_terms(2 * counts.right, (counts.predicted + counts.true) * (counts.true > 0) * np.array([0, 1]))


def recall_terms(counts: ClassCounts) -> tuple[Floats, Floats]:
    return _mean_terms(counts.right, counts.true)


def _mean_terms(part: Floats, whole: Floats) -> tuple[Floats, Floats]:
    return part / np.where(whole > 0, whole, np.inf), (whole > 0).astype(np.float64)


def from_counts(terms: Terms, counts: ClassCounts) -> Floats:
    numerators, denominators = terms(counts)
    ratio: Floats = numerators.sum(axis=-1) / denominators.sum(axis=-1)
    return ratio


def leave_one_out(terms: Terms, labels: Codes, predicted: Codes) -> tuple[float, Floats]:
    """The metric, and for each row the metric without that row."""
    counts = ClassCounts.of(labels, predicted, 1 + max(labels.max(), predicted.max()))
    whole = np.array(terms(counts))
    # Removing a row changes the terms of its true class and of its predicted class, and no others.
    hit, miss, false_alarm = (
        np.array(terms(ClassCounts(*(np.array(counts) - np.array(removed)[:, None])))) - whole
        for removed in ((1, 1, 1), (0, 0, 1), (0, 1, 0))
    )
    change = np.where(labels == predicted, hit[:, labels], miss[:, labels] + false_alarm[:, predicted])
    numerator, denominator = whole.sum(axis=1, keepdims=True) + change
    return float(from_counts(terms, counts)), numerator / np.maximum(denominator, 1)
