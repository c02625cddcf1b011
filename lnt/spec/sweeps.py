"""A grid of experiments, and the ranked table that it gives."""

import math
from collections.abc import Iterator
from datetime import datetime
from itertools import product
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from lnt import limits
from lnt.spec.base import Name, Request
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import Figures, Status, Verdict
from lnt.spec.records import Accepted


class SweepRequest(Request):
    """A sweep runs one experiment for each combination of the values in `grid`."""

    name: Name | None = Field(None, description="Defaults to that of `base`.")
    base: dict[str, Any] = Field({}, description="An experiment. It may leave out what the grid gives.")
    grid: dict[Name, Annotated[list[Any], Field(min_length=1)]] = Field(
        min_length=1,
        max_length=limits.GRID_PATHS,
        description="The values to try at each dotted path of `base`.",
        examples=[{"rules": ["multi_good", "multi_bad"], "hyperparameters.rule_strength": [0.5, 1, 2]}],
    )

    @field_validator("grid")
    @classmethod
    def _is_small_enough(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if (points := math.prod(map(len, grid.values()))) > limits.GRID_POINTS:
            raise ValueError(
                f"it has {points:,} points, and the limit is {limits.GRID_POINTS:,}; split it into several"
            )
        return grid

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        self.model_dump_json()
        return self

    @property
    def size(self) -> int:
        return math.prod(map(len, self.grid.values()))

    def points(self) -> Iterator[dict[str, Any]]:
        """Each point's values by path. The last path varies fastest."""
        return (dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values()))


class Rerun(Request):
    changes: dict[Name, Any] = Field(
        {},
        max_length=limits.GRID_PATHS,
        description="New values by dotted path.",
        examples=[{"rules.young.weight": 2, "seeds": [5, 6, 7]}],
    )


class SweepRow(Figures):
    """One point of the grid. Its figures are null until it has succeeded."""

    rank: int | None = Field(
        None, description="From 1, by `validation.model_score`, among the points with the same metric."
    )
    values: dict[str, Any]
    experiment: str
    status: Status
    error: str | None = None
    evaluated_on: str | None = None
    metric: Metric
    verdict: Verdict | None = None
    never_predicted: list[str] | None = None
    validation: Figures | None = None


class Counts(BaseModel):
    queued: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0


class SweepSummary(Accepted):
    name: str | None
    created_by: str | None
    created_at: datetime
    finished_at: datetime | None
    progress: float = Field(description="The mean over the points. A point that has ended counts as 1.")
    points: int
    counts: Counts = Field(description="How many points have each status.")


class SweepRecord(SweepSummary):
    base: dict[str, Any]
    grid: dict[str, list[Any]]
    results: list[SweepRow] = Field(description="The best on validation rows first. Test rows do not affect the order.")
