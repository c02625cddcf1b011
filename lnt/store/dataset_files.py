"""Reading and writing the files that hold uploaded tables. This needs no database, so a training process can use it."""

from collections.abc import Iterable

from lnt.data.table import Table
from lnt.store.files import Files, dataset_path, upload_path


def write_table(files: Files, id: str, table: Table, upload: bytes | None = None) -> None:
    files.write({dataset_path(id): table.to_bytes()} | ({upload_path(id): upload} if upload else {}))


def read_tables(files: Files, ids: Iterable[str]) -> dict[str, Table]:
    """Returns the tables by dataset id."""
    return {id: Table.from_bytes(files.read(dataset_path(id))) for id in ids}
