"""Everything that a project stores besides its labels, as one JSON document."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from lnt import limits
from lnt.data.classes import Classes
from lnt.data.columns.cells import plain
from lnt.errors import InputError, unknown
from lnt.spec.data import TableData
from lnt.spec.metric_info import RequestedMetric
from lnt.spec.projects import Label
from lnt.spec.rules import Rule


class ProjectClasses(BaseModel, frozen=True):
    """A label is stored as the position of its class, which stays the same when the class is renamed."""

    names: list[str] = []
    former: dict[str, int] = {}
    """The names that classes had before. The uploaded tables still use them."""

    @cached_property
    def spellings(self) -> Classes:
        """Every name that stands for a class. The current names come first."""
        return Classes([*self.names, *self.former])

    def code(self, label: Label) -> int:
        if label not in self.spellings:
            message = unknown("class", label, self.names)
            stop = "" if message.endswith("?") else "."
            raise InputError(f"{message}{stop} If it is a new class, add it to the project first.")
        index = self.spellings.index(label)
        return index if index < len(self.names) else self.former[self.spellings.names[index]]

    def label(self, code: int) -> Label:
        return self.names[code]

    def with_added(self, names: Sequence[str]) -> Self:
        """A name that already stands for a class changes nothing."""
        new = Classes(_tidy(name) for name in names if name not in self.spellings).names
        if len(self.names) + len(new) > limits.CLASSES:
            raise InputError(f"that makes {len(self.names) + len(new):,} classes, and the limit is {limits.CLASSES}")
        return type(self)(names=[*self.names, *new], former=self.former)

    def with_renamed(self, renamed: Mapping[str, str]) -> Self:
        classes = self
        for old, new in renamed.items():
            code, names = classes.code(old), list(classes.names)
            if new in classes.spellings and (other := classes.code(new)) != code:
                raise InputError(f"{new!r} is or was the name of the class {names[other]!r}; choose another name")
            former, names[code] = classes.former | {names[code]: code}, _tidy(new)
            classes = type(self)(names=names, former=former)
        return classes


def _tidy(name: str) -> str:
    if not plain(name):
        raise InputError("the name of a class is blank")
    return plain(name)


class Part(BaseModel):
    """One of the uploads whose rows, one after another, make the project's table."""

    dataset: str
    file_rows: int
    empty_rows: list[int] = []
    """The rows of its file that hold no data. They count in row numbers, and take no label."""


class Definition(BaseModel):
    name: str
    data: TableData
    """Its `classes` is not used."""
    parts: list[Part]
    classes: ProjectClasses
    metric: RequestedMetric
    rules: list[Rule]
    rules_version: int = 1

    @property
    def datasets(self) -> set[str]:
        return {*self.data.sources.values(), *(part.dataset for part in self.parts)}

    def check_rows(self, rows: Sequence[int]) -> None:
        """Raise an InputError, located at its position in `rows`, for a number that is not that of a row with data."""
        count, empty = 0, set[int]()
        for part in self.parts:
            empty.update(count + row for row in part.empty_rows)
            count += part.file_rows
        for index, row in enumerate(rows):
            if row >= count:
                raise InputError(f"there is no row {row}; the project's rows are 0 to {count - 1}", (index, "row"))
            if row in empty:
                raise InputError(f"row {row} holds no data, so it takes no label", (index, "row"))
