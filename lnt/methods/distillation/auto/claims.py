"""A rule set as the distinct claims that it makes: "on these rows, one of these classes".

A rule makes one claim for each of its conclusions. Copies of a claim count once, a claim and its exact opposite cancel,
and the order of the rules does not matter.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from lnt.data.splits import Rows
from lnt.rules.columns.firings import BoundRule, Conclusion, Firings, Floats
from lnt.spec.rules import DEFAULT_CONFIDENCE

DEFAULT_TEMPERATURE = 2.0
_HIGHEST_CONFIDENCE = 0.99
_DISCOUNT_RATE, _LEAST_DISCOUNT = 6.0, 0.1


@dataclass(frozen=True)
class Claim:
    rules: tuple[int, ...]
    """The positions of the rules that make it."""
    truth: int
    favoured: NDArray[np.bool_]
    votes: float
    """The rule's weight, scaled by its confidence. A rule with the default values has one vote."""
    temperature: float | None
    """Only the claim of a soft or linear rule has one."""


class Claims:
    """The claims that differ on a sample of rows."""

    def __init__(self, firings: Firings, rows: Rows, temperature: float | None) -> None:
        self._firings, self.space = firings, firings.space
        self.claims = _distinct(firings.take(rows), temperature)
        self.favoured = np.array([claim.favoured for claim in self.claims], np.float32).reshape(-1, firings.space.size)
        made = self._made(rows)
        both = made.T @ made
        overlap = both / (both.diagonal() + both.diagonal()[:, None] - both)
        _, conclusion = np.unique(self.favoured, axis=0, return_inverse=True)
        # Claims that say the same of nearly the same rows are not independent evidence, so they share their votes.
        redundancy = (overlap**2 * (conclusion[:, None] == conclusion)).sum(axis=1)
        self._vote_counts = np.array([claim.votes for claim in self.claims], np.float32) / redundancy
        self.kept_shares = np.ones(len(self.claims), np.float32)
        """The share of each claim's votes that is left after `discounted`."""

    def __len__(self) -> int:
        return len(self.claims)

    @property
    def between_classes(self) -> Sequence[BoundRule]:
        """All the rules if some rule between classes is in use, and otherwise none."""
        return self._firings.rules if any(rule.formula and rule.weight for rule in self._firings.rules) else ()

    @property
    def copies(self) -> set[int]:
        """The rules that only repeat another."""
        repeating = {rule for claim in self.claims for rule in claim.rules[1:]}
        return repeating - {claim.rules[0] for claim in self.claims}

    def _made(self, rows: Rows) -> NDArray[np.float32]:
        truth = self._firings.truth.take(rows, axis=1)[[claim.rules[0] for claim in self.claims]]
        return (np.array([claim.truth for claim in self.claims], np.int8) == truth.T).astype(np.float32)

    def votes(self, rows: Rows) -> NDArray[np.float32]:
        """Shape (rows, claims). The vote of a soft or linear rule fades near its threshold."""
        made, firings = self._made(rows), self._firings.take(rows)
        for index, claim in enumerate(self.claims):
            if claim.rules[0] in firings.probabilities:
                made[:, index] = firings.vote_share(claim.rules[0], claim.truth)
            elif claim.temperature is not None:
                degree = expit(claim.temperature * claim.truth * firings.margins[claim.rules[0]])
                two_sided = firings.rules[claim.rules[0]].otherwise is not None
                # At the threshold between two claims neither is made, while a single one is half made.
                made[:, index] = np.nan_to_num(np.maximum(2 * degree - 1, 0) if two_sided else degree)
        return made * self._vote_counts

    def discounted(self, rows: Rows, beliefs: NDArray[np.float32]) -> Self:
        """The claims with fewer votes for those that both other claims and `beliefs` contradict, or else these claims.

        `beliefs` has the baseline's probabilities for the rows, in shape (rows, classes). A rule meets too few labels
        to settle its conflicts, but the baseline has an answer for every row. The baseline alone never discounts a
        rule, since a rule is worth most where it knows better.
        """
        made = self._made(rows)
        counts, is_favoured = made.sum(axis=0), made @ self.favoured > 0
        conflicts = (made * (is_favoured @ self.space.opposite(self.favoured).T > 0)).sum(axis=0) / counts
        named = self.space.per_group(self.favoured)
        believed = (made.T @ beliefs * named).sum(axis=1) / counts, named @ beliefs.mean(axis=0)
        on_its_rows, overall = logit(np.clip(believed, 1e-3, 1 - 1e-3))
        factors = np.exp(_DISCOUNT_RATE * conflicts * np.minimum(on_its_rows - overall, 0), dtype=np.float32)
        if (factors > 1 - _LEAST_DISCOUNT).all():
            return self
        discounted = copy(self)
        discounted._vote_counts, discounted.kept_shares = self._vote_counts * factors, factors
        return discounted

    def by_rule(self, weights: Floats) -> dict[int, tuple[float, float | None]]:
        """From a weight for each claim to each rule's weight, which its copies share, and its temperature."""
        found = defaultdict(list)
        for claim, weight in zip(self.claims, weights * self._vote_counts, strict=True):
            for rule in claim.rules:
                found[rule].append((weight / len(claim.rules), claim.temperature))
        return {rule: (float(np.mean([weight for weight, _ in sides])), sides[0][1]) for rule, sides in found.items()}


