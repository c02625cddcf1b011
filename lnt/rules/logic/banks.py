"""The pieces of a compiled network, as modules. Their tensors have shape (columns, rows, *positions)."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn.functional import hardtanh, pad

from lnt.rules.logic.circuit import Bank, View
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.logic.wiring import Outlet

Fetch = Callable[[Hashable], Tensor]


class Gates(nn.Module):
    """A bank of auxiliary neurons: clip(W z + b). W is in parts, one for each view that it reads."""

    biases: Tensor

    def __init__(self, bank: Bank, width: Callable[[Hashable], int]) -> None:
        super().__init__()
        self._axes, along = len(bank.axes), (-1, 1, *[1] * len(bank.axes))
        # Small terms are added up first, so that the sum reaches its full size as late as it can.
        self._views = sorted(bank.weights, key=lambda view: sum(slot is not None for slot in view.slots))
        for index, view in enumerate(self._views):
            matrix = torch.zeros(len(bank.biases), width(view.tensor))
            matrix[tuple(torch.tensor(list(bank.weights[view])).T)] = _floats(bank.weights[view].values())
            self.register_buffer(str(index), matrix.view(along) if matrix.shape[1] == 1 else matrix, persistent=False)
        self.register_buffer("biases", _floats(bank.biases).view(along), persistent=False)

    def forward(self, fetch: Fetch) -> Tensor:
        total = self.biases
        for index, view in enumerate(self._views):
            weights, columns = getattr(self, str(index)), _summed(fetch(view.tensor), view)
            if len(columns) == 1:
                total = total.addcmul(weights, _placed(columns, view, self._axes))
            elif not self._axes and total.shape[1] <= columns.shape[1]:
                total = total.addmm(weights, columns)
            else:
                product = weights.mm(columns.flatten(1)).view(len(weights), *columns.shape[1:])
                total = total + _placed(product, view, self._axes)
        return hardtanh(total, 0.0, 1.0)


class Nudges(nn.Module):
    """One round of pushes on a layer. Each has a distance d, its rule's rho, and a sign for each unit."""

    rules: Tensor
    signs: Tensor

    def __init__(self, outlet: Outlet, layer: Layer, width: Callable[[Hashable], int]) -> None:
        super().__init__()
        self._views, self._axes = list(outlet), len(layer.axes)
        self._picks = nn.ModuleList(_Pick(taps.columns, width(view.tensor)) for view, taps in outlet.items())
        pushes = [signs for taps in outlet.values() for signs in taps.signs]
        matrix = torch.zeros(len(pushes), layer.width or 1)
        for push, signs in enumerate(pushes):
            matrix[push, list(signs)] = _floats(signs.values())
        self.register_buffer("signs", matrix, persistent=False)
        rules = [rule for taps in outlet.values() for rule in taps.rules]
        self.register_buffer("rules", torch.tensor(rules), persistent=False)

    def forward(self, fetch: Fetch, rho: Tensor, real: Tensor | None, logits: Tensor) -> Tensor:
        """logits + rho d(z). `real` is 0 on padding."""
        parts = [
            _placed(pick(fetch(view.tensor)), view, self._axes)
            for view, pick in zip(self._views, self._picks, strict=True)
        ]
        distances = _joined(parts, logits.shape[: 1 + self._axes])
        strengths = (
            rho.index_select(-1, self.rules).t().view(len(self.rules), -1, *[1] * self._axes).to(distances.dtype)
        )
        pushes = distances * (strengths if real is None else strengths * real)
        return logits + pushes.flatten(1).t().mm(self.signs).view_as(logits).to(logits.dtype)


class Totals(nn.Module):
    """For each row and rule, a wire's sum over its positions."""

    def __init__(self, outlet: Outlet, width: Callable[[Hashable], int]) -> None:
        super().__init__()
        self._views = list(outlet)
        *starts, end = accumulate((width(view.tensor) for view in outlet), initial=0)
        places = {
            rule: start + column
            for start, taps in zip(starts, outlet.values(), strict=True)
            for rule, column in zip(taps.rules, taps.columns, strict=True)
        }
        self._pick = _Pick([places[rule] for rule in sorted(places)], end)

    def forward(self, fetch: Fetch, rows: int) -> Tensor:
        sums = [_summed(fetch(view.tensor), view) for view in self._views]
        return self._pick(_joined(sums, (rows,))).T if sums else torch.zeros(rows, 0)


class _Pick(nn.Module):
    """Some of a tensor's columns. It is free where they are all of them, in order."""

    columns: Tensor | None

    def __init__(self, columns: list[int], width: int) -> None:
        super().__init__()
        whole = columns == list(range(width))
        self.register_buffer("columns", None if whole else torch.tensor(columns), persistent=False)

    def forward(self, tensor: Tensor) -> Tensor:
        return tensor if self.columns is None else tensor.index_select(0, self.columns)


def _floats(numbers: Iterable[int]) -> Tensor:
    return torch.tensor(list(numbers), dtype=torch.get_default_dtype())


def _joined(parts: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    parts = [part if part.shape[1:] == shape else part.expand(-1, *shape) for part in parts]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _summed(columns: Tensor, view: View) -> Tensor:
    if view.others is not None:
        return columns.sum(2 + view.others, keepdim=True) - columns
    axes = [2 + axis for axis, slot in enumerate(view.slots) if slot is None]
    return columns.sum(axes) if axes else columns


def _placed(columns: Tensor, view: View, axes: int) -> Tensor:
    """Shifted by the view's offsets, with zeros from beyond the edges, and laid along the reader's axes."""
    if any(view.offsets):
        shifts = [max(-size, min(offset, size)) for offset, size in zip(view.offsets, columns.shape[2:], strict=True)]
        columns = pad(columns, [margin for shift in reversed(shifts) for margin in (-shift, shift)])
    slots = [slot for slot in view.slots if slot is not None]
    if slots != sorted(slots):
        columns = columns.permute(0, 1, *(2 + slots.index(slot) for slot in sorted(slots)))
    if len(slots) == axes:
        return columns
    return columns[:, :, *(slice(None) if slot in slots else None for slot in range(axes))]
