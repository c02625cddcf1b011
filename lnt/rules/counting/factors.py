"""Turning a theory's conditions into factors: tables that say which values of a few cells satisfy a condition.

A condition over too many cells is cut into pieces, joined by auxiliary cells that hold its partial results. The other
cells determine each auxiliary one, so the number of satisfying assignments stays the same.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lnt import limits
from lnt.errors import InputError
from lnt.rules.theories import terms
from lnt.rules.theories.terms import Cell, Operation, Operator, Term, apply, cells_of, combinations, evaluate

_LARGEST_UNCUT_TABLE = 20_000
_PIECE_ENTRIES = 256


class TooLargeError(InputError):
    """Exact counting would exceed the limits on its size."""


@dataclass(frozen=True)
class Factor:
    cells: tuple[Cell, ...]
    """The observed ones come last."""
    violations: NDArray[np.float32]
    """It has an axis for each cell. An entry is 0 where the condition holds.

    Elsewhere it is the distance by which a comparison fails, or infinity for any other condition.
    """


def factorise(conditions: Iterable[Term], observed: Collection[Cell], piece_entries: int | None = None) -> list[Factor]:
    """Tables that hold together exactly where the conditions do. The `observed` cells will not be summed over.

    A small `piece_entries` gives more and smaller tables, which is quicker where there are many rows at once.
    """
    builder = _Builder(observed, piece_entries)
    for condition in terms.conjuncts(conditions):
        builder.require(condition)
    return builder.factors


class _Builder:
    def __init__(self, observed: Collection[Cell], piece_entries: int | None) -> None:
        self._largest_uncut, self._piece_entries = (
            piece_entries or _LARGEST_UNCUT_TABLE,
            piece_entries or _PIECE_ENTRIES,
        )
        self.factors: list[Factor] = []
        self._observed = set(observed)
        self._entries = 0
        # A term that several conditions share is cut once, and gets one auxiliary cell.
        self._pieces: dict[Term, Term] = {}
        self._cells: dict[Term, Cell] = {}

    def require(self, condition: Term) -> None:
        cells = cells_of(condition)
        summed = combinations(cell for cell in cells if cell not in self._observed)
        if summed > self._largest_uncut or combinations(cells) > limits.TABLE_ENTRIES // 10:
            condition = terms.fold(condition, lambda leaf: leaf, self._piece)
        self._tabulate(condition, graded=True)

    def _piece(self, term: Operation, operands: Sequence[Term]) -> Term:
        if term not in self._pieces:
            self._pieces[term] = self._cut(term.operator, operands)
        return self._pieces[term]

    def _cut(self, operator: Operator, operands: Sequence[Term]) -> Term:
        """The same operation, with auxiliary cells for its operands if it would read too many cells.

        One with many operands is split in halves, which keeps the range of each partial result small.
        """
        if combinations(cells_of(*operands)) <= self._piece_entries:
            return apply(operator, *operands)
        if len(operands) > 2:
            middle = len(operands) // 2
            operands = [self._cut(operator, operands[:middle]), self._cut(operator, operands[middle:])]
        return apply(operator, *map(self._named, operands))

    def _named(self, term: Term) -> Term:
        """An auxiliary cell that equals the term, or the term itself if a cell would not make the table smaller."""
        cell = Cell(term.low, term.high, "partial result")
        if not isinstance(term, Operation) or cell.size >= combinations(cells_of(term)):
            return term
        if term not in self._cells:
            self._cells[term] = cell
            self._tabulate(apply("==", cell, term), graded=False)
        return self._cells[term]

    def _tabulate(self, condition: Term, graded: bool) -> None:
        cells = sorted(cells_of(condition), key=self._observed.__contains__)
        self._entries += combinations(cells)
        if self._entries > limits.TABLE_ENTRIES:
            raise TooLargeError(f"its tables would have more than {limits.TABLE_ENTRIES:,} entries")
        values = dict(zip(cells, np.ix_(*(np.arange(cell.low, cell.high + 1) for cell in cells)), strict=True))
        match condition:
            case Operation(_, _, "==" | "<=" as sign, (left, right)) if graded:
                excess = evaluate(left, values) - evaluate(right, values)
                violations = np.abs(excess) if sign == "==" else np.maximum(excess, 0)
            case _:
                violations = np.where(evaluate(condition, values), 0, np.inf)
        self.factors.append(Factor(tuple(cells), np.asarray(violations, np.float32)))
