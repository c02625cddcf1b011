"""A softmax regression with Gaussian priors, which relates the predictions of some models to a few labels.

Its *design* has a line for each row and class, with the classes of a row together, and a column for each parameter.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use, and the API starts without them.
from numpy.typing import NDArray

from lnt.evaluation.predictions import Codes
from lnt.rules.columns.firings import Floats


def design_of(features: Sequence[NDArray[Any]]) -> "scipy.sparse.csr_array":
    """A column for each feature, which has shape (classes, rows), followed by an intercept for each class.

    With several labels a row the shape is (2, classes, rows), and each class of a row is a case with two outcomes.
    """
    classes, rows = features[0][..., 0].size, features[0].shape[-1]
    columns = scipy.sparse.csr_array(np.column_stack([feature.T.ravel() for feature in features]))
    return scipy.sparse.hstack([columns, scipy.sparse.kron(np.ones((rows, 1)), scipy.sparse.eye_array(classes))], "csr")


def most_probable(design: "scipy.sparse.csr_array", labels: Codes, prior: Floats, deviations: Floats | float) -> Floats:
    """The parameters with the highest posterior density, given each one's prior mean and standard deviation."""
    one_hot = np.eye(design.shape[0] // len(labels))[labels]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_probs = scipy.special.log_softmax((design @ parameters).reshape(one_hot.shape), axis=1)
        shift = (parameters - prior) / deviations
        gradient = (np.exp(log_probs) - one_hot).ravel() @ design + shift / deviations
        return shift @ shift / 2 - np.vdot(log_probs, one_hot), gradient

    best: Floats = scipy.optimize.minimize(loss, prior, jac=True, method="L-BFGS-B").x
    return best
