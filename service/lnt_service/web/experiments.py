"""The pages of one experiment, of two side by side, and of a sweep. `lnt.report` supplies their results."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.errors import InputError
from lnt.report.formatting import brief, flags_and_misses
from lnt.spec.base import Name
from lnt.spec.changes import leaves
from lnt.spec.data import TableData
from lnt.spec.metrics import Metrics
from lnt.spec.records import ExperimentRecord
from lnt.store import experiments, projects, sweeps, workers
from lnt_service import audits
from lnt_service.api.dependencies import Id, Services, ServicesDep
from lnt_service.web.rendering import page_router, render

router = page_router()

_BEST_POINTS = 100


@router.get("/ui/experiments/{id}")
async def show_experiment(id: Id, request: Request, services: ServicesDep) -> Response:
    experiment = await run_in_threadpool(experiments.get, services.store, id)
    metrics = Metrics.model_validate_json((await run_in_threadpool(experiments.metrics_json, services.store, id))[1])
    given = experiment.spec.model_dump(mode="json", exclude={"name", "kind", "rules"}, exclude_none=True)
    return render(
        request,
        "experiment.html",
        experiment=experiment,
        settings=[(path, value) for path, value in leaves(given) if value != []],
        project_id=await run_in_threadpool(projects.of_experiment, services.store, id),
        audits=await services.pool.run(audits.summaries, services.store, id) if _can_audit(experiment) else None,
        verdict=metrics.verdict,
        chosen=_chosen(experiment.chosen or []),
        no_workers=await _queued_without_workers(services, experiment.status),
        curves=_curves(metrics),
        thresholds=(metrics.decision.by_class if metrics.decision else {}) if metrics.multi_label else None,
        results=await services.plot_cache.html_fragment(await services.plot_cache.experiment(id)),
    )


def _can_audit(experiment: ExperimentRecord) -> bool:
    """An audit asks for the classes of a table's rows, which the data of a tagger or the toy task is not."""
    return experiment.status == "succeeded" and type(experiment.spec.data) is TableData


def _chosen(seeds: list[dict[str, Any]]) -> dict[str, list[str]]:
    """What training chose for each setting: one value if all seeds agree, or else one for each seed."""
    values: dict[str, list[str]] = {}
    for path, value in (leaf for seed in seeds for leaf in leaves(seed)):
        values.setdefault(path, []).append(f"{value:.3g}" if isinstance(value, float) else brief(value) or "none")
    return {path: each[:1] if len(set(each)) == 1 else each for path, each in values.items() if path != "seed"}


def _curves(metrics: Metrics) -> list[dict[str, Any]]:
    """The precision-recall curves for the form that changes the decision, with a sentence for each point."""
    return [
        {
            "name": curve.name,
            "recall": curve.chosen.recall,
            "points": [vars(point) | {"text": flags_and_misses(curve, point)} for point in curve.points],
        }
        for curve in metrics.precision_recall or []
    ]


@router.get("/ui/compare")
async def compare(
    request: Request, services: ServicesDep, id: Annotated[list[Name], Query(default_factory=list)]
) -> Response:
    if len(id) != 2:
        raise InputError("a comparison takes two experiments; tick two in the list")
    first, second = [await run_in_threadpool(experiments.get, services.store, each) for each in id]
    results = await services.plot_cache.html_fragment(await services.plot_cache.comparison(first.id, second.id))
    in_projects = {await run_in_threadpool(projects.of_experiment, services.store, each) for each in id}
    project_id = in_projects.pop() if len(in_projects) == 1 else None
    can_audit = (
        _can_audit(first)
        and _can_audit(second)
        and (project_id or first.spec.data.references == second.spec.data.references)
    )
    return render(
        request, "compare.html", first=first, second=second, results=results, project_id=project_id, can_audit=can_audit
    )


@router.get("/ui/sweeps/{id}")
async def show_sweep(id: Id, request: Request, services: ServicesDep) -> Response:
    sweep = await run_in_threadpool(sweeps.get, services.store, id, _BEST_POINTS)
    return render(
        request,
        "sweep.html",
        sweep=sweep,
        no_workers=await _queued_without_workers(services, sweep.status),
        results=await services.plot_cache.html_fragment(await services.plot_cache.sweep(id)),
    )


async def _queued_without_workers(services: Services, status: str) -> bool:
    return status == "queued" and not await run_in_threadpool(workers.count_alive, services.store.database)
