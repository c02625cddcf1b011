"""Running compiled rules on a network's logits. Internal tensors have shape (columns, rows, *positions)."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from lnt.rules.logic.graph import Activation
from lnt.rules.logic.inputs import Inputs
from lnt.rules.logic.operations import GateOperation, LogitUpdate, RuleTotals
from lnt.rules.logic.planning import Plan


@dataclass(frozen=True)
class RuleCounts:
    """How often each rule applies and is broken. Each tensor has shape (rows, rules).

    An instance is one value of a rule's leading `forall` variables, or the row if it has none.
    """

    instances: Tensor
    fired: Tensor
    """The instances in which the rule's condition holds."""
    broken: Tensor
    """The fired instances in which the conclusion is known to be false."""


class LogicNetwork(nn.Module):
    """The compiled rules. It has no parameters, and nothing in its state dict."""

    prototype: Tensor
    """A scalar that has the dtype and the device that the rules compute in."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.indices = {layer.name: index for index, layer in enumerate(plan.graph.layers)}
        self.register_buffer("prototype", torch.zeros(()), persistent=False)
        self._build()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Rebuild the operations for a new device or dtype. torch calls this from `to`, `cuda`, `half` and the like."""
        before = self.prototype
        self.prototype = fn(before)
        if self.prototype is not before:
            self._build()
        return self

    def _build(self) -> None:
        # Sums over many positions need more digits than a network in half precision has.
        prototype = self.prototype = self.prototype.to(torch.promote_types(self.prototype.dtype, torch.float32))
        graph = self.plan.graph
        self.groups = [GateOperation(group, graph.width, prototype) for group in graph.circuit.groups]
        self.rounds = [
            [LogitUpdate(outputs, layer, graph.width, prototype) for outputs in rounds]
            for layer, rounds in zip(graph.layers, graph.rounds, strict=True)
        ]
        self.totals = {name: RuleTotals(outputs, graph.width, prototype) for name, outputs in graph.counts.items()}

    def start(
        self,
        *,
        conditions: Tensor | None = None,
        predicates: Mapping[str, Tensor] | None = None,
        masks: Mapping[str, Tensor] | None = None,
        ignore_padding: bool = False,
    ) -> "Run":
        """Begin one forward pass.

        `conditions` comes from the plan, in shape (rows, *positions, conditions). A predicate holds degrees of truth,
        with NaN for unknown. A mask has shape (rows, positions), and is false on the padding of the axis that it names.
        With `ignore_padding`, logits on padding are not masked: they must be finite, and the results there are
        meaningless.
        """
        return Run(self, Inputs(self.plan, self.prototype, conditions, predicates or {}, masks or {}, ignore_padding))


class Run:
    """One forward pass. Each group of gates is computed once, when it is first needed."""

    def __init__(self, network: LogicNetwork, inputs: Inputs) -> None:
        self._network, self._inputs = network, inputs
        self._tensors: dict[Hashable, Tensor] = {}

    def constrain(self, name: str, logits: Tensor, rho: Tensor) -> Tensor:
        """The layer's logits after the rules have acted. Call it for the layers in the order of the plan.

        `rho` holds the rules' strengths, in shape (rules,), or (rows, rules) for a layer with no positions.
        """
        index = self._network.indices[name]
        self._inputs.add_logits(index, logits)
        rho, in_bounds = rho.type_as(self._inputs.prototype), self._inputs.in_bounds(index)
        for update in self._network.rounds[index]:
            logits = update(self._tensor, rho, in_bounds, logits)
            self._inputs.add_logits(index, logits)
        return logits

    def activations(self, name: str) -> Tensor:
        """The activations of a layer after the rules have acted, in the shape of its logits."""
        index = self._network.indices[name]
        return self._inputs.activations(index, len(self._network.rounds[index]))

    def decisions(self, name: str) -> Tensor:
        """The layer's activations as zeros and ones: the argmax of a softmax, or whether a sigmoid is above 0.5."""
        layer, activations = self._network.plan.graph.layers[self._network.indices[name]], self.activations(name)
        if not layer.classes and layer.softmax_over is None:
            return activations > 0.5
        axis = -1 if layer.softmax_over is None else 1 + layer.softmax_over
        return torch.zeros_like(activations).scatter(axis, activations.argmax(axis, keepdim=True), 1)

    def count(self, activations: Mapping[str, Tensor]) -> RuleCounts:
        """Count each rule's instances. On activations between 0 and 1, the counts are soft and differentiable."""
        return RuleCounts(**{name: self.total(name, activations) for name in self._network.totals})

    def total(self, name: str, activations: Mapping[str, Tensor]) -> Tensor:
        """One field of `RuleCounts`, without computing the others."""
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
            tensor = self._network.groups[key](self._tensor) if isinstance(key, int) else self._inputs.columns(key)
            self._tensors[key] = tensor
        return tensor
