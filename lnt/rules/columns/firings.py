"""What each rule says of each row, and the distribution over classes that the rules give together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its parts load on first use, so the API process, which only binds rules, stays small.
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ABSTAINS = -1
_LEAST_PROBABILITY = 1e-6
_TIE = 1e-9
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Conclusion:
    favoured: NDArray[np.bool_]
    confidence: float

    @cached_property
    def distribution(self) -> Floats:
        """The favoured classes share the confidence, and the others share the rest."""
        named = self.favoured.sum()
        return np.where(self.favoured, self.confidence / named, (1 - self.confidence) / (len(self.favoured) - named))


@dataclass(frozen=True)
class BoundRule:
    name: str
    weight: float
    temperature_scale: float
    then: Conclusion
    otherwise: Conclusion | None

    @property
    def sides(self) -> list[tuple[int, Conclusion]]:
        """Each conclusion, with the truth value under which it is drawn."""
        return [(1, self.then), *([(-1, self.otherwise)] if self.otherwise else [])]


@dataclass(frozen=True)
class Firings:
    rules: list[BoundRule]
    class_count: int
    truth: NDArray[np.int8]
    """Shape (rules, rows): 1 where the condition holds, -1 where it does not, and 0 where it is unknown."""
    margins: dict[int, Floats]
    """For each soft or linear rule, by position: the signed distance from its threshold, or NaN."""

    def take(self, rows: NDArray[np.int64] | slice) -> "Firings":
        margins = {index: margin[rows] for index, margin in self.margins.items()}
        truth = self.truth[:, rows] if isinstance(rows, slice) else self.truth.take(rows, axis=1)
        return Firings(self.rules, self.class_count, truth, margins)

    def parts(self) -> Iterator[tuple[slice, "Firings"]]:
        """Runs of rows and their firings, for work whose arrays would be large for all rows at once."""
        height = self.truth.shape[1]
        for start in range(0, max(height, 1), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            yield rows, self.take(rows) if height > _ROWS_AT_ONCE else self

    def sides(self) -> Iterator[tuple[int, Conclusion, NDArray[np.bool_]]]:
        """Each conclusion of each rule, with the rule's position and the rows where it is drawn."""
        for index, rule in enumerate(self.rules):
            for truth, conclusion in rule.sides:
                yield index, conclusion, self.truth[index] == truth

    @cached_property
    def votes(self) -> "Votes":
        sides = [(index, said, np.flatnonzero(drawn).astype(np.int32)) for index, said, drawn in self.sides()]
        rows = np.concatenate([np.empty(0, np.int32), *(rows for *_, rows in sides)])
        # SciPy would widen the rows to the type of the starts.
        starts = np.cumsum(
            [0, *(len(rows) for *_, rows in sides)], dtype=scipy.sparse.get_index_dtype(maxval=len(rows))
        )
        return Votes(
            drawn=scipy.sparse.csr_array(
                (np.ones(len(rows), np.float32), rows, starts), (len(sides), self.truth.shape[1])
            ),
            rules=np.array([index for index, *_ in sides], np.int64),
            favoured=np.array([side[1].favoured for side in sides], bool).reshape(-1, self.class_count),
            distributions=np.array([side[1].distribution for side in sides]).reshape(-1, self.class_count),
        )

    def fading(self, index: int, temperature: float) -> Floats:
        """The distribution of a soft or linear rule, in shape (classes, rows). Unknown rows are uniform."""
        rule, uniform = self.rules[index], np.full(self.class_count, 1 / self.class_count)
        degree = scipy.special.expit(temperature * rule.temperature_scale * self.margins[index])
        otherwise = rule.otherwise.distribution if rule.otherwise else uniform
        blend = np.outer(rule.then.distribution, degree) + np.outer(otherwise, 1 - degree)
        return np.where(np.isnan(degree), uniform[:, None], blend)

    def evidence(self, temperature: float) -> Floats:
        """The log of the weighted product of the rules' distributions, in shape (classes, rows).

        It is shifted so that each row's largest entry is 0. A row where every rule abstains is all zeros.
        """
        weights = np.array([0 if i in self.margins else rule.weight for i, rule in enumerate(self.rules)])
        crisp = weights[self.votes.rules, None] * _log(self.votes.distributions)
        total: Floats = np.ascontiguousarray((self.votes.drawn.T @ crisp).T)
        for index in self.margins:
            total += self.rules[index].weight * _log(self.fading(index, temperature))
        return total - total.max(axis=0)

    def favoured_classes(self, evidence: Floats) -> NDArray[np.int64]:
        """For each row, the class that the rules' `evidence` favours, or ABSTAINS.

        A soft rule still leans a little to its classes where its condition is false, but it claims nothing there.
        """
        return np.where(self._ballots.any(axis=0), top_class(evidence), ABSTAINS)

    def majority(self) -> NDArray[np.int64]:
        """For each row, the class with the most votes, or ABSTAINS."""
        return np.concatenate([top_class(part._ballots) for _, part in self.parts()])

    @property
    def _ballots(self) -> Floats:
        """Shape (classes, rows). A rule that names several classes splits its vote, and one of weight 0 has none."""
        votes, heard = self.votes, np.array([rule.weight > 0 for rule in self.rules], bool)
        shares = votes.favoured / votes.favoured.sum(axis=1, keepdims=True)
        ballots: Floats = (votes.drawn.T @ (shares * heard[votes.rules, None])).T
        return ballots


@dataclass(frozen=True)
class Votes:
    """The rules side by side as matrices. A rule has one side, or two if it is linear or has an `else`."""

    drawn: "scipy.sparse.csr_array"
    """Shape (sides, rows): 1 where the side's conclusion is drawn."""
    rules: NDArray[np.int64]
    """The rule that each side belongs to."""
    favoured: NDArray[np.bool_]
    """Shape (sides, classes)."""
    distributions: Floats

    def by_rule(self, values: Floats) -> Floats:
        """Add up a figure of each side over the sides of each rule."""
        return np.bincount(self.rules, values).astype(np.float64)


def _log(probabilities: Floats) -> Floats:
    return np.log(probabilities.clip(min=_LEAST_PROBABILITY))


def top_class(scores: Floats) -> NDArray[np.int64]:
    """The class with the highest score in each column, or ABSTAINS where there is a tie."""
    leaders = scores >= scores.max(axis=0) - _TIE
    return np.where(leaders.sum(axis=0) == 1, leaders.argmax(axis=0), ABSTAINS)
