"""Shared by entailment.py and reading.py: options, a training loop, and the comparison with and without rules."""

import argparse
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from lnt.nn import Constrained

Rows = tuple[Tensor, Tensor, Tensor]
"""Two padded texts, and the targets."""

CANDIDATES = (0, 2, 8)
SEARCH_SEEDS = (100, 101, 102)


def options(description: str | None, data: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=data)
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"), help="WordNet's database folder")
    parser.add_argument("--seeds", type=int, default=5, help="two or more")
    parser.add_argument("--epochs", type=int, default=10)
    return parser


def batches(rows: Rows, size: int, shuffled: bool = False) -> Iterator[Rows]:
    """Batches of rows of similar length, each trimmed to its longest row."""
    lengths = rows[0].count_nonzero(dim=1) * (1 + torch.rand(len(rows[0])) / 3 if shuffled else 1)
    groups = lengths.argsort().split(size)
    for index in torch.randperm(len(groups)) if shuffled else range(len(groups)):
        first, second, targets = (tensor[groups[index]] for tensor in rows)
        yield first[:, first.any(dim=0)], second[:, second.any(dim=0)], targets


@dataclass(frozen=True)
class Task:
    train: Rows
    validation: Rows
    test: Rows
    build: Callable[[], Constrained]
    row_scores: Callable[[Tensor, Rows], Tensor]
    """Scores each row of a batch from 0 to 1, given the logits."""
    epochs: int
    learning_rate: float

    @torch.no_grad()
    def score_rows(self, model: nn.Module, rows: Rows) -> Tensor:
        model.eval()
        return 100 * torch.cat([self.row_scores(model(*batch[:2]), batch) for batch in batches(rows, 128)])

    def fit(self, model: nn.Module, seed: int) -> Tensor:
        """Keeps the epoch that does best on the validation rows, and returns its score on each of them."""
        torch.manual_seed(seed)
        optimizer = torch.optim.AdamW(model.parameters(), self.learning_rate, fused=True)
        best, kept = torch.tensor(-1.0), {}
        for _ in range(self.epochs):
            model.train()
            for first, second, targets in batches(self.train, 32, shuffled=True):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(first, second), targets).backward()
                optimizer.step()
            if (score := self.score_rows(model, self.validation)).mean() > best.mean():
                best, kept = score, deepcopy(model.state_dict())
        model.load_state_dict(kept)
        return best

    def trained(self, rho: Mapping[str, float], seed: int) -> tuple[nn.Module, Tensor]:
        """A new network with these strengths, and its score on each validation row."""
        torch.manual_seed(seed)
        constrained = self.build()
        constrained.set_rho(rho)
        model = constrained if any(rho.values()) else constrained.network
        return model, self.fit(model, seed)

    def compare(self, seeds: int, groups: Mapping[str, Collection[str]]) -> None:
        """Tests each group of rules alone, and all of them together.

        Each gets a search of its own on the validation rows, since a rho that suits a rule among others may not suit
        it alone.
        """
        names = list(self.build().rho)

        # One run's score varies as much with its seed as with rho, so each row's score is a mean over several.
        @cache
        def validated(rho: tuple[float, ...]) -> Tensor:
            strengths = dict(zip(names, rho, strict=True))
            return torch.stack([self.trained(strengths, seed)[1] for seed in SEARCH_SEEDS]).mean(dim=0)

        @cache
        def tested(rho: tuple[float, ...]) -> Tensor:
            strengths = dict(zip(names, rho, strict=True))
            models = (self.trained(strengths, seed)[0] for seed in range(1, seeds + 1))
            return torch.stack([self.score_rows(model, self.test).mean() for model in models])

        def chosen(group: Collection[str]) -> tuple[float, ...]:
            def of_group(model: Constrained) -> tuple[float, ...]:
                return tuple(rho * (name in group) for name, rho in model.rho.items())

            model = self.build()
            model.choose_rho(lambda trial: validated(of_group(trial)), CANDIDATES)
            return of_group(model)

        without = tested((0.0,) * len(names))
        print(f"no rules: {without.mean():.1f}", flush=True)
        for title, group in {**groups, "all rules": names}.items():
            gains = tested(rho := chosen(group)) - without
            print(
                f"{title}: {tested(rho).mean():.1f}, a gain of {gains.mean():.1f} ± {gains.std() / seeds**0.5:.1f},",
                "with rho",
                ", ".join(f"{name} {value:g}" for name, value in zip(names, rho, strict=True) if name in group),
                flush=True,
            )
