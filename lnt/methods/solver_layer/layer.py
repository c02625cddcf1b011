"""`lnt.SolverLayer`, a torch module that runs an SMT solver on the symbols that a network predicts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from lnt.errors import InputError, unknown
from lnt.methods.solver_layer.checking import counting_plan
from lnt.methods.solver_layer.solver_loss import solver_loss
from lnt.rules.counting.counter import Counter
from lnt.rules.counting.elimination import plan
from lnt.rules.smt.solving import Solver
from lnt.rules.theories.terms import Integers
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import Variable, in_order
from lnt.spec.solver_layer import SOLVER_SECONDS, Gradient

Tensors = Mapping[str, Tensor]
"""Tensors by the name of their variable."""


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

        Any loss may follow. Target outputs are inferred from its gradient, and the gradient of `loss` for them is
        returned.
        """
        outputs = _ThroughSolver.apply(self, *self._ordered(logits))  # type: ignore[no-untyped-call]
        return {variable.name: tensor for variable, tensor in zip(self.theory.outputs, outputs, strict=True)}

    def loss(self, logits: Tensors, labels: Tensors, tolerance: float = 0.0) -> Tensor:
        """Each row's loss, from labels of shape (rows, *shape). Unlike `forward`, it does not solve first.

        Under `exact` it is -log P(label), and a `tolerance` gives comparisons some credit for a near miss.
        It is infinite, with no gradient, for a label that no inputs can give.
        """
        ordered, outputs = self._ordered(logits), self.theory.outputs
        rows = ordered[0].shape[0]
        columns = [
            variable.checked(label.numpy(force=True), (rows,)).reshape(rows, variable.cell_count)
            for variable, label in zip(outputs, in_order(outputs, labels), strict=True)
        ]
        return self._loss(ordered, np.concatenate(columns, axis=1), tolerance)

    def log_probs(self, logits: Tensors) -> dict[str, Tensor]:
        """The log-probability of each value of each input, in shape (rows, *shape, values)."""
        return {
            variable.name: (tensor if self.counter else tensor @ _codes(variable).to(tensor)).log_softmax(dim=-1)
            for variable, tensor in zip(self.theory.inputs, self._ordered(logits), strict=True)
        }

    def read(self, logits: Tensors) -> dict[str, Tensor]:
        """The likeliest value of each input, in shape (rows, *shape)."""
        return {
            name: tensor.argmax(dim=-1) + self.theory.variables[name].low
            for name, tensor in self.log_probs(logits).items()
        }

    def solve(self, logits: Tensors) -> tuple[dict[str, Tensor], Tensor]:
        """The outputs' values for the symbols read, with zeros where there are none, and which rows have some."""
        symbols = torch.cat([tensor[..., None].flatten(1) for tensor in self.read(logits).values()], dim=1)
        answers = [self.solver.solve_bits(bits) for bits in self.solver.inputs.encode(symbols.cpu().numpy())]
        values = torch.from_numpy(self.solver.outputs.decode(answers)).to(symbols.device)
        parts = values.split([variable.cell_count for variable in self.theory.outputs], dim=1)
        outputs = {
            variable.name: tensor.reshape(len(tensor), *variable.shape)
            for variable, tensor in zip(self.theory.outputs, parts, strict=True)
        }
        return outputs, torch.tensor([answer is not None for answer in answers], dtype=torch.bool, device=values.device)

    def probabilities(self, logits: Tensors) -> dict[str, Tensor]:
        """Each output's exact, differentiable distribution, given that the theory holds: (rows, *shape, values).

        Raises a TooLargeError where the theory is too large to count with its outputs unknown.
        """
        weights = list(self.log_probs(logits).values())
        weights += [weights[0].new_zeros(len(weights[0]), *output.shape, output.size) for output in self.theory.outputs]
        shares = self._output_counter.marginals(weights)[len(self.theory.inputs) :]
        return {variable.name: tensor for variable, tensor in zip(self.theory.outputs, shares, strict=True)}

    @cached_property
    def _output_counter(self) -> Counter:
        theory = self.theory
        return Counter(plan(theory.constraints, [*theory.inputs, *theory.outputs], hidden=theory.hidden))

    def _loss(self, logits: Sequence[Tensor], labels: Integers, tolerance: float = 0.0) -> Tensor:
        if self.counter:
            return self.counter.negative_log_probability(logits, labels, tolerance)
        return solver_loss(self.solver, logits, labels, maxsat=self.gradient == "maxsat")

    def _ordered(self, logits: Tensors) -> list[Tensor]:
        ordered = in_order(self.theory.inputs, logits)
        rows = ordered[0].shape[:1]
        for variable, tensor in zip(self.theory.inputs, ordered, strict=True):
            if tensor.shape != (wanted := (*rows, *variable.shape, self.widths[variable.name])):
                raise InputError(
                    f"the logits of {variable.name!r} must have the shape {wanted}, not {(*tensor.shape,)}"
                )
        return [tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float() for tensor in ordered]


def _codes(variable: Variable) -> Tensor:
    """Shape (bits, values): each value's binary code, most significant bit first."""
    return torch.arange(variable.size) >> torch.arange(variable.bits).flip(0)[:, None] & 1


class _ThroughSolver(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, layer: SolverLayer, *logits: Tensor) -> tuple[Tensor, ...]:
        values, solved = layer.solve(dict(zip(layer.widths, logits, strict=True)))
        outputs = [logits[0].new_zeros(len(solved), *output.shape, output.size) for output in layer.theory.outputs]
        for variable, tensor in zip(layer.theory.outputs, outputs, strict=True):
            tensor[solved] = one_hot(values[variable.name][solved] - variable.low, variable.size).to(tensor)
        context.layer = layer
        context.save_for_backward(*logits, *outputs)
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        layer, count = context.layer, len(context.layer.widths)
        logits = [part.detach().requires_grad_() for part in context.saved_tensors[:count]]
        # The target is y* = sign(y - 2 sign(dL/dy)). Among several values of a cell, the steepest gradient wins.
        best = [
            (output - 2 * gradient.sign() - gradient.tanh() / 2).max(dim=-1, keepdim=True)
            for output, gradient in zip(context.saved_tensors[count:], gradients, strict=True)
        ]
        wanted = [part.indices.flatten(1) + output.low for output, part in zip(layer.theory.outputs, best, strict=True)]
        # A row has no target if the gradient favours no value of some cell.
        labeled = torch.cat([part.values.flatten(1) > 0 for part in best], dim=1).all(dim=1)
        with torch.enable_grad():
            losses = layer._loss(logits, torch.cat(wanted, dim=1).cpu().numpy())
            return None, *torch.autograd.grad(losses[labeled].sum(), logits)
