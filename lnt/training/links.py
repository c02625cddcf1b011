"""From a network's logits to log-probabilities of outcomes, and back. `lnt.data.label_space` explains the outcomes.

Logits have shape (models, classes, rows), and all else has shape (models, outcomes, rows).
"""

import torch
from torch import Tensor


def logit_gradient(log_probs: Tensor, targets: Tensor) -> Tensor:
    """The gradient of -sum(targets * log_probs) with respect to the logits of a softmax."""
    return log_probs.exp().mul_(targets.sum(1, keepdim=True)).sub_(targets)


class Softmax:
    """For one label a row."""

    def scores(self, logits: Tensor) -> Tensor:
        """A logit for each outcome."""
        return logits

    def grouped(self, values: Tensor) -> Tensor:
        """A view whose second axis runs over the outcomes of one group."""
        return values

    def log_probs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(1)

    def gradient(self, log_probs: Tensor, targets: Tensor) -> Tensor:
        return logit_gradient(log_probs, targets)


class Sigmoids(Softmax):
    """For several labels a row. Each class is a softmax over its logit and 0."""

    def scores(self, logits: Tensor) -> Tensor:
        return torch.cat([torch.zeros_like(logits), logits], dim=1)

    def grouped(self, values: Tensor) -> Tensor:
        return values.unflatten(1, (2, -1))

    def log_probs(self, logits: Tensor) -> Tensor:
        return self.grouped(self.scores(logits)).log_softmax(1).flatten(1, 2)

    def gradient(self, log_probs: Tensor, targets: Tensor) -> Tensor:
        return logit_gradient(self.grouped(log_probs), self.grouped(targets))[:, 1].contiguous()


SOFTMAX = Softmax()
