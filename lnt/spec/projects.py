"""Requests and responses about projects. A project keeps a table with its classes, rules, labels and runs."""

from collections.abc import Sequence, Set
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from lnt import limits
from lnt.errors import InputError, NotFoundError, unknown
from lnt.spec.base import NAME_LENGTH, ClassName, ColumnName, Formula, Name, Request, spelled
from lnt.spec.data import Reference, TableData
from lnt.spec.decision import Decision
from lnt.spec.distill import Hyperparameters
from lnt.spec.listing import PageQuery
from lnt.spec.metric_info import RequestedMetric
from lnt.spec.records import ExperimentSummary
from lnt.spec.rules import Rule, RulesOrName

_NAMES = TypeAdapter(Annotated[list[ClassName], Field(max_length=limits.CLASSES)])


def as_label(names: Sequence[str]) -> str:
    return "|".join(names) or "[]"


def _as_text(label: Any) -> Any:
    if not (isinstance(label, list | tuple | Set) or len(getattr(label, "shape", ())) == 1):
        return spelled(label)
    try:
        names = _NAMES.validate_python(list(label))
    except ValidationError:
        raise ValueError(f"a list of labels holds the names of up to {limits.CLASSES} classes") from None
    return as_label(names)


Label = Annotated[
    str,
    Field(min_length=1, max_length=(NAME_LENGTH + 1) * limits.CLASSES, pattern=r"^[^\x00]*$"),
    BeforeValidator(_as_text, json_schema_input_type=str | float | bool | list[str | float | bool]),
]
"""A row's label as text: a class, or with several labels a row `a|b` or `[]`. A list of classes becomes that text.

`ProjectClasses` converts it to and from the stored form.
"""
Picked = Literal["upload", "import", "manual", "random", "model", "search", "audit"]
"""How a labeled row was picked."""
CHOSEN: tuple[Picked, ...] = ("model", "search", "audit")
"""Rows that were picked in these ways are not typical of the table, so they train a model and never evaluate it."""
RowNumber = Annotated[int, Field(ge=0, lt=2**31, strict=True, description="Counts the rows under the header from 0.")]


class ProjectRequest(Request):
    name: Name | None = Field(None, description="Defaults to the name of the table.")
    data: TableData
    rules: RulesOrName = Field([], description="A list of rules, or the name of a rule set to copy.")
    metric: RequestedMetric = "macro_f1"


class ProjectChanges(Request):
    """What is left out stays as it is."""

    name: Name | None = None
    data: TableData | None = Field(None, description="All column choices. The table and its label column are fixed.")
    metric: RequestedMetric | None = None


class RulesChange(Request):
    rules: RulesOrName
    base_version: int = Field(description="The `rules_version` that these rules were edited from.", examples=[1])


class ClassChanges(Request):
    add: list[ClassName] = Field([], max_length=limits.CLASSES)
    rename: dict[ClassName, ClassName] = Field({}, max_length=limits.CLASSES, description="From old names to new.")


class MoreRows(Request):
    dataset: Reference


class ProjectSummary(BaseModel):
    id: str
    name: str
    created_at: datetime
    created_by: str | None


def id_of(name: str, projects: Sequence[ProjectSummary]) -> str:
    """The id of the one project that has this id or name."""
    ids = [project.id for project in projects if name in (project.id, project.name)]
    if not ids:
        raise NotFoundError(unknown("project", name, (project.name for project in projects)))
    if len(ids) > 1:
        raise InputError(f"{len(ids)} projects are named {name!r}; give one of their ids: {', '.join(ids)}")
    return ids[0]


class ProjectRecord(ProjectSummary):
    data: TableData
    appended: list[str] = Field(description="The datasets whose rows follow those of `data.dataset`.")
    classes: list[str]
    metric: RequestedMetric
    rules: list[Rule]
    rules_version: int
    rows: int
    labeled: int
    by_class: dict[str, int] = Field(description="A row with several labels counts for each.")
    by_picked: dict[Picked, int]
    warnings: list[str]


class LabelEdit(Request):
    row: RowNumber
    label: Label | None = Field(description="Several are `a|b` or a list, and `[]` is no class. Null clears the label.")
    picked: Picked | None = Field(None, description="Only for a row that the project did not hand out itself.")


