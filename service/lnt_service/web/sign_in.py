"""Signing in, which exchanges a token for a session cookie, and signing out."""

import re
from typing import Annotated

from fastapi import Form, Request, Response
from fastapi.responses import RedirectResponse

from lnt.store import sessions, tokens
from lnt_service.api.access import SESSION_COOKIE
from lnt_service.api.dependencies import ServicesDep
from lnt_service.web.rendering import page_router, render

router = page_router()

_OWN_PAGE = re.compile(r"/ui/[!-~]*")


def _redirect(wanted: str) -> RedirectResponse:
    """Redirect only to our own pages, so that a sign-in link cannot lead to another site."""
    return RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)


@router.get("/ui/sign-in")
def ask_for_a_token(request: Request, next: str = "/") -> Response:
    return render(request, "sign_in.html", next=next, refused=False) if request.scope["guarded"] else _redirect(next)


@router.post("/ui/sign-in")
def sign_in(
    request: Request, services: ServicesDep, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    database = services.store.database
    known = {one.digest: one for one in tokens.list_all(database) if not one.revoked_at}.get(
        tokens.digest(token.strip())
    )
    if known is None:
        return render(request, "sign_in.html", 401, next=next, refused=True)
    # Behind a proxy that terminates TLS, only the Origin header shows that the browser used https.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response, secret = _redirect(next), sessions.begin(database, known)
    response.set_cookie(SESSION_COOKIE, secret, sessions.SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/ui/sign-out")
def sign_out(request: Request, services: ServicesDep) -> Response:
    if secret := request.cookies.get(SESSION_COOKIE):
        sessions.end(services.store.database, secret)
    response = RedirectResponse("/ui/sign-in", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response
