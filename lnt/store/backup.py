"""A whole store as one zip file, which can be taken from a running service and restored to any kind of store.

It holds `manifest.json`, each table as `tables/NAME.jsonl`, and the stored files under `files/`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile
from zlib import error as DeflateError  # noqa: N812

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, MetaData, Table, delete, exists, func, insert, select

from lnt.errors import ConflictError, InputError
from lnt.store import Store, cleanup, jobs
from lnt.store.audits import sample_path
from lnt.store.files import (
    FOLDERS,
    batch_input_paths,
    batch_output_path,
    dataset_path,
    flush,
    model_path,
    predictions_path,
    upload_path,
)
from lnt.store.migrations import drop_schema, revision, revisions, upgrade
from lnt.store.model_files import encoders_stored_apart
from lnt.store.named_models import version_paths
from lnt.store.scratch import remove_abandoned, scratch_folder
from lnt.store.tables import (
    UNFINISHED,
    audits,
    batches,
    datasets,
    documents,
    experiments,
    metadata,
    model_versions,
    pending_removals,
    sweeps,
)
from lnt.store.tables import jobs as job_table

_NOT_SAVED = ("sessions", "workers", "pending_removals", "counters")
_TABLES = [table for table in metadata.sorted_tables if table.name not in _NOT_SAVED]
_ROWS_AT_ONCE = 100
_BYTES_AT_ONCE = 8 << 20
_ENCODER_DRAFT = "restored-encoder"


class Manifest(BaseModel):
    revision: str
    deleted_experiments: list[str] = []
    """Up to schema 0002: deleted while the backup was being taken, so their rows are in it but not their files."""
    deleted_datasets: list[str] = []


def required_files(connection: Connection) -> set[str]:
    """The paths of the stored files that the database's rows refer to."""
    paths = set()
    for id, profile in connection.execute(select(datasets.c.id, datasets.c.profile).execution_options(yield_per=1)):
        paths.update([dataset_path(id), *([upload_path(id)] if from_json(profile).get("upload_is_kept") else [])])
    runs = select(experiments.c.id, job_table.c.attempt, documents.c.spec).join(job_table).join(documents)
    succeeded = runs.where(experiments.c.status == "succeeded").execution_options(yield_per=_ROWS_AT_ONCE)
    for id, attempt, spec in connection.execute(succeeded):
        paths.add(predictions_path(id, attempt))
        paths.update(model_path(id, attempt, seed) for seed in from_json(spec)["seeds"])
    paths.update(sample_path(*ids) for ids in connection.execute(select(audits.c.experiment, audits.c.id)))
    paths.update(path for files in connection.scalars(select(model_versions.c.files)) for path in version_paths(files))
    predicted = select(batches.c.id, batches.c.status, batches.c.spec, job_table.c.attempt).join(job_table)
    for id, status, order, attempt in connection.execute(predicted):
        rows, model = batch_input_paths(id)
        if status in UNFINISHED:
            paths.update([model] if from_json(order)["dataset"] else [model, rows])
        elif status == "succeeded":
            paths.add(batch_output_path(id, attempt))
    return paths


def back_up(store: Store, path: Path) -> tuple[int, int]:
    """Write the backup, and return how many experiments and datasets it saved.

    The files are copied first. The rows then come from a snapshot for which no file is missing, so the backup holds
    the store as it was at one moment. A file is written before its row and removed after it, so one that was missing
    while its row still exists has been lost, and the backup fails.
    """
    with _new_archive(path) as archive:
        with store.database.snapshot() as snapshot:
            required = required_files(snapshot)
            if not required:
                _require_no_other_files(store, snapshot)
        missing = _copy_files(store, archive, required)
        while True:
            with store.database.snapshot() as snapshot:
                required = required_files(snapshot)
                if lost := {missing[file] for file in missing.keys() & required}:
                    raise ConflictError(
                        f"no backup was written: the file storage lacks {_listed(lost)}. Set LNT_HOME and "
                        "LNT_STORAGE_URL as the service has them. If the files are lost, delete the datasets, "
                        "experiments, models or batches that own them"
                    )
                if not (missing := _copy_files(store, archive, required)):
                    _copy_rows(snapshot, archive)
                    return _count(snapshot, experiments), _count(snapshot, datasets)


def _copy_files(store: Store, archive: ZipFile, required: set[str]) -> dict[str, str]:
    """Add the encoders, and those required files that the archive lacks.

    Returns the required files that could not be added, each with what is missing: itself, or the encoder that it needs.
    """
    saved, missing = set(_stored_files(archive)), {}

    def copy(file: str) -> str | None:
        if file in saved:
            return None
        try:
            content = store.files.read(file)
        except FileNotFoundError:
            return file
        for encoder in encoders_stored_apart(content) if file.endswith(".zip") else ():
            if copy(encoder):
                return f"{encoder} for {file}"
        archive.writestr(f"files/{file}", content, ZIP_STORED)
        saved.add(file)
        return None

    for file in [*store.files.under("encoders"), *sorted(required)]:
        if (lacking := copy(file)) and file in required:
            missing[file] = lacking
    return missing


def _copy_rows(snapshot: Connection, archive: ZipFile) -> None:
    for table in _TABLES:
        with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as lines:
            rows = snapshot.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            lines.writelines(to_json(row._asdict()) + b"\n" for row in rows)
    archive.writestr("manifest.json", Manifest(revision=str(revision(snapshot))).model_dump_json())


