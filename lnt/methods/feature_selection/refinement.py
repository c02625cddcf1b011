"""Refining one selection for all rows, by cross-validating changes to it.

A selector's predictors see many columns through random gates. They miss columns that matter only together, and their
losses are too noisy to overrule a rule. So each change is tested here, with predictors that read only its subset.
"""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Trial
from lnt.methods.feature_selection.obeying import Constraints, Subset
from lnt.methods.feature_selection.screening import best_split, promising_columns
from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.methods.feature_selection.subset_losses import SubsetLosses

_ROW_STREAM = 5
_MOST_ROUNDS, _MOST_CHANGES = 8, 12


@dataclass(frozen=True)
class Change:
    columns: tuple[int, ...]
    selects: bool = True


class Refiner:
    def __init__(self, setup: SelectionSetup, trial: Trial, start: Subset, constraints: Constraints) -> None:
        self._setup, self._constraints = setup, constraints
        self._rows = trial.random(_ROW_STREAM).permutation(trial.labeled)
        self._split = best_split(setup, self._rows, start)
        self._losses = SubsetLosses(setup, trial, self._split)

    def under(self, constraints: Constraints) -> Self:
        """A refiner for other constraints, which shares the losses that this one has measured."""
        other = copy(self)
        other._constraints = constraints
        return other

    def refine(self, subset: Subset, baseline: Subset) -> Subset:
        """Improve a subset that satisfies the rules, given the selection without them."""
        subset = self.improve(subset, np.flatnonzero(baseline).tolist())
        # Columns that wrong rules ask for can hide the gain from those that they keep out. The baseline undoes both,
        # and improving it again restores the rules that cost nothing.
        if self._constraints.heaviest_broken(subset, subset | baseline):
            restore = Change(tuple(np.flatnonzero(baseline & ~subset).tolist()))
            if self._surpluses(subset, [(restore, baseline)])[0] > 0:
                return self.improve(baseline)
        return subset

    def improve(self, subset: Subset, baseline: Sequence[int] = ()) -> Subset:
        """Make the best change that is worth its price, until none is."""
        rejected: set[Change] = set()
        for _ in range(_MOST_ROUNDS):
            changes = dict.fromkeys(change for change in self._changes(subset, baseline) if change not in rejected)
            options = [
                (change, option)
                for change in islice(changes, _MOST_CHANGES)
                for option in self._options(subset, change)
            ]
            if not options:
                break
            surpluses = self._surpluses(subset, options)
            passed = {change for (change, _), surplus in zip(options, surpluses, strict=True) if surplus > 0}
            rejected |= {change for change, _ in options} - passed
            if passed:
                best, subset = options[np.argmax(surpluses)]
                # The columns that left may have filled a budget, or hidden the gain from an addition.
                rejected = {change for change in rejected if best.selects or not change.selects}
        return subset

    def _changes(self, subset: Subset, baseline: Sequence[int]) -> Iterator[Change]:
        """The changes worth testing, with those first that matter most if not all can be tested."""
        column_sets = self._constraints.column_sets
        # One chance column can bring in all that a rule ties to it, and those can leave only together.
        for tied in column_sets if not self._setup.family.size else []:
            if 1 < len(tied) < subset.sum() and subset[tied].all():
                yield Change(tuple(tied), selects=False)
        groups = [
            self._split.columns if self._split else [],
            *promising_columns(self._setup, self._rows, subset),
            baseline,
            *column_sets,
            *([column] for column in baseline),
        ]
        for group in groups:
            if missing := tuple(column for column in group if not subset[column]):
                yield Change(missing)
        if subset.sum() > 1 and not self._setup.family.size:
            yield from (Change((column,), selects=False) for column in self._weakest_first(subset))

    def _weakest_first(self, subset: Subset) -> list[int]:
        order = np.argsort(self._constraints.scores, kind="stable")
        return list(order[subset[order]].tolist())

    def _reranked(self, subset: Subset) -> Constraints:
        """The constraints, with the weakest selected columns ranked by the loss without each.

        A selector that rules have pushed can score a useless column above a strong one, which a swap would then remove.
        """
        weakest, scores = self._weakest_first(subset)[:_MOST_CHANGES], self._constraints.scores.copy()
        if len(weakest) > 1:
            losses = self._losses([subset & (np.arange(len(subset)) != column) for column in weakest]).mean(axis=1)
            scores[np.take(weakest, losses.argsort())] = scores[weakest]
        return replace(self._constraints, scores=scores)

    def _options(self, subset: Subset, change: Change) -> list[Subset]:
        """The changed subset and, for an addition, the same with whatever else makes it break fewer rules."""
        changed, constraints = subset.copy(), self._constraints
        changed[list(change.columns)] = change.selects
        if not change.selects or constraints.allows(changed):
            return [changed]
        nearest = self._reranked(subset).nearest(changed, change.columns)
        if self._setup.family.size:
            return [nearest]
        return [changed, nearest] if constraints.violation(nearest) < constraints.violation(changed) else [changed]

    def _surpluses(self, subset: Subset, options: list[tuple[Change, Subset]]) -> list[float]:
        """By how much each option lowers the mean loss, beyond its price."""
        losses = self._losses([subset, *(option for _, option in options)])
        return [
            float(gains.mean()) - self._price(subset, change, option, gains)
            for (change, option), gains in zip(options, losses[0] - losses[1:], strict=True)
        ]

    def _price(self, subset: Subset, change: Change, option: Subset, gains: NDArray[np.float32]) -> float:
        """How much the option must lower the mean loss. Saving a column or satisfying a rule has a negative price."""
        settings, constraints = self._setup.settings, self._constraints
        broken = constraints.heaviest_broken(subset, option)
        for_rules = settings.tolerance * (broken - constraints.heaviest_broken(option, subset))
        # A cross-validated loss already includes the harm of fitting a column, so only half of its cost is charged.
        for_column = settings.column_cost / 2
        if change.selects:
            return for_rules + for_column * max(int(option.sum() - subset.sum()), 1)
        # With few labels a weak true column can raise the loss, so one that a rule asks for must clearly do harm.
        margin = min(broken, 1) * (1.5 * settings.column_cost + float(gains.std()) / math.sqrt(len(gains)))
        return for_rules - for_column * len(change.columns) + margin
