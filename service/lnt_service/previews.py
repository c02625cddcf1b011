"""What the web pages show of a stored table. This runs in the process pool, since a table can be very large."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import polars as pl

from lnt import limits
from lnt.data.label_sets import ask_about_several_labels
from lnt.data.labels import doubtful_labels
from lnt.data.schema import Schema, resolve_schema
from lnt.projects.operations import Operations
from lnt.projects.tables import load_table
from lnt.spec.data import ColumnProfile, Data, TableData
from lnt.spec.projects import ProjectRecord
from lnt.spec.records import DatasetSummary
from lnt.store import Store, datasets, projects
from lnt.store.dataset_files import read_tables

_MAX_COLUMNS = 200
_MAX_ROWS = 20
_MAX_CELL_LENGTH = 2_000
_MAX_HINT_LENGTH = 100


@dataclass(frozen=True)
class Preview:
    """A table as it is shown before the user has chosen the label column."""

    table: DatasetSummary
    form: Literal["table", "sentences", "arrays"]
    columns: list[ColumnProfile]
    """The first columns of the table, and any later ones that need the user's attention."""
    left_out: dict[str, str]
    """Why the model would not read a column unless the user includes it."""
    doubtful_labels: dict[str, list[str]]
    """For each column that could be the label: its values that could also mark an unlabeled row."""
    notices: list[str]
    options: dict[str, str] | None
    """The reading options that the user gave. None if the file cannot be read again."""
    used: dict[str, str]
    labels: dict[str, tuple[int, str]]
    """For each column that could be the label: the number of labeled rows, and the first class names as text."""


@dataclass(frozen=True)
class Outline:
    """What the rule editor shows of the data, once the label column is chosen."""

    label: str
    classes: list[str]
    multi_label: bool
    features: list[str]
    columns: list[dict[str, Any]]
    """The first columns of the table, each with its name, type and values."""
    warnings: list[str]


def preview(store: Store, id: str, chosen: Collection[str] = ()) -> Preview:
    """The columns that are `chosen` are listed wherever they stand in the table."""
    table, profile = datasets.summary(store, id), datasets.profiles(store, {"dataset": id})[id]
    leaks = (name for label in profile.as_label for name, leak in profile.leaks(label).items() if leak.certain)
    left_out = dict.fromkeys(leaks, "may give the label away")
    left_out |= {column.name: "identifier, left out" for column in profile.columns.values() if column.identifier}
    doubtful = {name: labels for name, column in profile.columns.items() if (labels := doubtful_labels(column))}
    columns = list(profile.columns.values())
    later = [column for column in columns[_MAX_COLUMNS:] if column.doubt or column.name in left_out][:_MAX_COLUMNS]
    listed = {*chosen, *(column.name for column in columns[:_MAX_COLUMNS] + later)}
    return Preview(
        table,
        form="arrays" if profile.holds_arrays else "sentences" if profile.longest_sentence else "table",
        columns=[column for column in columns if column.name in listed],
        left_out=left_out,
        doubtful_labels=doubtful,
        notices=profile.notices,
        options=profile.options.as_text() if profile.upload_is_kept else None,
        used=profile.used.as_text(),
        labels={
            name: (table.rows - column.missing, ", ".join(_label_names(column))[:_MAX_HINT_LENGTH])
            for name, column in profile.columns.items()
            if 1 <= column.distinct <= limits.CLASSES or column.parts
        },
    )


def _label_names(column: ColumnProfile) -> Collection[str]:
    return column.values or min(column.parts.values(), key=len, default={})


def outline(store: Store, data: Data) -> Outline:
    profiles = datasets.profiles(store, data.references)
    if isinstance(data, TableData):
        ask_about_several_labels(data, profiles[data.dataset])
    return _outline(resolve_schema(data, profiles, rules=()))


def project_outline(project: Operations) -> tuple[ProjectRecord, Outline]:
    definition = projects.get(project.store, project.id).definition
    return project.read(), _outline(load_table(project.store, definition).schema(definition))


def _outline(schema: Schema) -> Outline:
    columns = [
        {"name": name, "type": type, "values": list(schema.categories(name) or ())}
        for name, type in list(schema.types.items())[:_MAX_COLUMNS]
    ]
    classes, multi_label = list(schema.classes.names), schema.space.multi_label
    return Outline(schema.label, classes, multi_label, schema.features, columns, schema.warnings)


@lru_cache(maxsize=16)
def first_cells(store: Store, id: str, names: tuple[str, ...]) -> dict[str, list[str]]:
    """The first cells of these columns, as text. This reads the whole table."""
    table = read_tables(store.files, [id])[id]
    head = [table.column(name, table.profile.columns[name].type).head(_MAX_ROWS) for name in names]
    return {column.name: _as_text(column).str.head(_MAX_CELL_LENGTH).fill_null("").to_list() for column in head}


def _as_text(column: pl.Series) -> pl.Series:
    """Whole numbers are shown without `.0`, and dates without a time of midnight."""
    text = column.cast(pl.String)
    return text if column.dtype == pl.String else text.str.replace(r"( 00:00:00)?\.0+$", "")
