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


class _Pieces:
    """A plan as tensors of the type and on the device of `blank`."""

    def __init__(self, plan: Plan, blank: Tensor) -> None:
        self.plan, self.blank, wiring = plan, blank, plan.wiring
        self.indices = {layer.name: index for index, layer in enumerate(wiring.layers)}
        # They outlive the pass that builds them, and a later one may train.
        with torch.inference_mode(False):
            self.banks = [Gates(bank, wiring.width, blank) for bank in wiring.circuit.banks]
            self.rounds = [
                [Nudges(outlet, layer, wiring.width, blank) for outlet in rounds]
                for layer, rounds in zip(wiring.layers, wiring.rounds, strict=True)
            ]
            self.totals = {name: Totals(outlet, wiring.width, blank) for name, outlet in wiring.tallies.items()}


class LogicNetwork(nn.Module):
    """The compiled rules. It has no parameters, and nothing in its state dict. `to` moves `blank`, and they follow."""

    blank: Tensor

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self._pieces: _Pieces | None = None
        self.register_buffer("blank", torch.zeros(()), persistent=False)

    def start(
        self,
        *,
        conditions: Tensor | None = None,
        predicates: Mapping[str, Tensor] | None = None,
        masks: Mapping[str, Tensor] | None = None,
        spare_padding: bool = False,
    ) -> "Run":
        """Begin one forward pass.

        `conditions` is the plan's, in shape (rows, *positions, conditions). A predicate holds degrees of truth, with
        NaN for unknown. A mask has shape (rows, positions), and is false on the padding of the axis that it names.
        With `spare_padding`, the caller gives finite logits on padding, and does not mind what becomes of them.
        """
        blank, pieces = self.blank, self._pieces
        if pieces is None or pieces.blank is not blank:
            pieces = self._pieces = _Pieces(self.plan, blank)
        return Run(pieces, Inputs(self.plan, blank, conditions, predicates or {}, masks or {}, spare_padding))


class Run:
    """One forward pass. Each bank is worked out when it is first needed, and once."""

    def __init__(self, pieces: _Pieces, inputs: Inputs) -> None:
        self._pieces, self._inputs = pieces, inputs
        self._tensors: dict[Hashable, Tensor] = {}

    def constrain(self, name: str, logits: Tensor, rho: Tensor) -> Tensor:
        """logits + rho d(z), with the layers in their order.

        `rho` has shape (rules,), or (rows, rules) for a layer with no positions.
        """
        index = self._pieces.indices[name]
        self._inputs.add_logits(index, logits)
        rho, real = rho.type_as(self._pieces.blank), self._inputs.real(index)
        for nudges in self._pieces.rounds[index]:
            logits = nudges(self._tensor, rho, real, logits)
            self._inputs.add_logits(index, logits)
        return logits

    def activations(self, name: str) -> Tensor:
        """Those of a constrained layer, in the shape of its logits."""
        index = self._pieces.indices[name]
        return self._inputs.activations(index, len(self._pieces.rounds[index]))

    def decisions(self, name: str) -> Tensor:
        """Its activations as zeros and ones: the top of a softmax, or a sigmoid against a half."""
        layer, activations = self._pieces.plan.wiring.layers[self._pieces.indices[name]], self.activations(name)
        if not layer.classes and layer.softmax_over is None:
            return activations > 0.5
        axis = -1 if layer.softmax_over is None else 1 + layer.softmax_over
        return torch.zeros_like(activations).scatter(axis, activations.argmax(axis, keepdim=True), 1)

    def tally(self, activations: Mapping[str, Tensor]) -> Tally:
        """On zeros and ones these are counts. On degrees of truth they are sums of degrees, and have gradients."""
        return Tally(**{name: self.total(name, activations) for name in self._pieces.totals})

    def total(self, name: str, activations: Mapping[str, Tensor]) -> Tensor:
        """One field of the tally, without the cost of the others."""
        given = {
            Activation(index, None): self._inputs.given_activations(index, activations[layer])
            for layer, index in self._pieces.indices.items()
            if layer in activations
        }
        run = Run(self._pieces, self._inputs)
        run._tensors.update(given.items())
        return self._pieces.totals[name](run._tensor, self._inputs.rows)

    def _tensor(self, key: Hashable) -> Tensor:
        if (tensor := self._tensors.get(key)) is None:
            tensor = self._pieces.banks[key](self._tensor) if isinstance(key, int) else self._inputs.columns(key)
            self._tensors[key] = tensor
        return tensor
