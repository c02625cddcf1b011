"""A thin wrapper of torch's fused AdamW function.

`torch.optim.AdamW` computes the same, but its first use imports torch's compiler. That takes about a second in every
process, which is longer than a small experiment takes to train.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, epsilon: float = 1e-8) -> None:
        self.parameters, self._weight_decay, self._epsilon = list(parameters), weight_decay, epsilon
        self._means, self._variances = (
            [torch.zeros_like(parameter) for parameter in self.parameters] for _ in range(2)
        )
        self._steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Take one step. Each gradient must have the same memory layout as its parameter."""
        adamw(
            self.parameters,
            list(gradients),
            self._means,
            self._variances,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self._weight_decay,
            eps=self._epsilon,
            maximize=False,
        )

    def step_and_zero_grad(self, learning_rate: float) -> None:
        """Take one step with the gradients that autograd computed, and then clear them."""
        self.step(
            [
                torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
                for parameter in self.parameters
            ],
            learning_rate,
        )
        for parameter in self.parameters:
            parameter.grad = None
