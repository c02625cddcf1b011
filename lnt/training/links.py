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

    def log_probs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(1)

    def gradient(self, log_probs: Tensor, targets: Tensor) -> Tensor:
        return logit_gradient(log_probs, targets)


class Sigmoids(Softmax):
    """For several labels a row. Each class is a softmax over 0 and its logit."""

    def log_probs(self, logits: Tensor) -> Tensor:
        return torch.nn.functional.logsigmoid(torch.cat([-logits, logits], dim=1))

    def gradient(self, log_probs: Tensor, targets: Tensor) -> Tensor:
        pairs = (values.unflatten(1, (2, -1)) for values in (log_probs, targets))
        return logit_gradient(*pairs)[:, 1].contiguous()


SOFTMAX = Softmax()
