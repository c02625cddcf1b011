"""The pages of projects: their list, and the four steps of each, which are data, rules, label and results."""

from itertools import groupby
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.spec.distill import DistillExperiment
from lnt.spec.listing import PageQuery
from lnt.store import drafts, projects, rule_sets
from lnt_service import previews
from lnt_service.api.dependencies import Services, ServicesDep
from lnt_service.api.projects import Project
from lnt_service.web.experiment_forms import diagnostics
from lnt_service.web.rendering import page_router, render

router = page_router()


@router.get("/ui/projects")
def list_projects(request: Request, services: ServicesDep, query: Annotated[PageQuery, Query()]) -> Response:
    page = projects.page(services.store, query.limit, query.cursor)
    return render(request, "projects.html", page=page, cursor=query.cursor)


@router.get("/ui/projects/{id}")
async def show_data(request: Request, services: ServicesDep, project: Project) -> Response:
    return await _step(request, services, project, "data")


@router.get("/ui/projects/{id}/rules")
async def write_rules(request: Request, services: ServicesDep, project: Project) -> Response:
    return await _step(request, services, project, "rules", rule_set=rule_sets.of_project(project.id))


@router.get("/ui/projects/{id}/label")
async def label_rows(
    request: Request, services: ServicesDep, project: Project, rows: Literal["next", "review"] = "next"
) -> Response:
    return await _step(request, services, project, "label", rows=rows)


@router.get("/ui/projects/{id}/results")
async def show_results(
    request: Request, services: ServicesDep, project: Project, query: Annotated[PageQuery, Query()]
) -> Response:
    runs = await run_in_threadpool(projects.runs, services.store, project.id, query.limit, query.cursor)
    groups = [list(group) for _, group in groupby(runs.items, lambda run: (run.evaluation_rows, run.metric))]
    offered = diagnostics(DistillExperiment)
    return await _step(
        request, services, project, "results", runs=runs, groups=groups, cursor=query.cursor, diagnostics=offered
    )


async def _step(request: Request, services: Services, project: Project, step: str, **values: Any) -> Response:
    record, outline = await services.pool.run_slow(previews.project_outline, project)
    page = f"rules of project {project.id}"
    draft = await run_in_threadpool(drafts.get, services.store.database, project.caller or "", page)
    match draft.content:
        case {"value": {"unsaved": True}}:
            values["has_unsaved_rules"] = True
    return render(
        request,
        f"project_{step}.html",
        project=record,
        step=step,
        outline=outline,
        columns=outline.columns,
        draft=page,
        **values,
    )
