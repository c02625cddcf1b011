"""The tensor operations that run compiled rules. Their tensors have shape (columns, rows, *positions).

They are plain objects and not torch modules, since on a small batch a module's overhead costs as much as the operation.
Each is built for the dtype and the device of the tensor `prototype`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from lnt.rules.logic.alignment import Aligner
from lnt.rules.logic.circuit import GateGroup
from lnt.rules.logic.graph import Outputs
from lnt.rules.logic.vocabulary import Layer

Fetch = Callable[[Hashable], Tensor]
Width = Callable[[Hashable], int]


class GateOperation:
    """Computes a group of gates as clip(W z + b). W has one block for each tensor that the group reads."""

    def __init__(self, group: GateGroup, width: Width, prototype: Tensor) -> None:
        self._axes, gates = len(group.axes), len(group.biases)
        self._biases = prototype.new_tensor(group.biases).view(gates, 1, *[1] * self._axes)
        self._terms: list[tuple[Aligner, Tensor | int]] = []
        """Each block of W. It is one number if its tensor has one column and all gates give that the same weight."""
        # Small terms are added up first, so that the sum reaches its full size as late as it can.
        for source in sorted(group.weights, key=lambda source: sum(slot is not None for slot in source.reader_axes)):
            weights, columns = group.weights[source], width(source.tensor)
            first, *others = {weights.get((gate, 0), 0) for gate in range(gates)}
            matrix = _matrix(weights, gates, columns, prototype)
            term = matrix if columns > 1 else matrix.view_as(self._biases) if others else first
            self._terms.append((Aligner(source, self._axes), term))

    def __call__(self, fetch: Fetch) -> Tensor:
        total = self._biases
        for aligner, weights in self._terms:
            columns = aligner.summed(fetch(aligner.tensor))
            if isinstance(weights, int):
                total = total.add(aligner.aligned(columns), alpha=weights)
            elif columns.shape[0] == 1:
                total = total.addcmul(weights, aligner.aligned(columns))
            elif not self._axes and total.shape[1] <= columns.shape[1]:
                total = total.addmm(weights, columns)
            else:
                product = weights.mm(columns.flatten(1)).view(total.shape[0], *columns.shape[1:])
                total = total + aligner.aligned(product)
        return hardtanh(total, 0.0, 1.0)


class LogitUpdate:
    """Applies one round of implications to a layer's logits.

    Each adds rho * d to the units that it concludes, or subtracts it if they are negated. d is the degree to which its
    antecedent holds, and rho is its rule's strength.
    """

    def __init__(self, outputs: Outputs, layer: Layer, width: Width, prototype: Tensor) -> None:
        self._axes = len(layer.axes)
        self._outputs = [
            (Aligner(source, self._axes), _SelectColumns(output.columns, width(source.tensor), prototype))
            for source, output in outputs.items()
        ]
        implications = [signs for output in outputs.values() for signs in output.signs]
        signs = {
            (implication, unit): sign
            for implication, unit_signs in enumerate(implications)
            for unit, sign in unit_signs.items()
        }
        self._signs = _matrix(signs, len(implications), layer.width or 1, prototype)
        self._rules = torch.tensor(
            [rule for output in outputs.values() for rule in output.rules], device=prototype.device
        )

    def __call__(self, fetch: Fetch, rho: Tensor, in_bounds: Tensor | None, logits: Tensor) -> Tensor:
        """logits + rho d(z). `in_bounds` is false on padding."""
        parts = [aligner.aligned(select(fetch(aligner.tensor))) for aligner, select in self._outputs]
        distances = _joined(parts, logits.shape[: 1 + self._axes])
        by_position = (distances if in_bounds is None else distances * in_bounds).flatten(1).t()
        update = (by_position * rho.index_select(-1, self._rules)).mm(self._signs)
        return logits + update.view_as(logits).type_as(logits)


class RuleTotals:
    """For each row and rule, the sum of a formula's degree of truth over all positions."""

    def __init__(self, outputs: Outputs, width: Width, prototype: Tensor) -> None:
        self._aligners = [Aligner(source, 0) for source in outputs]
        *starts, end = accumulate((width(source.tensor) for source in outputs), initial=0)
        places = {
            rule: start + column
            for start, output in zip(starts, outputs.values(), strict=True)
            for rule, column in zip(output.rules, output.columns, strict=True)
        }
        self._select = _SelectColumns([places[rule] for rule in sorted(places)], end, prototype)

    def __call__(self, fetch: Fetch, rows: int) -> Tensor:
        sums = [aligner.summed(fetch(aligner.tensor)) for aligner in self._aligners]
        return self._select(_joined(sums, (rows,))).t() if sums else torch.zeros(rows, 0)


class _SelectColumns:
    """Selects some of a tensor's columns, without a copy if they are all of them in order."""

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
