"""The tensors that the rules read in one forward pass, with their shapes checked and their padding masked."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import reduce

import torch
from torch import Tensor

from lnt.errors import InputError
from lnt.rules.logic.formulas import InBounds, PositionComparison
from lnt.rules.logic.graph import Activation, PredicateInput
from lnt.rules.logic.planning import Plan
from lnt.rules.logic.position_comparisons import truth_table
from lnt.rules.logic.vocabulary import Axes

_ROWS = "rows"


class Inputs:
    """`prototype` is a scalar tensor that has the dtype and the device that the rules compute in."""

    def __init__(
        self,
        plan: Plan,
        prototype: Tensor,
        conditions: Tensor | None,
        predicates: Mapping[str, Tensor],
        masks: Mapping[str, Tensor],
        ignore_padding: bool,
    ) -> None:
        self._plan, self._layers, self.prototype = plan, plan.graph.layers, prototype
        self._conditions, self._predicates, self._masks = conditions, predicates, masks
        self._spare_padding = ignore_padding
        self._lengths: dict[str | None, tuple[int, str]] = {}
        self._logits: defaultdict[int, list[Tensor]] = defaultdict(list)
        self._in_bounds: dict[int, Tensor | None] = {}
        for axis, mask in masks.items():
            self._check(f"the mask of {axis!r}", mask, (axis,))
        for name, predicate in predicates.items():
            self._check(name, predicate, plan.predicates[name])
        if conditions is not None:
            self._check("the conditions", conditions, plan.column_axes, len(plan.expressions))

    def add_logits(self, index: int, logits: Tensor) -> None:
        """Record a layer's logits: first as the network computed them, and then after each round of rules."""
        layer = self._layers[index]
        if not self._logits[index]:
            self._check(layer.name, logits, layer.axes, layer.width)
        self._logits[index].append(logits)

    def activations(self, index: int, rounds: int) -> Tensor:
        layer = self._layers[index]
        if not self._logits[index]:
            raise self._error(
                layer.name,
                f"{layer.name!r} is needed before the network has computed it; list the neurons in the order in "
                "which it does",
            )
        lowest = torch.finfo(self.prototype.dtype).min
        logits = self._without_padding(index, self._logits[index][rounds].to(self.prototype.dtype), lowest)
        if layer.softmax_over is not None:
            # A query that may attend to nothing has only -inf, whose softmax is NaN.
            return logits.clamp(min=lowest).softmax(1 + layer.softmax_over)
        return logits.softmax(-1) if layer.classes else logits.sigmoid()

    def given_activations(self, index: int, activations: Tensor) -> Tensor:
        layer = self._layers[index]
        self._check(layer.name, activations, layer.axes, layer.width)
        return self._by_column(index, self._without_padding(index, activations.to(self.prototype.dtype)))

    def in_bounds(self, index: int) -> Tensor | None:
        """A mask that is false on the layer's padding and broadcasts to (rows, *positions), if one is needed."""
        if self._spare_padding and self._layers[index].softmax_over is None:
            return None
        if index not in self._in_bounds:
            axes = self._layers[index].axes
            masks = [
                self._masks[axis][:, *(slice(None) if other == slot else None for other in range(len(axes)))]
                for slot, axis in enumerate(axes)
                if axis in self._masks
            ]
            self._in_bounds[index] = reduce(torch.logical_and, masks) if masks else None
        return self._in_bounds[index]

    def columns(self, key: Hashable) -> Tensor:
        """An input of the circuit, in shape (columns, rows, *positions)."""
        match key:
            case Activation(index, None):
                raise InputError(f"the rules read {self._layers[index].name!r}; give its activations")
            case Activation(index, int(rounds)):
                return self._by_column(index, self.activations(index, rounds))
            case PredicateInput(name, negated):
                given = self._predicates[name]
                if not given.is_floating_point():
                    return (given.logical_not() if negated else given).to(self.prototype)[None]
                return (1 - given if negated else given).nan_to_num(0.0).to(self.prototype)[None]
            case InBounds(axis) if axis in self._masks:
                return self._masks[axis].to(self.prototype).unsqueeze(0)
            case InBounds(axis):
                return self.prototype.new_ones(1, 1, self._lengths[axis][0])
            case PositionComparison(axes=axes):
                holds = truth_table(key, tuple(self._lengths[axis][0] for axis in axes))
                return self.prototype.new_tensor(holds)[None, None]
        assert self._conditions is not None, "the rules read columns, so the run needs the plan's conditions"
        return self._conditions.to(self.prototype).movedim(-1, 0)

    @property
    def rows(self) -> int:
        return self._lengths[None][0]

    def _without_padding(self, index: int, tensor: Tensor, filler: float = 0.0) -> Tensor:
        if (in_bounds := self.in_bounds(index)) is None:
            return tensor
        return torch.where(in_bounds[..., None] if self._layers[index].width else in_bounds, tensor, filler)

    def _by_column(self, index: int, activations: Tensor) -> Tensor:
        return activations.movedim(-1, 0) if self._layers[index].width else activations.unsqueeze(0)

    def _check(self, name: str, tensor: Tensor, axes: Axes, width: int | None = None) -> None:
        shape, last = tuple(tensor.shape), () if width is None else (width,)
        if len(shape) != 1 + len(axes) + len(last) or shape[1 + len(axes) :] != last:
            wanted = ", ".join([_ROWS, *axes, *map(str, last)])
            raise self._error(name, f"{_title(name)} has shape {shape}, but should have ({wanted})")
        for axis, length in zip((None, *axes), shape, strict=False):
            known, owner = self._lengths.setdefault(axis, (length, name))
            if length != known:
                what = _ROWS if axis is None else f"positions on the axis {axis!r}"
                raise self._error(name, f"{_title(name)} has {length} {what}, but {_title(owner)} has {known}", owner)

    def _error(self, name: str, problem: str, other: str = "") -> InputError:
        readers = self._plan.readers.get(name) or self._plan.readers.get(other)
        return InputError(f"rule {readers!r}: {problem}" if readers else problem)


def _title(name: str) -> str:
    return name if name.startswith("the ") else repr(name)
