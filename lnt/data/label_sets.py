"""Reading several labels a row, from one column of names or from a 0/1 column for each class."""

import json
import shlex
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.classes import UNLABELED, Classes, labels_in
from lnt.data.columns import cells
from lnt.data.label_cells import NO_CLASS, SEPARATOR, USUAL_SEPARATORS, is_list, items_in, joined, name_counts, names_in
from lnt.errors import InputError, unknown
from lnt.spec.data import ColumnProfile, Profile, TableData
from lnt.spec.reading import setting

if TYPE_CHECKING:
    from lnt.data.table import Table

_WEAK_SEPARATORS = (",", "/", "+", "&", "\n", "\t", "\u3001", "\uff0c", "\uff1b", " ")
"""These also occur inside the name of one class."""
_OTHER_SEPARATORS = (";", *_WEAK_SEPARATORS)
_APPLIES, _DOES_NOT_APPLY = Classes(["1", "true", "yes", "y", "x"]), Classes(["0", "false", "no", "n"])
_FLAGS = Classes(["0", "1", "true", "false"])
_DOUBTFUL = cells.NO_LABEL - {"unknown"} | {"no label", "no class"}


class LabelSets(ABC):
    """How the tables of an experiment give each row's labels."""

    @abstractmethod
    def counts(self, profile: Profile) -> Counter[str]:
        """The rows of each class in a table. Raises an InputError if its labels cannot be read."""

    @abstractmethod
    def read(self, table: "Table") -> pl.Series:
        """Each row's labels as lnt writes them, or null for an unlabeled row."""

    def names(self, cell: str) -> list[str]:
        """The classes in a cell that is written as the labels are."""
        return names_in(cell, ";")


@dataclass(frozen=True)
class NamesInOneColumn(LabelSets):
    label: str
    separator: str
    no_class: Classes
    declared: Classes

    def counts(self, profile: Profile) -> Counter[str]:
        if (label := profile.label(self.label)) not in profile.columns:
            raise InputError(f"it has {unknown('label column', label, profile.columns)}")
        column = profile.columns[label]
        if (counts := self._name_counts(column)) is None:
            raise InputError(
                f"the label column {label!r} has more than {limits.CLASSES} different names between "
                f"{self.separator!r}, too many to be classes; check data.label and data.label_separator"
            )
        lengths = {len(items_in(cell, self.separator)) for cell in column.values or ()}
        if len(lengths) == 1 and min(lengths) > 1 and all(name in _FLAGS for name in counts):
            raise InputError(
                f"the label column {label!r} holds a 0 or 1 for each class; give the names of the classes that apply, "
                "or give each class a column of its own and list those in data.label_columns"
            )
        counts = Counter({name: count for name, count in counts.most_common() if name not in self.no_class})
        for name in counts:
            if name.lower() in _DOUBTFUL and name not in self.declared:
                raise InputError(
                    f"{column.place_of(name)}column {label!r} has {name!r}; if it marks a row to which no class "
                    f"applies, give it as data.no_class ({_option('no_class', name)}); if it marks unlabeled rows, "
                    f"{setting('missing', [name])}; if it is a class, list it in data.classes"
                )
        return counts

    def names(self, cell: str) -> list[str]:
        return [name for name in names_in(cell, self.separator, self._whole) if name not in self.no_class]

    @cached_property
    def _whole(self) -> Classes:
        """The declared classes that have the separator in their name."""
        return Classes(name for name in self.declared.names if self.separator in name)

    def _name_counts(self, column: ColumnProfile) -> Counter[str] | None:
        if column.values is not None:
            return name_counts(column.values.items(), self.separator, self._whole)
        if column.parts and self.separator not in USUAL_SEPARATORS:
            raise InputError(f"with so many different label cells, the separator must be one of {USUAL_SEPARATORS}")
        if column.parts and self._whole:
            raise InputError(
                f"with so many different label cells, the class {self._whole.names[0]!r} cannot have the separator "
                "in its name; rename it, or separate the labels with '|' and give that as data.label_separator"
            )
        return Counter(column.parts[self.separator]) if self.separator in column.parts else None

    def read(self, table: "Table") -> pl.Series:
        if (name := table.profile.label(self.label)) not in table.frame:
            return _unlabeled(table)
        text, marks = _text(table, name), table.profile.columns[name].marks
        spelled = {
            cell: joined(self.names(cell))
            for cell in text.drop_nulls().unique()
            # Among numbers, a word such as `NA` marks an unlabeled row.
            if cell not in marks or cell in self.no_class
        }
        return text.replace_strict(spelled, default=None, return_dtype=pl.String)


