"""Routes for publishing models under a name. Those that use a published model are in `models`."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from lnt.spec.named_models import NAME, Candidate, ModelRecord, ModelVersion, Publication, Replacement
from lnt.spec.records import Page
from lnt.store import named_models
from lnt_service import publishing
from lnt_service.api.dependencies import Caller, ServicesDep
from lnt_service.api.errors import error_responses
from lnt_service.api.rules import Reference

router = APIRouter(prefix="/models", tags=["models"])

NewName = Annotated[str, Path(pattern=f"^{NAME}$", description="ASCII letters, digits and `_.-`.")]


@router.put("/{name}", responses=error_responses(400, 404, 409, 413))
async def publish_model(name: NewName, request: Publication, services: ServicesDep, caller: Caller) -> ModelRecord:
    """Add a version: an experiment's model, or an earlier version again. The name's callers get it at once."""
    return await services.pool.run_slow(publishing.publish, services.store, name, request, caller)


@router.get("/{name}/preview", responses=error_responses(404, 409))
async def preview_model(name: NewName, candidate: Annotated[Candidate, Query()], services: ServicesDep) -> Replacement:
    """How a model differs from the version that it would replace. Nothing is published."""
    return await services.pool.run_slow(publishing.preview, services.store, name, candidate)


@router.get("")
def list_models(services: ServicesDep) -> Page[ModelVersion]:
    """The latest version of each name."""
    return Page(items=named_models.latest_versions(services.store), next=None)


@router.get("/{name}", responses=error_responses(404))
def read_model(name: Reference, services: ServicesDep) -> ModelRecord:
    """One version in full, by default the latest, and the name's history."""
    return named_models.get(services.store, name)


@router.delete("/{name}", status_code=204, responses=error_responses(404))
def delete_model(name: Reference, services: ServicesDep) -> None:
    """Remove a name with all its versions."""
    named_models.remove(services.store, name)
