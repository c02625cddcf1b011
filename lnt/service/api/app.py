"""Assembling the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from fastapi import FastAPI

from lnt.service.api import datasets, experiments, health, models, rules, sweeps
from lnt.service.api.body_limit import BodyLimit
from lnt.service.api.dependencies import Services
from lnt.service.api.problems import handle_errors
from lnt.service.sidecar import Sidecar
from lnt.settings import Settings
from lnt.store import Store
from lnt.store.migrations import migrate
from lnt.worker.pool import LocalPool


def create_app(settings: Settings, workers: int) -> FastAPI:
    """An application that keeps this many local workers for as long as it runs."""
    store = Store.open(settings)
    migrate(store.database)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with (
            closing(store.database),
            Sidecar(processes=2) as sidecar,
            Sidecar(processes=1) as predictor,
            LocalPool(settings, workers) as pool,
        ):
            app.state.services = Services(store, sidecar, predictor, pool.wake)
            yield

    app = FastAPI(title="lnt", version=version("lnt"), lifespan=lifespan, redoc_url=None)
    app.add_middleware(BodyLimit)
    handle_errors(app)
    for resource in (health, datasets, rules, experiments, models, sweeps):
        app.include_router(resource.router)
    return app
