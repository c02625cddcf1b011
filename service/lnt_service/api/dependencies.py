"""The typed parameters that routes share, which FastAPI fills in for each request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Path, Request

from lnt.spec.base import Name
from lnt.store import Store
from lnt_service.plot_cache import PlotCache
from lnt_service.prediction_pools import PredictionPools
from lnt_service.process_pool import ProcessPool


@dataclass(frozen=True)
class Services:
    store: Store
    pool: ProcessPool
    """Checks requests, reads tables and applies rules."""
    prediction_pools: PredictionPools
    plot_cache: PlotCache
    wake_workers: Callable[[], None]
    labeling_pool: ProcessPool
    """Its one process keeps the quick models of the projects in use."""


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> str | None:
    return request.scope.get("user")


Caller = Annotated[str | None, Depends(_caller)]
"""The name of the request's token, where the service uses tokens."""
IdempotencyKey = Annotated[Name | None, Header(description="A repeat returns what the first request made.")]
ServicesDep = Annotated[Services, Depends(_services)]
Id = Annotated[str, Path(pattern=r"^[^\x00]*$")]
