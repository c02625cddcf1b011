"""Which rules fire on which rows, and the class probabilities that the rules give when they are combined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy  # Its submodules load on first use, so a process that only checks rules starts faster.
from numpy.typing import NDArray

from lnt import limits
from lnt.data.label_space import LabelSpace
from lnt.errors import InputError

if TYPE_CHECKING:
    from lnt.rules.class_rules import ClassFormula

Floats = NDArray[np.float64]

ABSTAINS = -1
SIDE_CODES = np.outer(np.arange(1, 128), [1, -1]).ravel()
"""The values 1, -1, 2, -2 and so on, which stand for a rule's conclusions in order."""
_LEAST_PROBABILITY = 1e-6
_TIE = 1e-9
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Conclusion:
    """What a rule predicts: a mask of the outcomes that it favours, and the probability that they share."""

    space: LabelSpace
    favoured: NDArray[np.bool_]
    confidence: float

    @cached_property
    def distribution(self) -> Floats:
        return self.space.distribution(self.favoured, self.confidence)

    @cached_property
    def chance(self) -> float:
        return float(self.space.chance(self.favoured))


@dataclass(frozen=True)
class BoundRule:
    """A rule whose class names have been resolved."""

    name: str
    weight: float
    temperature_scale: float
    conclusions: Sequence[Conclusion]
    """Its `then` and any `else`, the two sides of a linear rule, or each class that a column of guesses can name."""
    formula: "ClassFormula | None" = None
    """A rule between classes has this in place of conclusions, and never fires."""

    @property
    def otherwise(self) -> Conclusion | None:
        """The conclusion where the condition is false."""
        return self.conclusions[1] if len(self.conclusions) > 1 else None

    @property
    def sides(self) -> list[tuple[int, Conclusion]]:
        """Each conclusion, with the value in `Firings.truth` under which it applies."""
        return list(zip(SIDE_CODES[: len(self.conclusions)].tolist(), self.conclusions, strict=True))


def check_conclusions(rules: Sequence[BoundRule]) -> None:
    """Every pair of conclusions is compared, so their number is limited."""
    if (count := sum(len(rule.conclusions) for rule in rules)) > limits.RULE_CONCLUSIONS:
        raise InputError(
            f"the rules have {count:,} conclusions, and the limit is {limits.RULE_CONCLUSIONS:,}; a column of guesses "
            "has one for each class, so use fewer of them",
            ("rules",),
        )


