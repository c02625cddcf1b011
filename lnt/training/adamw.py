"""AdamW as one fused call. The optimiser class costs more per step than a small network, and a second to import."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, epsilon: float = 1e-8) -> None:
        self.parameters, self._weight_decay, self._epsilon = list(parameters), weight_decay, epsilon
        self._means, self._variances = ([torch.zeros_like(own) for own in self.parameters] for _ in range(2))
        self._steps = [torch.zeros((), device=own.device) for own in self.parameters]

    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Each gradient must lie in memory as its parameter does."""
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

    def step_by_autograd(self, learning_rate: float) -> None:
        """Follow the gradients that `backward` left, and clear them."""
        self.step([torch.zeros_like(own) if own.grad is None else own.grad for own in self.parameters], learning_rate)
        for own in self.parameters:
            own.grad = None
