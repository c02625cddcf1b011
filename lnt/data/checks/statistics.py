"""What a model file records about each column of its training rows."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeInt, model_validator

from lnt.data.categories import KnownCategories, category_counts
from lnt.data.features.encoders import floats
from lnt.data.splits import at_most
from lnt.spec.data import ColumnType

Symptom = Literal["missing", "unseen", "outside", "zero", "low", "high"]
"""The kinds of cell that are counted. A batch gets a warning if it has far more of one kind than training had."""
RANGE_SYMPTOMS: tuple[Symptom, ...] = ("outside", "zero", "low", "high")

_MOST_ROWS = 50_000
_TAIL = 0.05
_LARGEST = float(np.finfo(float).max)


class Share(NamedTuple):
    cells: NonNegativeInt
    among: NonNegativeInt

    @property
    def value(self) -> float:
        return self.cells / self.among if self.among else 0.0


class Range(BaseModel):
    """Where a column's numbers lie. A date counts as microseconds since 1970."""

    model_config = ConfigDict(allow_inf_nan=False)

    least: float
    most: float
    low: float
    """The 5th percentile of the values that are not 0, since some columns are mostly 0. `high` is the 95th."""
    high: float
    typical: float
    """The median size of the values that are not 0."""
    grows: bool
    """Whether later rows are expected to have larger values, as with dates."""

    @classmethod
    def of(cls, values: NDArray[np.float64], is_date: bool) -> Self | None:
        """None unless the column has two values, since a model ignores a constant."""
        values = values[~np.isnan(values)]
        if not len(values) or values.min() == values.max():
            return None
        nonzero = np.sort(values[values != 0])
        tail = int(_TAIL * len(nonzero))
        return cls(
            least=values.min(),
            most=values.max(),
            low=nonzero[tail],
            high=nonzero[-1 - tail],
            typical=np.sort(np.abs(nonzero))[len(nonzero) // 2],
            grows=is_date or bool((values[1:] >= values[:-1]).all()),
        )

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """A value is `outside` beyond the first two, and `low` or `high` beyond the last two.

        New rows often pass the ends of the range by a little, so the outer bounds lie a whole range further out.
        A change of unit can also shrink numbers towards 0, so for positive ones the bound is a quarter of the least.
        """
        span = self.most - self.least
        floor = max(self.least - span, self.least / 4 if self.least > 0 else -_LARGEST)
        return floor, min(self.most + span, _LARGEST), self.low, _LARGEST if self.grows else self.high


def count_range_symptoms(values: NDArray[np.float64], bounds: NDArray[np.float64]) -> NDArray[np.int64]:
    """From values of shape (columns, rows) and bounds of shape (4, columns, 1) to counts of shape (4, columns)."""
    floor, ceiling, low, high = bounds
    zero = values == 0
    found = [(values < floor) | (values > ceiling), zero, (values < low) & ~zero, (values > high) & ~zero]
    counts: NDArray[np.int64] = np.array(found).sum(axis=2)
    return counts


def shares_of(counts: Mapping[Symptom, int], rows: int) -> dict[Symptom, Share]:
    """Each count as a share of the cells that could have had the symptom."""
    filled = rows - counts["missing"]
    nonzero = filled - counts.get("zero", 0)
    among = {"missing": rows, "low": nonzero, "high": nonzero}
    return {symptom: Share(count, among.get(symptom, filled)) for symptom, count in counts.items()}


class ColumnStatistics(BaseModel):
    type: ColumnType
    shares: dict[Symptom, Share]
    range: Range | None = None
    categories: list[str] | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        symptoms = {"missing", *(RANGE_SYMPTOMS if self.range else ()), *(["unseen"] * (self.categories is not None))}
        fits = (self.categories is not None) == (self.type == "category") and not (
            self.range and self.type not in ("number", "date")
        )
        if not fits or self.shares.keys() != symptoms or any(cells > among for cells, among in self.shares.values()):
            raise ValueError("the statistics do not fit the column's type")
        return self

    @classmethod
    def of(cls, column: pl.Series, type: ColumnType) -> Self:
        counts: dict[Symptom, int] = {"missing": column.null_count()}
        if type == "category":
            common = category_counts(column)
            # Good-Turing: a new row has an unseen value about as often as a training row has a value of its own.
            counts["unseen"] = column.count() - sum(count for count in common.values() if count > 1)
            return cls(type=type, shares=shares_of(counts, len(column)), categories=list(common))
        if type == "text":
            return cls(type=type, shares=shares_of(counts, len(column)))
        values = at_most(_MOST_ROWS, floats(column))
        counts["missing"] = int(np.isnan(values).sum())
        if found := Range.of(values, type == "date"):
            symptoms = count_range_symptoms(values[None], np.array(found.bounds))
            counts |= zip(RANGE_SYMPTOMS, symptoms[:, 0].tolist(), strict=True)
        return cls(type=type, shares=shares_of(counts, len(values)), range=found)


class TrainingStatistics(BaseModel):
    columns: dict[str, ColumnStatistics] = {}

    @classmethod
    def of(cls, frame: pl.DataFrame, types: Mapping[str, ColumnType]) -> Self:
        return cls(columns={name: ColumnStatistics.of(frame[name], type) for name, type in types.items()})

    @cached_property
    def categories(self) -> dict[str, KnownCategories]:
        found = {name: column.categories for name, column in self.columns.items()}
        return {name: KnownCategories(values) for name, values in found.items() if values is not None}

    def respell(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with the known spelling of each category that differs from one only in case or spacing."""
        changed = [known.respell(frame[name]) for name, known in self.categories.items() if name in frame]
        return frame.with_columns(changed) if changed else frame

    @cached_property
    def ranges(self) -> dict[str, Range]:
        return {name: column.range for name, column in self.columns.items() if column.range}

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        """Those of `ranges`, in shape (4, columns, 1)."""
        return np.array([each.bounds for each in self.ranges.values()]).reshape(-1, 4).T[:, :, None]
