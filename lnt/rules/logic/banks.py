"""The pieces of a compiled network, as modules. Their tensors have shape (columns, rows, *positions)."""

from collections.abc import Callable, Hashable, Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import hardtanh_, pad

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
        super().__init__({view: {"weights": matrix} for view, matrix in matrices.items()})
        self._axes = len(bank.axes)
        self.register_buffer("biases", torch.tensor(bank.biases).view(-1, 1, *[1] * self._axes) * 1.0, persistent=False)

    def forward(self, fetch: Fetch) -> Tensor:
        total = self.biases if self._names else self.biases.clone()
        for view, (weights,) in self.views():
            total = total + _placed(_product(weights, _summed(fetch(view.tensor), view)), view, self._axes)
        return hardtanh_(total, 0.0, 1.0)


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


class Totals(_Constants):
    """For each row and rule, a wire's sum over its positions."""

    def __init__(self, outlet: Outlet, rules: int) -> None:
        super().__init__({
            view: {"columns": torch.tensor(taps.columns), "rules": torch.tensor(taps.rules)}
            for view, taps in outlet.items()
        })  # fmt: skip
        self._rules = rules

    def forward(self, fetch: Fetch, zeros: Tensor) -> Tensor:
        """`zeros` has one for each row."""
        totals = zeros.repeat(self._rules, 1)
        for view, (columns, rules) in self.views():
            totals[rules] = _summed(fetch(view.tensor), view).index_select(0, columns)
        return totals.T


def _product(weights: Tensor, columns: Tensor) -> Tensor:
    return (weights @ columns.flatten(1)).view(len(weights), *columns.shape[1:])


def _summed(columns: Tensor, view: View) -> Tensor:
    if view.others is not None:
        return columns.sum(2 + view.others, keepdim=True) - columns
    axes = [2 + axis for axis, slot in enumerate(view.slots) if slot is None]
    return columns.sum(axes) if axes else columns


def _placed(columns: Tensor, view: View, axes: int) -> Tensor:
    """Shifted by the view's offsets, with zeros from beyond the edges, and laid along the reader's axes."""
    kept = [(slot, offset) for slot, offset in zip(view.slots, view.offsets, strict=True) if slot is not None]
    if any(view.offsets):
        shifts = [max(-size, min(offset, size)) for (_, offset), size in zip(kept, columns.shape[2:], strict=True)]
        columns = pad(columns, [margin for shift in reversed(shifts) for margin in (-shift, shift)])
    slots = [slot for slot, _ in kept]
    if slots == list(range(axes)):
        return columns
    columns = columns.view(*columns.shape, *[1] * (axes - len(slots)))
    return columns.movedim(list(range(2, 2 + len(slots))), [2 + slot for slot in slots])
