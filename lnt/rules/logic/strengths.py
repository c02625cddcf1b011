"""Each rule's rho: given, learned with the network, or chosen by a score."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import torch
from torch import Tensor, nn


class Strengths(nn.Module):
    """Calling it gives rho, in shape (rules,). A learned one is scaled by an exponential, so it keeps its sign."""

    initial: Tensor
    learned: Tensor

    def __init__(self, initial: Sequence[float], learned: Sequence[bool]) -> None:
        super().__init__()
        self.register_buffer("initial", torch.tensor(initial, dtype=torch.get_default_dtype()))
        self.register_buffer("learned", torch.tensor(learned, dtype=torch.bool), persistent=False)
        self.growth = nn.Parameter(torch.zeros(len(initial))) if any(learned) else None

    def forward(self) -> Tensor:
        return self.initial if self.growth is None else self.initial * (self.growth * self.learned).exp()

    @torch.no_grad()
    def set(self, values: Mapping[int, float]) -> None:
        for rule, value in values.items():
            self.initial[rule] = value
            if self.growth is not None:
                self.growth[rule] = 0


def choose_strengths(
    score: Callable[[list[float]], float], start: Sequence[float], free: Sequence[int], candidates: Sequence[float]
) -> list[float]:
    """The values with the highest score: first one candidate for all the `free` rules, and then each rule's own.

    No values are scored twice. A tie keeps the earlier choice, and at first the earlier candidate.
    """
    scored = cache(lambda values: score(list(values)))
    best = tuple(start)
    for step, rules in enumerate([free, *([rule] for rule in free)] if free else []):
        trials = [tuple(value if rule in rules else own for rule, own in enumerate(best)) for value in candidates]
        best = max([best, *trials] if step else trials, key=scored)
    return list(best)
