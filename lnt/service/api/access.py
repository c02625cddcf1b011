"""Who may do what. It stands in front of every route, so a new one is closed until it is listed here."""

import ipaddress
import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from lnt.errors import UnavailableError
from lnt.service.api.problems import outage, refusal
from lnt.store import tokens
from lnt.store.database import Database
from lnt.store.tokens import Token

# Both are matched against "METHOD /path".
_FOR_ANYONE = re.compile(r"(GET|HEAD) /health")
_FOR_VIEWERS = re.compile(r"(GET|HEAD) .*|POST /experiments/[^/]+/predict|POST /rules/(check|feedback)", re.DOTALL)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Access:
    """Asks for a token once any exists, or always if `exposed`. Until then, it keeps other sites' pages out."""

    def __init__(self, app: ASGIApp, database: Database, exposed: bool) -> None:
        self._app = app
        self._database = database
        self._exposed = exposed
        self._tokens: dict[str, Token] = {}
        self._read_at = float("-inf")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            refused = None if scope["type"] == "lifespan" else await self._refusal(scope)
        except UnavailableError as error:
            refused = outage(error)
        await (refused or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        await self._refresh()
        headers, action = Headers(scope=scope), f"{scope.get('method')} {scope['path']}"
        if not (self._tokens or self._exposed):
            return _refuse_other_sites(headers)
        if _FOR_ANYONE.fullmatch(action):
            return None
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        token = self._tokens.get(tokens.digest(secret.strip())) if scheme.lower() == "bearer" else None
        if token is None or token.revoked_at:
            message = "send a valid token as 'Authorization: Bearer TOKEN'; `lnt token create NAME` makes one"
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        scope["user"] = token.name
        if token.role != "editor" and not _FOR_VIEWERS.fullmatch(action):
            return refusal(403, f"the token {token.name!r} is a viewer's, and this needs an editor's")
        return None

    async def _refresh(self) -> None:
        asked_at = time.monotonic()
        if asked_at - self._read_at > tokens.CACHE_SECONDS:
            every = await run_in_threadpool(tokens.every, self._database)
            # Reads can end out of order, and an older one must not bring a revoked token back.
            if asked_at > self._read_at:
                self._tokens, self._read_at = {token.digest: token for token in every}, asked_at


def _refuse_other_sites(headers: Headers) -> Response | None:
    """Any page can make a browser send requests to loopback, and can read them if its own name resolves there."""
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        return refusal(403, "without tokens, the service answers only as localhost; `lnt token create NAME` makes one")
    same_origin = headers.get("origin", f"http://{host}") in (f"http://{host}", f"https://{host}")
    # A browser names no origin when it loads a script, an image or a frame. Following a link is harmless.
    embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
        headers.get("sec-fetch-dest") != "document"
    )
    if embedded or not same_origin:
        return refusal(403, "a page from another origin may not use this service")
    return None


def describe_access(schema: dict[str, Any]) -> dict[str, Any]:
    """An OpenAPI schema that says which operations take a token."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            operation["security"] = [] if _FOR_ANYONE.fullmatch(f"{method.upper()} {path}") else [{"token": []}]
    return schema
