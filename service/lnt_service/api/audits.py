"""Routes for audits."""

from fastapi import APIRouter, Response

from lnt.spec.audits import AuditExtension, AuditLabels, AuditRecord, AuditRequest, AuditSummary
from lnt.spec.records import Page
from lnt_service import audits
from lnt_service.api.dependencies import Caller, Id, ServicesDep
from lnt_service.api.errors import error_responses

router = APIRouter(tags=["audits"])


@router.post("/experiments/{id}/audits", status_code=201, responses=error_responses(400, 404, 409, 413))
async def create_audit(
    id: Id, services: ServicesDep, caller: Caller, response: Response, request: AuditRequest | None = None
) -> AuditRecord:
    """Draw unlabeled rows whose labels will show whether the model beats its baseline, or another experiment's."""
    audit = await services.pool.run_slow(audits.create, services.store, id, request or AuditRequest(), caller)
    response.headers["Location"] = f"/audits/{audit.id}"
    return audit


@router.get("/experiments/{id}/audits", responses=error_responses(404))
async def list_audits(id: Id, services: ServicesDep) -> Page[AuditSummary]:
    """An experiment's audits, newest first."""
    return Page(items=await services.pool.run_slow(audits.summaries, services.store, id), next=None)


@router.get("/audits/{id}", responses=error_responses(404))
async def read_audit(id: Id, services: ServicesDep) -> AuditRecord:
    """The rows with their labels, and the verdict of the finished rounds."""
    return await services.pool.run(audits.read, services.store, id)


@router.put("/audits/{id}/labels", responses=error_responses(400, 404, 413))
async def label_audit(id: Id, request: AuditLabels, services: ServicesDep, caller: Caller) -> AuditRecord:
    """Set, clear or skip the labels of some rows. If any of them is refused, none is stored."""
    return await services.pool.run(audits.label, services.store, id, request, caller)


@router.post("/audits/{id}/extend", responses=error_responses(400, 404, 409, 413))
async def extend_audit(id: Id, services: ServicesDep, request: AuditExtension | None = None) -> AuditRecord:
    """Draw another round of rows. The interval stays valid, whatever the earlier rounds showed."""
    return await services.pool.run_slow(audits.extend, services.store, id, request.count if request else None)
