"""The strength, rho, of each rule in a logic layer: given, learned with the network, or chosen by a search."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import torch
from torch import Tensor, nn


class Strengths(nn.Module):
    """Calling it returns rho, in shape (rules,). A learned rho is `initial * exp(growth)`, which is never negative."""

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
    score: Callable[[list[float]], float | Tensor],
    start: Sequence[float],
    free: Sequence[int],
    candidates: Sequence[float],
) -> list[float]:
    """Search for the strengths with the highest score, changing only the `free` rules.

    It first tries each candidate for all of them at once, and then for one rule at a time. No combination is scored
    twice. If `score` gives a number for each row, a rule gets the lowest candidate that is within one standard error of
    the best, since the best of several noisy scores is often luck.
    """
    scored = cache(lambda values: torch.as_tensor(score(list(values))).detach().double().flatten())
    chosen = tuple(start)
    for rules in [free, *([rule] for rule in free)] if free else []:
        trials = [
            tuple(value if rule in rules else current for rule, current in enumerate(chosen))
            for value in sorted(candidates)
        ]
        best = max(trials, key=lambda values: scored(values).mean().nan_to_num(-torch.inf))
        chosen = next(values for values in trials if values == best or _is_noise(scored(best) - scored(values)))
    return list(chosen)


def _is_noise(gains: Tensor) -> bool:
    return len(gains) > 1 and bool(gains.mean() <= gains.std() / len(gains) ** 0.5)
