"""Metrics of how well scores rank the rows of one class above the others.

Each function gives the metric, and for each row the metric without that row. The rows must include both kinds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.rules.columns.firings import Floats


def roc_auc(scores: NDArray[Any], positive: NDArray[np.bool_]) -> tuple[float, Floats]:
    """The share of pairs of a positive and a negative row that are in the right order. A tie counts as half."""
    positives, negatives = scores[positive], scores[~positive]
    ordered = np.empty(len(scores))
    ordered[positive] = _count_below(np.sort(negatives), positives)
    ordered[~positive] = len(positives) - _count_below(np.sort(positives), negatives)
    total, pairs = ordered[positive].sum(), len(positives) * len(negatives)
    pairs_left = pairs - np.where(positive, len(negatives), len(positives))
    return total / pairs, np.where(pairs_left, (total - ordered) / np.maximum(pairs_left, 1), total / pairs)


def _count_below(ascending: NDArray[Any], scores: NDArray[Any]) -> Floats:
    return (np.searchsorted(ascending, scores, "left") + np.searchsorted(ascending, scores, "right")) / 2


def average_precision(scores: NDArray[Any], positive: NDArray[np.bool_]) -> tuple[float, Floats]:
    """The mean, over the positive rows, of the precision among the rows that score at least as high."""
    thresholds, positives = np.unique(scores[positive], return_counts=True)
    passed = np.searchsorted(thresholds, scores, "right")
    found = positives[::-1].cumsum()[::-1]
    flagged = np.bincount(passed, minlength=len(thresholds) + 1)[:0:-1].cumsum()[::-1]
    total, count = positives @ (found / flagged), int(found[0])
    # Removing a row changes the precision at each threshold that the row passes.
    with_fewer = (found - np.array([[0], [1]])) / np.maximum(flagged - 1, 1)
    changes = np.zeros((2, len(thresholds) + 1))
    changes[:, 1:] = (positives * (with_fewer - found / flagged)).cumsum(axis=1)
    without_negative = (total + changes[0]) / count
    without_positive = (total + changes[1, 1:] - with_fewer[1]) / (count - 1) if count > 1 else np.full(1, total)
    return total / count, np.where(positive, without_positive[passed - 1], without_negative[passed])