@dataclass(frozen=True)
class Firings:
    """The result of applying rules to the rows of a table."""

    rules: list[BoundRule]
    space: LabelSpace
    truth: NDArray[np.int8]
    """Shape (rules, rows): 1 where the condition holds, -1 where it does not, and 0 where it is unknown.

    A rule with more than two conclusions uses the further `SIDE_CODES`.
    """
    margins: dict[int, Floats]
    """For each soft or linear rule, by position: the signed distance from its threshold, or NaN."""
    probabilities: dict[int, Floats] = field(default_factory=dict)
    """For each rule that reads probabilities, by position: those of its conclusions, in shape (conclusions, rows).

    The conclusions divide the classes among them. Where the rule abstains, each has its probability by chance.
    """

    def take(self, rows: NDArray[np.int64] | slice) -> "Firings":
        margins = {index: margin[rows] for index, margin in self.margins.items()}
        truth = self.truth[:, rows] if isinstance(rows, slice) else self.truth.take(rows, axis=1)
        probabilities = {index: given[:, rows] for index, given in self.probabilities.items()}
        return Firings(self.rules, self.space, truth, margins, probabilities)

    def parts(self) -> Iterator[tuple[slice, "Firings"]]:
        """The firings in chunks of rows, for computations that would take too much memory on all rows at once."""
        height = self.truth.shape[1]
        for start in range(0, max(height, 1), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            yield rows, self.take(rows) if height > _ROWS_AT_ONCE else self

    def sides(self) -> Iterator[tuple[int, Conclusion, NDArray[np.bool_]]]:
        """For each conclusion of each rule: the rule's position, the conclusion, and the rows where it applies."""
        for index, rule in enumerate(self.rules):
            for truth, conclusion in rule.sides:
                yield index, conclusion, self.truth[index] == truth

    @cached_property
    def votes(self) -> "Votes":
        sides = [(index, side, np.flatnonzero(applies).astype(np.int32)) for index, side, applies in self.sides()]
        rows = np.concatenate([np.empty(0, np.int32), *(rows for *_, rows in sides)])
        # The row indices and the offsets need the same narrow type, or SciPy converts both to 64 bits.
        starts = np.cumsum(
            [0, *(len(rows) for *_, rows in sides)], dtype=scipy.sparse.get_index_dtype(maxval=len(rows))
        )
        return Votes(
            applies=scipy.sparse.csr_array(
                (np.ones(len(rows), np.float32), rows, starts), (len(sides), self.truth.shape[1])
            ),
            rules=np.array([index for index, *_ in sides], np.int64),
            favoured=np.array([side[1].favoured for side in sides], bool).reshape(-1, self.space.size),
            distributions=np.array([side[1].distribution for side in sides]).reshape(-1, self.space.size),
            rule_count=len(self.rules),
        )

    def soft_distribution(self, index: int, temperature: float) -> Floats:
        """The distribution of a soft or linear rule, in shape (classes, rows). Unknown rows are uniform."""
        rule, uniform = self.rules[index], np.full(self.space.size, 1 / self.space.shape[0])
        degree = scipy.special.expit(temperature * rule.temperature_scale * self.margins[index])
        otherwise = rule.otherwise.distribution if rule.otherwise else uniform
        blend = np.outer(rule.conclusions[0].distribution, degree) + np.outer(otherwise, 1 - degree)
        return np.where(np.isnan(degree), uniform[:, None], blend)

    def vote_share(self, index: int, truth: int) -> Floats:
        """For a side of a rule that reads probabilities: 0 where it is no likelier than chance, and 1 if certain."""
        side = SIDE_CODES.tolist().index(truth)
        chance = self.rules[index].conclusions[side].chance
        return np.maximum(self.probabilities[index][side] - chance, 0) / (1 - chance)

    def evidence(self, temperature: float) -> Floats:
        """The log of the weighted product of the rules' distributions, in shape (classes, rows).

        It is shifted so that each row's largest entry is 0. A row where every rule abstains is all zeros.
        """
        soft = self.margins.keys() | self.probabilities.keys()
        weights = np.array([0 if i in soft else rule.weight for i, rule in enumerate(self.rules)])
        crisp = weights[self.votes.rules, None] * _log(self.votes.distributions)
        total: Floats = np.ascontiguousarray((self.votes.applies.T @ crisp).T)
        for index in self.margins:
            total += self.rules[index].weight * _log(self.soft_distribution(index, temperature))
        for index, given in self.probabilities.items():
            distributions = np.array([conclusion.distribution for conclusion in self.rules[index].conclusions])
            total += self.rules[index].weight * _log(distributions.T @ given)
        return total - total.max(axis=0)

    def favoured_classes(self, evidence: Floats) -> NDArray[np.int64]:
        """For each row, the class that the rules' `evidence` favours, or ABSTAINS.

        A row on which no rule fires abstains, even though a soft rule gives it slight evidence.
        """
        return np.where(self._vote_totals.any(axis=0), top_class(self.space.grouped(evidence, 0)), ABSTAINS)

    def majority(self) -> NDArray[np.int64]:
        """For each row, the class with the most votes, or ABSTAINS."""
        return np.concatenate([top_class(part._vote_totals) for _, part in self.parts()], axis=-1)

    @property
    def _vote_totals(self) -> Floats:
        """Shape (*space.shape, rows). A rule splits its vote within a group, and one of weight 0 has none."""
        votes, enabled = self.votes, np.array([rule.weight > 0 for rule in self.rules], bool)
        shares = votes.favoured / np.maximum(self.space.group_sums(votes.favoured), 1)
        return self.space.grouped((votes.applies.T @ (shares * enabled[votes.rules, None])).T, 0)


@dataclass(frozen=True)
class Votes:
    """The firings as matrices, with one entry for each side of a rule.

    A side is one conclusion: a rule has one, two if it is linear or has an `else`, and more if it reads guesses.
    """

    applies: "scipy.sparse.csr_array"
    """Shape (sides, rows): 1 where the side fires."""
    rules: NDArray[np.int64]
    """The rule that each side belongs to."""
    favoured: NDArray[np.bool_]
    """Shape (sides, outcomes)."""
    distributions: Floats
    rule_count: int

    def by_rule(self, values: Floats) -> Floats:
        """Sum values that are given for each side into one value for each rule."""
        return np.bincount(self.rules, values, self.rule_count).astype(np.float64)


def _log(probabilities: Floats) -> Floats:
    return np.log(probabilities.clip(min=_LEAST_PROBABILITY))


def top_class(scores: Floats) -> NDArray[np.int64]:
    """The class with the highest score in each column, or ABSTAINS where there is a tie."""
    leaders = scores >= scores.max(axis=0) - _TIE
    return np.where(leaders.sum(axis=0) == 1, leaders.argmax(axis=0), ABSTAINS)
