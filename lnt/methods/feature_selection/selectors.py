"""Selectors: distributions p(S | x) over subsets of columns. Tensors have shape (models, switches or columns, rows)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor
from torch.nn.functional import pad

from lnt.training.inputs import DenseInputs, Inputs
from lnt.training.stack import Layer, Stack, initial_layers

_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 1.0, 0.3


class Family(BaseModel):
    """The type of selector. It turns the logits of on/off switches, one per column and group, into a selection."""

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
        """For each column, the index of its group's switch, or `switches` if it is in no group."""
        switch = {column: at for at, group in enumerate(self.groups, start=self.width) for column in group}
        return torch.tensor([switch.get(column, self.switches) for column in range(self.width)])

    def _columns(self, switches: Tensor) -> Tensor:
        if not self.groups:
            return switches
        return switches[:, : self.width] * pad(switches, (0, 0, 0, 1), value=1)[:, self._group_of]

    def probabilities(self, logits: Tensor) -> Tensor:
        """The probability that each column is selected."""
        return self._columns((_margin_over_cut(logits, self.size) if self.size else logits).sigmoid())

    def selection(self, logits: Tensor) -> Tensor:
        """1 for the columns that a trained model uses: the top `size`, or else those above 0.5, and at least one."""
        probabilities = self.probabilities(logits)
        if self.size:
            return torch.zeros_like(logits).scatter_(1, logits.topk(self.size, dim=1).indices, 1)
        return (probabilities > 0.5).float().scatter_(1, probabilities.argmax(dim=1, keepdim=True), 1)

    def draw(self, logits: Tensor, noise: Tensor, progress: float) -> Tensor:
        """Sample differentiable gates from logistic noise, by straight-through or an annealed concrete relaxation."""
        noisy = logits + noise
        if self.name in ("bernoulli", "group"):
            probabilities = logits.sigmoid()
            return self._columns((noisy > 0) + (probabilities - probabilities.detach()))
        if self.size:
            # Half of the columns are selected at first, or the predictor would rarely see any given one.
            excess = max(self.width / 2 / self.size, 1) ** max(1 - 2 * progress, 0)
            noisy = _margin_over_cut(noisy, round(self.size * excess))
        return (noisy / (_FIRST_TEMPERATURE * (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** progress)).sigmoid()

    def usage(self, logits: Tensor) -> Tensor:
        """The expected number of columns, where a column in a group counts a half and so does each open group."""
        columns, groups = self.probabilities(logits), logits[:, self.width :].sigmoid()
        return columns.sum(dim=1) + (groups.sum(dim=1) - columns[:, self._group_of < self.switches].sum(dim=1)) / 2


def _margin_over_cut(scores: Tensor, size: int) -> Tensor:
    """How far each score is above the threshold that keeps the top `size` of them."""
    best = torch.cat([scores, scores.amin(dim=1, keepdim=True) - 20], dim=1).detach().topk(size + 1, dim=1).values
    return scores - best[:, -2:].mean(dim=1, keepdim=True)


def initial_selector(family: Family, sizes: Sequence[int], seed: int, logit: float) -> list[Layer]:
    """A selector with no preference yet. One that selects for all rows at once has no inputs, only biases."""
    *hidden, last = initial_layers([*sizes, family.switches], seed)
    return [*hidden, Layer(torch.zeros_like(last.weight), torch.full_like(last.bias, logit))]


def fixed_selector(family: Family, subset: NDArray[np.bool_]) -> list[Layer]:
    """A selector that selects these columns for every row."""
    switches = pad(torch.from_numpy(subset), (0, len(family.groups)), value=True)
    return [Layer(torch.empty(family.switches, 0), torch.where(switches, 10.0, -10.0))]


class Selectors:
    """A stack of networks from a row's features to the logits of the switches."""

    def __init__(self, family: Family, models: Sequence[Sequence[Layer]], device: torch.device) -> None:
        self.family, self.stack = family, Stack.of(models, arms=1, device=device)
        self.per_row = self.stack.sizes[0] > 0
        self.no_inputs = DenseInputs(torch.empty(len(models), 0, 1, device=device))

    def inputs_for(self, inputs: Inputs) -> Inputs:
        return inputs if self.per_row else self.no_inputs

    def logits(self, inputs: Inputs) -> Tensor:
        """The switches' logits. If all rows share one selection, the last axis has length 1."""
        return self.stack.forward(self.inputs_for(inputs))[-1]

    def gates(self, inputs: Inputs, rows: int) -> Tensor:
        return self.family.selection(self.logits(inputs)).expand(-1, -1, rows)
