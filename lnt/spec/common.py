"""The fields that every kind of experiment has."""

from typing import Annotated

from pydantic import Field, field_validator

from lnt import limits
from lnt.spec.base import Name, Request
from lnt.spec.decision import Decision
from lnt.spec.metric_info import RequestedMetric


class BaseExperiment(Request):
    name: Name | None = None
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field([0, 1, 2, 3, 4], min_length=1, max_length=limits.SEEDS)
    metric: RequestedMetric = Field(
        "macro_f1", description="What the model is for. A tagger always uses span F1, and a solver layer exact match."
    )
    decision: Decision | None = Field(None, description="How to choose a class. By default it suits the metric.")
    slices: dict[Name, Annotated[str, Field(max_length=limits.RULE_LENGTH)]] = Field(
        {},
        max_length=limits.SLICES,
        description="Conditions in the rule language, by name. The rows that meet each get scores of their own.",
        examples=[{"young": "age < 30"}],
        exclude_if=lambda slices: not slices,
    )

    @field_validator("seeds")
    @classmethod
    def _seeds_differ(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed appears twice, which would make the result look surer than it is")
        return seeds
