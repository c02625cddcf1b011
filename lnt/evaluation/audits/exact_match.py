"""Exact match as a problem with one label a row, since it is the one metric that is no mean over the classes.

A row's labels are the model's set, the baseline's set, or neither. Nothing else about them changes the gain.
"""

from dataclasses import replace

import numpy as np

from lnt.evaluation.metrics import LEAST_LOG_PROB
from lnt.evaluation.predictions import Codes, Output, Outputs, Predictions
from lnt.spec.metric_info import RequestedMetric

_MODEL, _BASELINE, _NEITHER = range(3)


def reduced(metric: RequestedMetric, pair: Predictions) -> Predictions:
    """The pair with those three as its classes. In any other metric, or with one label a row, it is unchanged."""
    if not (pair.multi_label and metric == "accuracy"):
        return pair
    sets = np.array([pair.model.predicted, pair.outputs["baseline"].predicted])
    differ = (sets[0] != sets[1]).any(axis=0)

    def output(own: Output, predicted: Codes) -> Output:
        assert own.log_probs is not None
        of_sets = np.exp(np.take_along_axis(own.log_probs, sets, axis=0).sum(axis=1))
        of_sets[_BASELINE] *= differ
        probabilities = np.vstack([of_sets, 1 - of_sets.sum(axis=0)])
        return Output(predicted, np.log(probabilities.clip(np.exp(LEAST_LOG_PROB))).astype(np.float32))

    outputs: Outputs = {
        "model": output(pair.model, np.full(len(differ), _MODEL)),
        "baseline": output(pair.outputs["baseline"], np.where(differ, _BASELINE, _MODEL)),
    }
    labels = reduced_labels(metric, pair, pair.labels)
    return replace(pair, classes=["the model's", "the baseline's", "neither"], labels=labels, outputs=outputs)


def reduced_labels(metric: RequestedMetric, pair: Predictions, labels: Codes) -> Codes:
    """The labels of the pair's first rows, in the classes that `reduced` gives it. Unknown ones stay negative."""
    if not (pair.multi_label and metric == "accuracy"):
        return labels
    first, second = (pair.outputs[name].predicted[:, : labels.shape[1]] for name in ("model", "baseline"))
    cases = [labels[0] < 0, (labels == first).all(axis=0), (labels == second).all(axis=0)]
    return np.select(cases, [labels[0], _MODEL, _BASELINE], _NEITHER)
