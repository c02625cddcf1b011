"""Which of the judged rows each seed's model got right. It is kept, so that two experiments can be paired later."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.evaluation.figures import Predictions


@dataclass(frozen=True)
class Marks:
    """A row for each seed and judged row, in the order of judging: its `seed`, its `group`, and how far it is `right`.

    That is 0 or 1, except for a tagger, whose rows are sentences and have scores that average to its F1.
    """

    frame: pl.DataFrame

    @classmethod
    def of(cls, evaluated: Mapping[int, Predictions]) -> Self:
        return cls.scored(
            {seed: (own.groups, own.model.argmax(axis=0) == own.labels) for seed, own in evaluated.items()}
        )

    @classmethod
    def scored(cls, seeds: Mapping[int, tuple[NDArray[np.int64], NDArray[Any]]]) -> Self:
        """From each seed's groups and scores."""
        groups, right = zip(*seeds.values(), strict=True)
        seed = np.repeat(list(seeds), list(map(len, groups)))
        return cls(pl.DataFrame({"seed": seed, "group": np.concatenate(groups), "right": np.concatenate(right)}))

    def of_seed(self, seed: int, by_group: bool) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The groups, and how far each row is right. `by_group` undoes the shuffling that folds bring."""
        own = self.frame.filter(seed=seed)
        own = own.sort("group", maintain_order=True) if by_group else own
        return own["group"].to_numpy(), own["right"].cast(pl.Float64).to_numpy()

    def to_bytes(self) -> bytes:
        self.frame.write_parquet(file := io.BytesIO())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(pl.read_parquet(content))
