"""The pieces of a compiled network, as modules. Their tensors have shape (columns, rows, *positions)."""

from collections.abc import Callable, Hashable, Iterator
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn.functional import hardtanh, pad

from lnt.rules.logic.circuit import Bank, View
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.logic.wiring import Outlet

Fetch = Callable[[Hashable], Tensor]


class _Constants(nn.Module):
    """Holds tensors for each view that it reads, as buffers, so that they follow it to any device."""

    def __init__(self, constants: dict[View, dict[str, Tensor]]) -> None:
        super().__init__()
        self._names = {view: [f"{name}_{index}" for name in own] for index, (view, own) in enumerate(constants.items())}
        for view, own in constants.items():
            for name, tensor in zip(self._names[view], own.values(), strict=True):
                self.register_buffer(name, tensor, persistent=False)

    def views(self) -> Iterator[tuple[View, list[Tensor]]]:
        return ((view, [getattr(self, name) for name in names]) for view, names in self._names.items())


class Gates(_Constants):
    """A bank of auxiliary neurons: clip(W z + b)."""

    biases: Tensor

    def __init__(self, bank: Bank, width: Callable[[Hashable], int]) -> None:
        matrices = {view: torch.zeros(len(bank.biases), width(view.tensor)) for view in bank.weights}
        for view, weights in bank.weights.items():
            matrices[view][tuple(torch.tensor(list(weights)).T)] = torch.tensor(list(weights.values())) * 1.0
        # Small terms are added up first, so that the sum reaches its full size as late as it can.
        views = sorted(matrices, key=lambda view: sum(slot is not None for slot in view.slots))
        super().__init__({view: {"weights": matrices[view]} for view in views})
        self._factors = [matrices[view].item() if matrices[view].numel() == 1 else None for view in views]
        self._axes = len(bank.axes)
        self.register_buffer("biases", torch.tensor(bank.biases).view(-1, 1, *[1] * self._axes) * 1.0, persistent=False)

    def forward(self, fetch: Fetch) -> Tensor:
        total = self.biases
        for (view, (weights,)), factor in zip(self.views(), self._factors, strict=True):
            columns = _summed(fetch(view.tensor), view)
            if factor is not None:
                total = total.add(_placed(columns, view, self._axes), alpha=factor)
            elif not self._axes and (columns.shape[1] > 1 or total.shape[1] == 1):
                total = total.addmm(weights, columns)
            else:
                total = total + _placed(_product(weights, columns), view, self._axes)
        return hardtanh(total, 0.0, 1.0)


class Nudges(_Constants):
    """One round of pushes on a layer: rho d(z), summed over them, in a shape that broadcasts to the logits."""

    def __init__(self, outlet: Outlet, layer: Layer) -> None:
        signs = {view: torch.zeros(layer.width or 1, len(taps.signs)) for view, taps in outlet.items()}
        for view, taps in outlet.items():
            for push, own in enumerate(taps.signs):
                signs[view][list(own), push] = torch.tensor(list(own.values())) * 1.0
        super().__init__({
            view: {"columns": torch.tensor(taps.columns), "rules": torch.tensor(taps.rules), "signs": signs[view]}
            for view, taps in outlet.items()
        })  # fmt: skip
        self._layer = layer

    def forward(self, fetch: Fetch, rho: Tensor) -> Tensor:
        nudges = []
        for view, (columns, rules, signs) in self.views():
            strengths = rho.to(signs.dtype).index_select(-1, rules).t().view(len(rules), -1, *[1] * len(view.slots))
            distances = fetch(view.tensor).index_select(0, columns)
            nudges.append(_placed(_product(signs, strengths * distances), view, len(self._layer.axes)))
        total = sum(nudges[1:], nudges[0])
        return total.movedim(0, -1) if self._layer.width else total[0]


class Totals(nn.Module):
    """For each row and rule, a wire's sum over its positions."""

    order: Tensor | None

    def __init__(self, outlet: Outlet, width: Callable[[Hashable], int]) -> None:
        super().__init__()
        self._views = list(outlet)
        starts = accumulate((width(view.tensor) for view in outlet), initial=0)
        places = {
            rule: start + column
            for start, taps in zip(starts, outlet.values(), strict=False)
            for rule, column in zip(taps.rules, taps.columns, strict=True)
        }
        order = [places[rule] for rule in sorted(places)]
        as_they_lie = order == list(range(sum(width(view.tensor) for view in outlet)))
        self.register_buffer("order", None if as_they_lie else torch.tensor(order), persistent=False)

    def forward(self, fetch: Fetch, rows: int) -> Tensor:
        sums = [_summed(fetch(view.tensor), view) for view in self._views]
        sums = [each if each.shape[1] == rows else each.expand(-1, rows) for each in sums]
        if not sums:
            return torch.zeros(rows, 0)
        totals = sums[0] if len(sums) == 1 else torch.cat(sums)
        return (totals if self.order is None else totals.index_select(0, self.order)).T


def _product(weights: Tensor, columns: Tensor) -> Tensor:
    if len(columns) == 1:
        return weights.view(-1, *[1] * (columns.ndim - 1)) * columns
    return weights.mm(columns.flatten(1)).view(len(weights), *columns.shape[1:])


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
