"""The metrics by which models are compared. A new one is an entry in `METRICS` and in `lnt.spec.metric_info`.

A metric gives one score for each row or sentence, such that the mean of the scores is the metric and their spread is
its sampling error. So one formula for paired intervals serves every metric. Where a metric is not a mean over rows,
the scores are its jackknife pseudo-values.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation import ranking
from lnt.evaluation.class_counts import (
    ClassCounts,
    Terms,
    accuracy_terms,
    f1_terms,
    from_counts,
    leave_one_out,
    positive_f1_terms,
    recall_terms,
    true_class_f1_terms,
)
from lnt.evaluation.intervals import Interval, paired_interval
from lnt.evaluation.predictions import Codes, LogProbs, Output, Predictions, PredictorName, compared
from lnt.evaluation.spans import Tagset
from lnt.rules.columns.firings import Floats
from lnt.spec.metric_info import METRIC_INFO, Metric
from lnt.spec.metrics import Bounds

LEAST_LOG_PROB = float(np.log(np.finfo(np.float32).eps))
"""Smaller probabilities are clipped, as in scikit-learn, so that one row cannot make the log loss infinite."""


@dataclass(frozen=True)
class Scores:
    values: Floats
    groups: NDArray[np.int64]
    """Scores with the same number here count as one observation."""
    step: float = 0.0
    """About how far one row of the rarest class can move the sum of the scores. Few such rows widen an interval."""
    is_defined: bool = True
    """It is False for a ranking metric on rows of only one class. The scores are then those of a constant answer."""

    def by_group(self) -> Self:
        """Sorted by group, which undoes the reordering that folds bring."""
        order = np.argsort(self.groups, kind="stable")
        return replace(self, values=self.values[order], groups=self.groups[order])


Scorer = Callable[[Predictions, Output], Scores]


def _accuracy(predictions: Predictions, output: Output) -> Scores:
    return Scores(compared(output.predicted, predictions.labels)[1].astype(np.float64), predictions.groups)


def _class_mean(terms: Terms, predictions: Predictions, output: Output, swing: float = 0.7) -> Scores:
    # A class that training never saw has a negative code. It counts as one more class.
    labels = np.where(predictions.labels < 0, len(predictions.classes), predictions.labels)
    sizes = np.bincount(labels)
    values = _pseudo_values(*leave_one_out(terms, labels, output.predicted))
    return Scores(values, predictions.groups, swing * _step(len(labels), sizes[sizes > 0]))


def _one_against_rest(
    metric: Callable[[NDArray[Any], NDArray[np.bool_]], tuple[float, Floats]],
    swing: Callable[[int], float],
    predictions: Predictions,
    output: Output,
    positive: int | None = None,
) -> Scores:
    """With two classes, the metric of the `positive` or else the rarer one. With more, the mean over those with a row.

    `swing` gives the factor for `Scores.step` from the number of classes.
    """
    assert output.log_probs is not None
    labels = predictions.labels
    sizes = np.bincount(labels[labels >= 0], minlength=len(output.log_probs))[: len(output.log_probs)]
    codes = np.flatnonzero((sizes > 0) & (sizes < len(labels)))
    if not len(codes):
        return Scores(np.full(len(labels), 0.5), predictions.groups, step=len(labels), is_defined=False)
    if len(sizes) == len(codes) == 2:
        codes = codes[[int(sizes[1] <= sizes[0]) if positive is None else positive]]
    values = sum(_pseudo_values(*metric(output.log_probs[code], labels == code)) for code in codes) / len(codes)
    return Scores(np.asarray(values), predictions.groups, swing(len(codes)) * _step(len(labels), sizes[codes]))


def _log_loss(predictions: Predictions, output: Output) -> Scores:
    assert output.log_probs is not None
    labels = predictions.labels
    known = (labels >= 0) & (labels < len(output.log_probs))
    log_probs = np.where(known, output.log_probs[labels * known, np.arange(len(labels))], -np.inf)
    return Scores(-log_probs.astype(np.float64).clip(LEAST_LOG_PROB, 0), predictions.groups, step=2.0)


def _span_f1(predictions: Predictions, output: Output) -> Scores:
    """The rows are words and their groups are sentences. It gives one score for each sentence."""
    counts = Tagset(predictions.classes).count(predictions.labels, output.predicted, predictions.groups)
    return Scores(counts.shares_of_f1, np.unique(predictions.groups))


def _positive_f1(predictions: Predictions, output: Output) -> Scores:
    """The F1 of class 1, which some row must have."""
    labels = predictions.labels
    values = _pseudo_values(*leave_one_out(positive_f1_terms, labels, output.predicted))
    return Scores(values, predictions.groups, 0.5 * _step(len(labels), np.array([labels.sum()])))


def _mean_over_classes(of_one: Scorer, predictions: Predictions, output: Output, only_true: bool = True) -> Scores:
    """With several labels a row, the mean of a metric of two outcomes over the classes for which it is defined.

    The labels alone decide which those are. Otherwise two predictors' means would be over different classes.
    """
    codes = np.flatnonzero(predictions.labels.any(axis=1) | (not only_true)).tolist()
    labels_alone = replace(predictions, outputs={})
    found = [of_one(labels_alone.of_class(code), output.of_class(code)) for code in codes]
    if not (defined := [each for each in found if each.is_defined]):
        rows = len(predictions.rows)
        return Scores(np.full(rows, 0.5), predictions.groups, step=rows, is_defined=False)
    # The classes' errors are nearly independent, so their steps add up as standard errors do.
    step = float(np.linalg.norm([each.step for each in defined])) / len(defined)
    return Scores(np.mean([each.values for each in defined], axis=0), predictions.groups, step)


def _pseudo_values(metric: float, without_each_row: Floats) -> Floats:
    values: Floats = metric + (len(without_each_row) - 1) * (without_each_row.mean() - without_each_row)
    return values


def _step(rows: int, class_sizes: NDArray[np.int64]) -> float:
    """`Scores.step` for a metric that is a mean over classes of these sizes."""
    return rows / len(class_sizes) / (int(class_sizes.min()) + 1)


@dataclass(frozen=True)
class Definition:
    scores: Scorer
    terms: Terms | None = None
    """The metric as a function of class counts, if it is one."""


# The factors for `Scores.step` are small ones that keep the coverage at 95% in benchmarks/intervals.py.
METRICS: dict[Metric, Definition] = {
    "macro_f1": Definition(partial(_class_mean, f1_terms), f1_terms),
    "accuracy": Definition(_accuracy, accuracy_terms),
    "balanced_accuracy": Definition(partial(_class_mean, recall_terms, swing=1.0), recall_terms),
    "roc_auc": Definition(partial(_one_against_rest, ranking.roc_auc, lambda _: 0.35)),
    # With few rows in a class, average precision runs high, and a mean over many classes does not cancel that.
    "average_precision": Definition(
        partial(_one_against_rest, ranking.average_precision, lambda count: 0.7 * count**0.5)
    ),
    "log_loss": Definition(_log_loss),
    "span_f1": Definition(_span_f1),
}


# With several labels a row, accuracy is the share of rows that match exactly, and any other is a mean over classes.
_MULTI_LABEL: dict[Metric, Scorer] = {
    "macro_f1": partial(_mean_over_classes, _positive_f1),
    "accuracy": _accuracy,
    "balanced_accuracy": partial(_mean_over_classes, partial(_class_mean, recall_terms, swing=0.8)),
    "roc_auc": partial(_mean_over_classes, METRICS["roc_auc"].scores),
    # A gain could do with a smaller factor, but the interval of one score must allow for its running high.
    "average_precision": partial(
        _mean_over_classes, partial(_one_against_rest, ranking.average_precision, lambda _: 1.0, positive=1)
    ),
    "log_loss": partial(_mean_over_classes, _log_loss, only_true=False),
}


def scores(metric: Metric, predictions: Predictions, predictor: PredictorName = "model") -> Scores:
    scorer = _MULTI_LABEL[metric] if predictions.multi_label else METRICS[metric].scores
    return scorer(predictions, predictions.outputs[predictor])


def slice_scores(metric: Metric, predictions: Predictions, predictor: PredictorName) -> Scores:
    """As `scores`, for a slice. If it lacks a class, one prediction of that class must not halve its macro-F1."""
    if metric == "macro_f1" and not predictions.multi_label:
        return _class_mean(true_class_f1_terms, predictions, predictions.outputs[predictor])
    return scores(metric, predictions, predictor)


def mean_of(metric: Metric, seeds: Iterable[Scores]) -> float:
    """The mean over seeds, with any rounding past the metric's range removed."""
    mean = max(fmean(seed.values.mean() for seed in seeds), 0.0)
    return mean if METRIC_INFO[metric].is_loss else min(mean, 1.0)


