"""Routes for sweeps, reruns and comparisons."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.spec.comparison import Comparison
from lnt.spec.listing import PageQuery
from lnt.spec.records import Accepted, Page
from lnt.spec.sweeps import Rerun, SweepRecord, SweepRequest, SweepSummary
from lnt.store import Store, sweeps
from lnt_service import comparison, variants
from lnt_service.api.dependencies import Caller, Id, IdempotencyKey, ServicesDep
from lnt_service.api.disconnects import while_connected
from lnt_service.api.errors import error_responses
from lnt_service.api.waiting import Wait, poll_until_ended
from lnt_service.spreadsheet import sweep_csv

router = APIRouter(tags=["sweeps"])

BestPoints = Annotated[
    int | None, Query(ge=0, description="Return only this many points, or 0 for the progress alone.")
]


class CsvResponse(Response):
    media_type = "text/csv"


@router.post("/sweeps", status_code=202, responses=error_responses(400, 409, 413, 429))
async def submit_sweep(
    sweep: SweepRequest,
    services: ServicesDep,
    caller: Caller,
    request: Request,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Accepted:
    """Check every point of a grid, and queue them all or none."""
    # The solver may take many seconds to check a theory.
    run = services.pool.run_slow if "theory" in sweep.base | sweep.grid else services.pool.run
    async with while_connected(request):
        accepted = await run(variants.submit_sweep, services.store, sweep, idempotency_key, caller)
    services.wake_workers()
    response.headers["Location"] = f"/sweeps/{accepted.id}"
    return accepted


@router.get("/sweeps")
def list_sweeps(query: Annotated[PageQuery, Query()], services: ServicesDep) -> Page[SweepSummary]:
    """The sweeps, newest first."""
    return sweeps.page(services.store, query.limit, query.cursor)


@router.get("/sweeps/{id}", response_model=SweepRecord, responses=error_responses(404))
async def read_sweep(id: Id, services: ServicesDep, wait: Wait = 0, limit: BestPoints = None) -> Response:
    """Progress, and the points so far in the order of their score on validation rows."""
    await _wait_for_sweep(services.store, id, wait)
    content = await run_in_threadpool(lambda: sweeps.get(services.store, id, limit).model_dump_json())
    return Response(content, media_type="application/json")


@router.get("/sweeps/{id}/results.csv", response_class=CsvResponse, responses={404: {"description": "Not Found"}})
async def read_sweep_as_csv(id: Id, services: ServicesDep, wait: Wait = 0, limit: BestPoints = None) -> Response:
    """The ranked table. Text that a spreadsheet would run as a formula opens with an apostrophe."""
    await _wait_for_sweep(services.store, id, wait)
    content = await run_in_threadpool(lambda: sweep_csv(sweeps.get(services.store, id, limit)))
    return CsvResponse(content, headers={"Content-Disposition": f'attachment; filename="sweep-{id}.csv"'})


async def _wait_for_sweep(store: Store, id: str, seconds: float) -> None:
    await poll_until_ended(lambda: (sweeps.has_ended(store, id), None), seconds)


@router.post("/sweeps/{id}/cancel", responses=error_responses(404))
def cancel_sweep(id: Id, services: ServicesDep) -> Accepted:
    """Stop the points that have not ended. The others keep their results."""
    return sweeps.cancel(services.store, id)


@router.delete("/sweeps/{id}", status_code=204, responses=error_responses(404))
def delete_sweep(id: Id, services: ServicesDep) -> None:
    """Stop a sweep, and remove it with its experiments and their files."""
    sweeps.remove(services.store, id)


@router.post("/experiments/{id}/rerun", status_code=202, responses=error_responses(400, 404, 409, 413, 429))
async def rerun_experiment(
    id: Id,
    services: ServicesDep,
    caller: Caller,
    request: Request,
    response: Response,
    rerun: Rerun | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Accepted:
    """Queue a copy of an experiment, with changes."""
    changes = rerun or Rerun()
    async with while_connected(request):
        accepted = await services.pool.run(variants.rerun, services.store, id, changes, idempotency_key, caller)
    services.wake_workers()
    response.headers["Location"] = f"/experiments/{accepted.id}"
    return accepted


@router.get("/experiments/{id}/compare/{other}", responses=error_responses(404))
async def compare_experiments(id: Id, other: Id, services: ServicesDep) -> Comparison:
    """What differs between two experiments and, where they share test rows, how much better the second is."""
    return await services.pool.run_slow(comparison.compare, services.store, id, other)
