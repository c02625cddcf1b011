"""The rule editor outside a project: on the toy task, for a viewer, or with the rules of an earlier experiment."""

from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.errors import ConflictError, InputError
from lnt.spec.base import validate
from lnt.spec.changes import as_requested
from lnt.spec.distill import DistillExperiment
from lnt.spec.experiment import EXPERIMENT
from lnt.store import datasets, experiments
from lnt_service import previews
from lnt_service.api.dependencies import Id, Services, ServicesDep
from lnt_service.web.column_choices import Choices
from lnt_service.web.experiment_forms import EXAMPLE_SPECS, diagnostics
from lnt_service.web.rendering import page_router, render
from lnt_service.web.tables import table_page

router = page_router()


@router.get("/ui/rules")
async def write_rules(request: Request, services: ServicesDep, choices: Choices) -> Response:
    """Start with no rules, on the table that the query names, or else on the toy task."""
    fresh = {"data": choices.as_data()} if choices.dataset else EXAMPLE_SPECS["distill"] | {"rules": []}
    try:
        return await _editor(request, services, fresh)
    except InputError as error:
        if not choices.dataset:
            raise
        return await table_page(request, services, choices.dataset, choices, problem=str(error))


@router.get("/ui/experiments/{id}/rules")
async def edit_rules(id: Id, request: Request, services: ServicesDep) -> Response:
    """Start with an experiment's rules, and keep its data and settings."""
    earlier = await run_in_threadpool(experiments.get, services.store, id)
    if not isinstance(earlier.spec, DistillExperiment):
        raise ConflictError("only rule distillation has an editor; rerun this experiment as JSON to change its rules")
    return await _editor(request, services, as_requested(earlier.spec), earlier.rule_set)


async def _editor(
    request: Request, services: Services, document: dict[str, Any], rule_set: str | None = None
) -> Response:
    spec = validate(EXPERIMENT, document)
    assert isinstance(spec, DistillExperiment)
    outline = await services.pool.run(previews.outline, services.store, spec.data)
    dataset = spec.data.references.get("dataset")
    rules = spec.model_dump(mode="json", exclude_defaults=True).get("rules", [])
    return render(
        request,
        "experiment_rules.html",
        spec=spec,
        table=await run_in_threadpool(datasets.summary, services.store, dataset) if dataset else None,
        query=request.url.query,
        outline=outline,
        columns=outline.columns,
        diagnostics=diagnostics(type(spec)),
        start={
            "experiment": document,
            "base": {"rules": rules} | _version(rule_set),
            # The other data settings are left out, so the draft survives a change of column types or of the test table.
            "draft": f"{request.url.path} {dataset or ''} {outline.label}"[:256],
            "classes": outline.classes,
            "multiLabel": outline.multi_label,
            "features": outline.features,
        },
    )


def _version(rule_set: str | None) -> dict[str, Any]:
    if rule_set is None:
        return {}
    name, _, version = rule_set.partition("@")
    return {"name": name, "version": int(version or 1), "builtin": not version}
