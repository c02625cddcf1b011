"""Which of the judged rows each seed's model got right. It is kept, so that two experiments can be paired later."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.evaluation.figures import Predictions


@dataclass(frozen=True)
class Marks:
    """A row for each seed and judged row, in the order of judging: its `seed`, its `group`, and if it is `right`."""

    frame: pl.DataFrame

    @classmethod
    def of(cls, evaluated: Mapping[int, Predictions]) -> Self:
        seeds = evaluated.values()
        columns = {
            "seed": np.repeat(list(evaluated), [len(own.labels) for own in seeds]),
            "group": np.concatenate([own.groups for own in seeds]),
            "right": np.concatenate([own.model.argmax(axis=0) == own.labels for own in seeds]),
        }
        return cls(pl.DataFrame(columns))

    def of_seed(self, seed: int, by_group: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The groups, and 1 for each row that is right. `by_group` undoes the shuffling that folds bring."""
        own = self.frame.filter(seed=seed)
        own = own.sort("group", maintain_order=True) if by_group else own
        return own["group"].to_numpy(), own["right"].cast(pl.Int64).to_numpy()

    def to_bytes(self) -> bytes:
        self.frame.write_parquet(file := io.BytesIO())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(pl.read_parquet(content))
