"""Refining one selection for all rows, by cross-validating changes to it.

A selector's predictors see many columns through random gates. They miss columns that matter only together, and their
losses are too noisy to overrule a rule. So each change is tested here, with predictors that read only its subset.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Trial
from lnt.methods.feature_selection.interactions import interacting_pairs
from lnt.methods.feature_selection.obeying import Constraints, Subset
from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.methods.feature_selection.subset_losses import SubsetLosses
from lnt.rules.theories.terms import cells_of, evaluate

_ROW_STREAM = 5
_MOST_ROUNDS, _MOST_CHANGES = 8, 12


@dataclass(frozen=True)
class Change:
    columns: tuple[int, ...]
    selects: bool = True

    def applied_to(self, subset: Subset) -> Subset:
        changed = subset.copy()
        changed[list(self.columns)] = self.selects
        return changed


class Refiner:
    def __init__(self, setup: SelectionSetup, trial: Trial) -> None:
        self._setup, self._losses = setup, SubsetLosses(setup, trial)
        self._rows = trial.random(_ROW_STREAM).permutation(trial.labeled)

    def refine(
        self, subset: Subset, scores: NDArray[np.float32], constraints: Constraints, baseline: Subset | None = None
    ) -> Subset:
        """Make the best change that is worth its price, until none is. `baseline` is the selection without rules."""
        rejected: set[Change] = set()
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            changes = (change for change in self._changes(subset, constraints, baseline) if change not in rejected)
            options = [
                (change, option)
                for change in islice(dict.fromkeys(changes), _MOST_CHANGES)
                for option in self._options(subset, change, scores, constraints)
            ]
            if not options:
                break
            surpluses = self._surpluses(subset, options, constraints)
            passed = {change for (change, _), surplus in zip(options, surpluses, strict=True) if surplus > 0}
            if not passed:
                break
            rejected |= {change for change, _ in options} - passed
            # While there are rounds left, small changes go first, so that no useless column enters with a useful one.
            sizes = [_size(subset, option) if rounds_left else 1 for _, option in options]
            subset = options[int(np.argmax(np.divide(surpluses, sizes)))][1]
        # Columns that wrong rules ask for can hide the gain from those that they keep out. The baseline undoes both.
        if baseline is not None and constraints.heaviest_broken(subset, subset | baseline):
            restore = Change(tuple(np.flatnonzero(baseline & ~subset).tolist()))
            if self._surpluses(subset, [(restore, baseline)], constraints)[0] > 0:
                return baseline
        return subset

    def _surpluses(self, subset: Subset, options: list[tuple[Change, Subset]], constraints: Constraints) -> list[float]:
        """By how much each option lowers the mean loss, beyond its price."""
        losses = self._losses([subset, *(option for _, option in options)])
        return [
            float(gains.mean()) - self._price(subset, change, option, gains, constraints)
            for (change, option), gains in zip(options, losses[0] - losses[1:], strict=True)
        ]

    def _changes(self, subset: Subset, constraints: Constraints, baseline: Subset | None) -> Iterator[Change]:
        """The changes worth testing, with those first that matter most if not all can be tested."""

        def additions(*groups: list[int] | tuple[int, ...]) -> Iterator[Change]:
            missing = (tuple(column for column in group if not subset[column]) for group in groups)
            return map(Change, filter(None, missing))

        yield from additions(*interacting_pairs(self._setup, self._rows, subset))
        if baseline is None:
            return
        missed = np.flatnonzero(baseline & ~subset).tolist()
        yield from additions(missed)
        removals = (Change((column,), selects=False) for column in np.flatnonzero(subset & ~baseline).tolist())
        if held := [one.columns[0] for one in removals if constraints.heaviest_broken(subset, one.applied_to(subset))]:
            yield Change(tuple(held), selects=False)
        # A rule such as together(a, b) is also satisfied by dropping its columns, so they are tried as a whole.
        compiled = self._setup.compiled
        for rule, clause in compiled.clauses:
            cells = cells_of(clause)
            named = sorted(compiled.columns[cell] for cell in cells if cell is not compiled.total)
            if constraints.weights[rule] and not evaluate(clause, {cell: np.array(cell.high) for cell in cells}):
                yield from additions(named)
        yield from additions(*([column] for column in missed))

    def _options(
        self, subset: Subset, change: Change, scores: NDArray[np.float32], constraints: Constraints
    ) -> list[Subset]:
        """The changed subset, and the same with whatever further changes make it break fewer rules."""
        changed, size = change.applied_to(subset), self._setup.family.size
        options = [changed] if changed.any() and not size else []
        if change.selects or size:
            nearest = constraints.nearest(changed, scores, change.columns if change.selects else ())
            if size or constraints.violation(nearest) < constraints.violation(changed):
                options.append(nearest)
        return [option for option in options if (option != subset).any()]

    def _price(
        self, subset: Subset, change: Change, option: Subset, gains: NDArray[np.float32], constraints: Constraints
    ) -> float:
        """How much the option must lower the mean loss.

        A wrong rule does most harm by keeping columns out. So a change that lets them in pays less for its columns,
        and nothing for the noise in its gain.
        """
        settings = self._setup.settings
        for_rules = settings.tolerance * constraints.heaviest_broken(subset, option)
        if change.selects and constraints.heaviest_broken(subset, change.applied_to(subset)):
            return for_rules + settings.column_cost * max(int(option.sum() - subset.sum()), 1) / 2
        return for_rules + settings.column_cost * _size(subset, option) + float(gains.std()) / math.sqrt(len(gains))


def _size(before: Subset, after: Subset) -> int:
    """How many columns change, where one that replaces another counts once."""
    return int(max((after & ~before).sum(), (before & ~after).sum()))
