"""The query parameters of the routes that list things: paging, sorting and filters."""

from typing import Literal

from pydantic import Field

from lnt.spec.base import Name, Request
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import Outcome, Status

Sort = Literal[
    "created_at", "-created_at",
    "model_score", "-model_score",
    "baseline_score", "-baseline_score",
    "model_accuracy", "-model_accuracy",
    "baseline_accuracy", "-baseline_accuracy",
    "gain", "-gain",
]  # fmt: skip


class PageQuery(Request):
    limit: int = Field(50, ge=1, le=1_000)
    cursor: Name | None = None


class ExperimentQuery(PageQuery):
    sort: Sort = Field("-created_at", description="A minus sign puts the largest first. Nulls come last.")
    status: Status | None = None
    kind: Name | None = None
    name: Name | None = None
    search: Name | None = Field(None, description="Part of the name, in any letter case.")
    metric: Metric | None = None
    outcome: Outcome | None = None
    rule_set: Name | None = None
    sweep: Name | None = None
    created_by: Name | None = None
    dataset: Name | None = Field(None, description="The id of a dataset that the experiment uses.")
