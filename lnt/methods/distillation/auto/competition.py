"""Letting several labels compete a little, as far as the labels show that they do.

Most rows have about one class. A class is then likelier on a row that no other class explains, and less likely on one
that another does. Each class's own model cannot see that, so all classes share one correction to their log-odds.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from lnt.data.label_space import LabelSpace
from lnt.methods.distillation.auto.kernels import Dense

_PRIOR_VARIANCES = np.array([1.0, 2.0])
"""Those of the intercept, and of the factor on the probability that no other class applies."""


class Competition:
    def __init__(self, space: LabelSpace, held_out: Dense, one_hot: Dense) -> None:
        """A logistic regression on held-out log-probabilities. Both arrays have the shape (rows, outcomes)."""
        self._space, applies = space, one_hot[:, space.classes :].ravel()
        log_odds, alone = space.logits(held_out).ravel(), self._alone(held_out).ravel()
        features = np.column_stack([np.ones_like(alone), alone]).astype(np.float64)

        def loss(weights: Dense) -> tuple[float, Dense]:
            logits, pull = log_odds + features @ weights, weights / _PRIOR_VARIANCES
            fit = log_expit((2 * applies - 1) * logits).sum()
            return weights @ pull / 2 - fit, (expit(logits) - applies) @ features + pull

        self._intercept, self._factor = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x.tolist()

    def _alone(self, log_probs: Dense) -> Dense:
        """For each class, the probability that no other applies."""
        against = log_probs[..., : self._space.classes]
        return np.exp(against.sum(axis=-1, keepdims=True) - against)

    def __call__(self, log_probs: Dense) -> Dense:
        scores = log_probs.copy()
        scores[..., self._space.classes :] += self._intercept + self._factor * self._alone(log_probs)
        return self._space.log_softmax(scores)
