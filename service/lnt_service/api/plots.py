"""Routes for plots and reports. An experiment, a comparison and a sweep all have the same three routes."""

import hashlib
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from lnt.report.report import Format
from lnt.spec.plot_data import PlotData
from lnt.spec.records import PlotRecord
from lnt.store import experiments
from lnt_service.api.dependencies import Id, ServicesDep
from lnt_service.api.errors import error_responses
from lnt_service.plot_cache import PlotSource

router = APIRouter(tags=["plots"])

_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
_HEADERS = {
    # A browser runs the scripts in an SVG that is opened directly, and plots contain users' text.
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox",
    "X-Content-Type-Options": "nosniff",
    # A browser must ask each time, since the token may have been revoked or the experiment deleted.
    "Cache-Control": "private, no-cache",
}


@router.get("/experiments/{id}/exhibits", response_model=PlotData, responses=error_responses(404))
def read_exhibits(id: Id, services: ServicesDep) -> Response:
    """The extra data that plots use: decision boundaries, and example images with the symbols read from them."""
    return Response(experiments.exhibits_json(services.store, id), media_type="application/json")


def _response_with_etag(request: Request, content: bytes, media_type: str) -> Response:
    tag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=_HEADERS | {"ETag": tag})
    return Response(content, headers=_HEADERS | {"ETag": tag}, media_type=media_type)


def _responses(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {
        200: {"content": {media_type: {} for media_type in media_types}},
        304: {"description": "Not Modified"},
        **error_responses(404),
    }


def _add_routes(route: str, find: Callable[..., Awaitable[PlotSource]]) -> None:
    found = Depends(find)

    @router.get(route + "/plots", responses=error_responses(404))
    async def list_plots(source: Annotated[PlotSource, found], services: ServicesDep) -> list[PlotRecord]:
        """The plots that are available now."""
        return await services.plot_cache.plots(source)

    image = _responses(*_MEDIA_TYPES.values()) | error_responses(409)

    @router.get(route + "/plots/{name}.{format}", response_class=Response, responses=image)
    async def read_plot(
        source: Annotated[PlotSource, found], name: str, format: Format, request: Request, services: ServicesDep
    ) -> Response:
        """One plot as an image. If the plot does not apply, a 409 says why."""
        return _response_with_etag(request, await services.plot_cache.image(source, name, format), _MEDIA_TYPES[format])

    @router.get(route + "/report.html", response_class=Response, responses=_responses("text/html"))
    async def read_report(source: Annotated[PlotSource, found], request: Request, services: ServicesDep) -> Response:
        """One page with all results and plots, which needs no network and no script."""
        return _response_with_etag(request, await services.plot_cache.html_report(source), "text/html")


async def _experiment(id: Id, services: ServicesDep) -> PlotSource:
    return await services.plot_cache.experiment(id)


async def _comparison(id: Id, other: Id, services: ServicesDep) -> PlotSource:
    return await services.plot_cache.comparison(id, other)


async def _sweep(id: Id, services: ServicesDep) -> PlotSource:
    return await services.plot_cache.sweep(id)


_add_routes("/experiments/{id}", _experiment)
_add_routes("/experiments/{id}/compare/{other}", _comparison)
_add_routes("/sweeps/{id}", _sweep)
