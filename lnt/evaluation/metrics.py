"""The metrics by which models are compared. A new one is a function here and a name in `spec.metrics.Measure`.

A metric gives one score for each row or sentence, such that the mean of the scores is the metric and their spread is
its sampling error. So one formula for paired intervals serves every metric. A higher score is better.
"""

from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.intervals import Interval, paired_interval
from lnt.evaluation.predictions import Output, Predictions, PredictorName
from lnt.evaluation.spans import Tagset
from lnt.spec.metrics import Measure


class Scores(NamedTuple):
    values: NDArray[np.float64]
    groups: NDArray[np.int64]
    """Scores with the same number here count as one observation."""

    def by_group(self) -> "Scores":
        """Sorted by group, which undoes the reordering that folds bring."""
        order = np.argsort(self.groups, kind="stable")
        return Scores(self.values[order], self.groups[order])


def accuracy(predictions: Predictions, output: Output) -> Scores:
    return Scores((output.predicted == predictions.labels).astype(np.float64), predictions.groups)


def span_f1(predictions: Predictions, output: Output) -> Scores:
    """The rows are words and their groups are sentences. It gives one score for each sentence."""
    counts = Tagset(predictions.classes).count(predictions.labels, output.predicted, predictions.groups)
    return Scores(counts.shares_of_f1, np.unique(predictions.groups))


METRICS: dict[Measure, Callable[[Predictions, Output], Scores]] = {"accuracy": accuracy, "F1": span_f1}


def scores(metric: Measure, predictions: Predictions, predictor: PredictorName = "model") -> Scores:
    return METRICS[metric](predictions, predictions.outputs[predictor])


def mean_score(metric: Measure, seeds: Iterable[Predictions], predictor: PredictorName = "model") -> float:
    """The predictor's metric, as a mean over seeds."""
    return fmean(scores(metric, seed, predictor).values.mean() for seed in seeds)


def gain(metric: Measure, seeds: Iterable[Predictions]) -> Interval:
    """The model's metric less the baseline's on the same rows, with a 95% interval."""
    pairs = [(scores(metric, seed), scores(metric, seed, "baseline")) for seed in seeds]
    differences = [model.values - baseline.values for model, baseline in pairs]
    return paired_interval(differences, [model.groups for model, _ in pairs])
