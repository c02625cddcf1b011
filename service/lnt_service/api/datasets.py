"""Routes for uploaded tables."""

from typing import Annotated

from fastapi import APIRouter, Query, Response, UploadFile

from lnt.spec.listing import PageQuery
from lnt.spec.records import DatasetRecord, DatasetSummary, Page
from lnt.store import datasets
from lnt_service.api.dependencies import Id, Key, Running
from lnt_service.api.problems import documented
from lnt_service.uploads import store_upload

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post("", status_code=201, responses=documented(400, 413))
async def upload_dataset(
    file: UploadFile, services: Running, response: Response, idempotency_key: Key = None
) -> DatasetRecord:
    """Store a CSV, Excel, Parquet, JSON Lines or CoNLL file, gzipped or not. Its name gives the format."""
    name = (file.filename or "").replace("\0", "")[-256:]
    record = await store_upload(services.store, services.sidecar, file.file, name, idempotency_key)
    response.headers["Location"] = f"/datasets/{record.id}"
    return record


@router.get("")
def list_datasets(query: Annotated[PageQuery, Query()], services: Running) -> Page[DatasetSummary]:
    """Newest first, without their columns."""
    return datasets.page(services.store, query.limit, query.cursor)


@router.get("/{id}", responses=documented(404))
def read_dataset(id: Id, services: Running) -> DatasetRecord:
    return datasets.get(services.store, id)


@router.delete("/{id}", status_code=204, responses=documented(404, 409))
def delete_dataset(id: Id, services: Running) -> None:
    """Remove a dataset that no experiment uses."""
    datasets.remove(services.store, id)
