"""Batches of a table's rows, or of sentences of similar length."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.splits import Rows

ROWS_AT_ONCE = 4_096
_LENGTH_NOISE = 4


@dataclass(frozen=True)
class Batch:
    """Its arrays have shape (rows,) for a table, and (sentences, longest) for tagging."""

    rows: Rows
    """Row numbers in the whole frame. Padding repeats a sentence's last word."""
    indices: Tensor
    """The same rows, as indices into the `Examples` that the batch came from."""
    mask: Tensor
    """False on padding."""

    def take(self, values: NDArray[np.generic]) -> Tensor:
        """This batch's entries of an array that has an entry for each row of the frame."""
        return torch.as_tensor(values.take(self.rows, axis=0), device=self.mask.device)


class Examples:
    """Rows of a frame to draw batches from. If `sentences` gives each row's sentence, an example is a sentence."""

    def __init__(self, rows: Rows, sentences: NDArray[np.int64] | None, device: torch.device) -> None:
        self.rows, self._tagging, self.device = rows, sentences is not None, device
        example_of_row = np.arange(len(rows)) if sentences is None else sentences[rows]
        self._starts = np.flatnonzero(np.diff(example_of_row, prepend=-1))
        self._lengths = np.diff(self._starts, append=len(rows))

    def __len__(self) -> int:
        return len(self._starts)

    def batches(self, size: int) -> int:
        return math.ceil(len(self) / size)

    def shuffled(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """The batches of one epoch. Noise on the lengths puts a sentence with different ones each time."""
        order = np.argsort(self._lengths + _LENGTH_NOISE * random.random(len(self)))
        parts = np.array_split(order, self.batches(size))
        return (self._batch(parts[index]) for index in random.permutation(len(parts)))

    def in_order(self, rows_at_once: int = ROWS_AT_ONCE) -> Iterator[Batch]:
        """Longest first, in batches of bounded size."""
        order = np.argsort(-self._lengths, kind="stable")
        while len(order):
            part, order = np.split(order, [max(rows_at_once // self._lengths[order[0]], 1)])
            yield self._batch(part)

    def _batch(self, members: NDArray[np.int64]) -> Batch:
        indices, mask = self._starts[members], np.ones(len(members), bool)
        if self._tagging:
            lengths = self._lengths[members, None]
            positions = np.arange(lengths.max())
            indices, mask = indices[:, None] + np.minimum(positions, lengths - 1), positions < lengths
        return Batch(self.rows[indices], *(torch.as_tensor(part, device=self.device) for part in (indices, mask)))
