"""Routes for experiments."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from lnt.spec.decision import Decision
from lnt.spec.experiment import Experiment
from lnt.spec.listing import ExperimentQuery
from lnt.spec.metrics import Metrics
from lnt.spec.records import Accepted, ExperimentRecord, ExperimentSummary, History, Page
from lnt.store import experiments
from lnt_service.api.dependencies import Caller, Id, IdempotencyKey, ServicesDep
from lnt_service.api.disconnects import while_connected
from lnt_service.api.errors import error_responses
from lnt_service.api.waiting import Wait, poll_until_ended
from lnt_service.decisions import change_decision
from lnt_service.submission import submit

router = APIRouter(prefix="/experiments", tags=["experiments"])


@router.post("", status_code=202, response_model=Accepted, responses=error_responses(400, 409, 413, 429))
async def submit_experiment(
    experiment: Experiment,
    services: ServicesDep,
    caller: Caller,
    request: Request,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Check an experiment against its data, and queue it."""
    # The solver may take many seconds to check a theory.
    run = services.pool.run_slow if experiment.kind == "solver_layer" else services.pool.run
    async with while_connected(request):
        accepted = await run(submit, services.store, experiment, idempotency_key, caller)
    services.wake_workers()
    headers = {"Location": f"/experiments/{accepted.id}"}
    return Response(accepted.model_dump_json(), status_code=202, headers=headers, media_type="application/json")


@router.get("", response_model=Page[ExperimentSummary])
def list_experiments(query: Annotated[ExperimentQuery, Query()], services: ServicesDep) -> Response:
    return Response(experiments.page(services.store, query).model_dump_json(), media_type="application/json")


@router.get("/{id}", responses=error_responses(404))
def read_experiment(id: Id, services: ServicesDep) -> ExperimentRecord:
    return experiments.get(services.store, id)


@router.get("/{id}/metrics", response_model=Metrics, responses=error_responses(404))
async def read_metrics(id: Id, services: ServicesDep, wait: Wait = 0) -> Response:
    """The metrics document, in any status. Its scores are null until the run has succeeded."""
    document = await poll_until_ended(partial(experiments.metrics_json, services.store, id), wait)
    return Response(document, media_type="application/json")


@router.get("/{id}/history", response_model=History, responses=error_responses(404))
def read_history(id: Id, services: ServicesDep) -> Response:
    """The training curves so far."""
    return Response(experiments.history_json(services.store, id), media_type="application/json")


@router.put("/{id}/decision", response_model=Metrics, responses=error_responses(404, 409))
async def set_decision(id: Id, decision: Decision, services: ServicesDep) -> Response:
    """Change how the model chooses a class, without training again. The answer is the new metrics document."""
    document = await services.pool.run_slow(change_decision, services.store, id, decision)
    return Response(document, media_type="application/json")


@router.delete("/{id}/decision", response_model=Metrics, responses=error_responses(404, 409))
async def clear_decision(id: Id, services: ServicesDep) -> Response:
    """Go back to the default decision. The answer is the new metrics document."""
    document = await services.pool.run_slow(change_decision, services.store, id, None)
    return Response(document, media_type="application/json")


@router.post("/{id}/cancel", responses=error_responses(404))
def cancel_experiment(id: Id, services: ServicesDep) -> Accepted:
    """Stop a queued or running experiment. One that has ended stays as it is."""
    return experiments.cancel(services.store, id)


@router.delete("/{id}", status_code=204, responses=error_responses(404))
def delete_experiment(id: Id, services: ServicesDep) -> None:
    """Stop an experiment, and remove it with its files."""
    experiments.remove(services.store, id)
