"""The names that a logic-layer rule may use: layers of neurons, predicates and columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lnt.data.classes import Classes
from lnt.errors import InputError, unknown

Axes = tuple[str, ...]
"""The names of a tensor's position axes, which follow its rows. Axes with the same name share a length and a mask."""


@dataclass(frozen=True)
class Layer:
    """Neurons whose logits form one tensor: (rows, *axes), and a last axis if it has classes or units."""

    name: str
    axes: Axes = ()
    classes: Classes | None = None
    """The classes, if the layer is a softmax. Rules then say `label == 'spam'`."""
    units: tuple[str, ...] = ()
    """The names of the units, if each has a sigmoid. Rules then use those names."""
    softmax_over: int | None = None
    """For attention, which of `axes` the softmax runs along. A layer with none of these three is one sigmoid."""

    @property
    def width(self) -> int | None:
        return len(self.classes or self.units) or None


class Vocabulary:
    """`layers` are in the order in which the network computes them."""

    def __init__(
        self, layers: Sequence[Layer], predicates: Mapping[str, Axes], columns: Sequence[str], column_axes: Axes
    ) -> None:
        self.layers = layers
        self.predicates = predicates
        self.columns = frozenset(columns)
        neurons = [
            (name, (index, unit))
            for index, layer in enumerate(layers)
            for unit, name in enumerate(layer.units or [layer.name])
        ]
        for name, count in Counter([*(name for name, _ in neurons), *predicates, *columns]).items():
            if count > 1:
                raise InputError(f"{count} neurons or predicates are named {name!r}; give each its own name")
        self.neurons = dict(neurons)
        """The layer and the unit that each name stands for."""
        self._axes = {name: layers[index].axes for name, (index, _) in neurons}
        self._axes |= dict(predicates) | dict.fromkeys(columns, column_axes)

    def __contains__(self, name: str) -> bool:
        return name in self._axes

    def axes(self, name: str) -> Axes:
        if name not in self:
            raise InputError(unknown("column" if self.columns else "neuron or predicate", name, self._axes))
        return self._axes[name]
