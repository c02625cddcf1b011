"""Live feedback for the rule editor: each rule's statistics or error, and sample rows."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from lnt import limits
from lnt.spec.metrics import RuleFigures
from lnt.spec.rule_sets import WithoutTestRows


class FeedbackRequest(WithoutTestRows):
    rules: list[dict[str, Any]] = Field(max_length=limits.RULES, description="They need not be valid.")
    focus: int | None = Field(None, ge=0, description="The position, from 0, of the rule to give sample rows for.")


class Mistake(BaseModel):
    field: str | None
    message: str
    span: tuple[int, int] | None = Field(
        None, description="The characters of `when` or `formula` at fault, as a slice."
    )


class RuleFeedback(BaseModel):
    """A rule has either figures or a mistake."""

    figures: RuleFigures | None = None
    mistake: Mistake | None = None
    warnings: list[str] = []


class SampleRow(BaseModel):
    table: Literal["dataset", "validation"]
    row: int = Field(description="Counts the file's rows under the header from 0, empty ones included.")
    identifier: dict[str, str] = Field({}, description="The row's cell in the file's identifier column, if it has one.")
    label: str | None
    cells: dict[str, str | float | None]


class Sample(BaseModel):
    count: int
    rows: list[SampleRow] = Field(description="The first few.")


class Samples(BaseModel):
    columns: list[str] = Field(description="The columns shown, starting with those that the rule reads.")
    fires: Sample = Field(description="The rows where the rule fires.")
    wrong: Sample = Field(description="The rows where it fires and contradicts the label.")
    conflicts: dict[str, int] = Field(description="The rules that contradict it most, and on how many rows.")


class Feedback(BaseModel):
    rules: list[RuleFeedback] = Field(description="One for each rule, in order. Invalid rules are ignored.")
    samples: Samples | None
    rows: int
    labeled: int
    coverage: float = Field(description="The share of rows where any rule fires.")
