"""Authentication and roles. This middleware guards every route, so a new route needs a token unless listed here."""

import re
import time
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from lnt.errors import UnavailableError
from lnt.store import sessions, tokens
from lnt.store.database import Database
from lnt.store.tokens import Token
from lnt_service.api import origins
from lnt_service.api.errors import error_response, outage

SESSION_COOKIE = "lnt_session"

# All are matched against "METHOD /path".
_FOR_ANYONE = re.compile(r"(GET|HEAD) /health|GET /ui/assets/[^/]+|(GET|POST) /ui/sign-in|POST /ui/sign-out")
_FOR_VIEWERS = re.compile(
    r"(GET|HEAD) (?!/projects/[^/]+/next).*"
    r"|POST /(experiments|models)/[^/]+/predict|POST (/projects/[^/]+)?/rules/(check|feedback)"
    r"|PUT /ui/draft",
    re.DOTALL,
)
_PAGE = re.compile(r"GET /(ui/.*)?", re.DOTALL)


class Access:
    """Requires a token once any exists, or always if `exposed`, and refuses requests from other sites' pages.

    It sets three keys in the request's scope: `guarded` (whether tokens are required), `auth` (the caller's token)
    and `user` (that token's name).
    """

    def __init__(self, app: ASGIApp, database: Database, exposed: bool) -> None:
        self._app = app
        self._database = database
        self._exposed = exposed
        self._tokens: dict[str, Token] = {}
        self._read_at = float("-inf")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            refused = None if scope["type"] == "lifespan" else await self._check(scope)
        except UnavailableError as error:
            refused = outage(error)
        await (refused or self._app)(scope, receive, send)

    async def _check(self, scope: Scope) -> Response | None:
        """The response that refuses this request, or None if it may go ahead."""
        await self._refresh()
        request, action = HTTPConnection(scope), f"{scope.get('method')} {scope['path']}"
        scope["guarded"] = bool(self._tokens or self._exposed)
        if not (scope["guarded"] or origins.names_loopback(request.headers)):
            message = "without tokens, the service answers only as localhost; `lnt token create NAME` makes one"
            return error_response(403, message)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        bearer = secret.strip() if scope["guarded"] and scheme.lower() == "bearer" else None
        session = request.cookies.get(SESSION_COOKIE) if scope["guarded"] and bearer is None else None
        if bearer is None and _may_be_forged(request, signed_in=bool(session)):
            return error_response(403, "a page from another origin may not use this service")
        if not scope["guarded"] or _FOR_ANYONE.fullmatch(action):
            return None
        token = await self._token(bearer, session)
        if token is None or token.revoked_at:
            return _to_sign_in(request) if _PAGE.fullmatch(action) else _ask_for_a_token()
        scope["auth"], scope["user"] = token, token.name
        if token.role != "editor" and not _FOR_VIEWERS.fullmatch(action):
            return error_response(403, f"the token {token.name!r} is a viewer's, and this needs an editor's")
        return None

    async def _token(self, bearer: str | None, session: str | None) -> Token | None:
        if session:
            digest = await run_in_threadpool(sessions.token_digest, self._database, session)
            return self._tokens.get(digest) if digest else None
        return self._tokens.get(tokens.digest(bearer)) if bearer else None

    async def _refresh(self) -> None:
        asked_at = time.monotonic()
        if asked_at - self._read_at > tokens.CACHE_SECONDS:
            stored = await run_in_threadpool(tokens.list_all, self._database)
            # Concurrent reads can finish out of order, and an older one must not bring a revoked token back.
            if asked_at > self._read_at:
                self._tokens, self._read_at = {token.digest: token for token in stored}, asked_at


def _may_be_forged(request: HTTPConnection, signed_in: bool) -> bool:
    """Detect cross-site request forgery. A write that relies on the session cookie must come from our own page."""
    if signed_in and request.scope.get("method") not in ("GET", "HEAD"):
        return not origins.from_own_page(request.headers)
    return origins.from_other_site(request.headers)


def _ask_for_a_token() -> Response:
    message = "send a valid token as 'Authorization: Bearer TOKEN'; `lnt token create NAME` makes one"
    return error_response(401, message, {"WWW-Authenticate": "Bearer"})


def _to_sign_in(request: HTTPConnection) -> Response:
    wanted = f"{quote(request.scope['path'])}?{request.query_params}".removesuffix("?")
    return RedirectResponse(f"/ui/sign-in?{urlencode({'next': wanted})}", 303)


def describe_access(schema: dict[str, Any]) -> dict[str, Any]:
    """Mark in an OpenAPI schema which operations need a token."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            operation["security"] = [] if _FOR_ANYONE.fullmatch(f"{method.upper()} {path}") else [{"token": []}]
    return schema
