"""Calibrating a student, whose training with dropout and on its own predictions distorts its probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.optimize import minimize

from lnt.data.label_space import LabelSpace
from lnt.evaluation.predictions import LogProbs
from lnt.methods.distillation.auto.kernels import Dense
from lnt.training.stack import Layer


@dataclass(frozen=True)
class Calibration:
    """A factor on the logits, and an offset for each outcome."""

    space: LabelSpace
    factor: float
    offsets: Dense

    @classmethod
    def fit(cls, space: LabelSpace, log_probs: LogProbs, targets: Dense) -> Self:
        """Minimise the cross-entropy. Both have shape (outcomes, rows), and a group's `targets` sum to its weight."""
        weights = space.group_sums(targets, axis=0)

        def loss(parameters: Dense) -> tuple[float, Dense]:
            calibrated = space.log_softmax(parameters[0] * log_probs + parameters[1:, None], axis=0)
            errors = np.exp(calibrated) * weights - targets
            return -np.vdot(calibrated, targets), np.append(np.vdot(errors, log_probs), errors.sum(axis=1))

        start, bounds = np.append(1.0, np.zeros(len(targets))), [(0.05, 5), *[(None, None)] * len(targets)]
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5}).x
        return cls(space, float(found[0]), found[1:].astype(np.float32))

    def __call__(self, log_probs: LogProbs) -> LogProbs:
        """The result has the shape of a prediction, with its outcomes grouped."""
        return self.space.grouped(self.space.log_softmax(self.factor * log_probs + self.offsets[:, None], axis=0), 0)

    def folded_into(self, last: Layer) -> Layer:
        return Layer(
            self.factor * last.weight, self.factor * last.bias + torch.as_tensor(self.space.logits(self.offsets))
        )
