"""The first rows of a stored table, which the sidecar reads."""

from functools import lru_cache

import polars as pl

from lnt.service.sidecar import Sidecar
from lnt.store import Store
from lnt.store.datasets import read_tables
from lnt.store.files import Files

MOST_COLUMNS = 200
_ROWS, _LONGEST_CELL = 20, 2_000


async def first_cells(store: Store, sidecar: Sidecar, id: str) -> dict[str, list[str]]:
    """By column, as text."""
    return await sidecar.run(_first_cells, store.files.url, id)


@lru_cache(maxsize=16)
def _first_cells(storage_url: str, id: str) -> dict[str, list[str]]:
    head = read_tables(Files(storage_url), [id])[id].frame[:_ROWS, :MOST_COLUMNS]
    return {column.name: _as_text(column).str.head(_LONGEST_CELL).fill_null("").to_list() for column in head}


def _as_text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    return text if column.dtype == pl.String else text.str.replace(r"( 00:00:00)?\.0+$", "")
