"""Plausible labels for unlabeled rows, given what some models predict and a few labels on random rows.

A score on 30 labels says little, and a mean over classes is far off if some class has none. But the predictions on the
unlabeled rows are known, and only how they relate to the truth is not. That relation is a softmax regression:

    logit of a class = Σ over models (a · log-probability + (b + b of the class) · is predicted) + c of the class

Its fit reproduces how many labels each class has and how many of them each model gets right. So with many labels the
drawn scores agree with the counted ones, however poorly the models are calibrated.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from lnt.evaluation.predictions import Codes, Output
from lnt.rules.columns.firings import Floats

_SLOPE_DEVIATION, _HIT_DEVIATION, _CLASS_HIT_DEVIATION, _CLASS_DEVIATION = 0.7, 0.7, 0.7, 0.7
"""The prior standard deviations of a, b, b of a class, and c of a class."""
_LEAST_LOG_PROB = -7.0


def draw_labels(unlabeled: Sequence[Output], held_out: Sequence[Output], labels: Codes, draws: int) -> Codes:
    """Shape (draws, unlabeled rows). Both sequences have an output for each model, and `labels` are of `held_out`."""
    design, models, random = _design(held_out), len(held_out), np.random.default_rng(0)
    classes = design.shape[0] // len(labels)
    of_model = [_SLOPE_DEVIATION, _HIT_DEVIATION, *[_CLASS_HIT_DEVIATION] * classes]
    precision = np.array(of_model * models + [_CLASS_DEVIATION] * classes) ** -2
    prior = np.array([1 / models, *[0] * (classes + 1)] * models + [0] * classes)
    one_hot = np.eye(classes)[labels]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_probs, shift = log_softmax((design @ parameters).reshape(-1, classes), axis=1), parameters - prior
        gradient = design.T @ (np.exp(log_probs) - one_hot).ravel() + precision * shift
        return precision @ shift**2 / 2 - np.vdot(log_probs, one_hot), gradient

    best = minimize(loss, prior, jac=True, method="L-BFGS-B").x
    # The posterior is taken for a Gaussian around its peak (Laplace's approximation).
    weighted = sparse.diags_array(softmax((design @ best).reshape(-1, classes), axis=1).ravel()) @ design
    means = sparse.kron(sparse.eye_array(len(labels)), np.ones((1, classes))) @ weighted
    covariance = np.linalg.inv((design.T @ weighted - means.T @ means).toarray() + np.diag(precision))
    population, found = _design(unlabeled), []
    for parameters in random.multivariate_normal(best, covariance, draws, method="cholesky"):
        cumulative = softmax((population @ parameters).reshape(-1, classes), axis=1).cumsum(axis=1)
        found.append((cumulative[:, :-1] < random.random((len(cumulative), 1))).sum(axis=1))
    return np.array(found)


def _design(outputs: Sequence[Output]) -> sparse.csr_array:
    """A line for each row and class, and a column for each parameter."""
    columns = []
    for output in outputs:
        assert output.log_probs is not None
        classes, rows = output.log_probs.shape
        of_class = sparse.kron(np.ones((rows, 1)), sparse.eye_array(classes), "csr")
        hits = np.eye(classes)[output.predicted].reshape(-1, 1)
        columns += [output.log_probs.T.reshape(-1, 1).clip(_LEAST_LOG_PROB), hits, of_class.multiply(hits)]
    return sparse.csr_array(sparse.hstack([*map(sparse.csr_array, columns), of_class]))
