"""What routes ask for by type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Path, Request

from lnt.spec.base import Name
from lnt.store import Store
from lnt_service.gallery import Gallery
from lnt_service.sidecar import Sidecar


@dataclass(frozen=True)
class Services:
    store: Store
    sidecar: Sidecar
    """For checking requests, reading tables and applying rules."""
    predictor: Sidecar
    """The one process that imports torch and keeps models loaded."""
    wake_workers: Callable[[], None]
    gallery: Gallery


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> str | None:
    return request.scope.get("user")


Caller = Annotated[str | None, Depends(_caller)]
"""The name of the request's token, where the service uses tokens."""
Key = Annotated[Name | None, Header(description="A repeat returns what the first request made.")]
Running = Annotated[Services, Depends(_services)]
Id = Annotated[str, Path(pattern=r"^[^\x00]*$")]