def restore(store: Store, path: Path) -> None:
    """Fill an empty store from a backup, which is checked in full before anything changes.

    The rows are committed last and in one transaction, so a restore that was interrupted can be repeated. Its files are
    removed by the next restore, or by the service.
    """
    try:
        with ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read("manifest.json"))
            with store.database.read() as connection:
                _require_compatible(connection, manifest)
            if archive.testzip():
                raise BadZipFile
            # The required files are known only once the rows are loaded and migrated, so this is a trial run.
            with store.database.write(slow=True) as connection:
                _load_rows(connection, archive, manifest)
                required = required_files(connection)
                connection.rollback()
            if missing := required - set(_stored_files(archive)):
                raise InputError(f"{str(path)!r} is incomplete: it lacks {_listed(missing)}; restore another backup")
            announced = _write_files(store, archive, required)
            with store.database.write(slow=True) as connection:
                cleanup.keep(connection, announced)
                _load_rows(connection, archive, manifest)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except (BadZipFile, DeflateError, KeyError, ValidationError):
        raise InputError(f"{str(path)!r} is damaged, or `lnt backup` did not write it") from None


def _write_files(store: Store, archive: ZipFile, required: set[str]) -> set[str]:
    """Write the encoders and the required files, and return the paths that were announced for `cleanup.keep`."""
    # These very files may be waiting for removal, after a delete or an interrupted restore.
    cleanup.remove_pending(store)
    # A file that is there already may belong to another database, so an interruption must not remove it.
    announced = {*required, _ENCODER_DRAFT}.difference(*map(store.files.under, FOLDERS))
    cleanup.begin_writing(store, announced, sum(member.file_size for member in archive.infolist()))
    for file in _stored_files(archive):
        if file.startswith("encoders/"):
            store.files.write_shared(file, archive.read(f"files/{file}"), _ENCODER_DRAFT)
    for batch in _batches(archive, sorted(required)):
        store.files.write(batch)
    return announced


def _require_no_other_files(store: Store, connection: Connection) -> None:
    """Fail if the file storage belongs to another database."""
    is_unused = not _first_filled_table(connection) and not _count(connection, pending_removals)
    if is_unused and any(store.files.under(folder) for folder in FOLDERS if folder != "encoders"):
        raise ConflictError(
            "no backup was written: the file storage holds files, but the database is empty. "
            "Set LNT_HOME and LNT_DATABASE_URL as the service has them"
        )


def _listed(paths: set[str]) -> str:
    examples = ", ".join(sorted(paths)[:3]) + ", ..." * (len(paths) > 3)
    return f"{len(paths):,} of the files that the database refers to ({examples})"


@contextmanager
def _new_archive(path: Path) -> Iterator[ZipFile]:
    """A zip file that replaces `path` only once it is complete. Only its owner can read it, since it holds tokens."""
    try:
        remove_abandoned(path.parent)
        with scratch_folder(path.parent) as folder:
            (draft := folder / "backup.zip").touch(0o600)
            with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield archive
            flush([draft], within=draft)
            draft.replace(path)
        flush([path], within=path.parent)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}") from None


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _require_compatible(connection: Connection, manifest: Manifest) -> None:
    if manifest.revision not in revisions():
        raise ConflictError("a newer lnt wrote this backup; upgrade lnt to restore it")
    _require_empty(connection)


def _require_empty(connection: Connection) -> None:
    if name := _first_filled_table(connection):
        raise ConflictError(f"this database already holds {name}; restore into a new one")


def _first_filled_table(connection: Connection) -> str | None:
    return next((table.name for table in _TABLES if connection.execute(select(table).limit(1)).first()), None)


def _stored_files(archive: ZipFile) -> list[str]:
    files = [name.removeprefix("files/") for name in archive.namelist() if name.startswith("files/")]
    if any(file.partition("/")[0] not in FOLDERS or ".." in PurePosixPath(file).parts for file in files):
        raise BadZipFile
    return files


def _batches(archive: ZipFile, files: list[str]) -> Iterator[dict[str, bytes]]:
    """These files in batches. Each write waits for the disk, so small files are written together."""
    batch: dict[str, bytes] = {}
    size = 0
    for file in files:
        batch[file] = archive.read(f"files/{file}")
        size += len(batch[file])
        if size >= _BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
    yield batch


def _load_rows(connection: Connection, archive: ZipFile, manifest: Manifest) -> None:
    """Load the rows. Those of an older version go into the schema that they had, and are then migrated."""
    tables = _TABLES
    if manifest.revision != revision(connection):
        _require_empty(connection)
        drop_schema(connection)
        upgrade(connection, manifest.revision)
        (then := MetaData()).reflect(connection)
        tables = [table for table in then.sorted_tables if f"tables/{table.name}.jsonl" in archive.namelist()]
    for table in tables:
        _load(connection, archive, table)
    upgrade(connection)
    _forget_deleted(connection, manifest)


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
        removal = delete(experiments).where(experiments.c.id == id).returning(experiments.c.job, experiments.c.sweep)
        job, sweep = connection.execute(removal).one()
        jobs.close_if_empty(connection, job)
        connection.execute(delete(sweeps).where(sweeps.c.id == sweep, ~exists().where(experiments.c.sweep == sweep)))
    connection.execute(delete(datasets).where(datasets.c.id.in_(manifest.deleted_datasets)))
