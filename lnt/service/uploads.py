"""From an uploaded file to a stored dataset."""

import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from fastapi.concurrency import run_in_threadpool

from lnt.data.table import Table
from lnt.errors import located
from lnt.service.sidecar import Sidecar
from lnt.spec.data import Profile
from lnt.spec.records import DatasetRecord
from lnt.store import Store, datasets
from lnt.store.files import Files, dataset_path
from lnt.store.tables import new_id


async def store_upload(store: Store, sidecar: Sidecar, upload: BinaryIO, name: str) -> DatasetRecord:
    id = new_id()
    with tempfile.NamedTemporaryFile() as copy, located("file"):
        await run_in_threadpool(shutil.copyfileobj, upload, copy)
        copy.flush()
        profile = await sidecar.run(_ingest, Path(copy.name), name, store.files.url, id)
    return await run_in_threadpool(datasets.add, store, id, name, profile)


def _ingest(path: Path, name: str, storage_url: str, id: str) -> Profile:
    table = Table.from_file(path.read_bytes(), name)
    Files(storage_url).write({dataset_path(id): table.to_bytes()})
    return table.profile
