"""Saved rule sets, and checking rules without training."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Discriminator, Field, Tag, model_validator

from lnt.spec.base import Request
from lnt.spec.comparison import RuleChange
from lnt.spec.data import Data, TableData, ToyData
from lnt.spec.metrics import Document, RuleFigures
from lnt.spec.rules import RulesOrName
from lnt.spec.saved_rules import SavedRule, SavedRules


class WithoutTestRows(Request):
    """A request that may read training and validation rows only. Any test table that it names is dropped."""

    kind: Literal["distill"] = "distill"
    data: Data = Field(default_factory=ToyData)

    @model_validator(mode="after")
    def _forget_test_rows(self) -> Self:
        if isinstance(self.data, TableData):
            self.data = self.data.model_copy(update={"test": None})
        return self


class RuleCheck(WithoutTestRows):
    rules: RulesOrName


class RuleCheckResult(Document):
    rules: list[RuleFigures]
    warnings: list[str]
    notices: list[str] = Field([], description="What was skipped or reinterpreted in reading the tables.")


class RuleSetDraft(Request):
    rules: SavedRules
    description: str | None = Field(None, max_length=10_000, pattern=r"^[^\x00]*$")
    base_version: int | None = Field(
        None, ge=0, description="The version that was edited, or 0 for a new set. It must still be the latest."
    )


DraftOrRules = Annotated[
    Annotated[RuleSetDraft, Tag("<draft>")] | Annotated[SavedRules, Tag("<list>")],
    Discriminator(lambda body: "<list>" if isinstance(body, list) else "<draft>"),
]


class RuleSetSummary(BaseModel):
    name: str
    version: int
    builtin: bool = False
    description: str | None = None
    rule_count: int
    created_at: datetime | None = None
    created_by: str | None = None

    @property
    def reference(self) -> str:
        """How a request names exactly this version."""
        return self.name if self.builtin else f"{self.name}@{self.version}"


class RuleSetRecord(RuleSetSummary):
    rules: list[SavedRule]

    def as_written(self) -> list[dict[str, Any]]:
        """The rules without their default values, in which form any kind of experiment that suits them takes them."""
        return [rule.model_dump(exclude_defaults=True) for rule in self.rules]


class RuleSetDiff(BaseModel):
    before: str | None
    after: str
    rules: list[RuleChange]
