"""The API's responses about stored datasets, experiments and plots."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from lnt.spec.data import Column
from lnt.spec.experiment import Experiment
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import Epoch, Outcome, Status
from lnt.spec.reading import ReadOptions

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Pass it as `cursor` for the next page.")


class DatasetSummary(BaseModel):
    id: str
    name: str
    created_at: datetime
    rows: int
    column_count: int


class DatasetRecord(ReadOptions, DatasetSummary):
    """It has the reading options that were used, whether they were given or worked out."""

    model_config = ConfigDict(extra="ignore")

    notices: list[str] = Field([], description="What was skipped or reinterpreted in reading the file.")
    columns: list[Column]


class Accepted(BaseModel):
    id: str
    status: Status


class ExperimentSummary(Accepted):
    name: str | None
    kind: str
    progress: float = Field(description="The share of the work that is done.")
    error: str | None
    rule_set: str | None = Field(description="The rule set that the request named, if it named one.")
    sweep: str | None = Field(description="The sweep that it is a point of.")
    created_by: str | None = Field(description="The name of the token that submitted it.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    metric: Metric
    model_score: float | None = Field(description="In the metric, as `gain` is.")
    baseline_score: float | None
    model_accuracy: float | None
    baseline_accuracy: float | None
    gain: float | None
    outcome: Outcome | None
    never_predicted_count: int | None = Field(description="How many classes the model never predicts.")
    audit_outcome: Outcome | None = Field(None, description="That of its first finished audit against the baseline.")

    @property
    def audit_finding(self) -> Outcome | None:
        """`helped` or `hurt`, if an audit showed what the experiment's own verdict did not."""
        return None if self.audit_outcome in ("inconclusive", self.outcome) else self.audit_outcome


class ExperimentRecord(ExperimentSummary):
    spec: Experiment
    attempts: int = Field(description="How many times a worker has started it.")
    chosen: list[dict[str, Any]] | None = Field(description="For each seed, what was chosen on the data.")
    versions: dict[str, str] | None = Field(description="The libraries that it ran on.")


class Progress(BaseModel):
    status: Status
    progress: float


class History(BaseModel):
    status: Status
    epochs: list[Epoch]


class PlotRecord(BaseModel):
    name: str
    title: str
    caption: str = Field(description="How to read it.")
    alt: str = Field(description="What it shows, for someone who cannot see it.")
    svg: str = Field(description="The route of the image.")
    png: str


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    workers: int = Field(description="How many workers are alive.")
