"""Scripts and stylesheets, and the answer to an address that leads nowhere."""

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
    # The browser keeps it but asks each time, so an upgrade never mixes old scripts with new pages.
    response.headers["Cache-Control"] = "no-cache"
    return response


@router.get("/ui/{rest:path}")
def lead_nowhere() -> Response:
    raise NotFoundError("no page has this address")
