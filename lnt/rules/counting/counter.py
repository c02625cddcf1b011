"""Exact weighted model counting as tensor operations, for a batch of rows at once.

One sweep through the plan gives the count, and one sweep back gives the marginals, which are also its gradient.
The tensors are small, so the cost is in the number of calls. Hence all variables share one matrix, and the sweeps
use only what NumPy and torch spell alike: they run on NumPy where they can, whose calls cost several times less.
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
"""Of NumPy or of torch. Rows are its last axis, where they vectorise best, and it may have one row for all."""


class Counter:
    """The probability that variables, each drawn from the softmax of its logits, meet a plan's conditions.

    `logits` holds a tensor of shape (rows, *shape, values) for each of the plan's weighted variables.
    `observed` has shape (rows, cells), and holds the values of the observed variables' cells, side by side.
    Every assignment to the hidden variables that meets the conditions counts once.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._lookup = Lookup(plan.factors, plan.facts, cells(plan.observed))
        self._ones = {-number: np.ones((cell.size, 1)) for number, cell in enumerate(plan.lonely, 1)}
        # The matrix has a line for each value of each cell. A run of cells of one size takes a single softmax.
        sizes = [cell.size for cell in cells(plan.weighted)]
        self._cells = [lines for lines, _ in _laid_out((size,) for size in sizes)]
        self._runs = _laid_out((len(list(run)), size) for size, run in groupby(sizes))
        self._variables = _laid_out((*variable.shape, variable.size) for variable in plan.weighted)

    def negative_log_probability(
        self, logits: Sequence[Tensor], observed: Integers | None = None, tolerance: float = 0.0
    ) -> Tensor:
        """-log of each row's probability. Where that is 0, the surprise is infinite and has no gradient.

        With a `tolerance`, a condition that is a comparison may fail, at a weight of exp(-(miss / tolerance)**2 / 2).
        """
        return _Surprise.apply(self, observed, tolerance, *logits)  # type: ignore[no-untyped-call]

    def marginals(self, logits: Sequence[Tensor], observed: Integers | None = None) -> list[Tensor]:
        """Each weighted variable's distribution given that the conditions hold, in the shape of its logits.

        They are differentiable. A row in which the conditions cannot hold gets zeros.
        """
        library, scores = self._joined(logits)
        weights = self._softmax(library, scores)
        _, ratios, possible = self._sweep(library, weights, observed, 0.0)
        # Without the mask, a gradient would overflow on its way back through the scales of a row that has no count.
        return self._split(_cast(weights * ratios * possible, scores.dtype))

    def _joined(self, logits: Sequence[Tensor]) -> tuple[ModuleType, Array]:
        """The library to work in, and the logits as one matrix."""
        plain = logits[0].is_cpu and not (torch.is_grad_enabled() and any(own.requires_grad for own in logits))
        library: ModuleType = np if plain else torch
        flat = [
            (own.numpy(force=True) if plain else own).reshape(-1, lines.stop - lines.start)
            for own, (lines, _) in zip(logits, self._variables, strict=True)
        ]
        return library, library.concatenate(flat, axis=1).T

    def _split(self, matrix: Array) -> list[Tensor]:
        """A matrix in the shapes of the logits."""
        return [_tensor(matrix[lines].T.reshape(-1, *shape)) for lines, shape in self._variables]

    def _softmax(self, library: ModuleType, scores: Array) -> Array:
        scores, weights = _cast(scores, library.float64), []
        for lines, shape in self._runs:
            run = scores[lines].reshape(*shape, -1)
            powers = library.exp(run - library.amax(run, axis=1, keepdims=True))
            weights.append((powers / powers.sum(axis=1, keepdims=True)).reshape(lines.stop - lines.start, -1))
        return library.concatenate(weights)

    def _sweep(
        self, library: ModuleType, weights: Array, observed: Integers | None, tolerance: float
    ) -> tuple[Array, Array, Array]:
        """The logarithm of each row's count, its gradient for the weights, and which rows have a count.

        In the other rows the gradient is 0, and the logarithm means nothing.
        """

        def placed(array: Array) -> Array:
            return array if library is np else torch.from_numpy(array).to(weights.device)

        tensors = {number: placed(ones) for number, ones in self._ones.items()}
        tensors.update(enumerate(weights[lines] for lines in self._cells))
        tensors.update(enumerate(map(placed, self._lookup.weights(observed, tolerance)), len(self._cells)))
        floor = placed(_NEGLIGIBLE)
        scales = [library.maximum(tensors.popitem()[1].prod(axis=0), floor)] if self.plan.facts else []
        # Each result is scaled to sum to 1, so that a long chain cannot underflow. A lone number is just its scale.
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
            for own, other, subscripts in step.backward:
                ratios[own] = library.einsum(subscripts, ratio, tensors.pop(other))
        return log_count, library.concatenate([ratios[number] for number in range(len(self._cells))]), possible


def _laid_out(shapes: Iterable[tuple[int, ...]]) -> list[tuple[slice, tuple[int, ...]]]:
    """Each shape with the lines of a matrix that it takes, one after the other."""
    listed = list(shapes)
    bounds = pairwise(accumulate(map(math.prod, listed), initial=0))
    return [(slice(*own), shape) for own, shape in zip(bounds, listed, strict=True)]


def _cast(array: Array, dtype: Any) -> Array:
    return array.astype(dtype, "C") if isinstance(array, np.ndarray) else array.to(dtype)


def _tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


class _Surprise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, counter: Counter, observed: Integers | None, tolerance: float, *logits: Tensor) -> Tensor:
        library, scores = counter._joined(logits)
        weights = counter._softmax(library, scores)
        log_count, ratios, possible = counter._sweep(library, weights, observed, tolerance)
        # The gradient for a logit is its value's probability, less its probability given the conditions.
        gradient = weights * (_cast(possible, ratios.dtype) - ratios)
        context.counter, context.gradient = counter, _cast(gradient, scores.dtype)
        return _tensor(_cast(library.where(possible, -log_count, math.inf), scores.dtype))

    @staticmethod
    @once_differentiable
    def backward(context: Any, pull: Tensor) -> tuple[Tensor | None, ...]:
        gradient = context.gradient * (pull.numpy(force=True) if pull.is_cpu else pull)
        return None, None, None, *context.counter._split(gradient)
