"""Routes for batches: queued jobs that predict for a whole file."""

from typing import Annotated, Any

from fastapi import APIRouter, File, Query, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from lnt import limits
from lnt.errors import InputError
from lnt.spec.base import ColumnName, Name
from lnt.spec.batches import BatchOrder, BatchRecord
from lnt.spec.listing import PageQuery
from lnt.spec.reading import TextOptions
from lnt.spec.records import Accepted, Page
from lnt.store import batches
from lnt.store.tables import UNFINISHED
from lnt_service.api.dependencies import Caller, Id, ServicesDep
from lnt_service.api.errors import error_responses
from lnt_service.api.waiting import Wait, poll_until_ended
from lnt_service.batch_submission import submit_batch
from lnt_service.stored_models import find_any_model

router = APIRouter(prefix="/batches", tags=["batches"])

_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


class BatchForm(TextOptions):
    model: Name = Field(
        description="A published model's name, `name@version`, or an experiment's id.", examples=["loans"]
    )
    file: UploadFile | None = None
    dataset: Name | None = Field(None, description="The id of an uploaded dataset, in place of `file`.")
    seed: int | None = Field(None, description="The seed whose model is used. Defaults to the first.")
    explain: bool = Field(False, description="Also give each row's contributions.")
    keep: list[ColumnName] = Field([], max_length=limits.COLUMNS, description="Columns to copy beside the answers.")


@router.post("", status_code=202, responses=error_responses(400, 404, 409, 413, 429))
def queue_batch(
    form: Annotated[BatchForm, File()], services: ServicesDep, caller: Caller, response: Response
) -> Accepted:
    """Queue a job that predicts for every row of a file. The file is not kept once the job has ended."""
    if (form.file is None) == (form.dataset is None):
        raise InputError("give either 'file' or 'dataset'")
    name = ((form.file and form.file.filename) or "").replace("\0", "")[-256:]
    order = BatchOrder(
        file_name=name, dataset=form.dataset, options=form.parsed(), explain=form.explain, keep=form.keep
    )
    model = find_any_model(services.store, form.model, form.seed)
    accepted = submit_batch(services.store, model, order, form.file.file if form.file else None, caller)
    services.wake_workers()
    response.headers["Location"] = f"/batches/{accepted.id}"
    return accepted


@router.get("")
def list_batches(query: Annotated[PageQuery, Query()], services: ServicesDep) -> Page[BatchRecord]:
    """Newest first."""
    return batches.page(services.store, query.limit, query.cursor)


@router.get("/{id}", responses=error_responses(404))
async def read_batch(id: Id, services: ServicesDep, wait: Wait = 0) -> BatchRecord:
    """Its status and progress, and once it has succeeded, any warnings about its rows."""

    def read() -> tuple[bool, BatchRecord]:
        batch = batches.get(services.store, id)
        return batch.status not in UNFINISHED, batch

    return await poll_until_ended(read, wait)


@router.get("/{id}/predictions.csv", response_class=Response, responses=_CSV | error_responses(404, 409))
def download_predictions(id: Id, services: ServicesDep) -> Response:
    """A line for each row of the file, in order."""
    size, pieces = services.store.files.stream(batches.output_path(services.store, id))
    headers = {"Content-Disposition": f'attachment; filename="predictions-{id}.csv"', "Content-Length": str(size)}
    return StreamingResponse(pieces, headers=headers, media_type="text/csv")


@router.post("/{id}/cancel", responses=error_responses(404))
def cancel_batch(id: Id, services: ServicesDep) -> Accepted:
    """Stop a queued or running batch. One that has ended stays as it is."""
    return batches.cancel(services.store, id)


@router.delete("/{id}", status_code=204, responses=error_responses(404))
def delete_batch(id: Id, services: ServicesDep) -> None:
    """Stop a batch, and remove it with its predictions."""
    batches.remove(services.store, id)
