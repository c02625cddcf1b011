"""What a user chose on a table's page, such as the label column. It passes from page to page in the query string."""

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
    """Each entry is written as `type:column`, such as `category:zip`."""

    def as_data(self) -> dict[str, Any]:
        """The `data` of an experiment. With no dataset, that is the toy task."""
        types = {column: type for type, _, column in (choice.partition(":") for choice in self.type)}
        given = self.model_dump(include=ColumnChoices.model_fields.keys() - {"type"}, exclude_defaults=True)
        return given | ({"types": types} if types else {})


Choices = Annotated[ColumnChoices, Query()]
