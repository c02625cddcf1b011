"""Reading and writing the files that hold uploaded tables. This needs no database, so a training process can use it."""

from collections.abc import Iterable

from lnt.data.table import Table
from lnt.store.files import Files, dataset_path, upload_path


def table_files(id: str, table: Table, upload: bytes | None = None) -> dict[str, bytes]:
    """The contents of a new dataset's files, by path."""
    return {dataset_path(id): table.to_bytes()} | ({upload_path(id): upload} if upload else {})


def read_tables(files: Files, ids: Iterable[str]) -> dict[str, Table]:
    """Returns the tables by dataset id."""
    return {id: Table.from_bytes(files.read(dataset_path(id))) for id in ids}
