"""From an uploaded file to a stored dataset."""

import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from fastapi.concurrency import run_in_threadpool

from lnt.errors import located
from lnt.spec.records import DatasetRecord
from lnt.store import Store, datasets
from lnt_service import errands
from lnt_service.sidecar import Sidecar


async def store_upload(
    store: Store, sidecar: Sidecar, upload: BinaryIO, name: str, key: str | None = None
) -> DatasetRecord:
    """The same file under the same idempotency `key` is stored once."""
    digest = None
    if key:
        digest = await run_in_threadpool(_digest, upload, name, key)
        if earlier := await run_in_threadpool(datasets.made_by, store, digest):
            return earlier
    with tempfile.NamedTemporaryFile() as copy, located("file"):
        await run_in_threadpool(shutil.copyfileobj, upload, copy)
        copy.flush()
        return await sidecar.run(errands.tables.ingest, store, Path(copy.name), name, digest)


def _digest(upload: BinaryIO, name: str, key: str) -> str:
    digest = hashlib.sha256(repr((key, name)).encode())
    while chunk := upload.read(1 << 20):
        digest.update(chunk)
    upload.seek(0)
    return digest.hexdigest()
