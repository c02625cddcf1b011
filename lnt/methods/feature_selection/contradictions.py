"""Using an SMT solver to find the rules that no selection of columns can satisfy, alone or together."""

from collections.abc import Iterator
from copy import copy
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lnt.methods.feature_selection.compiled_rules import CompiledRules
from lnt.rules.smt.solving import Solver
from lnt.rules.theories.terms import apply, constant

_MOST_REPORTED = 20
_MOST_SUBSETS = 200


class ConsistencyChecker:
    """`size` is the number of columns that every selection has, or 0 if any will do."""

    def __init__(self, compiled: CompiledRules, size: int = 0) -> None:
        self._compiled = compiled
        theory, total = copy(compiled.theory), compiled.total
        self._active = theory.inputs[0].cells
        named = apply("+", *compiled.columns)
        unnamed = constant(compiled.width - len(compiled.columns))
        theory.constraints = [
            apply("<=", apply("min", named, constant(total.high)), total),
            apply("<=", total, apply("+", named, unnamed)),
            apply("==", total, constant(size)) if size else apply("<=", constant(1), total),
            *(apply("or", apply("not", on), met) for on, met in zip(self._active, compiled.formulas, strict=False)),
        ]
        self._solver = Solver(theory)

    def conflict(self, active: NDArray[np.bool_]) -> list[int]:
        """A minimal subset of the active rules that cannot all be satisfied. It is empty if they all can."""
        core = self._solver.check({"active": active}, {"consistent": True}).core
        return [index for index, cell in enumerate(self._active) if cell.name in core]

    def impossible(self) -> int | None:
        """The first rule with a positive weight that cannot be satisfied even alone."""
        weighted = self._compiled.weights > 0
        if not self.conflict(weighted):
            return None
        indices = np.arange(len(weighted))
        return next((index for index in indices[weighted].tolist() if self.conflict(indices == index)), None)

    def contradictions(self, applies: NDArray[np.bool_], per_row: bool) -> list[list[int]]:
        """Sets of rules that contradict each other on rows where they all apply. `applies` has shape (rules, rows)."""
        applies = applies & (self._compiled.weights > 0)[:, None]
        found = list(self._opposed_trends(applies))
        rule_subsets = np.array([applies.any(axis=1)])
        if per_row and self.conflict(rule_subsets[0]):
            patterns, counts = np.unique(applies.T, axis=0, return_counts=True)
            rule_subsets = patterns[np.argsort(-counts, kind="stable")[:_MOST_SUBSETS]]
        for active in rule_subsets:
            while len(found) < _MOST_REPORTED and (conflict := self.conflict(active)):
                found += [conflict] * (conflict not in found)
                active[conflict[-1]] = False
        return found

    def _opposed_trends(self, applies: NDArray[np.bool_]) -> Iterator[list[int]]:
        binary = self._compiled.class_count == 2
        for (first, a), (second, b) in combinations(self._compiled.trends, 2):
            same_class, same_way = a.target == b.target, a.direction == b.direction
            opposed = same_class != same_way and (same_class or binary)
            if a.column == b.column and opposed and (applies[first] & applies[second]).any():
                yield sorted({first, second})
