"""Plausible labels for unlabeled rows, given what some models predict and a few labels on random rows.

A score on 30 labels says little, and a mean over classes is far off if some class has none. But the predictions on the
unlabeled rows are known, and only how they relate to the truth is not. That relation is a softmax regression:

    logit of a class = Σ over models (a · log-probability + b · is predicted) + c + d · the last model predicts it

Each model has its own a and b, and each class its own c and d. The fit reproduces how many labels each class has and
how many each model gets right. So with many labels the drawn scores agree with the counted ones, however poorly the
models are calibrated.

With several labels a row, each pair of a row and a class counts as a row with two outcomes. So the classes share all
those parameters, which few labels can then settle, and each class has a c and a d of its own on top of them.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # Its submodules load on first use, and the API starts without them.

from lnt.evaluation.predictions import Codes, Output
from lnt.evaluation.softmax_regression import design_of, most_probable

_USUAL_SLOPE = 1.5
"""The prior mean of the last model's a. It is above 1, since a teacher with few labels is usually underconfident."""
_DEVIATION, _EARLIER_DEVIATION = 0.5, 0.25
"""The prior standard deviations of the parameters, and of an earlier model's a and b."""
_LEAST_LOG_PROB = -7.0


def draw_labels(unlabeled: Sequence[Output], held_out: Sequence[Output], labels: Codes, draws: int) -> Codes:
    """Shape (draws, ..., unlabeled rows). Both sequences have an output for each model, and `labels` are of `held_out`.

    The last model must have seen all that the others saw. So the prior is that they add little to it. A prior that
    trusted all alike would take them for equally good until many labels said otherwise.
    """
    design, earlier, random = _design(held_out), 2 * (len(held_out) - 1), np.random.default_rng(0)
    labels, shape = labels.ravel(), unlabeled[-1].predicted.shape
    classes, columns = design.shape[0] // len(labels), np.arange(design.shape[1])
    deviations = np.where(columns < earlier, _EARLIER_DEVIATION, _DEVIATION)
    best = most_probable(design, labels, np.where(columns == earlier, _USUAL_SLOPE, 0.0), deviations)
    # The posterior is taken for a Gaussian around its peak (Laplace's approximation).
    fitted = scipy.special.softmax((design @ best).reshape(-1, classes), axis=1)
    weighted = scipy.sparse.diags_array(fitted.ravel()) @ design
    means = scipy.sparse.kron(scipy.sparse.eye_array(len(labels)), np.ones((1, classes))) @ weighted
    covariance = np.linalg.inv((design.T @ weighted - means.T @ means).toarray() + np.diag(deviations**-2))
    population, found = _design(unlabeled), []
    for parameters in random.multivariate_normal(best, covariance, draws, method="cholesky"):
        cumulative = scipy.special.softmax((population @ parameters).reshape(-1, classes), axis=1).cumsum(axis=1)
        found.append((cumulative[:, :-1] < random.random((len(cumulative), 1))).sum(axis=1).reshape(shape))
    return np.array(found)


def _design(outputs: Sequence[Output]) -> "scipy.sparse.csr_array":
    """Its columns are a and b of each model in turn, then c of each class, then d of each class."""
    features = []
    for output in outputs:
        assert output.log_probs is not None
        log_probs = output.log_probs.reshape(len(output.log_probs), -1)
        features += [log_probs.clip(_LEAST_LOG_PROB), np.eye(len(log_probs))[:, output.predicted.ravel()]]
    design = design_of(features)
    if (predicted := outputs[-1].predicted).ndim == 2:
        applies = np.tile([[0], [1]], (predicted.shape[1], 1))
        design = scipy.sparse.hstack(
            [design, scipy.sparse.kron(scipy.sparse.eye_array(len(predicted)), applies)], "csr"
        )
    return scipy.sparse.hstack([design, design[:, len(features) :].multiply(features[-1].T.reshape(-1, 1))], "csr")
