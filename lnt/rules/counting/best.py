"""The assignment of some true-or-false cells that has the highest score among those that meet conditions.

This is variable elimination with a maximum in place of the sum. The steps need only gather, add and max, so that an
ONNX graph can take the same ones.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lnt.rules.counting.elimination import elimination_order
from lnt.rules.counting.factors import factorise
from lnt.rules.theories.terms import Cell, Integers, Term, combinations

_FORBIDDEN = -1e9
_ENTRIES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Choice:
    """The step that eliminates one cell. Its tables have the shape (its values, the combinations of later cells)."""

    penalties: NDArray[np.float64]
    """It is very negative where a condition fails."""
    scored: int | None
    """The position of the cell's score, which is added where the cell is 1. An auxiliary cell has none."""
    earlier: list[tuple[int, Integers]]
    """The earlier steps whose best totals are added, each with the position of its total for each entry."""
    later: list[tuple[int, int]]
    """The steps of the later cells, each with the factor by which its value gives the position of a combination."""


class BestAssignment:
    def __init__(self, conditions: Iterable[Term], cells: Sequence[Cell], piece_entries: int | None = None) -> None:
        """Raises a TooLargeError if the conditions tie too many cells together."""
        factors = factorise(conditions, (), piece_entries)
        order, self._entries = elimination_order([factor.cells for factor in factors])
        rank, position = ({cell: index for index, cell in enumerate(each)} for each in (order, cells))
        self.choices: list[Choice] = []
        scopes: list[list[Cell]] = []
        for cell in order:
            own = [factor for factor in factors if min(factor.cells, key=rank.__getitem__) is cell]
            earlier = [step for step, scope in enumerate(scopes) if scope and scope[0] is cell]
            involved = {cell}.union(*(factor.cells for factor in own), *(scopes[step] for step in earlier))
            scope = sorted(involved, key=rank.__getitem__)
            grid = np.indices([each.size for each in scope]).reshape(len(scope), cell.size, -1)
            values = dict(zip(scope, grid, strict=True))
            penalties = np.zeros(grid.shape[1:])
            for factor in own:
                penalties += _FORBIDDEN * (factor.violations[tuple(values[each] for each in factor.cells)] > 0)
            scopes.append(scope[1:])
            gathered = [(step, sum(values[each] * by for each, by in _strides(scopes[step]))) for step in earlier]
            later = [(rank[each], by) for each, by in _strides(scope[1:])]
            self.choices.append(Choice(penalties, position.get(cell), gathered, later))  # type: ignore[arg-type]

    def __call__(self, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Both have shape (cells, rows). A cell that is 1 adds its score. One in no condition is 1 unless it loses."""
        return np.hstack([self._solve(part) for part in self._parts(scores)])

    def gains(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each cell and row, the best total where the cell is 1, less the best total where it is 0."""
        return np.hstack([self._gains(part) for part in self._parts(scores)])

    def _parts(self, scores: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        return np.array_split(scores, scores.shape[1] * self._entries // _ENTRIES_AT_ONCE + 1, axis=1)

    def _tables(self, scores: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """For each step, the best total of its cell and the earlier ones, in the shape of its tables and the rows."""
        tables: list[NDArray[np.float64]] = []
        for choice in self.choices:
            totals = np.repeat(choice.penalties[:, :, None], scores.shape[1], axis=2)
            if choice.scored is not None:
                totals[1] += scores[choice.scored]
            for step, positions in choice.earlier:
                totals += tables[step].max(axis=0)[positions]
            tables.append(totals)
        return tables

    def _gains(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """One pass back through the steps adds to each table what the later cells can gain."""
        tables, gains = self._tables(scores), scores.copy()
        for choice, totals in zip(reversed(self.choices), reversed(tables), strict=True):
            if choice.scored is not None:
                gains[choice.scored] = totals[1].max(axis=0) - totals[0].max(axis=0)
            for step, positions in choice.earlier:
                # Each total of the earlier step went into equally many entries.
                entries = np.argsort(positions, axis=None).reshape(tables[step].shape[1], -1)
                tables[step] += totals.reshape(positions.size, -1)[entries].max(axis=1) - tables[step].max(axis=0)
        return gains

    def _solve(self, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        tables, rows = self._tables(scores), np.arange(scores.shape[1])
        assignment, values = scores >= 0, dict[int, Integers]()
        for step, choice in reversed(list(enumerate(self.choices))):
            values[step] = tables[step][:, sum(values[later] * by for later, by in choice.later), rows].argmax(axis=0)
            if choice.scored is not None:
                assignment[choice.scored] = values[step]
        return assignment


def _strides(scope: Sequence[Cell]) -> list[tuple[Cell, int]]:
    return [(cell, combinations(scope[axis + 1 :])) for axis, cell in enumerate(scope)]
