"""The pages of published models and of batches."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from lnt.spec.listing import PageQuery
from lnt.spec.named_models import NAME, Candidate
from lnt.store import batches, experiments, named_models, workers
from lnt_service import publishing
from lnt_service.api.dependencies import Id, ServicesDep
from lnt_service.web.rendering import page_router, render

router = page_router()


class PublishQuery(Candidate):
    name: str | None = Field(None, pattern=f"^{NAME}$")


@router.get("/ui/models")
def list_models(query: Annotated[PageQuery, Query()], request: Request, services: ServicesDep) -> Response:
    models, page = named_models.latest_versions(services.store), batches.page(services.store, query.limit, query.cursor)
    return render(request, "models.html", models=models, batches=page, cursor=query.cursor)


@router.get("/ui/models/{id}")
def show_model(id: Id, request: Request, services: ServicesDep) -> Response:
    model = named_models.get(services.store, id)
    return render(request, "model.html", model=model, address=str(request.base_url).rstrip("/"))


@router.get("/ui/publish")
async def show_publication(
    query: Annotated[PublishQuery, Query()], request: Request, services: ServicesDep
) -> Response:
    """It first asks for a name, and then shows what publishing under that name would change."""
    store = services.store
    experiment = await run_in_threadpool(experiments.get, store, query.experiment) if query.experiment else None
    replacement = await services.pool.run_slow(publishing.preview, store, query.name, query) if query.name else None
    models = await run_in_threadpool(named_models.latest_versions, store)
    return render(request, "publish.html", query=query, experiment=experiment, replacement=replacement, models=models)


@router.get("/ui/batches/{id}")
def show_batch(id: Id, request: Request, services: ServicesDep) -> Response:
    batch = batches.get(services.store, id)
    no_workers = batch.status == "queued" and not workers.count_alive(services.store.database)
    return render(request, "batch.html", batch=batch, no_workers=no_workers)
