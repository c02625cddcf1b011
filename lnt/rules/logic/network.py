"""Running a plan on tensors. Inside, columns come first and positions last: (columns, rows, *positions)."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from lnt.rules.logic.banks import Gates, Nudges, Totals
from lnt.rules.logic.inputs import Inputs
from lnt.rules.logic.planning import Plan
from lnt.rules.logic.wiring import Activation


@dataclass(frozen=True)
class Tally:
    """Each has shape (rows, rules). An instance is a value of a rule's leading `forall` variables, or else the row."""

    instances: Tensor
    fired: Tensor
    """The instances in which the rule's condition holds."""
    broken: Tensor
    """Those of them in which its conclusion is known to fail."""


class LogicNetwork(nn.Module):
    """The compiled rules. It has no parameters, and nothing in its state dict."""

    prototype: Tensor
    """A zero of the type and on the device that the rules work in."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.indices = {layer.name: index for index, layer in enumerate(plan.graph.layers)}
        self.register_buffer("prototype", torch.zeros(()), persistent=False)
        self._build()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Every way to move or cast a module comes through here."""
        before = self.prototype
        self.prototype = fn(before)
        if self.prototype is not before:
            self._build()
        return self

    def _build(self) -> None:
        # Sums over many positions need more digits than a network in half precision has.
        prototype = self.prototype = self.prototype.to(torch.promote_types(self.prototype.dtype, torch.float32))
        wiring = self.plan.graph
        self.banks = [Gates(bank, wiring.width, prototype) for bank in wiring.circuit.banks]
        self.rounds = [
            [Nudges(outlet, layer, wiring.width, prototype) for outlet in rounds]
            for layer, rounds in zip(wiring.layers, wiring.rounds, strict=True)
        ]
        self.totals = {name: Totals(outlet, wiring.width, prototype) for name, outlet in wiring.tallies.items()}

    def start(
        self,
        *,
        conditions: Tensor | None = None,
        predicates: Mapping[str, Tensor] | None = None,
        masks: Mapping[str, Tensor] | None = None,
        ignore_padding: bool = False,
    ) -> "Run":
        """Begin one forward pass.

        `conditions` is the plan's, in shape (rows, *positions, conditions). A predicate holds degrees of truth, with
        NaN for unknown. A mask has shape (rows, positions), and is false on the padding of the axis that it names.
        With `ignore_padding`, the caller gives finite logits on padding, and does not mind what becomes of them.
        """
        return Run(self, Inputs(self.plan, self.prototype, conditions, predicates or {}, masks or {}, ignore_padding))


class Run:
    """One forward pass. Each bank is worked out when it is first needed, and once."""

    def __init__(self, network: LogicNetwork, inputs: Inputs) -> None:
        self._network, self._inputs = network, inputs
        self._tensors: dict[Hashable, Tensor] = {}

    def constrain(self, name: str, logits: Tensor, rho: Tensor) -> Tensor:
        """logits + rho d(z), with the layers in their order.

        `rho` has shape (rules,), or (rows, rules) for a layer with no positions.
        """
        index = self._network.indices[name]
        self._inputs.add_logits(index, logits)
        rho, real = rho.type_as(self._inputs.prototype), self._inputs.real(index)
        for nudges in self._network.rounds[index]:
            logits = nudges(self._tensor, rho, real, logits)
            self._inputs.add_logits(index, logits)
        return logits

    def activations(self, name: str) -> Tensor:
        """Those of a constrained layer, in the shape of its logits."""
        index = self._network.indices[name]
        return self._inputs.activations(index, len(self._network.rounds[index]))

    def decisions(self, name: str) -> Tensor:
        """Its activations as zeros and ones: the top of a softmax, or a sigmoid against a half."""
        layer, activations = self._network.plan.graph.layers[self._network.indices[name]], self.activations(name)
        if not layer.classes and layer.softmax_over is None:
            return activations > 0.5
        axis = -1 if layer.softmax_over is None else 1 + layer.softmax_over
        return torch.zeros_like(activations).scatter(axis, activations.argmax(axis, keepdim=True), 1)

    def count(self, activations: Mapping[str, Tensor]) -> Tally:
        """On zeros and ones these are counts. On degrees of truth they are sums of degrees, and have gradients."""
        return Tally(**{name: self.total(name, activations) for name in self._network.totals})

    def total(self, name: str, activations: Mapping[str, Tensor]) -> Tensor:
        """One field of the tally, without the cost of the others."""
        given = {
            Activation(index, None): self._inputs.given_activations(index, activations[layer])
            for layer, index in self._network.indices.items()
            if layer in activations
        }
        run = Run(self._network, self._inputs)
        run._tensors.update(given.items())
        return self._network.totals[name](run._tensor, self._inputs.rows)

    def _tensor(self, key: Hashable) -> Tensor:
        if (tensor := self._tensors.get(key)) is None:
            tensor = self._network.banks[key](self._tensor) if isinstance(key, int) else self._inputs.columns(key)
            self._tensors[key] = tensor
        return tensor
