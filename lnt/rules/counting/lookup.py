"""Finding, for each row, the entries of some factors that agree with its observed values."""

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
        places = np.zeros((3, len(seen), max(map(len, seen), default=0)), np.int64)
        for index, own in enumerate(seen):
            for axis, cell in enumerate(own):
                places[:, index, axis] = columns[cell], combinations(own[axis + 1 :]), cell.low
        self._columns, strides, lows = places
        starts = [0] * len(factors) + np.cumsum([0, *(fact.misses.size for fact in facts)])[:-1].tolist()
        self._strides = strides[:, None]
        self._origins = (np.array(starts, np.int64) - (strides * lows).sum(axis=1))[:, None]
        # A table's last axis runs over the combinations of its observed cells.
        self._misses = [
            factor.misses.reshape(*factor.misses.shape[: len(factor.cells) - len(own)], -1)
            for factor, own in zip(factors, seen, strict=False)
        ]
        self._misses += [np.concatenate([fact.misses.ravel() for fact in facts])] if facts else []
        self._holds = [(own == 0).astype(np.float64) for own in self._misses]
        self._wanted: list[int | slice] = [*range(len(factors)), slice(len(factors), None)]

    def weights(self, observed: Integers | None, tolerance: float) -> list[NDArray[Any]]:
        """Of each factor, with an axis for each unobserved cell, and then of any facts, with one axis for them all.

        Rows are the last axis. A factor that reads nothing observed has one row for all.
        """
        places = self._origins
        if observed is not None:
            places = places + (self._strides @ observed.T.take(self._columns, axis=0))[:, 0]
        found = [
            table if table.ndim > 1 and table.shape[-1] == 1 else table.take(places[wanted], axis=-1)
            for table, wanted in zip(self._misses if tolerance else self._holds, self._wanted, strict=False)
        ]
        return [np.exp(-0.5 * (own / np.float64(tolerance)) ** 2) if tolerance else own for own in found]
