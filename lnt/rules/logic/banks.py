"""The pieces of a compiled network. Their tensors have shape (columns, rows, *positions).

On a small batch, the cost is in the number of calls. So these are plain objects, since a module's calls and attributes
each cost as much as a small operation. Each is built for the type and the device of `prototype`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from lnt.rules.logic.circuit import Bank
from lnt.rules.logic.views import Reading
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.logic.wiring import Outlet

Fetch = Callable[[Hashable], Tensor]
Width = Callable[[Hashable], int]


class Gates:
    """A bank of auxiliary neurons: clip(W z + b). W is in parts, one for each view that it reads."""

    def __init__(self, bank: Bank, width: Width, prototype: Tensor) -> None:
        self._axes, gates = len(bank.axes), len(bank.biases)
        self._biases = prototype.new_tensor(bank.biases).view(gates, 1, *[1] * self._axes)
        self._terms: list[tuple[Reading, Tensor | int]] = []
        """Where every gate reads a lone column alike, one number stands for the weights, and spares a product."""
        # Small terms are added up first, so that the sum reaches its full size as late as it can.
        for view in sorted(bank.weights, key=lambda view: sum(slot is not None for slot in view.slots)):
            weights, columns = bank.weights[view], width(view.tensor)
            first, *others = {weights.get((gate, 0), 0) for gate in range(gates)}
            matrix = _matrix(weights, gates, columns, prototype)
            term = matrix if columns > 1 else matrix.view_as(self._biases) if others else first
            self._terms.append((Reading(view, self._axes), term))

    def __call__(self, fetch: Fetch) -> Tensor:
        total = self._biases
        for reading, weights in self._terms:
            columns = reading.summed(fetch(reading.tensor))
            if isinstance(weights, int):
                total = total.add(reading.placed(columns), alpha=weights)
            elif columns.shape[0] == 1:
                total = total.addcmul(weights, reading.placed(columns))
            elif not self._axes and total.shape[1] <= columns.shape[1]:
                total = total.addmm(weights, columns)
            else:
                product = weights.mm(columns.flatten(1)).view(total.shape[0], *columns.shape[1:])
                total = total + reading.placed(product)
        return hardtanh(total, 0.0, 1.0)


class Nudges:
    """One round of pushes on a layer. Each has a distance d, its rule's rho, and a sign for each unit."""

    def __init__(self, outlet: Outlet, layer: Layer, width: Width, prototype: Tensor) -> None:
        self._axes = len(layer.axes)
        self._taps = [
            (Reading(view, self._axes), _Pick(taps.columns, width(view.tensor), prototype))
            for view, taps in outlet.items()
        ]
        pushes = [signs for taps in outlet.values() for signs in taps.signs]
        signs = {(push, unit): sign for push, own in enumerate(pushes) for unit, sign in own.items()}
        self._signs = _matrix(signs, len(pushes), layer.width or 1, prototype)
        self._rules = torch.tensor([rule for taps in outlet.values() for rule in taps.rules], device=prototype.device)

    def __call__(self, fetch: Fetch, rho: Tensor, real: Tensor | None, logits: Tensor) -> Tensor:
        """logits + rho d(z). `real` is false on padding."""
        parts = [reading.placed(pick(fetch(reading.tensor))) for reading, pick in self._taps]
        distances = _joined(parts, logits.shape[: 1 + self._axes])
        by_place = (distances if real is None else distances * real).flatten(1).t()
        nudges = (by_place * rho.index_select(-1, self._rules)).mm(self._signs)
        return logits + nudges.view_as(logits).type_as(logits)


class Totals:
    """For each row and rule, a wire's sum over its positions."""

    def __init__(self, outlet: Outlet, width: Width, prototype: Tensor) -> None:
        self._readings = [Reading(view, 0) for view in outlet]
        *starts, end = accumulate((width(view.tensor) for view in outlet), initial=0)
        places = {
            rule: start + column
            for start, taps in zip(starts, outlet.values(), strict=True)
            for rule, column in zip(taps.rules, taps.columns, strict=True)
        }
        self._pick = _Pick([places[rule] for rule in sorted(places)], end, prototype)

    def __call__(self, fetch: Fetch, rows: int) -> Tensor:
        sums = [reading.summed(fetch(reading.tensor)) for reading in self._readings]
        return self._pick(_joined(sums, (rows,))).t() if sums else torch.zeros(rows, 0)


class _Pick:
    """Some of a tensor's columns. It is free where they are all of them, in order."""

    def __init__(self, columns: list[int], width: int, prototype: Tensor) -> None:
        self._columns = None if columns == list(range(width)) else torch.tensor(columns, device=prototype.device)

    def __call__(self, tensor: Tensor) -> Tensor:
        return tensor if self._columns is None else tensor.index_select(0, self._columns)


def _matrix(entries: Mapping[tuple[int, int], int], rows: int, columns: int, prototype: Tensor) -> Tensor:
    matrix = torch.zeros(rows, columns, dtype=torch.int32)
    matrix[tuple(torch.tensor(list(entries)).T)] = torch.tensor(list(entries.values()), dtype=torch.int32)
    return matrix.to(prototype)


def _joined(parts: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    parts = [part if part.shape[1:] == shape else part.expand(-1, *shape) for part in parts]
    return parts[0] if len(parts) == 1 else torch.cat(parts)
