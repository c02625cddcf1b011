"""`Neurons` and `Predicate`, which name a network's logits and facts about its input for use in rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from torch import Tensor

from lnt.data.classes import Classes
from lnt.errors import InputError, unknown
from lnt.rules.logic.vocabulary import Axes, Layer


@dataclass(frozen=True)
class Neurons:
    """A tensor of logits in a network, of shape (rows, *axes), with a last axis for `classes` or `units`."""

    module: str = ""
    """A path as in `named_modules()`. The logits are its output, or its input if it is an activation."""
    _: KW_ONLY
    axes: str | Sequence[str] = ()
    """A name for each axis of positions. Axes of one name have one length and one mask."""
    classes: Sequence[str | int] | None = None
    """The classes of a softmax, in order."""
    units: Sequence[str] | Mapping[str, int] | None = None
    """Names for neurons that each have a sigmoid: all of them in order, or some with their indices."""
    over: str | None = None
    """For attention, the axis that its softmax runs along."""
    softmax: int | None = None
    """In place of the module's output, the logits of the softmax with this number, from 0, that runs inside it."""
    call: int | None = None
    """Which call of the module is meant, counted from 0, if it runs more than once."""
    item: int | str | None = None
    """Which item of the module's output is meant, if that is a tuple or a mapping."""
    order: Sequence[int] | None = None
    """The permutation that puts the tensor's axes into the order (rows, *axes, classes), as `permute` takes it."""

    def layer(self, name: str, at_softmax: bool) -> Layer:
        axes = as_axes(self.axes)
        if sum(option is not None for option in (self.classes, self.units, self.over)) > 1:
            raise InputError("give only one of classes, units and over")
        if self.units is not None:
            if at_softmax or not self.units:
                raise InputError("name one or more units, and of a layer that has no softmax")
            if isinstance(self.units, Mapping) and len(set(self.units.values())) < len(self.units):
                raise InputError("two units have the same index; give each neuron one name")
            return Layer(name, axes, units=tuple(self.units))
        if self.classes is not None:
            classes = Classes(map(str, self.classes))
            if len(classes) < max(len(self.classes), 2):
                raise InputError(f"classes must be two or more different names, not {list(self.classes)}")
            return Layer(name, axes, classes)
        if self.over is None and not at_softmax:
            return Layer(name, axes)
        if not axes:
            raise InputError("a softmax needs its classes, or for attention its axes")
        if self.over is not None and self.over not in axes:
            raise InputError(f"over: {unknown('axis', self.over, axes)}")
        # Self-attention has two axes with the same name, and its softmax runs along the second.
        return Layer(name, axes, softmax_over=max(i for i, axis in enumerate(axes) if self.over in (None, axis)))


@dataclass(frozen=True)
class Predicate:
    """Degrees of truth from 0 to 1, or booleans, in shape (rows, *axes). NaN is unknown, and fires no rule."""

    function: Callable[..., Tensor] | None = None
    """Takes the network's own arguments. Without one, pass the tensor to each call under the predicate's name."""
    _: KW_ONLY
    axes: str | Sequence[str] = ()


def as_axes(axes: str | Sequence[str]) -> Axes:
    return (axes,) if isinstance(axes, str) else tuple(axes)
