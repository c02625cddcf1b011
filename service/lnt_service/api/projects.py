"""Routes for projects."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from lnt.projects.operations import Operations
from lnt.spec.feedback import Feedback
from lnt.spec.listing import PageQuery
from lnt.spec.projects import (
    Batch,
    ClassChanges,
    DraftRules,
    EditQuery,
    EditRecord,
    FoundRows,
    LabelEdits,
    LabelImport,
    LearningCurve,
    MoreRows,
    NextQuery,
    ProjectChanges,
    ProjectLabels,
    ProjectRecord,
    ProjectRequest,
    ProjectRows,
    ProjectRun,
    ProjectSummary,
    ReviewQuery,
    RowQuery,
    RulesChange,
    RunRequest,
    Undo,
)
from lnt.spec.records import Accepted, Page
from lnt.store import projects
from lnt_service import project_requests
from lnt_service.api.dependencies import Caller, Id, IdempotencyKey, ServicesDep
from lnt_service.api.errors import error_responses

router = APIRouter(prefix="/projects", tags=["projects"])
_READS, _WRITES = error_responses(404), error_responses(400, 404, 409, 413)


async def _operations(id: Id, services: ServicesDep, caller: Caller) -> Operations:
    return Operations(services.store, id, caller)


Project = Annotated[Operations, Depends(_operations)]


@router.post("", status_code=201, responses=error_responses(400, 409, 413))
async def create_project(
    request: ProjectRequest, services: ServicesDep, caller: Caller, response: Response
) -> ProjectRecord:
    """The table needs no labels, and no label column."""
    record = await services.pool.run_slow(project_requests.create, services.store, request, caller)
    response.headers["Location"] = f"/projects/{record.id}"
    return record


@router.get("")
def list_projects(query: Annotated[PageQuery, Query()], services: ServicesDep) -> Page[ProjectSummary]:
    """Newest first."""
    return projects.page(services.store, query.limit, query.cursor)


@router.get("/{id}", responses=_READS)
async def read_project(project: Project, services: ServicesDep) -> ProjectRecord:
    return await services.pool.run_slow(project.read)


@router.patch("/{id}", responses=_WRITES)
async def change_project(changes: ProjectChanges, project: Project, services: ServicesDep) -> ProjectRecord:
    """Change its name, its metric or its column choices."""
    return await services.pool.run_slow(project_requests.change, project, changes)


@router.delete("/{id}", status_code=204, responses=_READS)
def delete_project(project: Project) -> None:
    """Remove a project with its labels. Its uploads and experiments stay."""
    project.delete()


@router.put("/{id}/rules", responses=_WRITES)
async def set_project_rules(change: RulesChange, project: Project, services: ServicesDep) -> ProjectRecord:
    """Replace the rules. It answers 409 if `base_version` is no longer the project's `rules_version`."""
    return await services.pool.run_slow(project.set_rules, change)


@router.post("/{id}/rules/feedback", responses=_WRITES)
async def check_project_rules(draft: DraftRules, project: Project, services: ServicesDep) -> Feedback:
    """As `/rules/feedback`, on the project's rows and labels. It saves nothing."""
    return await services.pool.run_slow(project.check_rules, draft)


@router.patch("/{id}/classes", responses=_WRITES)
async def change_classes(changes: ClassChanges, project: Project, services: ServicesDep) -> ProjectRecord:
    """Add classes, or rename them in the labels and the rules."""
    return await services.pool.run_slow(project.change_classes, changes)


@router.post("/{id}/rows", responses=_WRITES)
async def append_rows(rows: MoreRows, project: Project, services: ServicesDep) -> ProjectRecord:
    """Add the rows of an uploaded table, with any labels that they have."""
    return await services.pool.run_slow(project.append, rows)


@router.get("/{id}/rows", responses=_READS)
async def search_rows(query: Annotated[RowQuery, Query()], project: Project, services: ServicesDep) -> FoundRows:
    """The rows that meet a condition, in the order of the table."""
    return await services.pool.run_slow(project.search, query)


@router.get("/{id}/next", responses=_READS)
async def next_rows(query: Annotated[NextQuery, Query()], project: Project, services: ServicesDep) -> ProjectRows:
    """The rows to label next, chosen with every label so far. Nobody else is handed them for 15 minutes."""
    return await services.labeling_pool.run(project.next, query)


@router.get("/{id}/review", responses=_READS)
async def review_labels(query: Annotated[ReviewQuery, Query()], project: Project, services: ServicesDep) -> ProjectRows:
    """The labels that are most likely wrong. Labeling a row again, with any class, takes it off this list."""
    return await services.labeling_pool.run(project.review, query)


@router.get("/{id}/curve", responses=_READS)
async def read_learning_curve(project: Project, services: ServicesDep) -> LearningCurve:
    """The score against the number of labels, and whether more labels still pay."""
    return await services.labeling_pool.run(project.curve)


@router.put("/{id}/labels", responses=_WRITES)
def save_labels(edits: LabelEdits, project: Project) -> Batch:
    """Set or clear the labels of some rows. Either all are stored, or none."""
    return project.label(edits)


@router.get("/{id}/labels", responses=_READS)
async def list_labels(project: Project, services: ServicesDep) -> ProjectLabels:
    return await services.pool.run_slow(project.labels)


@router.get("/{id}/labels.csv", response_class=Response, responses=_READS | {200: {"content": {"text/csv": {}}}})
async def export_labels(project: Project, services: ServicesDep) -> Response:
    """The labels with the table's identifier, in a form that `/labels/import` reads."""
    content = await services.pool.run_slow(project_requests.export, project)
    return Response(
        content, media_type="text/csv", headers={"Content-Disposition": 'attachment; filename="labels.csv"'}
    )


@router.post("/{id}/labels/import", responses=_WRITES)
async def import_labels(request: LabelImport, project: Project, services: ServicesDep) -> Batch:
    """Take the labels in an uploaded table, as one batch."""
    return await services.pool.run_slow(project.import_labels, request)


@router.post("/{id}/labels/undo", responses=_WRITES)
def undo_labels(project: Project, request: Undo | None = None) -> Batch:
    """Take back a batch of edits. It answers 409 if there is none."""
    return project.undo(request or Undo())


@router.get("/{id}/edits", responses=_READS)
def list_edits(query: Annotated[EditQuery, Query()], project: Project) -> Page[EditRecord]:
    """Who gave which label and when, newest first."""
    return project.edits(query)


@router.post("/{id}/experiments", status_code=202, responses=_WRITES | error_responses(429))
async def run_project(
    project: Project,
    services: ServicesDep,
    response: Response,
    request: RunRequest | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Accepted:
    """Queue an experiment on the labels and rules as they stand. Later changes do not reach it."""
    accepted = await services.pool.run_slow(project.submit, request or RunRequest(), idempotency_key)
    services.wake_workers()
    response.headers["Location"] = f"/experiments/{accepted.id}"
    return accepted


@router.get("/{id}/experiments", responses=_READS)
def list_project_runs(id: Id, query: Annotated[PageQuery, Query()], services: ServicesDep) -> Page[ProjectRun]:
    """Newest first."""
    return projects.runs(services.store, id, query.limit, query.cursor)
