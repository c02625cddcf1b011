"""What a user chose on a table's page, such as the label column. It passes from page to page in the query string."""

from typing import Annotated, Any, Self

from fastapi import Query
from pydantic import AfterValidator, BaseModel

from lnt.spec.base import ColumnName, Name
from lnt.spec.data import TableData

FormColumn = Annotated[ColumnName, AfterValidator(lambda name: name.replace("\r\n", "\n"))]
"""A browser sends each line break in a form as CR LF, and a column's name may have one."""


class ColumnChoices(BaseModel):
    project: Name | None = None
    """The project whose columns are being changed."""
    dataset: Name | None = None
    label: FormColumn | None = None
    multi_label: bool | None = None
    label_separator: Name | None = None
    no_class: Name | None = None
    label_columns: list[FormColumn] = []
    validation: Name | None = None
    test: Name | None = None
    group: FormColumn | None = None
    time: FormColumn | None = None
    random_folds: bool = False
    """Whether to set `data.time` to false if no column is chosen, so that none is detected either."""
    labeled: int | None = None
    classes: list[Name] = []
    class_list: str = ""
    """Classes that may have no labeled row yet, separated by commas."""
    encoder: Name | None = None
    ignore: list[FormColumn] = []
    include: list[FormColumn] = []
    type: list[FormColumn] = []
    """Each entry is written as `type:column`, such as `category:zip`."""

    @classmethod
    def of(cls, data: TableData) -> Self:
        return cls(
            **data.model_dump(include={"dataset", "label", "validation", "test", "group", "ignore", "include"}),
            multi_label=data.multi_label,
            label_columns=data.label_columns or [],
            time=data.time or None,
            random_folds=data.time is False,
            encoder=None if data.encoder == "auto" else data.encoder or "none",
            type=[f"{type}:{column}" for column, type in data.types.items()],
        )

    def applied_to(self, data: TableData) -> dict[str, Any]:
        """A project's `data` with these choices. The fields that the page has no control for are kept."""
        return data.model_dump(mode="json", exclude={*ColumnChoices.model_fields, "types"}) | self.as_data()

    def named_columns(self) -> list[str]:
        return [*self.ignore, *self.include, *self.label_columns, *(choice.partition(":")[2] for choice in self.type)]

    def as_data(self) -> dict[str, Any]:
        """The `data` of an experiment. With no dataset, that is the toy task."""
        types = {column: type for type, _, column in (choice.partition(":") for choice in self.type)}
        given = self.model_dump(
            include=ColumnChoices.model_fields.keys() - {"project", "type", "random_folds", "class_list"},
            exclude_defaults=True,
        )
        if listed := [name.strip() for name in self.class_list.split(",") if name.strip()]:
            given["classes"] = list(dict.fromkeys([*listed, *self.classes]))
        if self.random_folds:
            given.setdefault("time", False)
        return given | ({"types": types} if types else {})


Choices = Annotated[ColumnChoices, Query()]
