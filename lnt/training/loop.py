"""The one training loop: AdamW on the cross-entropy between a stack's predictions and weighted targets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from lnt.training.adamw import AdamW
from lnt.training.inputs import Inputs
from lnt.training.links import SOFTMAX, Softmax
from lnt.training.stack import Stack


@dataclass(frozen=True)
class Batch:
    inputs: Inputs
    targets: Callable[[Tensor], Tensor]
    """Computes the targets from the models' log-probabilities. Both have shape (models, outcomes, rows).

    A row's targets add up to its weight in the loss. No gradient flows through them.
    """


class Trainer:
    def __init__(
        self, stack: Stack, weight_decay: float, epsilon: float = 1e-8, decay_all: bool = True, link: Softmax = SOFTMAX
    ) -> None:
        """Without `decay_all`, weight decay applies only to the first layer's weights."""
        self.stack, self._link = stack, link
        self._weight_decay, self._decay_all = weight_decay, decay_all
        self._optimizer = AdamW([stack.parameters], weight_decay if decay_all else 0.0, epsilon)

    def train(self, batches: Iterable[Batch], learning_rate: float) -> None:
        """Take one step on each batch."""
        for batch in batches:
            outputs = self.stack.forward(batch.inputs)
            log_probs = self._link.log_probs(outputs[-1])
            self.stack.backward(batch.inputs, outputs, self._link.gradient(log_probs, batch.targets(log_probs)))
            self.step(learning_rate)

    def step(self, learning_rate: float) -> None:
        """Take one optimiser step with the gradient in `stack.gradient`."""
        if not self._decay_all:
            self.stack.first_weights.mul_(1 - learning_rate * self._weight_decay)
        self._optimizer.step([self.stack.gradient], learning_rate)


class BestEpoch:
    """Keeps, for each model of a stack, the weights of the first epoch with its best score."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._model_indices = stack.model_indices()
        self._parameters = stack.parameters.clone()
        self._scores = torch.full((stack.trials * stack.arms,), -torch.inf, device=stack.parameters.device)
        self.epochs = torch.zeros_like(self._scores, dtype=torch.int64)

    def offer(self, epoch: int, scores: Tensor) -> None:
        better = scores > self._scores
        if better.any():
            self._scores = torch.where(better, scores, self._scores)
            self.epochs.masked_fill_(better, epoch)
            chosen = better.index_select(0, self._model_indices)
            torch.where(chosen, self._stack.parameters, self._parameters, out=self._parameters)

    def restore(self) -> None:
        self._stack.parameters.copy_(self._parameters)
