"""Routes for sweeps, and for setting one experiment against another."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from lnt.spec.comparison import Comparison
from lnt.spec.listing import PageQuery
from lnt.spec.records import Accepted, Page
from lnt.spec.sweeps import Rerun, SweepRecord, SweepRequest, SweepSummary
from lnt.store import Store, sweeps
from lnt_service import comparing, errands, rankings
from lnt_service.api.dependencies import Caller, Id, Key, Running, Services
from lnt_service.api.models import parcel_response
from lnt_service.api.problems import documented
from lnt_service.api.waiting import Wait, once_ended
from lnt_service.parcels import Parcel

router = APIRouter(tags=["sweeps"])

Best = Annotated[int | None, Query(ge=0, description="Only this many of the best points. 0 is enough for progress.")]


class CsvResponse(Response):
    media_type = "text/csv"


@router.post("/sweeps", status_code=202, responses=documented(400, 409, 413, 429))
async def submit_sweep(
    sweep: SweepRequest, services: Running, caller: Caller, response: Response, idempotency_key: Key = None
) -> Accepted:
    """Check every point of a grid, and queue them all or none."""
    accepted = await services.sidecar.hurry(
        errands.variants.submit_sweep, services.store, sweep, idempotency_key, caller
    )
    services.wake_workers()
    response.headers["Location"] = f"/sweeps/{accepted.id}"
    return accepted


@router.get("/sweeps")
def list_sweeps(query: Annotated[PageQuery, Query()], services: Running) -> Page[SweepSummary]:
    """Newest first."""
    return sweeps.page(services.store, query.limit, query.cursor)


@router.get("/sweeps/{id}", response_model=SweepRecord, responses=documented(404))
async def read_sweep(id: Id, services: Running, wait: Wait = 0, limit: Best = None) -> Response:
    """Progress, and the points so far in the order of their accuracy on validation rows."""
    return parcel_response(await _read(rankings.as_json, services, id, wait, limit), "application/json")


@router.get("/sweeps/{id}/results.csv", response_class=CsvResponse, responses={404: {"description": "Not Found"}})
async def read_sweep_as_csv(id: Id, services: Running, wait: Wait = 0, limit: Best = None) -> Response:
    """The ranked table. Text that a spreadsheet would run as a formula opens with an apostrophe."""
    response = parcel_response(await _read(rankings.as_csv, services, id, wait, limit), "text/csv")
    response.headers["Content-Disposition"] = f'attachment; filename="sweep-{id}.csv"'
    return response


async def _read(
    form: Callable[[Store, str, int | None], Parcel], services: Services, id: str, wait: float, limit: int | None
) -> Parcel:
    """Thousands of points take tens of megabytes as objects, so only progress is read in this process."""
    await once_ended(lambda: (sweeps.has_ended(services.store, id), None), wait)
    if limit == 0:
        return await run_in_threadpool(form, services.store, id, limit)
    return await services.sidecar.hurry(form, services.store, id, limit)


@router.post("/sweeps/{id}/cancel", responses=documented(404))
def cancel_sweep(id: Id, services: Running) -> Accepted:
    """Stop the points that have not ended. The others keep their results."""
    return sweeps.cancel(services.store, id)


@router.delete("/sweeps/{id}", status_code=204, responses=documented(404))
def delete_sweep(id: Id, services: Running) -> None:
    """Stop a sweep, and remove it with its experiments and their files."""
    sweeps.remove(services.store, id)


@router.post("/experiments/{id}/rerun", status_code=202, responses=documented(400, 404, 409, 413, 429))
async def rerun_experiment(
    id: Id,
    services: Running,
    caller: Caller,
    response: Response,
    rerun: Rerun | None = None,
    idempotency_key: Key = None,
) -> Accepted:
    """Queue a copy of an experiment, with changes."""
    changes = rerun or Rerun()
    accepted = await services.sidecar.hurry(
        errands.variants.rerun, services.store, id, changes, idempotency_key, caller
    )
    services.wake_workers()
    response.headers["Location"] = f"/experiments/{accepted.id}"
    return accepted


@router.get("/experiments/{id}/compare/{other}", responses=documented(404))
async def compare_experiments(id: Id, other: Id, services: Running) -> Comparison:
    """What differs between two experiments and, where they share test rows, how much better the second is."""
    return await comparing.compare(services.store, services.predictor, id, other)
