"""A guess at each row's label, from the probabilities of the two models and from the audit's labels so far.

The guess steers the sample and takes noise out of the estimate. The labels correct the estimate wherever it is wrong.
"""

import numpy as np
import scipy  # Its submodules load on first use, and the API starts without them.
from numpy.typing import NDArray

from lnt.evaluation.predictions import Codes, Predictions
from lnt.evaluation.softmax_regression import design_of, most_probable
from lnt.rules.columns.firings import Floats

_LEAST_LOG_PROB = -9.0
_NOISE = 0.01
"""The share of labels that are taken to have nothing to do with their rows."""


def belief(pair: Predictions, labels: Codes | None = None) -> Floats:
    """Probabilities in the shape of a model's. `labels` are those of the first rows, and negative if unknown.

    It is a softmax regression with a weight for each model's log-probabilities and an intercept for each class. With
    several labels a row, the classes share the two weights. Without labels it is the geometric mean of the two models.
    """
    features = np.array([pair.model.log_probs, pair.outputs["baseline"].log_probs], float).clip(_LEAST_LOG_PROB)
    outcomes = features.shape[1:-1]
    weights = np.concatenate([[0.5, 0.5], np.zeros(outcomes).ravel()])
    if labels is not None and len(known := np.flatnonzero(is_known(labels))):
        weights = most_probable(design_of(list(features[..., known])), labels[..., known].T.ravel(), weights, 1.0)
    scores = np.tensordot(weights[:2], features, 1) + weights[2:].reshape(outcomes[::-1]).T[..., None]
    probabilities = scipy.special.softmax(scores, axis=0)
    mixed: Floats = (1 - _NOISE) * probabilities + _NOISE * class_shares(probabilities, _NOISE)
    return mixed


def class_shares(probabilities: Floats, uniform_share: float) -> Floats:
    """The classes' shares as one row, mixed with equal shares."""
    shares: Floats = probabilities.mean(axis=-1, keepdims=True)
    return (1 - uniform_share) * shares + uniform_share / len(shares)


def is_known(labels: Codes) -> NDArray[np.bool_]:
    """For each row, whether it has a label."""
    known: NDArray[np.bool_] = np.atleast_2d(labels)[0] >= 0
    return known
