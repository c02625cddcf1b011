"""The solver as a layer of a network."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from lnt.errors import InputError, unknown
from lnt.methods.solver_layer.blame import blame
from lnt.methods.solver_layer.checking import counting_plan
from lnt.rules.counting.counter import Counter
from lnt.rules.counting.elimination import plan
from lnt.rules.smt.solving import Solver
from lnt.rules.theories.terms import Integers
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import Variable, in_order
from lnt.spec.solver_layer import SOLVER_SECONDS, Gradient

Tensors = Mapping[str, Tensor]
"""By the name of a variable."""


class SolverLayer(nn.Module):
    """Takes logits for a theory's inputs, and gives the outputs that the solver finds. It has no parameters.

    An input's logits have shape (rows, *shape, widths[name]): one for each value under the gradient `exact`,
    and one for each bit of the value's binary code under `unsat_core` and `maxsat`.
    """

    def __init__(self, theory: Theory, gradient: Gradient = "auto", solver_seconds: float = SOLVER_SECONDS) -> None:
        super().__init__()
        if gradient not in get_args(Gradient):
            raise InputError(unknown("gradient", gradient, get_args(Gradient)))
        self.theory = theory
        self.solver = Solver(theory, solver_seconds)
        counting = counting_plan(theory, gradient)
        self.counter = Counter(counting) if counting else None
        self.gradient: Gradient = "exact" if counting else "maxsat" if gradient == "maxsat" else "unsat_core"
        self.widths = {variable.name: variable.size if counting else variable.bits for variable in theory.inputs}

    def forward(self, logits: Tensors) -> dict[str, Tensor]:
        """Each output, one-hot in shape (rows, *shape, values). A row that has no solution is all zeros.

        Any loss may follow. Its gradient shows which outputs it wants, and `loss` for those is what flows back.
        """
        outputs = _ThroughSolver.apply(self, *self._listed(logits))  # type: ignore[no-untyped-call]
        return {variable.name: own for variable, own in zip(self.theory.outputs, outputs, strict=True)}

    def loss(self, logits: Tensors, labels: Tensors, tolerance: float = 0.0) -> Tensor:
        """Each row's loss, from labels of shape (rows, *shape). It spares the solving that `forward` does.

        Under `exact` it is -log P(label), and a `tolerance` gives comparisons some credit for a near miss.
        It is infinite, with no gradient, for a label that no inputs can give.
        """
        listed, outputs = self._listed(logits), self.theory.outputs
        rows = listed[0].shape[0]
        columns = [
            variable.checked(own.numpy(force=True), (rows,)).reshape(rows, variable.cell_count)
            for variable, own in zip(outputs, in_order(outputs, labels), strict=True)
        ]
        return self._loss(listed, np.concatenate(columns, axis=1), tolerance)

    def beliefs(self, logits: Tensors) -> dict[str, Tensor]:
        """The log-probability of each value of each input, in shape (rows, *shape, values)."""
        return {
            variable.name: (own if self.counter else own @ _codes(variable).to(own)).log_softmax(dim=-1)
            for variable, own in zip(self.theory.inputs, self._listed(logits), strict=True)
        }

    def read(self, logits: Tensors) -> dict[str, Tensor]:
        """The likeliest value of each input, in shape (rows, *shape)."""
        return {
            name: own.argmax(dim=-1) + self.theory.variables[name].low for name, own in self.beliefs(logits).items()
        }

    def solve(self, logits: Tensors) -> tuple[dict[str, Tensor], Tensor]:
        """The outputs' values for the symbols read, with zeros where there are none, and which rows have some."""
        symbols = torch.cat([own[..., None].flatten(1) for own in self.read(logits).values()], dim=1)
        answers = [self.solver.solve_bits(bits) for bits in self.solver.inputs.encode(symbols.cpu().numpy())]
        values = torch.from_numpy(self.solver.outputs.decode(answers)).to(symbols.device)
        parts = values.split([variable.cell_count for variable in self.theory.outputs], dim=1)
        outputs = {
            variable.name: own.reshape(len(own), *variable.shape)
            for variable, own in zip(self.theory.outputs, parts, strict=True)
        }
        return outputs, torch.tensor([answer is not None for answer in answers], dtype=torch.bool, device=values.device)

    def probabilities(self, logits: Tensors) -> dict[str, Tensor]:
        """Each output's exact, differentiable distribution, given that the theory holds: (rows, *shape, values).

        Raises a TooLargeError where the theory is too large to count with its outputs unknown.
        """
        weights = list(self.beliefs(logits).values())
        weights += [weights[0].new_zeros(len(weights[0]), *own.shape, own.size) for own in self.theory.outputs]
        shares = self._open_counter.marginals(weights)[len(self.theory.inputs) :]
        return {variable.name: own for variable, own in zip(self.theory.outputs, shares, strict=True)}

    @cached_property
    def _open_counter(self) -> Counter:
        theory = self.theory
        return Counter(plan(theory.constraints, [*theory.inputs, *theory.outputs], hidden=theory.hidden))

    def _loss(self, logits: Sequence[Tensor], labels: Integers, tolerance: float = 0.0) -> Tensor:
        if self.counter:
            return self.counter.negative_log_probability(logits, labels, tolerance)
        return blame(self.solver, logits, labels, cheapest=self.gradient == "maxsat")

    def _listed(self, logits: Tensors) -> list[Tensor]:
        listed = in_order(self.theory.inputs, logits)
        rows = listed[0].shape[:1]
        for variable, own in zip(self.theory.inputs, listed, strict=True):
            if own.shape != (wanted := (*rows, *variable.shape, self.widths[variable.name])):
                raise InputError(f"the logits of {variable.name!r} must have the shape {wanted}, not {(*own.shape,)}")
        return [own if own.dtype in (torch.float32, torch.float64) else own.float() for own in listed]


def _codes(variable: Variable) -> Tensor:
    """Shape (bits, values): each value's binary code, most significant bit first."""
    return torch.arange(variable.size) >> torch.arange(variable.bits).flip(0)[:, None] & 1


class _ThroughSolver(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, layer: SolverLayer, *logits: Tensor) -> tuple[Tensor, ...]:
        values, solved = layer.solve(dict(zip(layer.widths, logits, strict=True)))
        outputs = [logits[0].new_zeros(len(solved), *own.shape, own.size) for own in layer.theory.outputs]
        for variable, own in zip(layer.theory.outputs, outputs, strict=True):
            own[solved] = one_hot(values[variable.name][solved] - variable.low, variable.size).to(own)
        context.layer = layer
        context.save_for_backward(*logits, *outputs)
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        layer, count = context.layer, len(context.layer.widths)
        logits = [own.detach().requires_grad_() for own in context.saved_tensors[:count]]
        # The source's y* = sign(y - 2 sign(dL/dy)). If it wants several values of a cell, the strongest pull wins.
        best = [
            (output - 2 * pull.sign() - pull.tanh() / 2).max(dim=-1, keepdim=True)
            for output, pull in zip(context.saved_tensors[count:], pulls, strict=True)
        ]
        wanted = [own.indices.flatten(1) + output.low for output, own in zip(layer.theory.outputs, best, strict=True)]
        # A row has no label if the loss wants no value at all of some cell.
        labeled = torch.cat([own.values.flatten(1) > 0 for own in best], dim=1).all(dim=1)
        with torch.enable_grad():
            losses = layer._loss(logits, torch.cat(wanted, dim=1).cpu().numpy())
            return None, *torch.autograd.grad(losses[labeled].sum(), logits)
