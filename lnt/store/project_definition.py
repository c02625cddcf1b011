"""Everything that a project stores besides its labels, as one JSON document."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from lnt import limits
from lnt.data.classes import Classes
from lnt.data.columns.cells import plain
from lnt.data.label_cells import NO_CLASS, is_list, joined, names_in
from lnt.errors import InputError, unknown
from lnt.spec.data import TableData
from lnt.spec.metric_info import RequestedMetric
from lnt.spec.projects import Label
from lnt.spec.rules import Rule


class ProjectClasses(BaseModel, frozen=True):
    """A label is stored as a *code*: the positions of its classes, as in `2` or `0|2`, which outlast a renaming."""

    names: list[str] = []
    former: dict[str, int] = {}
    """The names that classes had before. The uploaded tables still use them."""
    multi_label: bool = False

    @cached_property
    def spellings(self) -> Classes:
        """Every name that stands for a class. The current names come first."""
        return Classes([*self.names, *self.former])

    def position(self, name: str) -> int:
        if name not in self.spellings:
            if not self.multi_label and names_in(name) != [name] and self._has_all(names_in(name)):
                raise InputError(f"{name!r} is not one class, and the project was created without data.multi_label")
            message = unknown("class", name, self.names)
            stop = "" if message.endswith("?") else "."
            raise InputError(f"{message}{stop} If it is a new class, add it to the project first.")
        index = self.spellings.index(name)
        return index if index < len(self.names) else self.former[self.spellings.names[index]]

    def current(self, name: str) -> str:
        """The present name of a class that may have been renamed. A name that is not known stays as it is."""
        return self.names[self.position(name)] if name in self.spellings else name

    def named_in(self, label: Label) -> list[str]:
        return names_in(label) if self.multi_label else [label]

    def knows(self, label: Label) -> bool:
        return self._has_all(self.named_in(label))

    def _has_all(self, names: Sequence[str]) -> bool:
        return all(name in self.spellings for name in names)

    def code(self, label: Label) -> str:
        if not (names := self.named_in(label)) and not is_list(label):
            raise InputError(f"{label!r} names no class; write {NO_CLASS} for a row to which none applies")
        return joined(map(str, sorted(set(map(self.position, names)))))

    def label(self, code: str) -> Label:
        return joined(self.names[int(position)] for position in names_in(code))

    def with_added(self, names: Sequence[str]) -> Self:
        """A name that already stands for a class changes nothing."""
        new = Classes(self._tidy(name) for name in names if name not in self.spellings).names
        if len(self.names) + len(new) > limits.CLASSES:
            raise InputError(f"that makes {len(self.names) + len(new):,} classes, and the limit is {limits.CLASSES}")
        return type(self)(names=[*self.names, *new], former=self.former, multi_label=self.multi_label)

    def with_renamed(self, renamed: Mapping[str, str]) -> Self:
        classes = self
        for old, new in renamed.items():
            code, names = classes.position(old), list(classes.names)
            if new in classes.spellings and (other := classes.position(new)) != code:
                raise InputError(f"{new!r} is or was the name of the class {names[other]!r}; choose another name")
            former, names[code] = classes.former | {names[code]: code}, self._tidy(new)
            classes = type(self)(names=names, former=former, multi_label=self.multi_label)
        return classes

    def _tidy(self, name: str) -> str:
        if not (name := plain(name)):
            raise InputError("the name of a class is blank")
        if self.named_in(name) != [name] or (self.multi_label and name.startswith(("[", "{"))):
            raise InputError(f"{name!r} cannot be a class, since '|' and brackets stand for several labels")
        return name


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
