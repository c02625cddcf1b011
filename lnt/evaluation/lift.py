"""A rule's lift: how many times likelier the classes that it names are on its rows than on all rows.

People often label a rare class on purpose, which changes a rule's accuracy on the labeled rows. It does not change how
often the rule fires within each class. So lift is computed from those rates and from the classes' true shares.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy  # Its submodules load on first use, and the API starts without them.
from numpy.typing import NDArray

from lnt.rules.columns.firings import Floats

SURE_OF_HARM = 0.85
"""A stricter level misses many rules that are wrong on every one of five to ten labeled rows."""
_FEWEST_EXPECTED_ROWS = 5
_MOST_OVERSAMPLED = 20


@dataclass(frozen=True)
class Rate:
    """For each conclusion: an estimated share, and the number of independent rows that the estimate is worth."""

    share: Floats
    rows: Floats | float

    @classmethod
    def within(cls, classes: NDArray[np.bool_], fired: Floats, counts: Floats, shares: Floats) -> Self:
        """How often each conclusion fires within its `classes`, which are weighted by their true `shares`.

        `classes` and `fired` have the shape (conclusions, classes). `counts` has the labeled rows of each class.
        """
        weights = classes * (counts > 0) * shares
        weights = _divide(weights, weights.sum(axis=1, keepdims=True))
        # Unequal weights make the rows worth fewer independent ones (Kish's effective sample size).
        return cls(
            (weights * _divide(fired, counts)).sum(axis=1), _divide(1.0, _divide(weights**2, counts).sum(axis=1))
        )

    def quantile(self, level: Floats | float) -> Floats:
        """A quantile of Jeffreys's posterior for the rate."""
        hits, misses = self.share * self.rows, (1 - self.share) * self.rows
        return np.asarray(scipy.special.betaincinv(hits + 0.5, misses + 0.5, level))


@dataclass(frozen=True)
class Lifts:
    """The evidence on each conclusion. A rule may have several, as one with an `else` does."""

    named: Rate
    """How often it fires among the rows of the classes that it names."""
    others: Rate
    base: Rate
    """The share of all rows that have a class which the conclusion names."""
    rules: NDArray[np.int64]
    """The rule that each conclusion belongs to."""

    def figures(self) -> list[dict[str, Any]]:
        """The fields of `RuleFigures` for each rule. There are none where the labels cannot give a lift."""
        named, others, base = self.named, self.others, self.base
        # If the classes of a rule's first conclusion are commoner than estimated, those of its others are rarer.
        is_first = np.diff(self.rules, prepend=-1) > 0
        bases = [base.share, *(base.quantile(np.where(is_first, level, 1 - level)) for level in (0.025, 0.975))]
        least, most = (_least_ratio(named, others, 0.975), 1.0), (1.0, _least_ratio(others, named, 0.975))
        columns = {
            "base_rate": self._mean(base.share, self._coverage),
            "lift": self._lift(named.share, others.share, base.share),
            "lift_low": np.min([self._lift(*least, rates) for rates in bases], axis=0),
            "lift_high": np.max([self._lift(*most, rates) for rates in bases], axis=0),
        }
        return [
            {name: float(values[rule]) for name, values in columns.items()} if is_known else {}
            for rule, is_known in enumerate(self._is_known)
        ]

    def worse_than_chance(self) -> NDArray[np.bool_]:
        """Which rules have a lift under 1, by a one-sided test."""
        most = self._lift(1.0, _least_ratio(self.others, self.named, SURE_OF_HARM), self.base.share)
        return self._is_known & (most < 1 - 1e-9)

    @property
    def _coverage(self) -> Floats:
        """It is 0 for a conclusion that has no lift, because its classes or the other classes have no label."""
        coverage = self.base.share * self.named.share + (1 - self.base.share) * self.others.share
        return coverage * (self.named.rows > 0) * (self.others.rows > 0)

    @property
    def _is_known(self) -> NDArray[np.bool_]:
        return np.bincount(self.rules, self._coverage) > 0

    def _lift(self, named: Floats | float, others: Floats | float, base: Floats) -> Floats:
        """Each rule's accuracy over its base rate, if its conclusions fired at rates in this proportion."""
        return self._mean(_divide(named, base * named + (1 - base) * others), self._coverage * base)

    def _mean(self, values: Floats, weights: Floats) -> Floats:
        return _divide(np.bincount(self.rules, values * weights), np.bincount(self.rules, weights))


def true_shares(counts: NDArray[Any], fired: Floats, coverage: Floats) -> tuple[Floats, float]:
    """The classes' shares among all rows, and the number of random labels that this estimate is worth.

    They are the labels' shares, unless rules fire on the labeled rows clearly more or less often than on all rows.
    They are then the nearest shares that explain the rules' `coverage` (black box shift estimation, Lipton et al.).
    `counts` has the labeled rows of each class, and `fired` how many of those each rule fires on.
    """
    labeled, shares = counts.sum(), _divide(counts, counts.sum())
    usable = np.minimum(coverage, 1 - coverage) * labeled >= _FEWEST_EXPECTED_ROWS
    errors = np.sqrt((coverage * (1 - coverage))[usable] / labeled)
    rates = _divide(fired, counts)[usable]
    gaps = (coverage[usable] - rates @ shares) / errors
    if not usable.any() or np.abs(gaps).max() < scipy.special.ndtri(1 - 0.025 / len(gaps)):
        return shares, labeled
    # A ridge regression finds each share's relative change, which stays small where the rules say little of a class.
    moves = np.diag(shares) - np.outer(shares, shares)
    slopes = rates @ moves / errors[:, None]
    covariance = np.linalg.inv(slopes.T @ slopes + np.eye(len(shares)))
    shifted = np.maximum(shares + moves @ covariance @ slopes.T @ gaps, shares / _MOST_OVERSAMPLED)
    shifted /= shifted.sum()
    worth = _divide(shifted @ (1 - shifted), np.trace(moves @ covariance @ moves))
    return shifted, float(min(worth, labeled))


def _least_ratio(top: Rate, bottom: Rate, level: float) -> Floats:
    """A lower confidence bound for the ratio of two rates, built from a bound for each (MOVER; Donner and Zou)."""
    low, high = np.minimum(top.quantile(1 - level), top.share), np.maximum(bottom.quantile(level), bottom.share)
    product, constant = top.share * bottom.share, low * (2 * top.share - low)
    discriminant = product**2 - constant * high * (2 * bottom.share - high)
    return _divide(constant, product + np.sqrt(discriminant.clip(min=0)))


def _divide(top: NDArray[Any] | float, bottom: NDArray[Any] | float) -> Floats:
    """The quotient, or 0 where the divisor is 0."""
    return np.asarray(top / np.where(bottom, bottom, np.inf))