def mean_score(metric: Metric, seeds: Iterable[Predictions], predictor: PredictorName = "model") -> float:
    """The predictor's metric, as a mean over seeds."""
    return mean_of(metric, (scores(metric, seed, predictor) for seed in seeds))


def score_interval(metric: Metric, seeds: Sequence[Scores]) -> Bounds:
    """A 95% interval for one predictor's metric."""
    mean, groups = mean_of(metric, seeds), [seed.groups for seed in seeds]
    error = paired_interval([seed.values - mean for seed in seeds], groups, fmean(seed.step for seed in seeds), np.inf)
    highest = np.inf if METRIC_INFO[metric].is_loss else 1.0
    return Bounds(low=max(mean + error.low, 0.0), high=min(mean + error.high, highest))


def stack_scores(metric: Metric, labels: Codes, predicted: Codes, log_probs: LogProbs) -> Floats:
    """The metric of many models at once.

    `labels` and `predicted` have shape (models, rows), and `log_probs` has shape (models, classes, rows). With several
    labels a row, each has the shape of one model's after the axis of models.
    """
    classes, rows = [""] * log_probs.shape[-2], np.arange(labels.shape[-1])
    if labels.ndim == 2 and (terms := METRICS[metric].terms):
        return from_counts(terms, ClassCounts.of(labels, predicted, len(classes)))
    if metric == "macro_f1":
        f1, is_defined = positive_f1_terms(ClassCounts.of(labels, predicted, 2))
        return np.asarray(f1.sum(axis=(1, 2)) / is_defined.sum(axis=(1, 2)).clip(1))
    models = zip(labels, map(Output, predicted, log_probs), strict=True)
    return np.array(
        [mean_score(metric, [Predictions(classes, rows, true, rows, {"model": one})]) for true, one in models]
    )


def gain(metric: Metric, seeds: Iterable[Predictions]) -> Interval:
    """How much better the model is than the baseline on the same rows, with a 95% interval."""
    return paired_gain(metric, [(scores(metric, seed), scores(metric, seed, "baseline")) for seed in seeds])


def paired_gain(metric: Metric, seeds: Sequence[tuple[Scores, Scores]]) -> Interval:
    """How much better the first scores of each pair are than the second. The groups are those of the first."""
    info = METRIC_INFO[metric]
    return paired_interval(
        [info.sign * (first.values - second.values) for first, second in seeds],
        [first.groups for first, _ in seeds],
        step=fmean(first.step for first, _ in seeds),
        bound=np.inf if info.is_loss else 1.0,
    )
