"""The parts that a user gave a table's columns, as they travel from page to page in the address."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel

from lnt.spec.base import Name


class ColumnChoices(BaseModel):
    dataset: Name | None = None
    label: Name | None = None
    validation: Name | None = None
    test: Name | None = None
    group: Name | None = None
    labeled: int | None = None
    ignore: list[Name] = []
    type: list[str] = []
    """Each is `type:column`."""

    def as_data(self) -> dict[str, Any]:
        """The `data` of an experiment. With no dataset, that is the toy task."""
        types = {column: type for type, _, column in (choice.partition(":") for choice in self.type)}
        given = self.model_dump(include=ColumnChoices.model_fields.keys() - {"type"}, exclude_defaults=True)
        return given | ({"types": types} if types else {})


Choices = Annotated[ColumnChoices, Query()]
