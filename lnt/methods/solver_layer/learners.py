"""The model and its baseline: symbol readers followed by the solver layer, or by a dense network."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lnt.methods.solver_layer.item_shapes import Shape
from lnt.methods.solver_layer.layer import SolverLayer, Tensors
from lnt.methods.solver_layer.networks import Perception
from lnt.rules.theories.theory import Theory

_NUMBERS_AT_ONCE = 400_000
_DENSE_UNITS = 256
_TOLERANCE = 4.0
_SYMBOL_ENTROPY = 0.5
_BATCH_ENTROPY = 0.1


def row_count(arrays: Tensors) -> int:
    return len(next(iter(arrays.values())))


def take(arrays: Tensors, rows: Tensor | slice, device: torch.device | None = None) -> dict[str, Tensor]:
    return {name: array[rows].to(device) for name, array in arrays.items()}


def in_chunks(arrays: Tensors, size: int, device: torch.device | None = None) -> Iterator[Tensors]:
    return (take(arrays, slice(start, start + size), device) for start in range(0, row_count(arrays), size))


@dataclass(frozen=True)
class Answers:
    outputs: dict[str, Tensor]
    solved: Tensor
    symbols: dict[str, Tensor]

    def right(self, labels: Tensors) -> Tensor:
        """Which rows have all their outputs right."""
        hits = [(output == labels[name]).reshape(len(output), -1).all(dim=1) for name, output in self.outputs.items()]
        return torch.stack([self.solved, *hits]).all(dim=0)


class Learner(nn.Module, ABC):
    def __init__(self, theory: Theory, items: Mapping[str, Shape], widths: Mapping[str, int]) -> None:
        super().__init__()
        self.theory = theory
        self.perception = Perception(theory, items, widths)

    @abstractmethod
    def loss(self, logits: Tensors, labels: Tensors, warmup: float) -> tuple[Tensor, Tensor]:
        """The objective to minimise, and each row's loss. `warmup` falls from 1 to 0 early in training."""

    @abstractmethod
    def answer(self, logits: Tensors) -> Answers: ...

    def logits(self, arrays: Tensors) -> dict[str, Tensor]:
        """For any number of rows, on the CPU, with no gradient."""
        inputs = {variable.name: arrays[variable.name] for variable in self.theory.inputs}
        size = max(1, _NUMBERS_AT_ONCE // sum(array[0].numel() for array in inputs.values()))
        self.eval()
        with torch.no_grad():
            parts = [self.perception(part) for part in in_chunks(inputs, size, next(self.parameters()).device)]
        return {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}


class SolverLearner(Learner):
    def __init__(self, layer: SolverLayer, items: Mapping[str, Shape]) -> None:
        super().__init__(layer.theory, items, layer.widths)
        self.layer = layer

    def loss(self, logits: Tensors, labels: Tensors, warmup: float) -> tuple[Tensor, Tensor]:
        """The layer's loss per symbol, with three terms against local optima that fit the labels only in part.

        During the warm-up, near misses get credit and each symbol's entropy is rewarded, so that no symbol settles
        early. Throughout, the entropy of the batch's mean prediction is rewarded, so that not all items are read as one
        value.
        """
        if self.layer.gradient != "exact":
            # The solver's gradients have no notion of a near miss, and already keep the logits small.
            warmup = 0.0
        losses = self.layer.loss(logits, labels, _TOLERANCE * warmup)
        objective = losses.nan_to_num(nan=torch.nan, posinf=0).mean()
        log_probs = self.layer.log_probs(logits)
        for group in self.perception.groups:
            pooled = torch.cat([log_probs[variable.name].flatten(0, -2) for variable in group])
            batch_entropy = _entropy(pooled.logsumexp(dim=0).log_softmax(dim=0))
            bonus = _BATCH_ENTROPY * batch_entropy + _SYMBOL_ENTROPY * warmup * _entropy(pooled).mean()
            objective -= bonus * len(pooled) / len(losses)
        return objective / self.theory.symbol_count, losses

    def answer(self, logits: Tensors) -> Answers:
        return Answers(*self.layer.solve(logits), self.layer.read(logits))


def _entropy(log_probs: Tensor) -> Tensor:
    return -(log_probs.exp() * log_probs).sum(dim=-1)


class DenseLearner(Learner):
    def __init__(self, theory: Theory, items: Mapping[str, Shape]) -> None:
        super().__init__(theory, items, {variable.name: variable.size for variable in theory.inputs})
        self._sizes = [variable.cell_count * variable.size for variable in theory.outputs]
        self.head = nn.Sequential(
            nn.Linear(sum(variable.cell_count * variable.size for variable in theory.inputs), _DENSE_UNITS),
            nn.ReLU(),
            nn.Linear(_DENSE_UNITS, _DENSE_UNITS),
            nn.ReLU(),
            nn.Linear(_DENSE_UNITS, sum(self._sizes)),
        )

    def _output_logits(self, logits: Tensors) -> dict[str, Tensor]:
        """From the inputs' logits to each output's, in shape (rows, *shape, values)."""
        joined = self.head(torch.cat([part.flatten(1) for part in logits.values()], dim=1))
        parts = zip(self.theory.outputs, joined.split(self._sizes, dim=1), strict=True)
        return {output.name: part.view(-1, *output.shape, output.size) for output, part in parts}

    def loss(self, logits: Tensors, labels: Tensors, warmup: float) -> tuple[Tensor, Tensor]:
        picked = [
            score.log_softmax(dim=-1).gather(-1, labels[name][..., None] - self.theory.variables[name].low).flatten(1)
            for name, score in self._output_logits(logits).items()
        ]
        losses = -torch.cat(picked, dim=1).mean(dim=1)
        return losses.mean(), losses

    def answer(self, logits: Tensors) -> Answers:
        with torch.no_grad():
            scores = self._output_logits(take(logits, slice(None), next(self.parameters()).device))
        outputs = {name: score.argmax(dim=-1).cpu() + self.theory.variables[name].low for name, score in scores.items()}
        return Answers(outputs, torch.ones(row_count(logits), dtype=torch.bool), {})
