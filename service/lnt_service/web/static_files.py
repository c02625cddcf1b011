"""Serving scripts and stylesheets, and the 404 page for any other address under /ui."""

from typing import Annotated

from fastapi import Path, Request, Response
from fastapi.staticfiles import StaticFiles

from lnt.errors import NotFoundError
from lnt_service.web.rendering import page_router

router = page_router()

_files = StaticFiles(packages=[(__package__, "assets"), ("lnt.report", "")])


@router.get("/ui/assets/{name}")
async def read_asset(name: Annotated[str, Path(pattern=r"^[a-z-]+\.(css|js|svg)$")], request: Request) -> Response:
    response = await _files.get_response(name, request.scope)
    # The browser may cache the file but must revalidate it, so an upgrade never mixes old scripts with new pages.
    response.headers["Cache-Control"] = "no-cache"
    return response


@router.get("/ui/{rest:path}")
def page_not_found() -> Response:
    raise NotFoundError("no page has this address")
