"""A whole store as one zip file, which can be taken from a running service and restored to any kind of store.

It holds `manifest.json`, each table as `tables/NAME.jsonl`, and the stored files under `files/`.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile
from zlib import error as DeflateError  # noqa: N812

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, MetaData, Table, delete, func, insert, select

from lnt.errors import ConflictError, InputError
from lnt.store import Store, jobs
from lnt.store.files import FOLDERS, flush
from lnt.store.migrations import drop_schema, revision, revisions, upgrade
from lnt.store.tables import datasets, experiments, metadata, sessions, workers

_TABLES = [table for table in metadata.sorted_tables if table not in (sessions, workers)]
_ROWS_AT_ONCE = 100
_BYTES_AT_ONCE = 8 << 20


class Manifest(BaseModel):
    revision: str
    deleted_experiments: list[str]
    """Deleted while the backup was being taken, so their rows are in it but their files may not be."""
    deleted_datasets: list[str]


def back_up(store: Store, path: Path) -> tuple[int, int]:
    """Returns how many experiments and datasets it saved.

    Rows come first: a file is complete before a row points to it, so the files read afterwards cover them.
    """
    with _new_archive(path) as archive:
        with store.database.snapshot() as snapshot:
            for table in _TABLES:
                with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as lines:
                    rows = snapshot.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
                    lines.writelines(to_json(row._asdict()) + b"\n" for row in rows)
            saved_experiments, saved_datasets = _ids(snapshot, experiments), _ids(snapshot, datasets)
        for file in (file for folder in FOLDERS for file in store.files.under(folder)):
            with suppress(FileNotFoundError):
                archive.writestr(f"files/{file}", store.files.read(file), ZIP_STORED)
        with store.database.read() as connection:
            manifest = Manifest(
                revision=str(revision(connection)),
                deleted_experiments=sorted(saved_experiments - _ids(connection, experiments)),
                deleted_datasets=sorted(saved_datasets - _ids(connection, datasets)),
            )
        archive.writestr("manifest.json", manifest.model_dump_json())
    return len(saved_experiments), len(saved_datasets)


def restore(store: Store, path: Path) -> None:
    """Fill an empty store. The rows go in last and in one transaction, so a restore that failed can be repeated."""
    try:
        with ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read("manifest.json"))
            with store.database.read() as connection:
                _require_fit(connection, manifest)
            for batch in _batches(archive):
                store.files.write(batch)
            with store.database.write() as connection:
                _load_tables(connection, archive, manifest.revision)
                _forget_deleted(connection, manifest)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except (BadZipFile, DeflateError, KeyError, ValidationError):
        raise InputError(f"{str(path)!r} is damaged, or `lnt backup` did not write it") from None


@contextmanager
def _new_archive(path: Path) -> Iterator[ZipFile]:
    """It takes the place of an earlier file only once it is whole, and only its owner can read it."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, "backup.zip")).touch(0o600)
            with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield archive
            flush([draft], within=draft)
            draft.replace(path)
        flush([path], within=path.parent)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}") from None


def _ids(connection: Connection, table: Table) -> set[str]:
    return set(connection.scalars(select(table.c.id)))


def _require_fit(connection: Connection, manifest: Manifest) -> None:
    if manifest.revision not in revisions():
        raise ConflictError("a newer lnt wrote this backup; upgrade lnt to restore it")
    _require_empty(connection)


def _require_empty(connection: Connection) -> None:
    for table in _TABLES:
        if connection.execute(select(table).limit(1)).first():
            raise ConflictError(f"this database already holds {table.name}; restore into a new one")


def _stored_files(archive: ZipFile) -> list[str]:
    files = [name.removeprefix("files/") for name in archive.namelist() if name.startswith("files/")]
    if any(file.partition("/")[0] not in FOLDERS or ".." in PurePosixPath(file).parts for file in files):
        raise BadZipFile
    return files


def _batches(archive: ZipFile) -> Iterator[dict[str, bytes]]:
    """Each write waits for the disk, so small files go together."""
    batch: dict[str, bytes] = {}
    size = 0
    for file in _stored_files(archive):
        batch[file] = archive.read(f"files/{file}")
        size += len(batch[file])
        if size >= _BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
    yield batch


def _load_tables(connection: Connection, archive: ZipFile, written_at: str) -> None:
    """An older version's rows go into the schema that they had, and the migrations then bring both up to date."""
    tables = _TABLES
    if written_at != revision(connection):
        _require_empty(connection)
        drop_schema(connection)
        upgrade(connection, written_at)
        (then := MetaData()).reflect(connection)
        tables = [table for table in then.sorted_tables if f"tables/{table.name}.jsonl" in archive.namelist()]
    for table in tables:
        _load(connection, archive, table)
    upgrade(connection)


def _load(connection: Connection, archive: ZipFile, table: Table) -> None:
    with archive.open(f"tables/{table.name}.jsonl") as lines:
        while batch := list(islice(lines, _ROWS_AT_ONCE)):
            try:
                rows = [from_json(line) for line in batch]
            except ValueError:
                raise BadZipFile from None
            connection.execute(insert(table), rows)
    counter = table.autoincrement_column
    if counter is not None and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, counter.name)
        connection.execute(select(func.setval(sequence, func.max(counter))))


def _forget_deleted(connection: Connection, manifest: Manifest) -> None:
    for id in manifest.deleted_experiments:
        job = connection.execute(delete(experiments).where(experiments.c.id == id).returning(experiments.c.job))
        jobs.close_if_empty(connection, job.scalar_one())
    connection.execute(delete(datasets).where(datasets.c.id.in_(manifest.deleted_datasets)))
