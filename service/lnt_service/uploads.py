"""Turning an uploaded file into a stored dataset."""

import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from anyio import to_thread

from lnt.data.table import Table
from lnt.errors import located
from lnt.spec.records import DatasetRecord
from lnt.store import Store, datasets
from lnt.store.dataset_files import write_table
from lnt.store.tables import new_id
from lnt_service.process_pool import ProcessPool


async def store_upload(
    store: Store, pool: ProcessPool, upload: BinaryIO, name: str, idempotency_key: str | None = None
) -> DatasetRecord:
    """Sending the same file again with the same idempotency key returns the dataset that was stored the first time."""
    digest = None
    if idempotency_key:
        digest = await to_thread.run_sync(_request_digest, upload, name, idempotency_key)
        if earlier := await to_thread.run_sync(datasets.find_by_digest, store, digest):
            return earlier
    # The web framework's own temporary file has no name, so another process could not open it.
    with tempfile.NamedTemporaryFile() as copy, located("file"):
        await to_thread.run_sync(shutil.copyfileobj, upload, copy)
        copy.flush()
        return await pool.run_slow(_ingest, store, Path(copy.name), name, digest)


def _ingest(store: Store, path: Path, name: str, request_digest: str | None) -> DatasetRecord:
    id, table = new_id(), Table.from_file(path.read_bytes(), name)
    write_table(store.files, id, table)
    return datasets.add(store, id, name, table.profile, request_digest)


def _request_digest(upload: BinaryIO, name: str, idempotency_key: str) -> str:
    digest = hashlib.sha256(repr((idempotency_key, name)).encode())
    while chunk := upload.read(1 << 20):
        digest.update(chunk)
    upload.seek(0)
    return digest.hexdigest()
