"""Routes for uploaded tables."""

from typing import Annotated

from fastapi import APIRouter, File, Query, Response, UploadFile

from lnt.spec.listing import PageQuery
from lnt.spec.reading import ReadOptions, TextOptions
from lnt.spec.records import DatasetRecord, DatasetSummary, Page
from lnt.store import datasets
from lnt_service.api.dependencies import Id, IdempotencyKey, ServicesDep
from lnt_service.api.errors import error_responses
from lnt_service.uploads import reread, store_upload

router = APIRouter(prefix="/datasets", tags=["datasets"])


class Upload(TextOptions):
    file: UploadFile


@router.post("", status_code=201, responses=error_responses(400, 413))
async def upload_dataset(
    form: Annotated[Upload, File()], services: ServicesDep, response: Response, idempotency_key: IdempotencyKey = None
) -> DatasetRecord:
    """Store a CSV, Excel, Parquet, JSON or CoNLL file, gzipped or not. Its name gives the format."""
    name = (form.file.filename or "").replace("\0", "")[-256:]
    record = await store_upload(services.store, services.pool, form.file.file, name, form.parsed(), idempotency_key)
    response.headers["Location"] = f"/datasets/{record.id}"
    return record


@router.post("/{id}/reread", status_code=201, responses=error_responses(400, 404, 413))
async def reread_dataset(id: Id, options: ReadOptions, services: ServicesDep, response: Response) -> DatasetRecord:
    """Read a dataset's file again with these options and no others. That makes a new dataset."""
    record = await services.pool.run_slow(reread, services.store, id, options)
    response.headers["Location"] = f"/datasets/{record.id}"
    return record


@router.get("")
def list_datasets(query: Annotated[PageQuery, Query()], services: ServicesDep) -> Page[DatasetSummary]:
    """Newest first, without their columns."""
    return datasets.page(services.store, query.limit, query.cursor)


@router.get("/{id}", responses=error_responses(404))
def read_dataset(id: Id, services: ServicesDep) -> DatasetRecord:
    return datasets.get(services.store, id)


@router.delete("/{id}", status_code=204, responses=error_responses(404, 409))
def delete_dataset(id: Id, services: ServicesDep) -> None:
    """Remove a dataset that no experiment uses."""
    datasets.remove(services.store, id)
