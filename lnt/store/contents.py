"""The cells of uploaded tables. They need no database, so a child process or a sidecar can reach them."""

from collections.abc import Iterable

from lnt.data.table import Table
from lnt.store.files import Files, dataset_path


def write_table(files: Files, id: str, table: Table) -> None:
    files.write({dataset_path(id): table.to_bytes()})


def read_tables(files: Files, ids: Iterable[str]) -> dict[str, Table]:
    """By id."""
    return {id: Table.from_bytes(files.read(dataset_path(id))) for id in ids}
