"""Changing a selection as little as possible, so that it satisfies the rules and has the size that `top_k` demands."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.methods.feature_selection.teacher import Teacher
from lnt.rules.theories.terms import cells_of, evaluate

Subset = NDArray[np.bool_]

# These are logits. Even the lightest rule outweighs a changed column, and a required column outweighs two rules of
# weight 1.
_UNCHANGED, _DECIDED, _ANY_RULE, _RULE, _REQUIRED = 6, 25, 25, 35, 150
_CERTAIN = 0.98


@dataclass(frozen=True)
class Constraints:
    """What a selection should satisfy. Without a teacher, that is only its size."""

    setup: SelectionSetup
    teacher: Teacher | None
    """It must have no groups, so that its switches are the columns."""
    weights: NDArray[np.float64]
    """Each rule's weight, times `rule_strength` and the share of rows that the rule applies to."""
    scores: NDArray[np.float32]
    """The selector's logits. Columns with low scores are the first to go."""

    def violation(self, subset: Subset) -> float:
        return float(self.weights @ self.setup.compiled.violations(subset)) if self.teacher else 0.0

    def allows(self, subset: Subset) -> bool:
        return not self.violation(subset) and self.setup.family.size in (0, subset.sum())

    def heaviest_broken(self, before: Subset, after: Subset) -> float:
        """The largest weight of a rule that the second subset violates more than the first, or 0."""
        violations = self.setup.compiled.violations
        return float(self.weights[violations(after) > violations(before)].max(initial=0)) if self.teacher else 0.0

    @cached_property
    def column_sets(self) -> list[list[int]]:
        """The columns of each clause that is satisfied when all of them are selected.

        A rule's clauses are joined where they share a column, since `together(a, b, c)` is a chain of pairs.
        """
        compiled, by_rule = self.setup.compiled, defaultdict[int, list[set[int]]](list)
        for rule, clause in compiled.clauses if self.teacher else []:
            cells = cells_of(clause)
            if self.weights[rule] and not evaluate(clause, {cell: np.array(cell.high) for cell in cells}):
                columns, earlier = (
                    {compiled.columns[cell] for cell in cells if cell is not compiled.total},
                    by_rule[rule],
                )
                joined = columns.union(*(other for other in earlier if other & columns))
                by_rule[rule] = [*(other for other in earlier if not other & columns), joined]
        return [sorted(columns) for sets in by_rule.values() for columns in sets]

    def nearest(self, subset: Subset, required: Sequence[int] = ()) -> Subset:
        """The closest subset that breaks the fewest rules."""
        if self.allows(subset):
            return subset
        logits = np.where(subset, 1, -1) * (_UNCHANGED + math.log(len(subset))) + 2 * np.tanh(self.scores / 10.0)
        logits[list(required)] = _REQUIRED
        ranking = self._marginals(self.teacher, logits) if self.teacher else logits
        nearest = np.zeros_like(subset)
        nearest[np.lexsort((-logits, -ranking))[: self.setup.family.size or max((ranking > 0.5).sum(), 1)]] = True
        return nearest

    def _marginals(self, teacher: Teacher, logits: NDArray[np.float64]) -> NDArray[np.float64]:
        """The marginals of a very strict teacher. Where it is undecided, its likeliest columns are fixed one by one."""
        strengths = torch.from_numpy(_ANY_RULE * (self.weights > 0) + _RULE * np.log2(1 + self.weights))[None]
        fixed = np.zeros(len(logits), bool)
        while True:
            marginals = teacher.marginals(torch.from_numpy(logits + _DECIDED * fixed)[None], strengths)[0].numpy()
            undecided = np.where((marginals < _CERTAIN) & ~fixed, marginals, 0)
            if not undecided.sum() > 0.5:
                return marginals
            fixed[undecided.argmax()] = True
