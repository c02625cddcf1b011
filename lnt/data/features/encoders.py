"""Encoders that turn a column of numbers, dates or categories into features."""

from functools import cache, cached_property
from itertools import repeat
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveFloat

from lnt.data.columns.cells import BOOLEANS
from lnt.data.features.matrices import Matrix, sparse_rows
from lnt.data.features.model_size import MOST_LEVELS
from lnt.spec.base import each_once
from lnt.spec.data import ColumnType

FARTHEST = 8.0
DAY = 86_400e6
"""In microseconds."""
_OUTLIER_GAP = 16
"""A value is an outlier if it is this many times as far from the median as the next nearer value."""
_DENSE_LEVELS = 64


class ColumnEncoder(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    reads: ClassVar[tuple[ColumnType, ...]]
    column: str


class Scaled(ColumnEncoder):
    """Standard scores, clipped so that one outlier cannot dominate a row. A missing cell counts as the mean."""

    reads = ("number", "date")
    encoding: Literal["scaled"] = "scaled"
    mean: float
    deviation: float
    marks_missing: bool

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        values = _without_outliers(floats(column.drop_nulls()))
        mean = deviation = 0.0
        # A constant column must get a deviation of exactly 0. Rounding would give it 1e-17, and any other value a huge
        # score.
        if len(values) and values.min() < values.max():
            # Scaling by a power of two is exact, and keeps the squares within what a float can hold.
            power = np.frexp(np.abs(values).max())[1]
            scaled = np.ldexp(values, -power)
            mean, deviation = np.ldexp([scaled.mean(), scaled.std()], power)
        return cls(column=column.name, mean=mean, deviation=deviation, marks_missing=column.has_nulls())

    @property
    def width(self) -> int:
        return 1 + self.marks_missing

    def encode(self, column: pl.Series) -> Matrix:
        return self.scores(floats(column))

    def scores(self, values: NDArray[np.float64]) -> Matrix:
        missing = np.isnan(values)
        scores = ((values - self.mean) / (self.deviation or np.inf)).clip(-FARTHEST, FARTHEST)
        scores[missing] = 0
        return np.array([scores, missing][: self.width], np.float32).T


def _without_outliers(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The values without a few extreme ones, such as 999999 for "unknown", which would inflate the deviation."""
    if not len(values):
        return values
    # The values are halved first, since the distance between two large floats can overflow.
    distances = np.abs(values / 2 - np.quantile(values, 0.5, method="lower") / 2)
    levels = np.unique(distances)
    farthest = levels[-1 - min(max(3, len(levels) // 100), (len(levels) - 1) // 2) :]
    inside = farthest[:-1][farthest[1:] / _OUTLIER_GAP > farthest[:-1]]
    return values[distances <= inside[0]] if len(inside) else values


def floats(column: pl.Series) -> NDArray[np.float64]:
    """Numbers as they are and dates as instants, with NaN where a cell is missing."""
    return column.cast(pl.Float64).to_numpy()


class Steps(ColumnEncoder):
    """Whether a number exceeds each threshold. Only stored models have it. A missing cell exceeds none."""

    reads = ("number",)
    encoding: Literal["steps"] = "steps"
    thresholds: list[float]

    @property
    def width(self) -> int:
        return len(self.thresholds)

    def encode(self, column: pl.Series) -> Matrix:
        return (floats(column)[:, None] > np.array(self.thresholds)).astype(np.float32) - np.float32(0.5)


class Folded(ColumnEncoder):
    """A number's distance from its mean, so that a U-shaped effect is as easy to find as a straight one."""

    reads = ("number",)
    encoding: Literal["folded"] = "folded"
    centre: float
    distance: Scaled

    @classmethod
    def fit(cls, column: pl.Series, centre: float) -> Self:
        return cls(column=column.name, centre=centre, distance=Scaled.fit((column.drop_nulls() - centre).abs()))

    @property
    def width(self) -> int:
        return self.distance.width

    def encode(self, column: pl.Series) -> Matrix:
        return self.distance.scores(np.abs(floats(column) - self.centre))


class Cycles(ColumnEncoder):
    """Where a date falls in the year, the week and the day, each as a point on a circle."""

    reads = ("date",)
    encoding: Literal["cycles"] = "cycles"
    days: list[PositiveFloat]

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        timed = (column != column.dt.truncate("1d")).any()
        return cls(column=column.name, days=[365.2425, 7.0, 1.0][: 2 + timed])

    @property
    def width(self) -> int:
        return 2 * len(self.days)

    def encode(self, column: pl.Series) -> Matrix:
        angles = 2 * np.pi * floats(column)[:, None] / (DAY * np.array(self.days))
        return np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)])).astype(np.float32)


class OneHot(ColumnEncoder):
    """A feature for each value, with the empty string for a missing cell. An unseen value sets none."""

    reads = ("category",)
    encoding: Literal["one_hot"] = "one_hot"
    levels: Annotated[list[str], each_once("category")]

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        counts = column.fill_null("").alias("level").value_counts()
        common = counts.sort(["count", "level"], descending=[True, False]).head(MOST_LEVELS)
        return cls(column=column.name, levels=common["level"].to_list())

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def places(self) -> dict[str, int]:
        """The feature index of each value, including other spellings of true and false, for the ONNX export."""
        exact = {level: place for place, level in enumerate(self.levels)}
        return {spelling: exact[truth] for spelling, truth in BOOLEANS.items() if truth in exact} | exact

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        codes: dict[str | None, int] = {level: code for code, level in enumerate(self.levels)}
        return codes | {None: codes.get("", -1)}

    def encode(self, column: pl.Series) -> Matrix:
        codes = np.fromiter(map(self._codes.get, column.to_list(), repeat(-1)), np.int32, len(column))
        if self.width <= _DENSE_LEVELS:
            return _unit_rows(self.width).take(codes, axis=0)
        seen = codes >= 0
        return sparse_rows(np.ones(seen.sum(), np.float32), codes[seen], seen, self.width)


@cache
def _unit_rows(width: int) -> NDArray[np.float32]:
    """The identity matrix, and under it a row of zeros, which the index -1 takes."""
    return np.eye(width + 1, width, dtype=np.float32)
