"""The page where a user labels an audit's rows and reads its verdict."""

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.store import experiments, projects
from lnt_service import audits
from lnt_service.api.dependencies import Id, ServicesDep
from lnt_service.web.rendering import page_router, render

router = page_router()


@router.get("/ui/audits/{id}")
async def show_audit(id: Id, request: Request, services: ServicesDep) -> Response:
    store = services.store
    audit = await services.pool.run(audits.read, store, id)
    return render(
        request,
        "audit.html",
        audit=audit,
        experiment=await run_in_threadpool(experiments.get, store, audit.experiment),
        other=audit.against and await run_in_threadpool(experiments.get, store, audit.against),
        project_id=await run_in_threadpool(projects.of_experiment, store, audit.experiment),
    )
