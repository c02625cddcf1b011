"""Many small networks as one, so that a training step is a handful of batched products.

A stack is a grid of models. Each *trial* (a seed, or a fold of one) has its own rows and initial
weights, and its *arms* (guided, baseline, each point of a sweep) share both. Activations have shape
(models, units, rows), because a softmax or sum over a short last axis is many times slower.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.features.model_size import check_weights
from lnt.training.inputs import Features, Inputs
from lnt.training.links import SOFTMAX, Softmax

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Layer:
    """One model's layer, shaped as in `torch.nn.Linear`."""

    weight: Tensor
    bias: Tensor


def initial_layers(sizes: Sequence[int], seed: int) -> list[Layer]:
    """Weights drawn as `torch.nn.Linear` draws them, from the seed alone."""
    random = torch.Generator().manual_seed(seed)

    def draw(fan_in: int, *shape: int) -> Tensor:
        return (2 * torch.rand(shape, generator=random) - 1) / math.sqrt(max(fan_in, 1))

    return [Layer(draw(inputs, units, inputs), draw(inputs, units)) for inputs, units in pairwise(sizes)]


class Stack:
    """Perceptrons with tanh between their layers. With one layer, they are linear models.

    All weights are views of the vector `parameters`, and `backward` fills the vector `gradient`
    to match, so an optimiser's step is a single operation.
    """

    def __init__(self, sizes: Sequence[int], trials: int, arms: int, device: torch.device) -> None:
        self.sizes, self.trials, self.arms = list(sizes), trials, arms
        size = check_weights(sizes, trials * arms)
        self.parameters, self.gradient = torch.zeros(2, size, device=device)
        self._weights, self._biases = self._views(self.parameters)
        self._weight_gradients, self._bias_gradients = self._views(self.gradient)
        self.first_weights, self.last_biases = self._weights[0], self._biases[-1]
        self._minus_one = torch.tensor(-1.0, device=device)

    @classmethod
    def of(cls, trials: Sequence[Sequence[Layer]], arms: int, device: torch.device) -> Self:
        """A stack in which every arm of a trial starts as a copy of that trial's layers."""
        sizes = [trials[0][0].weight.shape[1], *(len(layer.bias) for layer in trials[0])]
        stack = cls(sizes, len(trials), arms, device)
        for depth, view in enumerate(stack._by_model(stack.parameters)):
            view.weight.copy_(torch.stack([layers[depth].weight for layers in trials]).unsqueeze(1))
            view.bias.copy_(torch.stack([layers[depth].bias for layers in trials]).unsqueeze(1))
        return stack

    def _views(self, vector: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        models = self.trials * self.arms
        weights = [(models, units, inputs) for inputs, units in pairwise(self.sizes)]
        # The arms of a trial read the same rows, so their first layers stand side by side in one matrix.
        weights[0] = (self.trials, self.sizes[0], self.arms * self.sizes[1])
        shapes = weights + [(models, units, 1) for units in self.sizes[1:]]
        parts = vector.split([math.prod(shape) for shape in shapes])
        views = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
        return views[: len(weights)], views[len(weights) :]

    def _by_model(self, vector: Tensor) -> list[Layer]:
        """Views of a vector of parameters whose first two axes are (trials, arms)."""
        grid = (self.trials, self.arms)
        (first, *later), biases = self._views(vector)
        weights = [first.unflatten(2, (self.arms, -1)).permute(0, 2, 3, 1), *(w.unflatten(0, grid) for w in later)]
        return [Layer(weight, bias.view(*grid, -1)) for weight, bias in zip(weights, biases, strict=True)]

    def layers(self, trial: int, arm: int) -> list[Layer]:
        """A copy of one model, on the CPU."""
        return [
            Layer(
                *(part[trial, arm].cpu().clone(memory_format=torch.contiguous_format) for part in vars(view).values())
            )
            for view in self._by_model(self.parameters)
        ]

    def set_layers(self, trial: int, arm: int, layers: Sequence[Layer]) -> None:
        for view, layer in zip(self._by_model(self.parameters), layers, strict=True):
            view.weight[trial, arm], view.bias[trial, arm] = layer.weight, layer.bias

    def only(self, trial: int) -> "Stack":
        """A copy of one trial's models, as a stack of their own."""
        stack = Stack(self.sizes, 1, self.arms, self.parameters.device)
        for copy, layer in zip(stack._by_model(stack.parameters), self._by_model(self.parameters), strict=True):
            copy.weight.copy_(layer.weight[trial])
            copy.bias.copy_(layer.bias[trial])
        return stack

    def model_indices(self) -> Tensor:
        """For each parameter, the number of the model that it belongs to."""
        indices = torch.empty_like(self.parameters, dtype=torch.int32)
        numbers = torch.arange(self.trials * self.arms).view(self.trials, self.arms, 1)
        for view in self._by_model(indices):
            view.weight.copy_(numbers.unsqueeze(-1))
            view.bias.copy_(numbers)
        return indices

    def forward(self, inputs: Inputs) -> list[Tensor]:
        """Each layer's output. The last is the logits, of shape (models, classes, rows)."""
        first = inputs.project(self._weights[0]).view(self.trials * self.arms, self.sizes[1], -1)
        outputs = [first.add_(self._biases[0])]
        for weights, biases in zip(self._weights[1:], self._biases[1:], strict=True):
            # tanh(x) = 2 sigmoid(2x) - 1, and on common CPUs torch's tanh costs ten sigmoids.
            hidden = outputs[-1]
            torch.add(self._minus_one, hidden.add_(hidden).sigmoid_(), alpha=2, out=hidden)
            outputs.append(torch.baddbmm(biases, weights, hidden))
        return outputs

    def backward(self, inputs: Inputs, outputs: list[Tensor], upstream: Tensor) -> None:
        """Fill `gradient`, given what `forward` returned and the gradient of the logits."""
        inputs.backward(self._backward_to_first_layer(outputs, upstream), self._weight_gradients[0])

    def backward_to_gates(
        self, ungated: Inputs, gate_of_feature: Tensor, outputs: list[Tensor], upstream: Tensor, out: Tensor
    ) -> None:
        """Add to `out` the gradient of the gates that the inputs passed through. This overwrites `gradient`."""
        ungated.backward_to_gates(
            self._weights[0], self._backward_to_first_layer(outputs, upstream), gate_of_feature, out
        )

    def _backward_to_first_layer(self, outputs: list[Tensor], upstream: Tensor) -> Tensor:
        """Fill the gradient of all but the first weights, and return that of their product with the inputs."""
        for depth in range(len(outputs) - 1, 0, -1):
            hidden = outputs[depth - 1]
            torch.sum(upstream, 2, keepdim=True, out=self._bias_gradients[depth])
            torch.bmm(upstream, hidden.mT, out=self._weight_gradients[depth])
            upstream = torch.bmm(self._weights[depth].mT, upstream)
            torch.ops.aten.tanh_backward.grad_input(upstream, hidden, grad_input=upstream)
        torch.sum(upstream, 2, keepdim=True, out=self._bias_gradients[0])
        return upstream.view(self.trials, -1, upstream.shape[-1])

    def predict(self, features: Features, rows: NDArray[np.int64], link: Softmax = SOFTMAX) -> Tensor:
        """Log-probabilities of shape (trials, arms, outcomes, rows), for `rows` of shape (trials, rows)."""
        widest = max(self.arms * max(self.sizes[1:]), min(features.width, 256))
        step = max(_CELLS_AT_ONCE // (self.trials * widest), 64)
        logits = torch.empty(self.trials * self.arms, self.sizes[-1], rows.shape[1], device=features.device)
        for start in range(0, rows.shape[1], step):
            logits[..., start : start + step] = self.forward(features.batch(rows[:, start : start + step]))[-1]
        return link.log_probs(logits).unflatten(0, (self.trials, self.arms))