class LabelEdits(Request):
    labels: list[LabelEdit] = Field(max_length=limits.LABELS_AT_ONCE)

    @model_validator(mode="after")
    def _each_row_once(self) -> Self:
        seen: dict[int, str | None] = {}
        for edit in self.labels:
            if seen.setdefault(edit.row, edit.label) != edit.label:
                raise ValueError(f"row {edit.row} is given two different labels; keep one")
        return self


class LabelImport(Request):
    dataset: Reference = Field(description="An uploaded table with the project's label column, or one named `label`.")
    on: ColumnName | None = Field(
        None, description="The column that identifies the rows. Defaults to the project's identifier, or else `row`."
    )


class Undo(Request):
    batch: int | None = Field(None, ge=1, lt=2**31, description="Defaults to the caller's latest.")


class Batch(BaseModel):
    """The edits of one request, which are stored or undone together."""

    batch: int | None = Field(description="Null if there was nothing to store.")
    rows: list[int]


class LabelRecord(BaseModel):
    row: int
    identifier: dict[str, str] = Field({}, description="The row's cell in the identifier column, if there is one.")
    label: Label | None
    picked: Picked | None
    labeled_by: str | None = None
    labeled_at: datetime | None = None


class EditRecord(BaseModel):
    batch: int
    row: int
    label: Label | None
    picked: Picked
    created_by: str | None
    created_at: datetime
    undone_at: datetime | None


class Match(BaseModel):
    """Words in a cell that a rule looks for."""

    rule: str | None = Field(description="Null for the condition of a search.")
    column: str
    start: int = Field(description="With `end`, a slice of the cell, counted in Unicode code points.")
    end: int


class ProjectRow(LabelRecord):
    cells: dict[str, str | float | None]
    matches: list[Match]
    reason: str | None = Field(None, description="Why the row is worth a look.")
    suggested: Label | None = Field(None, description="In a review, the label that the model finds likelier.")


class ProjectRows(BaseModel):
    rows: list[ProjectRow]


class FoundRows(ProjectRows):
    count: int = Field(description="How many rows there are on all pages.")
    by_class: dict[str, int] = Field(description="The labels among them.")


class NextQuery(Request):
    count: int = Field(20, ge=1, le=limits.PROJECT_ROWS_AT_ONCE)
    labeler: Name | None = Field(None, description="Tells apart people who have no token, or share one.")
    skip: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(
        [], max_length=limits.PROJECT_ROWS_AT_ONCE, description="Rows that nobody should be handed for a day."
    )


class RowQuery(Request):
    where: Formula | None = Field(None, description="A condition in the rule language.")
    labeled: bool | None = None
    label: Label | None = Field(None, description="With several labels a row: the rows with at least these classes.")
    offset: int = Field(0, ge=0, lt=2**31)
    limit: int = Field(50, ge=0, le=limits.PROJECT_ROWS_AT_ONCE)


class RunRequest(Request):
    """The fields of an experiment that a project does not fix."""

    name: Name | None = None
    seeds: list[int] | None = Field(None, min_length=1, max_length=limits.SEEDS)
    metric: RequestedMetric | None = None
    decision: Decision | None = None
    slices: dict[Name, str] | None = None
    hyperparameters: Hyperparameters | None = None
    diagnostics: list[str] | None = None


class ProjectRun(ExperimentSummary):
    labeled: int = Field(description="How many of the project's labels it saw.")
    evaluation_rows: str = Field(description="Two runs' scores can be compared only if this is the same for both.")


class Estimate(BaseModel):
    value: float
    low: float = Field(description="The lower end of a 95% interval.")
    high: float


class CurvePoint(Estimate):
    labels: int


class LearningCurve(BaseModel):
    metric: RequestedMetric
    evaluated_rows: int = Field(description="Every point is estimated from these same labeled rows.")
    points: list[CurvePoint]
    gain: Estimate | None = Field(description="What the later half of the labels added. Positive means better.")
    outcome: Literal["rising", "flat", "unclear"] = Field(description="`flat` means that labels have stopped paying.")
    summary: str


class ReviewQuery(Request):
    count: int = Field(20, ge=1, le=limits.PROJECT_ROWS_AT_ONCE)


class EditQuery(PageQuery):
    row: int | None = Field(None, ge=0, lt=2**31)


class ProjectLabels(BaseModel):
    labels: list[LabelRecord]


class DraftRules(Request):
    rules: list[dict[str, Any]] = Field(max_length=limits.RULES, description="They need not be valid.")
    focus: int | None = Field(None, ge=0, description="The position, from 0, of the rule to give sample rows for.")
