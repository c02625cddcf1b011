"""Finding the rules that no selection can meet, alone or together."""

from collections.abc import Iterator
from copy import copy
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lnt.methods.feature_selection.knowledge import Knowledge
from lnt.rules.smt.solving import Solver
from lnt.rules.theories.terms import apply, constant

_MOST_NAMED = 20
_MOST_SITUATIONS = 200


class Referee:
    """`size` is the number of columns that every selection has, or 0 if any will do."""

    def __init__(self, knowledge: Knowledge, size: int = 0) -> None:
        self._knowledge = knowledge
        theory, total = copy(knowledge.theory), knowledge.total
        self._heeded = theory.inputs[0].cells
        named = apply("+", *knowledge.columns)
        unnamed = constant(knowledge.width - len(knowledge.columns))
        theory.constraints = [
            apply("<=", apply("min", named, constant(total.high)), total),
            apply("<=", total, apply("+", named, unnamed)),
            apply("==", total, constant(size)) if size else apply("<=", constant(1), total),
            *(apply("or", apply("not", on), met) for on, met in zip(self._heeded, knowledge.formulas, strict=False)),
        ]
        self._solver = Solver(theory)

    def conflict(self, heeded: NDArray[np.bool_]) -> list[int]:
        """Some of these rules that cannot all be met, though any fewer can. Empty if all can."""
        core = self._solver.check({"heeded": heeded}, {"consistent": True}).core
        return [index for index, cell in enumerate(self._heeded) if cell.name in core]

    def impossible(self) -> int | None:
        """The first rule with some weight that cannot be met even alone."""
        weighty = self._knowledge.weights > 0
        if not self.conflict(weighty):
            return None
        indices = np.arange(len(weighty))
        return next((index for index in indices[weighty].tolist() if self.conflict(indices == index)), None)

    def contradictions(self, applies: NDArray[np.bool_], per_row: bool) -> list[list[int]]:
        """Sets of rules that clash where they apply together. `applies` has shape (rules, rows)."""
        applies = applies & (self._knowledge.weights > 0)[:, None]
        found = list(self._opposed_trends(applies))
        situations = np.array([applies.any(axis=1)])
        if per_row and self.conflict(situations[0]):
            patterns, counts = np.unique(applies.T, axis=0, return_counts=True)
            situations = patterns[np.argsort(-counts, kind="stable")[:_MOST_SITUATIONS]]
        for heeded in situations:
            while len(found) < _MOST_NAMED and (clash := self.conflict(heeded)):
                found += [clash] * (clash not in found)
                heeded[clash[-1]] = False
        return found

    def _opposed_trends(self, applies: NDArray[np.bool_]) -> Iterator[list[int]]:
        binary = self._knowledge.class_count == 2
        for (first, one), (second, other) in combinations(self._knowledge.trends, 2):
            same_class, same_way = one.target == other.target, one.direction == other.direction
            opposed = same_class != same_way and (same_class or binary)
            if one.column == other.column and opposed and (applies[first] & applies[second]).any():
                yield sorted({first, second})
