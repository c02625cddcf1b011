"""Turning an uploaded file into a stored dataset, and reading it again with other options."""

import hashlib
import shutil
from pathlib import Path
from typing import BinaryIO, TypeVar

from anyio import to_thread

from lnt.data.loading import table_from_file
from lnt.data.table import Table
from lnt.errors import InputError, located
from lnt.spec.data import Datasets
from lnt.spec.experiment import Experiment
from lnt.spec.projects import ProjectChanges, ProjectRequest
from lnt.spec.reading import ReadOptions
from lnt.spec.records import DatasetRecord
from lnt.store import Store, datasets
from lnt.store.dataset_files import read_tables, table_files
from lnt.store.files import upload_path
from lnt.store.scratch import scratch_folder
from lnt.store.tables import new_id
from lnt_service.process_pool import ProcessPool
from lnt_service.stored_models import not_found_if_missing

Spec = TypeVar("Spec", bound=Experiment | ProjectRequest | ProjectChanges)


async def store_upload(
    store: Store, pool: ProcessPool, upload: BinaryIO, name: str, options: ReadOptions, idempotency_key: str | None
) -> DatasetRecord:
    """Sending the same file again with the same idempotency key returns the dataset that was stored the first time."""
    digest = None
    if idempotency_key:
        digest = await to_thread.run_sync(_request_digest, upload, (idempotency_key, name, *options.given().items()))
        if earlier := await to_thread.run_sync(datasets.find_by_digest, store, digest):
            return earlier
    # The web framework's own temporary file has no name, so another process could not open it.
    with scratch_folder() as folder, located("file"):
        with (folder / "upload").open("wb") as copy:
            await to_thread.run_sync(shutil.copyfileobj, upload, copy)
        return await pool.run_slow(_ingest, store, folder / "upload", name, options, digest)


def _request_digest(upload: BinaryIO, fields: tuple[object, ...]) -> str:
    digest = hashlib.sha256(repr(fields).encode())
    while chunk := upload.read(1 << 20):
        digest.update(chunk)
    upload.seek(0)
    return digest.hexdigest()


def _ingest(store: Store, file: Path | bytes, name: str, options: ReadOptions, digest: str | None) -> DatasetRecord:
    content = file.read_bytes() if isinstance(file, Path) else file
    id, table = new_id(), table_from_file(content, name, options)
    # No option changes how arrays are read, so their file is not kept.
    table.profile.upload_is_kept = not table.profile.holds_arrays
    contents = table_files(id, table, content if table.profile.upload_is_kept else None)
    return datasets.add(store, id, name, table.profile, contents, digest)


def reread(store: Store, id: str, options: ReadOptions) -> DatasetRecord:
    """A dataset never changes, so this stores a new one. The same options give that same new dataset again."""
    digest = hashlib.sha256(f"{id} {options.model_dump_json()}".encode()).hexdigest()
    return datasets.find_by_digest(store, digest) or _ingest(store, *_upload_of(store, id), options, digest)


def _upload_of(store: Store, id: str) -> tuple[bytes, str]:
    name = datasets.summary(store, id).name
    if not datasets.profiles(store, {"dataset": id})[id].upload_is_kept:
        raise InputError(f"the service has not kept the file of dataset {id}; upload it again, with these options")
    with not_found_if_missing("dataset"):
        return store.files.read(upload_path(id)), name


def _changed_options(store: Store, id: str, wanted: ReadOptions, role: str = "dataset") -> ReadOptions | None:
    """The dataset's own options with the wanted ones added, or None if it was already read with those."""
    if not wanted.given():
        return None
    given = datasets.profiles(store, {role: id})[id].options
    return None if (options := given.overridden_by(wanted)) == given else options


def read_table(store: Store, id: str, wanted: ReadOptions, role: str = "dataset") -> Table:
    """A stored table, read again without storing the result if other options are wanted."""
    if options := _changed_options(store, id, wanted, role):
        return table_from_file(*_upload_of(store, id), options)
    with not_found_if_missing("dataset"):
        return read_tables(store.files, [id])[id]


def apply_read_options(store: Store, spec: Spec) -> Spec:
    """The experiment with no reading options, naming instead the datasets that those options give."""
    data = spec.data
    if not isinstance(data, Datasets) or not (data.given() or data.options_for):
        return spec
    ids = data.sources
    for role, id in ids.items():
        if options := _changed_options(store, id, data.read_options(role), role):
            with located("data", role):
                ids[role] = reread(store, id, options).id
    return spec.model_copy(update={"data": data.without_read_options().model_copy(update=ids)})  # type: ignore[return-value]
