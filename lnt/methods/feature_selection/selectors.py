"""The four families of p(S | x). Tensors have shape (models, switches or columns, rows)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn.functional import pad

from lnt.training.inputs import DenseInputs, Inputs
from lnt.training.stack import Layer, Stack, initial_layers

_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 1.0, 0.3


class Family(BaseModel):
    """How the logits of switches, one for each column and then for each group, make a selection."""

    name: Literal["bernoulli", "group", "top_k", "concrete"]
    width: int
    size: int = 0
    """How many columns `top_k` selects."""
    groups: list[list[int]] = []

    @property
    def switches(self) -> int:
        return self.width + len(self.groups)

    @cached_property
    def _group_of(self) -> Tensor:
        """For each column, the switch of its group, or else one past the last."""
        switch = {column: at for at, group in enumerate(self.groups, start=self.width) for column in group}
        return torch.tensor([switch.get(column, self.switches) for column in range(self.width)])

    def _columns(self, switches: Tensor) -> Tensor:
        if not self.groups:
            return switches
        return switches[:, : self.width] * pad(switches, (0, 0, 0, 1), value=1)[:, self._group_of]

    def probabilities(self, logits: Tensor) -> Tensor:
        """That each column is selected."""
        return self._columns((_past_cut(logits, self.size) if self.size else logits).sigmoid())

    def selection(self, logits: Tensor) -> Tensor:
        """1 for the columns that a trained model uses: the likely ones, and never none."""
        probabilities = self.probabilities(logits)
        if self.size:
            return torch.zeros_like(logits).scatter_(1, logits.topk(self.size, dim=1).indices, 1)
        return (probabilities > 0.5).float().scatter_(1, probabilities.argmax(dim=1, keepdim=True), 1)

    def draw(self, logits: Tensor, noise: Tensor, progress: float) -> Tensor:
        """Gates that a gradient can pass through, from logistic noise. Relaxed ones harden as training goes on."""
        noisy = logits + noise
        if self.name in ("bernoulli", "group"):
            chances = logits.sigmoid()
            return self._columns((noisy > 0) + (chances - chances.detach()))
        if self.size:
            # Half the columns get in at first, or the predictor would hardly meet any of them.
            excess = max(self.width / 2 / self.size, 1) ** max(1 - 2 * progress, 0)
            noisy = _past_cut(noisy, round(self.size * excess))
        return (noisy / (_FIRST_TEMPERATURE * (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** progress)).sigmoid()

    def usage(self, logits: Tensor) -> Tensor:
        """The expected number of columns. A group's members count for half, and opening it for the other half."""
        columns, groups = self.probabilities(logits), logits[:, self.width :].sigmoid()
        return columns.sum(dim=1) + (groups.sum(dim=1) - columns[:, self._group_of < self.switches].sum(dim=1)) / 2


def _past_cut(scores: Tensor, size: int) -> Tensor:
    """How far each score is above the cut that leaves `size` of them."""
    best = torch.cat([scores, scores.amin(dim=1, keepdim=True) - 20], dim=1).detach().topk(size + 1, dim=1).values
    return scores - best[:, -2:].mean(dim=1, keepdim=True)


def first_layers(family: Family, sizes: Sequence[int], seed: int, logit: float) -> list[Layer]:
    """A selector with no preference yet. One that selects for all rows at once has no inputs, only biases."""
    *hidden, last = initial_layers([*sizes, family.switches], seed)
    return [*hidden, Layer(torch.zeros_like(last.weight), torch.full_like(last.bias, logit))]


class Selectors:
    """A stack of networks from a row's features to the logits of the switches."""

    def __init__(self, family: Family, models: Sequence[Sequence[Layer]], device: torch.device) -> None:
        self.family, self.stack = family, Stack.of(models, arms=1, device=device)
        self.per_row = self.stack.sizes[0] > 0
        self.nothing = DenseInputs(torch.empty(len(models), 0, 1, device=device))

    def seen(self, inputs: Inputs) -> Inputs:
        return inputs if self.per_row else self.nothing

    def logits(self, inputs: Inputs) -> Tensor:
        """With one selection for all, the last axis has length 1."""
        return self.stack.forward(self.seen(inputs))[-1]

    def gates(self, inputs: Inputs, rows: int) -> Tensor:
        return self.family.selection(self.logits(inputs)).expand(-1, -1, rows)
