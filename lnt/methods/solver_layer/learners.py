"""The two things that train: readers under the solver layer, and the same readers under a dense head."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lnt.methods.solver_layer.items import Shape
from lnt.methods.solver_layer.layer import SolverLayer, Tensors
from lnt.methods.solver_layer.networks import DenseHead, Perception
from lnt.rules.theories.theory import Theory

_NUMBERS_AT_ONCE = 400_000
_TOLERANCE = 4.0
_DOUBT = 0.5
_VARIETY = 0.1


def row_count(arrays: Tensors) -> int:
    return len(next(iter(arrays.values())))


def take(arrays: Tensors, rows: Tensor | slice, device: torch.device | None = None) -> dict[str, Tensor]:
    return {name: own[rows].to(device) for name, own in arrays.items()}


@dataclass(frozen=True)
class Answers:
    outputs: dict[str, Tensor]
    solved: Tensor
    symbols: dict[str, Tensor]

    def right(self, labels: Tensors) -> Tensor:
        """Which rows have all their outputs right."""
        hits = [(own == labels[name]).reshape(len(own), -1).all(dim=1) for name, own in self.outputs.items()]
        return torch.stack([self.solved, *hits]).all(dim=0)


class Learner(nn.Module, ABC):
    def __init__(self, theory: Theory, items: Mapping[str, Shape], widths: Mapping[str, int]) -> None:
        super().__init__()
        self.theory = theory
        self.perception = Perception(theory, items, widths)

    @abstractmethod
    def loss(self, logits: Tensors, labels: Tensors, warmth: float) -> tuple[Tensor, Tensor]:
        """What to minimise, and each row's own loss. `warmth` falls from 1 to 0 as training gets under way."""

    @abstractmethod
    def answer(self, logits: Tensors) -> Answers: ...

    def logits(self, arrays: Tensors) -> dict[str, Tensor]:
        """For any number of rows, on the CPU, with no gradient."""
        self.eval()
        with torch.no_grad():
            parts = [self.perception(part) for part in self._in_parts(arrays)]
        return {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}

    def _in_parts(self, arrays: Tensors) -> Iterator[Tensors]:
        inputs = {variable.name: arrays[variable.name] for variable in self.theory.inputs}
        step = max(1, _NUMBERS_AT_ONCE // sum(own[0].numel() for own in inputs.values()))
        for start in range(0, row_count(inputs), step):
            yield take(inputs, slice(start, start + step), next(self.parameters()).device)


class SolverLearner(Learner):
    def __init__(self, layer: SolverLayer, items: Mapping[str, Shape]) -> None:
        super().__init__(layer.theory, items, layer.widths)
        self.layer = layer

    def loss(self, logits: Tensors, labels: Tensors, warmth: float) -> tuple[Tensor, Tensor]:
        """The layer's loss for each symbol, with three aids against readings that fit the labels only in part.

        While warm, a near miss gets credit and so does doubt, which lets each symbol drift to the middle of its
        candidates before it settles. And throughout, reading varied symbols beats reading one that rules nothing out.
        """
        if self.layer.gradient != "exact":
            # The solver knows no near misses, and its gradients already hold the logits near doubt.
            warmth = 0.0
        losses = self.layer.loss(logits, labels, _TOLERANCE * warmth)
        objective = losses.nan_to_num(nan=torch.nan, posinf=0).mean()
        beliefs = self.layer.beliefs(logits)
        for group in self.perception.groups:
            pooled = torch.cat([beliefs[variable.name].flatten(0, -2) for variable in group])
            variety, doubt = _entropy(pooled.logsumexp(dim=0).log_softmax(dim=0)), _entropy(pooled).mean()
            objective -= (_VARIETY * variety + _DOUBT * warmth * doubt) * len(pooled) / len(losses)
        return objective / self.theory.symbol_count, losses

    def answer(self, logits: Tensors) -> Answers:
        return Answers(*self.layer.solve(logits), self.layer.read(logits))


def _entropy(log_probs: Tensor) -> Tensor:
    return -(log_probs.exp() * log_probs).sum(dim=-1)


class DenseLearner(Learner):
    def __init__(self, theory: Theory, items: Mapping[str, Shape]) -> None:
        super().__init__(theory, items, {variable.name: variable.size for variable in theory.inputs})
        self.head = DenseHead(theory)

    def loss(self, logits: Tensors, labels: Tensors, warmth: float) -> tuple[Tensor, Tensor]:
        picked = [
            own.log_softmax(dim=-1).gather(-1, labels[name][..., None] - self.theory.variables[name].low).flatten(1)
            for name, own in self.head(logits).items()
        ]
        losses = -torch.cat(picked, dim=1).mean(dim=1)
        return losses.mean(), losses

    def answer(self, logits: Tensors) -> Answers:
        with torch.no_grad():
            scores = self.head(take(logits, slice(None), next(self.parameters()).device))
        outputs = {name: own.argmax(dim=-1).cpu() + self.theory.variables[name].low for name, own in scores.items()}
        return Answers(outputs, torch.ones(row_count(logits), dtype=torch.bool), {})
