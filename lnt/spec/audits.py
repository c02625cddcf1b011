"""Requests and responses about audits."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, model_validator

from lnt import limits
from lnt.spec.base import Name, Request, validate
from lnt.spec.metric_info import RequestedMetric
from lnt.spec.metrics import Document, Verdict
from lnt.spec.projects import Label


def _not_a_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a whole number")
    return value


Count = Annotated[int, Field(ge=1, le=limits.AUDIT_ROWS), BeforeValidator(_not_a_boolean)]


class AuditOptions(Request):
    count: Count = Field(40, description="How many rows to label. Fewer are drawn if fewer can change the gain.")
    metric: RequestedMetric | None = Field(None, description="Defaults to the experiment's.")
    seed: int | None = Field(None, ge=0, lt=2**32, description="Fixes the draw, which is otherwise new each time.")


class AuditRequest(AuditOptions):
    against: Name | None = Field(None, description="Another experiment, whose model takes the baseline's place.")


class AuditExtension(Request):
    count: Count | None = Field(None, description="How many rows to add. The default doubles the audit.")


class AuditLabel(Request):
    row: Annotated[int, Field(ge=0), BeforeValidator(_not_a_boolean)]
    label: Label | None = Field(None, description="Several are `a|b` or a list, and `[]` is no class. Null clears it.")
    skip: bool = Field(False, description="The row cannot be labeled. The interval then allows for any label.")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.skip and self.label is not None:
            raise ValueError("a skipped row takes no label; leave one of them out")
        if not self.skip and "label" not in self.model_fields_set:
            raise ValueError("give a label, null to clear it, or skip")
        return self


class AuditLabels(Request):
    labels: list[AuditLabel] = Field(max_length=limits.AUDIT_ROWS)

    @classmethod
    def of(cls, labels: Mapping[int, Any] | None, skip: Iterable[int]) -> Self:
        """From the classes by row, and the rows to skip."""
        given = [{"row": row, "label": label} for row, label in (labels or {}).items()]
        return validate(TypeAdapter(cls), {"labels": given + [{"row": row, "skip": True} for row in skip]})


class AuditRow(Document):
    """It holds nothing that either model said."""

    row: int = Field(description="Counts the file's rows under the header from 0, empty ones included.")
    cells: dict[str, str | float | None]
    reason: str = Field("drawn for the audit", description="The same for every row.")
    round: int = Field(description="1 for the first rows, 2 for those of the first extension, and so on.")
    label: str | None = None
    skipped: bool = False
    labeled_by: str | None = None
    labeled_at: datetime | None = None

    @property
    def is_answered(self) -> bool:
        return self.label is not None or self.skipped


class AuditSummary(BaseModel):
    id: str
    experiment: str
    against: str | None = Field(description="The other experiment, or null for the baseline.")
    metric: RequestedMetric
    created_at: datetime
    created_by: str | None
    classes: list[str]
    multi_label: bool = Field(False, description="Whether a row takes any number of the classes.")
    count: int = Field(description="The rows that were drawn.")
    remaining: int = Field(description="Those of them that are neither labeled nor skipped.")
    available: int = Field(description="How many more rows an extension can draw.")
    verdict: Verdict = Field(description="It changes only when a round has an answer for every row.")


class AuditRecord(AuditSummary):
    rows: list[AuditRow] = Field(description="By round, and within a round in the order of the file.")
