"""Class names and their indices. Variants such as `1` and `1.0`, or `Spam`, `spam ` and `spam.`, are one class."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.columns import cells
from lnt.errors import InputError, unknown
from lnt.spec.data import ColumnType

UNLABELED = -1
UNSEEN = -2
"""The label of a test row whose class appears nowhere else. No prediction matches it."""
_NEEDLESS_END = re.compile(r"(?<=[^.])\.$|(?<=\d),00?$")


def _key(name: str) -> str:
    return _NEEDLESS_END.sub("", cells.plain(unicodedata.normalize("NFKC", name))).casefold()


def labels_in(column: pl.Series, type: ColumnType) -> pl.Series:
    """`NA` and the like are no label among numbers or dates, and a class among words."""
    return cells.without_marks(column) if type in ("number", "date") and column.dtype == pl.String else column


def merged_spellings(column: str, spellings: Iterable[str]) -> list[str]:
    """A notice for each class that a label column spells in more than one way. `spellings` are commonest first."""
    by_class: dict[str, list[str]] = {}
    for spelling in spellings:
        by_class.setdefault(_key(spelling), []).append(spelling)
    return [
        f"As labels in column {column!r}, {', '.join(map(repr, alike))} are merged into the class {alike[0]!r}."
        for alike in by_class.values()
        if len(alike) > 1
    ]


def in_natural_order(names: Iterable[str]) -> list[str]:
    """By value if all are numbers, and alphabetically otherwise."""
    names = list(names)
    try:
        return sorted(names, key=float)
    except ValueError:
        return sorted(names, key=_key)


class Classes:
    """Class names in order, each in the first spelling that was given."""

    def __init__(self, spellings: Iterable[str]) -> None:
        first: dict[str, str] = {}
        for spelling in spellings:
            first.setdefault(_key(spelling), spelling)
        self.names = list(first.values())
        self._indices = {key: index for index, key in enumerate(first)}

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _key(name) in self._indices

    def index(self, name: str) -> int:
        if name not in self:
            message = unknown("class", name, self.names)
            stop = "" if message.endswith("?") else "."
            raise InputError(f"{message}{stop} If it is a class of its own, declare it in data.classes.")
        return self._indices[_key(name)]

    def encode(self, labels: pl.Series) -> NDArray[np.int64]:
        """The index of each row's class."""
        names = cells.parse(labels, "category")
        codes = {name: self._indices.get(_key(name), UNSEEN) for name in names.drop_nulls().unique()}
        return names.replace_strict(codes, default=UNLABELED, return_dtype=pl.Int64).to_numpy()