@dataclass(frozen=True)
class ColumnForEachClass(LabelSets):
    """A row is unlabeled if all its cells are empty. An empty cell beside a 1 is 0, unless a row has both 0 and 1."""

    columns: Sequence[str]

    def counts(self, profile: Profile) -> Counter[str]:
        counts = Counter[str]()
        for name in self.columns:
            if profile.label(name) not in profile.columns:
                if not any(profile.label(each) in profile.columns for each in self.columns):
                    raise InputError("it has none of data.label_columns; give the labels of all tables in that form")
                raise InputError(f"it has {unknown('label column', name, profile.columns)}")
            values = profile.columns[profile.label(name)].values
            strays = [value for value in values or () if value not in _APPLIES and value not in _DOES_NOT_APPLY]
            if values is None or strays:
                found = repr(strays[0][:80]) if strays else "many different values"
                raise InputError(f"the label column {name!r} has {found}; write 1 where the class applies, or else 0")
            counts[name] = sum(count for value, count in values.items() if value in _APPLIES)
        return +counts

    def read(self, table: "Table") -> pl.Series:
        if not (present := [name for name in map(table.profile.label, self.columns) if name in table.frame]):
            return _unlabeled(table)
        texts = [labels_in(_text(table, name), table.profile.columns[name].type) for name in present]
        codes = np.array([_APPLIES.encode(text) for text in texts])
        applies, is_empty = codes >= 0, codes == UNLABELED
        is_partial = is_empty.any(axis=0) & ~is_empty.all(axis=0)
        has_zero = ~(applies | is_empty).all(axis=0)
        if is_partial.any() and (has_zero & (applies | is_empty).any(axis=0)).any():
            row = int(is_partial.argmax())
            raise InputError(
                f"{table.places.describe(row)} has no 0 or 1 in the label column {present[is_empty[:, row].argmax()]!r}"
                "; fill it in, or empty all the row's label columns to leave it unlabeled"
            )
        distinct, position = np.unique(applies, axis=1, return_inverse=True)
        spelled = pl.Series([joined(np.compress(each, self.columns).tolist()) for each in distinct.T], dtype=pl.String)
        return spelled.gather(position).set(pl.Series(is_empty.all(axis=0)), None)


def label_sets_of(data: TableData, profiles: Mapping[str, Profile], warnings: list[str]) -> LabelSets | None:
    """It is None for one label a row."""
    if not data.multi_label:
        return None
    if data.label_columns:
        for role, profile in profiles.items():
            flags = filter(None, (profile.columns.get(profile.label(name)) for name in data.label_columns))
            if (values := [value for each in flags for value in each.values or ()]) and all(
                v in _APPLIES for v in values
            ):
                warnings.append(
                    f"In data.{role}, the label columns hold no 0, so a row where all are empty counts as unlabeled. "
                    "Write 0 in all of them where no class applies."
                )
        return ColumnForEachClass(data.label_columns)
    declared = Classes(data.classes or [])
    columns = [each.columns[name] for each in profiles.values() if (name := each.label(data.label)) in each.columns]
    separator = data.label_separator or _separator(columns, declared, warnings)
    return NamesInOneColumn(data.label, separator, Classes(filter(None, [data.no_class])), declared)


def encode_label_sets(labels: pl.Series, classes: Classes) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """A code for each row's set of labels, and which classes each set has, in shape (sets, classes).

    `labels` is what `LabelSets.read` gives. A name that is not among the classes is left out.
    """
    distinct = labels.drop_nulls().unique(maintain_order=True)
    members = np.zeros((len(distinct), len(classes)), bool)
    for row, cell in zip(members, distinct, strict=True):
        row[[classes.index(name) for name in names_in(cell) if name in classes]] = True
    sets, codes = np.unique(members, axis=0, return_inverse=True)
    by_cell = dict(zip(distinct, codes.tolist(), strict=True))
    return labels.replace_strict(by_cell, default=UNLABELED, return_dtype=pl.Int64).to_numpy(writable=True), sets


