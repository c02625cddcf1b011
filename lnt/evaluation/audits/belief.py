"""A guess at each row's label, from the probabilities of the two models and from the audit's labels so far.

The guess steers the sample and takes noise out of the estimate. The labels correct the estimate wherever it is wrong.
"""

import numpy as np
import scipy  # Its submodules load on first use, and the API starts without them.

from lnt.evaluation.predictions import Codes, Predictions
from lnt.evaluation.softmax_regression import design_of, most_probable
from lnt.rules.columns.firings import Floats

_LEAST_LOG_PROB = -9.0
_NOISE = 0.01
"""The share of labels that are taken to have nothing to do with their rows."""


def belief(pair: Predictions, labels: Codes | None = None) -> Floats:
    """Class probabilities in shape (classes, rows). `labels` are those of the first rows, and negative if unknown.

    It is a softmax regression with a weight for each model's log-probabilities and an intercept for each class.
    Without labels it is the geometric mean of the two models.
    """
    features = np.array([pair.model.log_probs, pair.outputs["baseline"].log_probs], float).clip(_LEAST_LOG_PROB)
    weights = np.concatenate([[0.5, 0.5], np.zeros(len(pair.classes))])
    if labels is not None and len(known := np.flatnonzero(labels >= 0)):
        weights = most_probable(design_of(list(features[:, :, known])), labels[known], weights, deviations=1.0)
    probabilities = scipy.special.softmax(np.tensordot(weights[:2], features, 1) + weights[2:, None], axis=0)
    mixed: Floats = (1 - _NOISE) * probabilities + _NOISE * class_shares(probabilities, _NOISE)
    return mixed


def class_shares(probabilities: Floats, uniform_share: float) -> Floats:
    """The classes' shares in shape (classes, 1), mixed with equal shares."""
    shares: Floats = probabilities.mean(axis=1, keepdims=True)
    return (1 - uniform_share) * shares + uniform_share / len(shares)
