"""Drawing batches of rows in random order."""

import math

import numpy as np
from numpy.typing import NDArray


class Shuffler:
    """An endless stream of rows: one shuffled pass after another."""

    def __init__(self, rows: NDArray[np.int64], random: np.random.Generator) -> None:
        self._rows, self._random = rows, random
        self._waiting = rows[:0]

    def take(self, steps: int, size: int) -> NDArray[np.int64]:
        """The next rows, in shape (steps, size)."""
        count = steps * size
        if (short := count - len(self._waiting)) > 0:
            passes = np.tile(self._rows, (math.ceil(short / len(self._rows)), 1))
            self._waiting = np.concatenate([self._waiting, self._random.permuted(passes, axis=1).ravel()])
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken.reshape(steps, size)
