"""Finding the place in a torch network where named neurons have their logits, and replacing those logits."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

from torch import Tensor, nn

from lnt.errors import InputError, unknown
from lnt.nn.neurons import Neurons

Constrain = Callable[[str, Tensor], Tensor]
"""Takes a layer's name and its logits, in shape (rows, *axes, classes), and returns the logits after the rules."""

_SOFTMAXES = (nn.Softmax, nn.LogSoftmax)
_ACTIVATIONS = (nn.Sigmoid, nn.LogSigmoid, nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Softplus)
_PROBABILITIES = ("SoftmaxBackward", "LogSoftmaxBackward", "SigmoidBackward")


class HookPoint:
    """Where a layer's logits are found: the input of a softmax or an activation, or the output of any other module."""

    def __init__(self, name: str, neurons: Neurons, network: nn.Module) -> None:
        modules = dict(network.named_modules(remove_duplicate=False))
        if neurons.module not in modules:
            raise InputError(f"the network has {unknown('module', neurons.module, filter(None, modules))}")
        self.module = modules[neurons.module]
        if neurons.softmax is None and isinstance(last := _last(self.module), _SOFTMAXES + _ACTIVATIONS):
            self.module = last
        self.neurons = neurons
        self.at_softmax = neurons.softmax is not None or isinstance(self.module, _SOFTMAXES)
        self.at_input = isinstance(self.module, _ACTIVATIONS)
        self.needs_interceptor = self.at_softmax or any(
            isinstance(outer, nn.TransformerEncoder) and self.module in outer.layers.modules()
            for outer in modules.values()
        )
        """Whether to intercept torch's functions. That also stops a TransformerEncoder from using nested tensors."""
        self.layer = neurons.layer(name, self.at_softmax)
        self.title = f"the module {neurons.module!r}" if neurons.module else "the network"

    def in_output(self, output: Any, constrain: Constrain) -> Any:
        item = self.neurons.item
        if item is None:
            return self.in_logits(output, constrain)
        try:
            if isinstance(output, Tensor):
                raise TypeError
            logits = output[item]
        except (LookupError, TypeError):
            raise InputError(f"{self.title} gives a {type(output).__name__} with no item {item!r}") from None
        changed = list(output) if isinstance(output, tuple) else copy(output)
        changed[item] = self.in_logits(logits, constrain)  # type: ignore[index]
        return getattr(type(output), "_make", tuple)(changed) if isinstance(output, tuple) else changed

    def in_logits(self, logits: Any, constrain: Constrain, softmax_axis: int | None = None) -> Tensor:
        layer, order = self.layer, self.neurons.order
        if not (isinstance(logits, Tensor) and logits.is_floating_point()):
            found = logits.dtype if isinstance(logits, Tensor) else type(logits).__name__
            raise InputError(f"{self.title} gives a {found}, not logits; for a tuple or a mapping, give item=")
        if not (self.at_softmax or self.at_input) and _are_probabilities(logits):
            raise InputError(f"{self.title} gives probabilities, not logits; give softmax=0, or an earlier module")
        order = list(range(logits.ndim) if order is None else order)
        if sorted(order) != list(range(logits.ndim)):
            raise InputError(f"{layer.name!r} has shape {tuple(logits.shape)}, which order={order} does not fit")
        if softmax_axis is not None and logits.ndim == 1 + len(layer.axes) + bool(layer.classes):
            expected = order[-1 if layer.softmax_over is None else 1 + layer.softmax_over]
            if softmax_axis % logits.ndim != expected:
                raise InputError(
                    f"the softmax of {layer.name!r} runs along dimension {softmax_axis % logits.ndim}, not {expected}; "
                    "name that axis in over=, or give order="
                )
        return self._constrained(logits.permute(order), constrain).permute([*map(order.index, range(logits.ndim))])

    def _constrained(self, logits: Tensor, constrain: Constrain) -> Tensor:
        layer, units = self.layer, self.neurons.units
        if isinstance(units, Mapping):
            if not all(0 <= index < logits.shape[-1] for index in units.values()):
                raise InputError(f"{layer.name!r} has units 0 to {logits.shape[-1] - 1}, which {dict(units)} go beyond")
            changed, indices = logits.clone(), list(units.values())
            changed[..., indices] = constrain(layer.name, logits[..., indices])
            return changed
        if not layer.width and logits.shape[1 + len(layer.axes) :] == (1,):
            return constrain(layer.name, logits[..., 0])[..., None]
        return constrain(layer.name, logits)


def _are_probabilities(tensor: Tensor) -> bool:
    """Whether autograd shows that a softmax or a sigmoid made the tensor, or the tensor that it is a view of."""
    made = tensor if tensor._base is None else tensor._base
    return type(made.grad_fn).__name__.startswith(_PROBABILITIES)


def _last(module: nn.Module) -> nn.Module:
    return _last(module[-1]) if isinstance(module, nn.Sequential) and len(module) else module
