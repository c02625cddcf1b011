"""Conditions as tables over a few cells each.

A condition over too many cells is cut into pieces, joined by new cells that stand for its partial results.
Each of those has exactly one value for any values of the others, so the number of models stays the same.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lnt import limits
from lnt.errors import InputError
from lnt.rules.theories import terms
from lnt.rules.theories.terms import Cell, Operation, Operator, Term, apply, cells_of, combinations, evaluate

_WHOLE_CONDITION = 20_000
_PIECE = 256


class TooLargeError(InputError):
    """Exact counting would take more than its stated size."""


@dataclass(frozen=True)
class Factor:
    cells: tuple[Cell, ...]
    """The observed ones come last."""
    misses: NDArray[np.float32]
    """With an axis for each cell: 0 where the condition holds, and else by how much a comparison fails, or infinity."""


def factorise(conditions: Iterable[Term], observed: Collection[Cell]) -> list[Factor]:
    """Tables that hold together exactly where the conditions do. The `observed` cells will not be summed over."""
    builder = _Builder(observed)
    for condition in terms.conjuncts(conditions):
        builder.require(condition)
    return builder.factors


class _Builder:
    def __init__(self, observed: Collection[Cell]) -> None:
        self.factors: list[Factor] = []
        self._observed = set(observed)
        self._entries = 0

    def require(self, condition: Term) -> None:
        cells = cells_of(condition)
        summed = combinations(cell for cell in cells if cell not in self._observed)
        if summed > _WHOLE_CONDITION or combinations(cells) > limits.TABLE_ENTRIES // 10:
            condition = terms.fold(condition, lambda leaf: leaf, lambda term, parts: self._cut(term.operator, parts))
        self._tabulate(condition, graded=True)

    def _cut(self, operator: Operator, operands: Sequence[Term]) -> Term:
        """The operation over few cells. A long one is halved, which keeps its partial results small."""
        if combinations(cells_of(*operands)) <= _PIECE:
            return apply(operator, *operands)
        if len(operands) > 2:
            middle = len(operands) // 2
            operands = [self._cut(operator, operands[:middle]), self._cut(operator, operands[middle:])]
        return apply(operator, *map(self._named, operands))

    def _named(self, term: Term) -> Term:
        """A cell that equals the term, where that has fewer values than the term's own cells."""
        cell = Cell(term.low, term.high, "partial result")
        if not isinstance(term, Operation) or cell.size >= combinations(cells_of(term)):
            return term
        self._tabulate(apply("==", cell, term), graded=False)
        return cell

    def _tabulate(self, condition: Term, graded: bool) -> None:
        cells = sorted(cells_of(condition), key=self._observed.__contains__)
        self._entries += combinations(cells)
        if self._entries > limits.TABLE_ENTRIES:
            raise TooLargeError(f"its tables would have more than {limits.TABLE_ENTRIES:,} entries")
        values = dict(zip(cells, np.ix_(*(np.arange(cell.low, cell.high + 1) for cell in cells)), strict=True))
        match condition:
            case Operation(_, _, "==" | "<=" as sign, (left, right)) if graded:
                excess = evaluate(left, values) - evaluate(right, values)
                misses = np.abs(excess) if sign == "==" else np.maximum(excess, 0)
            case _:
                misses = np.where(evaluate(condition, values), 0, np.inf)
        self.factors.append(Factor(tuple(cells), np.asarray(misses, np.float32)))
