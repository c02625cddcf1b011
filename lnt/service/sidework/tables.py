"""Reading an upload, and what pages show of a stored table."""

from functools import lru_cache
from pathlib import Path

import polars as pl

from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.service.previews import MOST_COLUMNS, Outline
from lnt.spec.data import Data
from lnt.spec.records import DatasetRecord
from lnt.store import Store, datasets
from lnt.store.contents import read_tables, write_table
from lnt.store.files import Files
from lnt.store.tables import new_id

_ROWS, _LONGEST_CELL = 20, 2_000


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


def outline(store: Store, data: Data) -> Outline:
    schema = resolve_schema(data, datasets.profiles(store, data.references))
    columns = [
        {"name": name, "type": type, "values": list(schema.categories(name) or ())}
        for name, type in list(schema.types.items())[:MOST_COLUMNS]
    ]
    return Outline(schema.label, list(schema.classes.names), schema.features, columns, schema.warnings)
