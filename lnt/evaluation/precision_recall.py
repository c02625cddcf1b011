"""Precision and recall of one class at each threshold on its probability.

Precision depends on how common the class is, so it is too high on labels that favour a rare class. Given the classes'
true `shares`, the functions here weight the rows to match them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.predictions import Codes, LogProbs, Predictions
from lnt.rules.columns.firings import Floats
from lnt.spec.decision import Decision
from lnt.spec.metrics import OperatingPoint, PrecisionRecall

_MOST_POINTS = 30


class Thresholds(NamedTuple):
    """For each distinct threshold, from the highest: the rows that it flags, and how many of them are positive."""

    values: NDArray[np.float32]
    flagged: Floats
    found: NDArray[np.int64]


def _row_weights(labels: Codes, code: int, shares: Sequence[float] | None) -> Floats:
    """They give each class its share. A row of the class `code`, which must have some, has the weight 1."""
    weights, known = np.ones(len(labels)), labels >= 0
    if shares and shares[code]:
        by_class = np.array(shares) / np.bincount(labels[known], minlength=len(shares)).clip(min=1)
        weights[known] = by_class[labels[known]] / by_class[code]
    return weights


def thresholds(log_probs: LogProbs, labels: Codes, code: int, weights: Floats) -> Thresholds:
    order = np.argsort(-log_probs[code])
    probabilities = np.exp(log_probs[code, order]).clip(max=1)
    # A threshold lies midway to the next probability, so that rounding cannot move a row across it.
    below = np.append(probabilities[1:], np.float32(0))
    lasts = np.append(np.flatnonzero(probabilities[:-1] > below[:-1]), len(order) - 1)
    flagged, found = weights[order].cumsum(), (labels[order] == code).cumsum()
    return Thresholds(((probabilities + below) / 2)[lasts], flagged[lasts], found[lasts])


def fit_threshold(
    decision: Decision, log_probs: LogProbs, labels: Codes, code: int, shares: Sequence[float] | None = None
) -> tuple[float, str | None]:
    """The threshold that meets a decision's least precision or recall on these rows, and a warning if none does."""
    subject = f"the class {decision.positive_class!r}"
    if code not in labels:
        return 0.5, f"No validation row has {subject}, so its threshold is 0.5. Label more rows of that class."
    values, flagged, found = thresholds(log_probs, labels, code, _row_weights(labels, code, shares))
    if decision.min_recall is not None:
        return float(values[np.argmax(found / found[-1] >= decision.min_recall)]), None
    assert decision.min_precision is not None
    precision, warning = found / flagged.clip(min=1e-12), None
    if precision.max() < decision.min_precision:
        warning = (
            f"No threshold gives {subject} a precision of {decision.min_precision:.1%} on validation rows. "
            f"The decision uses the best one, which gives {precision.max():.1%}."
        )
    allowed = precision >= min(decision.min_precision, precision.max())
    return float(values[np.argmax(found * allowed)]), warning


def precision_recall(pooled: Predictions, code: int, shares: Sequence[float] | None = None) -> PrecisionRecall:
    """The curve of a class that has some rows. `pooled` holds the predictions of all seeds."""
    assert pooled.model.log_probs is not None
    weights = _row_weights(pooled.labels, code, shares)
    curve, rows = thresholds(pooled.model.log_probs, pooled.labels, code, weights), len(np.unique(pooled.rows))
    # Several seeds may predict the same row, so counts are scaled to those of one model on all the rows.
    positives, scale = int(curve.found[-1]), rows / float(weights.sum())

    def point(flagged: float, found: int, threshold: float | None = None) -> OperatingPoint:
        return OperatingPoint(
            threshold=threshold,
            precision=found / flagged if flagged else None,
            recall=found / positives,
            flagged=round(flagged * scale, 1),
            missed=round((positives - found) * scale, 1),
        )

    wanted = np.ceil(np.linspace(1, positives, _MOST_POINTS))
    places, chosen = np.unique(np.searchsorted(curve.found, wanted)), pooled.model.predicted == code
    columns = (column[places].tolist() for column in (curve.flagged, curve.found, curve.values))
    return PrecisionRecall(
        name=pooled.classes[code],
        rows=rows,
        reweighted=bool(shares),
        positives=round(positives * scale, 1),
        points=[point(*values) for values in zip(*columns, strict=True)],
        chosen=point(float(weights[chosen].sum()), int((pooled.labels[chosen] == code).sum())),
    )
