"""Running a plan on tensors. Inside, columns come first and positions last: (columns, rows, *positions)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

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

    blank: Tensor

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        wiring = plan.wiring
        self.indices = {layer.name: index for index, layer in enumerate(wiring.layers)}
        self.banks = nn.ModuleList(Gates(bank, wiring.width) for bank in wiring.circuit.banks)
        self.rounds = nn.ModuleList(
            nn.ModuleList(Nudges(outlet, layer, wiring.width) for outlet in rounds)
            for layer, rounds in zip(wiring.layers, wiring.rounds, strict=True)
        )
        self.totals = nn.ModuleDict({name: Totals(outlet, wiring.width) for name, outlet in wiring.tallies.items()})
        self.register_buffer("blank", torch.zeros(()), persistent=False)

    def start(
        self,
        *,
        conditions: Tensor | None = None,
        predicates: Mapping[str, Tensor] | None = None,
        masks: Mapping[str, Tensor] | None = None,
    ) -> "Run":
        """Begin one forward pass.

        `conditions` is the plan's, in shape (rows, *positions, conditions). A predicate holds degrees of truth, with
        NaN for unknown. A mask has shape (rows, positions), and is false on the padding of the axis that it names.
        """
        return Run(self, Inputs(self.plan, self.blank, conditions, predicates or {}, masks or {}))


class Run:
    """One forward pass. Each bank is worked out when it is first needed, and once."""

    def __init__(self, network: LogicNetwork, inputs: Inputs) -> None:
        self._network, self._inputs = network, inputs
        self._tensors: dict[Hashable, Tensor] = {}

    def constrain(self, name: str, logits: Tensor, rho: Tensor) -> Tensor:
        """logits + rho d(z), where `rho` has shape (rules,) or (rows, rules). Layers must come in their order."""
        index = self._network.indices[name]
        self._inputs.add_logits(index, logits)
        for nudges in self._network.rounds[index].children():
            logits = nudges(self._tensor, rho, self._inputs.real(index), logits)
            self._inputs.add_logits(index, logits)
        return logits

    def activations(self, name: str) -> Tensor:
        """Those of a constrained layer, in the shape of its logits."""
        index = self._network.indices[name]
        return self._inputs.activations(index, len(self._network.plan.wiring.rounds[index]))

    def decisions(self, name: str) -> Tensor:
        """Its activations as zeros and ones: the top of a softmax, or a sigmoid against a half."""
        layer, activations = self._network.plan.wiring.layers[self._network.indices[name]], self.activations(name)
        if not layer.classes and layer.softmax_over is None:
            return activations > 0.5
        axis = -1 if layer.softmax_over is None else 1 + layer.softmax_over
        return torch.zeros_like(activations).scatter(axis, activations.argmax(axis, keepdim=True), 1)

    def tally(self, activations: Mapping[str, Tensor]) -> Tally:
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
        if key not in self._tensors:
            self._tensors[key] = (
                self._network.banks[key](self._tensor) if isinstance(key, int) else self._inputs.columns(key)
            )
        return self._tensors[key]
