"""Running a variable-elimination plan on a batch of rows, to get the probability that a theory holds.

A forward pass through the plan gives the probability. A backward pass gives the marginals, and with them its gradient.

The tensors are small, so time goes into the number of calls. Therefore all variables share one matrix, and the code
uses only functions that NumPy and torch both have. It runs on NumPy where it can, whose calls are several times
cheaper.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate, groupby, pairwise
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lnt.rules.counting.elimination import Plan
from lnt.rules.counting.lookup import Lookup
from lnt.rules.theories.terms import Integers
from lnt.rules.theories.variables import cells

_NEGLIGIBLE = np.array(1e-280)

Array = Any
"""A NumPy array or a torch tensor. Its last axis is the batch, and has length 1 if all rows share the values."""


class Counter:
    """The probability that variables, each drawn from the softmax of its logits, meet a plan's conditions.

    `logits` holds a tensor of shape (rows, *shape, values) for each of the plan's weighted variables.
    `observed` has shape (rows, cells), and holds the values of the observed variables' cells, side by side.
    Every assignment to the hidden variables that meets the conditions counts once.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._lookup = Lookup(plan.factors, plan.facts, cells(plan.observed))
        self._ones = {-number: np.ones((cell.size, 1)) for number, cell in enumerate(plan.unpaired, 1)}
        # The shared matrix has a line for each value of each cell. Adjacent cells of equal size share one softmax call.
        sizes = [cell.size for cell in cells(plan.weighted)]
        self._cells = [lines for lines, _ in _line_ranges((size,) for size in sizes)]
        self._runs = _line_ranges((len(list(run)), size) for size, run in groupby(sizes))
        self._variables = _line_ranges((*variable.shape, variable.size) for variable in plan.weighted)

    def negative_log_probability(
        self, logits: Sequence[Tensor], observed: Integers | None = None, tolerance: float = 0.0
    ) -> Tensor:
        """The negative logarithm of each row's probability. Where the probability is 0, it is infinite with gradient 0.

        With a `tolerance`, a comparison may be off by some distance d, at a weight of exp(-(d / tolerance)**2 / 2).
        """
        return _NegativeLogProbability.apply(self, observed, tolerance, *logits)  # type: ignore[no-untyped-call]

    def marginals(self, logits: Sequence[Tensor], observed: Integers | None = None) -> list[Tensor]:
        """Each weighted variable's distribution given that the conditions hold, in the shape of its logits.

        They are differentiable. A row in which the conditions cannot hold gets zeros.
        """
        library, scores = self._joined(logits)
        weights = self._softmax(library, scores)
        _, ratios, possible = self._forward_backward(library, weights, observed, 0.0)
        # Rows with probability 0 are masked, since their gradient would overflow when it is divided by their scales.
        return self._split(_cast(weights * ratios * possible, scores.dtype))

    def _joined(self, logits: Sequence[Tensor]) -> tuple[ModuleType, Array]:
        """The library to compute with, NumPy or torch, and all the logits as one matrix."""
        plain = logits[0].is_cpu and not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in logits))
        library: ModuleType = np if plain else torch
        flat = [
            (tensor.numpy(force=True) if plain else tensor).reshape(-1, lines.stop - lines.start)
            for tensor, (lines, _) in zip(logits, self._variables, strict=True)
        ]
        return library, library.concatenate(flat, axis=1).T

    def _split(self, matrix: Array) -> list[Tensor]:
        """Split the shared matrix into one tensor for each variable, in the shape of its logits."""
        return [_tensor(matrix[lines].T.reshape(-1, *shape)) for lines, shape in self._variables]

    def _softmax(self, library: ModuleType, scores: Array) -> Array:
        scores, weights = _cast(scores, library.float64), []
        for lines, shape in self._runs:
            run = scores[lines].reshape(*shape, -1)
            powers = library.exp(run - library.amax(run, axis=1, keepdims=True))
            weights.append((powers / powers.sum(axis=1, keepdims=True)).reshape(lines.stop - lines.start, -1))
        return library.concatenate(weights)

    def _forward_backward(
        self, library: ModuleType, weights: Array, observed: Integers | None, tolerance: float
    ) -> tuple[Array, Array, Array]:
        """Each row's log-probability, its gradient with respect to the weights, and whether the probability is above 0.

        Where the probability is 0, the gradient is 0 and the logarithm is meaningless.
        """

        def on_device(array: Array) -> Array:
            return array if library is np else torch.from_numpy(array).to(weights.device)

        tensors = {number: on_device(ones) for number, ones in self._ones.items()}
        tensors.update(enumerate(weights[lines] for lines in self._cells))
        tensors.update(enumerate(map(on_device, self._lookup.weights(observed, tolerance)), len(self._cells)))
        floor = on_device(_NEGLIGIBLE)
        scales = [library.maximum(tensors.popitem()[1].prod(axis=0), floor)] if self.plan.facts else []
        # Each result is normalised to sum to 1, so that a long chain cannot underflow. The count is the product of the
        # normalising scales.
        for step in self.plan.steps:
            result = library.einsum(step.subscripts, tensors[step.left], tensors[step.right])
            scales.append(library.maximum(result.sum(axis=step.axes) if step.axes else result, floor))
            if step.axes:
                tensors[step.result] = result / scales[-1]
        log_count = reduce(library.add, map(library.log, scales))
        possible = reduce(library.minimum, scales) != floor

        ratios: dict[int, Array] = {}
        for step in reversed(self.plan.steps):
            ratio = ratios.pop(step.result, possible) / scales.pop()
            for operand, other, subscripts in step.backward:
                ratios[operand] = library.einsum(subscripts, ratio, tensors.pop(other))
        return log_count, library.concatenate([ratios[number] for number in range(len(self._cells))]), possible


def _line_ranges(shapes: Iterable[tuple[int, ...]]) -> list[tuple[slice, tuple[int, ...]]]:
    """For arrays stored one after another in a matrix, the range of lines that each takes, and its shape."""
    listed = list(shapes)
    bounds = pairwise(accumulate(map(math.prod, listed), initial=0))
    return [(slice(*ends), shape) for ends, shape in zip(bounds, listed, strict=True)]


def _cast(array: Array, dtype: Any) -> Array:
    return array.astype(dtype, "C") if isinstance(array, np.ndarray) else array.to(dtype)


def _tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


class _NegativeLogProbability(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, counter: Counter, observed: Integers | None, tolerance: float, *logits: Tensor) -> Tensor:
        library, scores = counter._joined(logits)
        weights = counter._softmax(library, scores)
        log_count, ratios, possible = counter._forward_backward(library, weights, observed, tolerance)
        # The gradient for a logit is its value's probability, less its probability given the conditions.
        gradient = weights * (_cast(possible, ratios.dtype) - ratios)
        context.counter, context.gradient = counter, _cast(gradient, scores.dtype)
        return _tensor(_cast(library.where(possible, -log_count, math.inf), scores.dtype))

    @staticmethod
    @once_differentiable
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradient = context.gradient * (output_gradient.numpy(force=True) if output_gradient.is_cpu else output_gradient)
        return None, None, None, *context.counter._split(gradient)
