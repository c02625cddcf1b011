"""Reading an upload, and what pages show of a stored table."""

from functools import lru_cache
from pathlib import Path

import polars as pl

from lnt import limits
from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.spec.data import Data
from lnt.spec.records import DatasetRecord
from lnt.store import Store, datasets
from lnt.store.contents import read_tables, write_table
from lnt.store.files import Files
from lnt.store.tables import new_id
from lnt_service.previews import MOST_COLUMNS, Outline, Preview

_ROWS, _LONGEST_CELL, _LONGEST_HINT = 20, 2_000, 100


def ingest(store: Store, path: Path, name: str, request_digest: str | None) -> DatasetRecord:
    id, table = new_id(), Table.from_file(path.read_bytes(), name)
    write_table(store.files, id, table)
    return datasets.add(store, id, name, table.profile, request_digest)


@lru_cache(maxsize=16)
def first_cells(storage_url: str, id: str) -> dict[str, list[str]]:
    table = read_tables(Files(storage_url), [id])[id]
    head = table.frame_for({name: own.type for name, own in table.profile.columns.items()})[:_ROWS, :MOST_COLUMNS]
    return {column.name: _as_text(column).str.head(_LONGEST_CELL).fill_null("").to_list() for column in head}


def _as_text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    return text if column.dtype == pl.String else text.str.replace(r"( 00:00:00)?\.0+$", "")


def preview(store: Store, id: str) -> Preview:
    table, profile = datasets.summary(store, id), datasets.profiles(store, {"dataset": id})[id]
    return Preview(
        table,
        form="arrays" if profile.holds_arrays else "sentences" if profile.longest_sentence else "table",
        columns=list(profile.columns.values())[:MOST_COLUMNS],
        labels={
            name: (table.rows - column.missing, ", ".join(column.values or ())[:_LONGEST_HINT])
            for name, column in profile.columns.items()
            if 1 <= column.distinct <= limits.CLASSES
        },
    )


def outline(store: Store, data: Data) -> Outline:
    schema = resolve_schema(data, datasets.profiles(store, data.references))
    columns = [
        {"name": name, "type": type, "values": list(schema.categories(name) or ())}
        for name, type in list(schema.types.items())[:MOST_COLUMNS]
    ]
    return Outline(schema.label, list(schema.classes.names), schema.features, columns, schema.warnings)
