"""Indexing factors by each row's observed values, which leaves tables over the unobserved cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.rules.counting.factors import Factor
from lnt.rules.theories.terms import Cell, Integers, combinations


class Lookup:
    """`facts` are factors that have only observed cells. There may be thousands, so they share one table."""

    def __init__(self, factors: Sequence[Factor], facts: Sequence[Factor], observed: Sequence[Cell]) -> None:
        columns = {cell: column for column, cell in enumerate(observed)}
        seen = [[cell for cell in factor.cells if cell in columns] for factor in (*factors, *facts)]
        indices = np.zeros((3, len(seen), max(map(len, seen), default=0)), np.int64)
        for index, read in enumerate(seen):
            for axis, cell in enumerate(read):
                indices[:, index, axis] = columns[cell], combinations(read[axis + 1 :]), cell.low
        self._columns, strides, lows = indices
        starts = [0] * len(factors) + np.cumsum([0, *(fact.violations.size for fact in facts)])[:-1].tolist()
        self._strides = strides[:, None]
        self._origins = (np.array(starts, np.int64) - (strides * lows).sum(axis=1))[:, None]
        # A table's last axis runs over the combinations of its observed cells.
        self._violations = [
            factor.violations.reshape(*factor.violations.shape[: len(factor.cells) - len(read)], -1)
            for factor, read in zip(factors, seen, strict=False)
        ]
        self._violations += [np.concatenate([fact.violations.ravel() for fact in facts])] if facts else []
        self._holds = [(violations == 0).astype(np.float64) for violations in self._violations]
        self._wanted: list[int | slice] = [*range(len(factors)), slice(len(factors), None)]

    def weights(self, observed: Integers | None, tolerance: float) -> list[NDArray[Any]]:
        """The weights of each factor, with an axis for each unobserved cell, and then one array for all the facts.

        The last axis is for rows. It has length 1 for a factor that reads no observed cell.
        """
        indices = self._origins
        if observed is not None:
            indices = indices + (self._strides @ observed.T.take(self._columns, axis=0))[:, 0]
        found = [
            table if table.ndim > 1 and table.shape[-1] == 1 else table.take(indices[wanted], axis=-1)
            for table, wanted in zip(self._violations if tolerance else self._holds, self._wanted, strict=False)
        ]
        return [np.exp(-0.5 * (entries / np.float64(tolerance)) ** 2) if tolerance else entries for entries in found]
