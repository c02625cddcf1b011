"""Creating the FastAPI application, with its routes, process pools and local workers."""

import warnings
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning

from lnt.settings import Settings
from lnt.store import Store
from lnt.store.migrations import migrate
from lnt_service import submission, web
from lnt_service.api import (
    audits,
    batches,
    datasets,
    events,
    experiments,
    health,
    models,
    monitoring,
    named_models,
    plots,
    projects,
    rules,
    sweeps,
)
from lnt_service.api.access import Access, describe_access
from lnt_service.api.body_limit import BodyLimit
from lnt_service.api.dependencies import Services
from lnt_service.api.disk_reserve import UseDiskReserve
from lnt_service.api.errors import error_responses, handle_errors
from lnt_service.fork_server import ForkServer
from lnt_service.housekeeping import Housekeeping
from lnt_service.plot_cache import PlotCache
from lnt_service.prediction_pools import PredictionPools
from lnt_service.process_pool import ProcessPool
from lnt_worker.lease_reaper import LeaseReaper
from lnt_worker.local_pool import LocalPool

if TYPE_CHECKING:
    from lnt_worker.rq_dispatch import RqDispatcher


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return describe_access(super().openapi())


def create_app(
    settings: Settings, workers: int, exposed: bool = False, fork_server: ForkServer | None = None
) -> FastAPI:
    """Create an application that starts this many local workers, and stops them when it shuts down.

    `exposed` means that other machines can reach it, so it requires a token even if none has been created yet.
    """
    store = Store.open(settings)
    migrate(store.database)
    dispatchers: list[LocalPool | RqDispatcher] = [LocalPool(settings, workers)]
    if settings.redis_url:
        from lnt_worker import rq_dispatch  # Redis's client is slow to import.

        queue = rq_dispatch.open_queue(settings.redis_url, settings.queue_name)
        dispatchers.append(rq_dispatch.RqDispatcher(queue, store.database))

    def wake_workers() -> None:
        for dispatcher in dispatchers:
            dispatcher.wake()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with (
            closing(store.database),
            # The memory limit leaves room for the tables that rule checks cache, and for a medium-sized upload.
            ProcessPool(3, max_bytes=1 << 30, fork_server=fork_server, name="general") as pool,
            PredictionPools(store, fork_server) as prediction_pools,
            ProcessPool(1, fork_server=fork_server, name="plots") as plot_pool,
            ProcessPool(1, fork_server=fork_server, name="labeling") as labeling_pool,
            LeaseReaper(store.database),
            Housekeeping(store),
            ExitStack() as running,
        ):
            for dispatcher in dispatchers:
                running.enter_context(dispatcher)
            await pool.run(submission.warm_up)
            app.state.services = Services(
                store, pool, prediction_pools, PlotCache(store, plot_pool), wake_workers, labeling_pool
            )
            app.state.health_check = health.HealthCheck(store)
            yield

    # FastAPI silences this warning while it declares a route, but our request models build their validators later.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    # FastAPI's documentation pages are turned off, because they load their scripts from another host.
    app = _App(
        title="lnt",
        version=version("lnt"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        responses=error_responses(401, 403, 503),
    )
    app.add_middleware(UseDiskReserve, database=store.database)
    app.add_middleware(BodyLimit)
    app.add_middleware(Access, database=store.database, exposed=exposed)
    app.add_middleware(monitoring.RecordRequests)
    handle_errors(app)
    for resource in (
        health,
        monitoring,
        datasets,
        projects,
        rules,
        experiments,
        events,
        models,
        batches,
        named_models,
        sweeps,
        plots,
        audits,
        web,
    ):
        app.include_router(resource.router)
    return app