def ask_about_several_labels(data: TableData, profile: Profile) -> None:
    """Raise an InputError if the label column seems to hold several labels a row, and the request does not say."""
    column = profile.columns.get(profile.label(data.label))
    if data.multi_label is not None or column is None:
        return
    declared = Classes(data.classes or [])
    found = next((cell for cell in column.values or () if is_list(cell) and cell not in declared), None)
    for separator in (SEPARATOR, *_OTHER_SEPARATORS):
        found = found or _joined_by(separator, column.values or (), declared)
    if found or column.parts:
        seen = f"has {found[:80]!r}, which looks like" if found else "seems to hold"
        raise InputError(
            f"the label column {column.name!r} {seen} several labels. If a row can have several, set "
            "data.multi_label to true (--multi-label); if each cell is one class, set it to false (--single-label)",
            ("data", "multi_label"),
        )


def _separator(columns: Sequence[ColumnProfile], declared: Classes, warnings: list[str]) -> str:
    """What stands between the names besides `|`."""
    if unlisted := [column for column in columns if column.values is None and column.parts]:
        separator = min(unlisted[0].parts, key=lambda each: len(unlisted[0].parts[each]))
    else:
        names = {name for each in columns for cell in each.values or () if not is_list(cell) for name in names_in(cell)}
        separator = next((each for each in _OTHER_SEPARATORS if _joined_by(each, sorted(names), declared)), SEPARATOR)
        for column in columns:
            _refuse_second_separator(column, separator, declared)
        names = {part for name in names for part in names_in(name, separator, declared)}
        doubtful = [label for each in _OTHER_SEPARATORS if (label := _joined_by(each, sorted(names), declared))]
        is_settled = separator != SEPARATOR or any(SEPARATOR in cell for each in columns for cell in each.values or ())
        with_commas = sorted(name for name in names if "," in name and name not in declared)
        doubtful += [name for name in with_commas if not is_settled or names & {*names_in(name, ",")}]
        if doubtful:
            raise InputError(
                f"the label {doubtful[0][:80]!r} could be one class or several; separate all labels in one way, and "
                f"name it in data.label_separator, as in {_option('label_separator', ',')}",
                ("label_separator",),
            )
    if separator != SEPARATOR:
        warnings.append(f"Labels are split at {separator!r}. Set data.label_separator if another mark separates them.")
    return separator


def _joined_by(separator: str, labels: Iterable[str], declared: Classes) -> str | None:
    """A label that the separator seems to divide. A weak separator must stand between labels that also occur alone."""
    alone = Classes([*(labels := list(labels)), *declared.names])
    for label in labels:
        parts = items_in(label, separator, declared)
        is_convincing = separator not in _WEAK_SEPARATORS or all(part in alone for part in parts)
        if len(parts) > 1 and label not in declared and is_convincing:
            return label
    return None


def _refuse_second_separator(column: ColumnProfile, separator: str, declared: Classes) -> None:
    """In a column of lists, or one with `|`, another mark may well be part of a class's name."""
    written = [cell for cell in column.values or () if cell != NO_CLASS]
    if not any(SEPARATOR in cell or is_list(cell) for cell in written):
        return
    names = sorted({name for cell in written if not is_list(cell) for name in names_in(cell)})
    known = declared if separator in _WEAK_SEPARATORS else Classes([*declared.names, *names])
    for name in names:
        if len(parts := names_in(name, separator, declared)) > 1 and not all(part in known for part in parts):
            raise InputError(
                f"the label {name[:80]!r} could be one class or several, since other cells have lists or '|'; write "
                f"all in one way, or give data.label_separator: {_option('label_separator', SEPARATOR)} if it is one "
                f"class, and {_option('label_separator', separator)} if it is several",
                ("label_separator",),
            )


def _option(name: str, value: object) -> str:
    return "--set " + shlex.quote(f"data.{name}={json.dumps(value, ensure_ascii=False)}")


def _text(table: "Table", name: str) -> pl.Series:
    return cells.parse(table.column(name, "category"), "category")


def _unlabeled(table: "Table") -> pl.Series:
    return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
