"""Exact weighted model counting as tensor operations, for a batch of rows at once.

One sweep through the plan gives the count, and one sweep back gives the marginals, which are also its gradient.
The sweeps use only what NumPy and torch spell alike. They run on NumPy where they can, since the tensors are small
and a torch call costs several times as much.
"""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lnt.rules.elimination import Plan
from lnt.rules.factors import Factor
from lnt.rules.terms import Cell, Integers, combinations
from lnt.rules.variables import cells

_NEGLIGIBLE = 1e-280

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
        columns = {cell: column for column, cell in enumerate(cells(plan.observed))}
        self._factors = [_Tables([factor], columns) for factor in plan.factors]
        self._facts = _Tables(plan.facts, columns) if plan.facts else None
        self._ones = [np.ones((cell.size, 1)) for cell in plan.lonely]

    def surprise(self, logits: Sequence[Tensor], observed: Integers | None = None, tolerance: float = 0.0) -> Tensor:
        """-log of each row's probability. Where that is 0, the surprise is infinite and has no gradient.

        With a `tolerance`, a condition that is a comparison may fail, at a weight of exp(-(miss / tolerance)**2 / 2).
        """
        return _Surprise.apply(self, observed, tolerance, *logits)  # type: ignore[no-untyped-call]

    def marginals(self, logits: Sequence[Tensor], observed: Integers | None = None) -> list[Tensor]:
        """Each weighted variable's distribution given that the conditions hold, in the shape of its logits.

        They are differentiable. A row in which the conditions cannot hold gets zeros.
        """
        library, weights = self._weights(logits)
        _, ratios, possible = self._sweep(library, weights, observed, 0.0)
        return [
            _like(own, weight * ratio * possible) for own, weight, ratio in zip(logits, weights, ratios, strict=True)
        ]

    def _weights(self, logits: Sequence[Tensor]) -> tuple[ModuleType, list[Array]]:
        """The library to work in, and each variable's probabilities in shape (cells, values, rows)."""
        plain = logits[0].is_cpu and not (torch.is_grad_enabled() and any(own.requires_grad for own in logits))
        library: ModuleType = np if plain else torch
        weights = []
        for variable, own in zip(self.plan.weighted, logits, strict=True):
            shape = variable.cell_count, variable.size, len(own)
            columns: Array = (own.numpy(force=True) if plain else own).reshape(shape[2], shape[0] * shape[1]).T
            scores = (columns.astype(np.float64, "C") if plain else columns.double()).reshape(shape)
            powers = library.exp(scores - library.amax(scores, axis=1, keepdims=True))
            weights.append(powers / powers.sum(axis=1, keepdims=True))
        return library, weights

    def _sweep(
        self, library: ModuleType, weights: Sequence[Array], observed: Integers | None, tolerance: float
    ) -> tuple[Array, list[Array], Array]:
        """The logarithm of each row's count, its gradient for each variable's weights, and which rows have a count."""

        def placed(array: Array) -> Array:
            return array if library is np else torch.from_numpy(array).to(weights[0].device)

        given = [cell for own in weights for cell in own]
        given += [placed(factor.look_up(observed, tolerance)) for factor in self._factors]
        tensors = dict(enumerate(given)) | {-1 - index: placed(ones) for index, ones in enumerate(self._ones)}
        rows = placed(np.zeros(weights[0].shape[-1]))
        log_count, possible, scales = rows, rows == 0, []

        def absorb(scale: Array) -> Array:
            nonlocal log_count, possible
            enough = scale > _NEGLIGIBLE
            scale = library.where(enough, scale, 1.0)
            log_count, possible = log_count + library.log(scale), possible & enough
            return scale

        # Each result is scaled to sum to 1, so that a long chain cannot underflow.
        for number, step in enumerate(self.plan.steps, start=len(given)):
            result = library.einsum(step.subscripts, tensors[step.left], tensors[step.right])
            scales.append(absorb(result.sum(axis=tuple(range(result.ndim - 1))) if result.ndim > 1 else result))
            tensors[number] = result / scales[-1]
        if self._facts:
            absorb(placed(self._facts.look_up(observed, tolerance).prod(axis=0)))

        ratios: dict[int, Array] = {}
        for index, step in reversed(list(enumerate(self.plan.steps))):
            ratio = ratios.pop(len(given) + index, 1.0) / scales[index]
            for own, other, subscripts in step.backward:
                ratios[own] = library.einsum(subscripts, ratio, tensors[other])
        numbers = iter(range(len(given)))
        return log_count, [library.stack([ratios[next(numbers)] for _ in own]) for own in weights], possible


def _like(logits: Tensor, columns: Array) -> Tensor:
    """From shape (cells, values, rows) to the shape and type of the logits."""
    flat = columns.reshape(math.prod(logits.shape[1:]), len(logits)).T
    return torch.as_tensor(flat.reshape(logits.shape), dtype=logits.dtype)


class _Surprise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, counter: Counter, observed: Integers | None, tolerance: float, *logits: Tensor) -> Tensor:
        library, weights = counter._weights(logits)
        log_count, ratios, possible = counter._sweep(library, weights, observed, tolerance)
        # The gradient for a logit is its value's probability, less its probability given the conditions.
        context.gradients = [
            _like(own, weight * (1 - ratio) * possible)
            for own, weight, ratio in zip(logits, weights, ratios, strict=True)
        ]
        return torch.as_tensor(library.where(possible, -log_count, math.inf), dtype=logits[0].dtype)

    @staticmethod
    @once_differentiable
    def backward(context: Any, pull: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *(own * pull.view(-1, *[1] * (own.ndim - 1)) for own in context.gradients)


class _Tables:
    """One factor, or any number that have only observed cells, ready to be looked up by each row's values."""

    def __init__(self, factors: Sequence[Factor], columns: dict[Cell, int]) -> None:
        seen = [[cell for cell in factor.cells if cell in columns] for factor in factors]
        places = np.zeros((3, len(factors), max(map(len, seen))), np.int64)
        for index, own in enumerate(seen):
            for axis, cell in enumerate(own):
                places[:, index, axis] = columns[cell], combinations(own[axis + 1 :]), cell.low
        widths = [combinations(own) for own in seen]
        self._columns, self._strides = places[0], places[1][:, None]
        self._origins = (np.cumsum([0, *widths[:-1]]) - (places[1] * places[2]).sum(axis=1))[:, None]
        self._shape = [cell.size for cell in factors[0].cells if cell not in columns] or [len(factors)]
        misses = [factor.misses.reshape(-1, width) for factor, width in zip(factors, widths, strict=True)]
        self._misses = np.concatenate(misses, axis=1)
        self._holds = (self._misses == 0).astype(np.float64)

    def look_up(self, observed: Integers | None, tolerance: float) -> Array:
        """The weights of the entries that agree with each row's observed values."""
        found = self._misses if tolerance else self._holds
        if observed is not None and self._columns.size:
            wanted = (self._strides @ observed.T[self._columns])[:, 0] + self._origins
            found = found.take(wanted, axis=1)
        if tolerance:
            found = np.exp(-0.5 * (found / np.float64(tolerance)) ** 2)
        return found.reshape(*self._shape, found.size // math.prod(self._shape))
