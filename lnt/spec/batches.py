"""A queued job that predicts for a whole file."""

from datetime import datetime

from pydantic import BaseModel, Field

from lnt.spec.reading import ReadOptions
from lnt.spec.records import Accepted


class BatchOrder(BaseModel):
    """All that a worker needs besides the job's stored files."""

    file_name: str
    dataset: str | None
    """If this is set, the rows are that dataset's, and no file was sent."""
    options: ReadOptions
    explain: bool
    keep: list[str]
    keep_if_present: list[str] = []


class BatchResult(BaseModel):
    rows: int | None = Field(None, description="How many answers the file has, once the job has succeeded.")
    notices: list[str] = Field([], description="What was skipped or reinterpreted in reading the rows.")
    warnings: list[str] = Field([], description="How the rows differ from the training rows.")
    broken_columns: list[str] = Field([], description="Those so unlike training that the answers should not be used.")


class BatchRecord(BatchResult, Accepted):
    model: str = Field(description="The version that answers, as `name@version`, or an experiment's id.")
    seed: int
    file_name: str
    progress: float = Field(description="The share of the rows that have their answer.")
    error: str | None
    created_by: str | None = Field(description="The name of the token that submitted it.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