def _distinct(firings: Firings, temperature: float | None) -> list[Claim]:
    copies: dict[tuple[bytes, bytes], list[tuple[str, Claim]]] = defaultdict(list)
    for index, rule in enumerate(firings.rules):
        for truth, conclusion in rule.sides:
            made = firings.truth[index] == truth
            claim = Claim((index,), truth, conclusion.favoured, rule.weight * _relative_confidence(conclusion), None)
            where = hashlib.sha256(made.tobytes())
            if index in firings.margins:
                margin = rule.temperature_scale * firings.margins[index]
                claim = replace(claim, temperature=rule.temperature_scale * (temperature or _temperature(margin)))
                where.update((truth * margin + 0.0).astype(np.float32).tobytes())
            if index in firings.probabilities:
                where.update(firings.vote_share(index, truth).astype(np.float32).tobytes())
            if made.any() and claim.votes > 0:
                copies[where.digest(), conclusion.favoured.tobytes()].append((rule.name, claim))
    merged = {}
    for key, named in sorted(copies.items(), key=lambda item: item[0]):
        ranked = [claim for _, claim in sorted(named, key=lambda pair: (-pair[1].votes, pair[0]))]
        merged[key] = replace(ranked[0], rules=tuple(claim.rules[0] for claim in ranked))

    def is_cancelled(where: bytes, claim: Claim) -> bool:
        opposite = merged.get((where, firings.space.opposite(claim.favoured).tobytes()))
        return opposite is not None and bool(np.isclose(opposite.votes, claim.votes))

    return [claim for (where, _), claim in merged.items() if not is_cancelled(where, claim)]


def _relative_confidence(conclusion: Conclusion) -> float:
    """The log-odds that a conclusion adds to chance, as a multiple of what the default confidence adds."""
    chance = logit(conclusion.chance)
    stated, default = logit([min(conclusion.confidence, _HIGHEST_CONFIDENCE), DEFAULT_CONFIDENCE]) - chance
    # A conclusion that names nearly every class is about as likely by chance as by the default confidence.
    return float(stated / default) if default > 1 else 1.0


def _temperature(margin: Floats) -> float:
    """The temperature at which a vote is nearly whole at the typical distance from the threshold."""
    distances = np.abs(margin[np.isfinite(margin) & (margin != 0)])
    return float(DEFAULT_TEMPERATURE / np.median(distances)) if len(distances) else DEFAULT_TEMPERATURE
