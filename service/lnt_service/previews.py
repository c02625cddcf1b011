"""What the web pages show of a stored table. This runs in the process pool, since a table can be very large."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import polars as pl

from lnt import limits
from lnt.data.schema import resolve_schema
from lnt.spec.data import ColumnProfile, Data
from lnt.spec.records import DatasetSummary
from lnt.store import Store, datasets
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
    """The first columns of the table."""
    labels: dict[str, tuple[int, str]]
    """For each column that could be the label: the number of labeled rows, and the first class names as text."""


@dataclass(frozen=True)
class Outline:
    """What the rule editor shows of the data, once the label column is chosen."""

    label: str
    classes: list[str]
    features: list[str]
    columns: list[dict[str, Any]]
    """The first columns of the table, each with its name, type and values."""
    warnings: list[str]


def preview(store: Store, id: str) -> Preview:
    table, profile = datasets.summary(store, id), datasets.profiles(store, {"dataset": id})[id]
    return Preview(
        table,
        form="arrays" if profile.holds_arrays else "sentences" if profile.longest_sentence else "table",
        columns=list(profile.columns.values())[:_MAX_COLUMNS],
        labels={
            name: (table.rows - column.missing, ", ".join(column.values or ())[:_MAX_HINT_LENGTH])
            for name, column in profile.columns.items()
            if 1 <= column.distinct <= limits.CLASSES
        },
    )


def outline(store: Store, data: Data) -> Outline:
    schema = resolve_schema(data, datasets.profiles(store, data.references))
    columns = [
        {"name": name, "type": type, "values": list(schema.categories(name) or ())}
        for name, type in list(schema.types.items())[:_MAX_COLUMNS]
    ]
    return Outline(schema.label, list(schema.classes.names), schema.features, columns, schema.warnings)


@lru_cache(maxsize=16)
def first_cells(store: Store, id: str) -> dict[str, list[str]]:
    """The cells of the first rows as text, by column name. This reads the whole table."""
    table = read_tables(store.files, [id])[id]
    types = {name: column.type for name, column in table.profile.columns.items()}
    head = table.frame_for(types)[:_MAX_ROWS, :_MAX_COLUMNS]
    return {column.name: _as_text(column).str.head(_MAX_CELL_LENGTH).fill_null("").to_list() for column in head}


def _as_text(column: pl.Series) -> pl.Series:
    """Whole numbers are shown without `.0`, and dates without a time of midnight."""
    text = column.cast(pl.String)
    return text if column.dtype == pl.String else text.str.replace(r"( 00:00:00)?\.0+$", "")
