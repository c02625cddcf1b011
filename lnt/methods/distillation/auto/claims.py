"""A rule set as the distinct claims that it makes: "on these rows, one of these classes".

A rule makes one claim, or two if it is linear or has an `else`. Copies of a claim count once, a claim and its
exact opposite cancel, and the order of the rules is forgotten.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from lnt.data.splits import Rows
from lnt.rules.columns.firings import Conclusion, Firings, Floats

DEFAULT_TEMPERATURE = 2.0
_TEMPERATURE_FACTORS = 2.0 ** np.arange(-2, 3)
_SUREST = 0.98
_OVERSTATEMENT = 0.75
"""People overstate their rules, so the prior takes this share of the log-odds that they give."""


@dataclass(frozen=True)
class Claim:
    rules: tuple[int, ...]
    """The positions of the rules that make it."""
    truth: int
    favoured: NDArray[np.bool_]
    unit: float
    """The log-odds that the rule states at weight 1."""
    weight: float
    temperatures: Floats | None
    """For a soft or linear rule, those to choose from."""

    @property
    def prior(self) -> float:
        """The lift in log-odds to expect of the claim if it is sound."""
        return _OVERSTATEMENT * self.weight * self.unit

    @property
    def width(self) -> int:
        return 1 if self.temperatures is None else len(self.temperatures)


class Claims:
    """The claims that some training rows tell apart."""

    def __init__(self, firings: Firings, rows: Rows, temperature: float | None) -> None:
        self.firings = firings
        self.claims = _distinct(firings.take(rows), temperature)
        self.favoured = np.array([claim.favoured for claim in self.claims], bool).reshape(-1, firings.class_count)
        self._rows = rows

    def __len__(self) -> int:
        return len(self.claims)

    @property
    def copies(self) -> set[int]:
        """The rules that only repeat another."""
        repeating = {rule for claim in self.claims for rule in claim.rules[1:]}
        return repeating - {claim.rules[0] for claim in self.claims}

    def made(self, rows: Rows) -> NDArray[np.float32]:
        """Shape (claims, rows): 1 where each claim is made."""
        truth = self.firings.truth.take(rows, axis=1)[[claim.rules[0] for claim in self.claims]]
        return (truth == np.array([claim.truth for claim in self.claims], np.int8)[:, None]).astype(np.float32)

    def degrees(self, index: int, rows: Rows) -> Floats:
        """How fully a soft or linear claim is made on each row, in shape (temperatures, rows)."""
        claim = self.claims[index]
        assert claim.temperatures is not None
        margin = claim.truth * self.firings.margins[claim.rules[0]][rows]
        degree = expit(np.outer(claim.temperatures, margin))
        two_sided = self.firings.rules[claim.rules[0]].otherwise is not None
        # At the threshold between two claims neither is made, while a lone one is half made.
        return np.nan_to_num(np.maximum(2 * degree - 1, 0) if two_sided else degree)

    def activations(self, rows: Rows) -> NDArray[np.float32]:
        """A line for each crisp claim and for each temperature of the others, in shape (lines, rows)."""
        lines = np.repeat(self.made(rows), [claim.width for claim in self.claims], axis=0)
        start = 0
        for index, claim in enumerate(self.claims):
            if claim.temperatures is not None:
                lines[start : start + claim.width] = self.degrees(index, rows)
            start += claim.width
        return lines

    @cached_property
    def redundancy(self) -> Floats:
        """How many claims, itself included, say much the same as each: 1 for one that stands alone."""
        made = self.made(self._rows)
        both = (made @ made.T).astype(np.float64)
        either = both.diagonal() + both.diagonal()[:, None] - both
        alike = (self.favoured[:, None] == self.favoured).all(axis=2)
        return ((both / either) ** 2 * alike).sum(axis=1)


def _distinct(firings: Firings, temperature: float | None) -> list[Claim]:
    copies: dict[tuple[bytes, bytes], list[tuple[str, Claim]]] = defaultdict(list)
    for index, rule in enumerate(firings.rules):
        for truth, conclusion in rule.sides:
            made = firings.truth[index] == truth
            claim = Claim((index,), truth, conclusion.favoured, _unit(conclusion), rule.weight, None)
            where = hashlib.sha256(made.tobytes())
            if index in firings.margins:
                margin = firings.margins[index]
                claim = replace(
                    claim,
                    temperatures=rule.temperature_scale * _temperatures(rule.temperature_scale * margin, temperature),
                )
                where.update((truth * rule.temperature_scale * margin + 0.0).astype(np.float32).tobytes())
            if made.any() and claim.prior > 0:
                copies[where.digest(), conclusion.favoured.tobytes()].append((rule.name, claim))
    merged = {}
    for key, named in sorted(copies.items(), key=lambda item: item[0]):
        ranked = [claim for _, claim in sorted(named, key=lambda pair: (-pair[1].prior, pair[0]))]
        merged[key] = replace(ranked[0], rules=tuple(claim.rules[0] for claim in ranked))

    def is_cancelled(where: bytes, claim: Claim) -> bool:
        opposite = merged.get((where, (~claim.favoured).tobytes()))
        return opposite is not None and bool(np.isclose(opposite.prior, claim.prior))

    return [claim for (where, _), claim in merged.items() if not is_cancelled(where, claim)]


def _unit(conclusion: Conclusion) -> float:
    chance = conclusion.favoured.mean()
    surest = max(_SUREST, 1 - (1 - chance) / 10)
    return float(logit(min(conclusion.confidence, surest)) - logit(chance))


def _temperatures(margin: Floats, given: float | None) -> Floats:
    """Candidates round the default, which first moves as far as the units of the margin require."""
    if given is not None:
        return np.array([given])
    distances = np.abs(margin[np.isfinite(margin) & (margin != 0)])
    typical = np.median(distances) if len(distances) else 1.0
    return np.clip(DEFAULT_TEMPERATURE, 0.5 / typical, 8 / typical) * _TEMPERATURE_FACTORS
