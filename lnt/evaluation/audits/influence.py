"""Metrics on rows whose labels are uncertain, and how much each row's label would move them.

`belief` has shape (classes, rows), and holds each row's probability of each class. Where it holds only zeros and ones,
the metrics equal those of `lnt.evaluation.metrics`. With several labels a row its shape is (2, classes, rows).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.class_counts import ClassCounts, Terms, from_counts, positive_f1_terms
from lnt.evaluation.metrics import LEAST_LOG_PROB, METRICS
from lnt.evaluation.predictions import Codes, Output, Predictions
from lnt.rules.columns.firings import Floats
from lnt.spec.metric_info import METRIC_INFO, RequestedMetric

_STEP, _ROUNDING = 1e-3, 1e-5


class Linearized(NamedTuple):
    value: float
    gradient: Floats
    """The derivative of the value by each entry of the belief."""


class Influence(NamedTuple):
    gain: float
    """How much better the model is than the baseline, if the belief is right."""
    expected: Floats
    """What each row is expected to add to the gain."""
    residuals: Floats
    """In the belief's shape: how much more than that the row adds if it has the class. Those of its labels add up."""

    def residuals_of(self, labels: Codes) -> Floats:
        """The residual of each of the first rows, given their labels. It is 0 where those are unknown."""
        found = np.take_along_axis(self.residuals[..., : labels.shape[-1]], labels[None].clip(0), axis=0)
        return _by_row(found * (labels >= 0))

    def variances(self, belief: Floats) -> Floats:
        """The mean square of each row's residual."""
        independent = _by_row(belief * self.residuals**2)
        if belief.ndim == 2:
            return independent
        # Classes that go together, as in a hierarchy, surprise the models together. Their labels are taken to be as
        # correlated as their probabilities are over the rows, wherever that adds to the variance.
        centred = belief[1] - belief[1].mean(axis=1, keepdims=True)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(_ROUNDING)
        deviations = (self.residuals[1] - self.residuals[0]) * np.sqrt(belief.prod(axis=0))
        return np.maximum(independent, _by_row(deviations * (centred @ centred.T @ deviations)))

    @property
    def variance_between_rows(self) -> float:
        return float(len(self.expected) * self.expected.var())


def _by_row(values: Floats) -> Floats:
    sums: Floats = values.sum(axis=tuple(range(values.ndim - 1)))
    return sums


def influence(metric: RequestedMetric, belief: Floats, pair: Predictions) -> Influence:
    linearize = _mean_over_classes if pair.multi_label else linearized
    model, baseline = (linearize(metric, belief, output) for output in (pair.model, pair.outputs["baseline"]))
    sign = METRIC_INFO[metric].sign
    gradient = sign * (model.gradient - baseline.gradient)
    expected = (belief * gradient).sum(axis=0)
    residuals = gradient - expected
    residuals[np.abs(residuals) * expected.size < _ROUNDING] = 0
    return Influence(sign * (model.value - baseline.value), _by_row(expected), residuals)


def _mean_over_classes(metric: RequestedMetric, belief: Floats, output: Output) -> Linearized:
    """With several labels a row. Exact match is no such mean, and `exact_match.reduced` deals with it."""
    assert metric != "accuracy"
    codes = range(belief.shape[1])
    values, gradients = zip(*(linearized(metric, belief[:, c], output.of_class(c), True) for c in codes), strict=True)
    return Linearized(float(np.mean(values)), np.stack(gradients, axis=1) / len(codes))


def linearized(metric: RequestedMetric, belief: Floats, output: Output, positive_only: bool = False) -> Linearized:
    """With `positive_only`, F1 and the ranking metrics are those of the second of two classes."""
    if terms := positive_f1_terms if positive_only and metric == "macro_f1" else METRICS[metric].terms:
        return _from_counts(terms, belief, output.predicted)
    assert output.log_probs is not None
    if metric == "log_loss":
        losses = -output.log_probs.astype(np.float64).clip(LEAST_LOG_PROB, 0)
        value = float((belief * losses).sum() / belief.sum())
        return Linearized(value, (losses - value) / belief.sum())
    ranking = _roc_auc if metric == "roc_auc" else _average_precision
    return _one_against_rest(ranking, belief, output.log_probs, positive_only)


def _from_counts(terms: Terms, belief: Floats, predicted: Codes) -> Linearized:
    size, rows = len(belief), np.arange(len(predicted))
    right, chosen = (np.bincount(predicted, mass, size) for mass in (belief[predicted, rows], belief.sum(axis=0)))
    counts = np.array([right, chosen, belief.sum(axis=1)])
    # Central differences by each of the three counts of each class.
    step = _STEP * counts[2].min()
    steps = step * np.eye(3 * size).reshape(-1, 3, size).swapaxes(0, 1)
    above, below = (from_counts(terms, ClassCounts(*counts[:, None] + side * steps)) for side in (1, -1))
    by_right, by_chosen, by_true = (above - below).reshape(3, size) / (2 * step)
    gradient = by_true[:, None] + by_chosen[predicted]
    gradient[predicted, rows] += by_right[predicted]
    return Linearized(float(from_counts(terms, ClassCounts(*counts))), gradient)


_Ranking = Callable[[Floats, Floats], tuple[float, Floats, Floats]]
"""From the positive and the negative mass at each distinct score, lowest first, to a metric and its two gradients."""


def _one_against_rest(metric: _Ranking, belief: Floats, scores: NDArray[Any], positive_only: bool) -> Linearized:
    """With two classes, the metric of the rarer one. With more, the mean over the classes."""
    sizes, mass = belief.sum(axis=1), belief.sum(axis=0)
    codes = [int(positive_only or sizes[1] <= sizes[0])] if len(sizes) == 2 else list(range(len(sizes)))
    total, gradient, by_mass = 0.0, np.zeros_like(belief), np.zeros_like(mass)
    for code in codes:
        rank = np.unique(scores[code], return_inverse=True)[1]
        positive, negative = (np.bincount(rank, part).astype(float) for part in (belief[code], mass - belief[code]))
        value, by_positive, by_negative = metric(positive, negative)
        total += value
        by_mass += by_negative[rank]
        gradient[code] = (by_positive - by_negative)[rank]
    return Linearized(total / len(codes), (gradient + by_mass) / len(codes))


def _roc_auc(positive: Floats, negative: Floats) -> tuple[float, Floats, Floats]:
    negatives_below = (negative.cumsum() - negative / 2) / negative.sum()
    positives_above = 1 - (positive.cumsum() - positive / 2) / positive.sum()
    value = float(positive @ negatives_below / positive.sum())
    return value, (negatives_below - value) / positive.sum(), (positives_above - value) / negative.sum()


def _average_precision(positive: Floats, negative: Floats) -> tuple[float, Floats, Floats]:
    found, flagged = (mass[::-1].cumsum()[::-1] for mass in (positive, positive + negative))
    precision = found / flagged
    value = float(positive @ precision / positive.sum())
    # A row changes the precision at every threshold that it passes.
    by_negative = -(positive * precision / flagged).cumsum()
    by_positive = precision - value + (positive / flagged).cumsum() + by_negative
    return value, by_positive / positive.sum(), by_negative / positive.sum()
