"""Choosing the rows of an audit, by stratified sampling with unequal probabilities.

A *pair* is the `Predictions` of two models for the same unlabeled rows, under the names `model` and `baseline`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.audits.belief import belief, class_shares
from lnt.evaluation.audits.exact_match import reduced
from lnt.evaluation.audits.influence import influence
from lnt.evaluation.predictions import Predictions
from lnt.rules.columns.firings import Floats
from lnt.spec.metric_info import RequestedMetric

_ROWS_PER_STRATUM, _MOST_STRATA = 8, 8
_DOUBT, _UNIFORM_SHARE = 0.15, 0.3
"""Both models may be confidently wrong, so the sample allows for labels that neither of them expects."""


@dataclass(frozen=True)
class Sample:
    """All rows in the order in which they are drawn, so that an audit of any size has the first ones."""

    metric: RequestedMetric
    pair: Predictions
    strata: NDArray[np.int64]
    importance: Floats
    """Within its stratum, a row is drawn with a probability proportional to this. Rows with 0 come last."""

    @classmethod
    def draw(cls, metric: RequestedMetric, pair: Predictions, count: int, random: np.random.Generator) -> Self:
        """`count` is the size of the first round, in which every stratum must have several rows."""
        guess = belief(problem := reduced(metric, pair))
        found = influence(metric, guess, problem)
        doubtful = (1 - _DOUBT) * guess + _DOUBT * class_shares(guess, _UNIFORM_SHARE)
        importance = np.sqrt(found.variances(doubtful))
        stratum_count = np.clip(min(count, int(np.count_nonzero(importance))) // _ROWS_PER_STRATUM, 1, _MOST_STRATA)
        strata = _strata(problem, found.expected, importance, int(stratum_count))
        # Sorting by exponential waiting times is the same as drawing the rows one by one, without replacement.
        with np.errstate(divide="ignore"):
            waits = random.exponential(size=len(strata)) / importance
        by_stratum = np.lexsort((waits, strata))
        turns = np.arange(len(strata)) - np.searchsorted(strata[by_stratum], strata[by_stratum])
        order = by_stratum[np.lexsort((turns, importance[by_stratum] == 0))]
        return cls(metric, pair.only(order), strata[order], importance[order])

    @property
    def size(self) -> int:
        """The number of rows whose label can change the gain. In accuracy, those on which the models disagree."""
        return int(np.count_nonzero(self.importance))

    def weights(self, count: int) -> Floats:
        """How many rows each of the first `count` stands for, so that a weighted sum is unbiased for the total.

        These are the levelled weights of Farquhar, Gal and Rainforth. They are 1 in a stratum that is drawn in full.
        """
        weights = np.empty(count)
        for stratum in np.unique(self.strata[:count]):
            members = np.flatnonzero(self.strata[: self.size] == stratum)
            drawn, importance = members[members < count], self.importance[members]
            left = len(members) - np.arange(len(drawn))
            probabilities = (importance / importance[::-1].cumsum()[::-1])[: len(drawn)]
            level = (len(members) - len(drawn)) / np.maximum(left - 1, 1)
            weights[drawn] = len(members) / len(drawn) * (1 + level * (1 / (left * probabilities) - 1))
        return weights


def _strata(pair: Predictions, expected: Floats, importance: Floats, count: int) -> NDArray[np.int64]:
    """Sort the rows by their pair of predicted classes, and cut them into runs of equal total importance."""
    first, second = np.atleast_2d(pair.model.predicted, pair.outputs["baseline"].predicted)
    order = np.lexsort((expected, *second, *first, (first == second).all(axis=0)))
    midpoints = importance[order].cumsum() - importance[order] / 2
    strata = np.empty_like(order)
    strata[order] = np.minimum(count * midpoints / (importance.sum() or 1), count - 1)
    return strata
