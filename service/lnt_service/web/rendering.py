"""Rendering templates as responses, and showing errors as pages."""

import logging
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from lnt.errors import ConflictError, InputError, NotFoundError, UnavailableError
from lnt.report.templating import templates_of

KINDS = {
    "distill": "Rule distillation",
    "feature_selection": "Feature selection",
    "logic_layer": "Logic layer",
    "solver_layer": "Solver layer",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)


def _ago(moment: datetime) -> str:
    """Show a recent time as an age, because the service does not know the user's time zone."""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    if seconds >= 86_400:
        return f"{moment.day} {moment:%b %Y}"
    if seconds >= 3_600:
        return f"{seconds // 3_600:.0f} h ago"
    return f"{seconds // 60:.0f} min ago" if seconds >= 60 else "just now"


_templates = templates_of("lnt_service.web")
_templates.globals["kinds"] = KINDS
_templates.policies["json.dumps_kwargs"] = {"sort_keys": False}
_templates.filters["ago"] = _ago


def render(request: Request, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
    token = request.scope.get("auth")
    page = _templates.get_template(template).render(
        values, token=token, may_edit=token is None or token.role == "editor"
    )
    return HTMLResponse(page, status_code, _HEADERS)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def answer_or_explain(request: Request) -> Response:
            try:
                return await answer(request)
            except RequestValidationError as invalid:
                status, message = 422, "; ".join(f"{error['loc'][-1]}: {error['msg']}" for error in invalid.errors())
            except (InputError, ConflictError) as error:
                status, message = 422 if isinstance(error, InputError) else 409, str(error)
            except NotFoundError as error:
                status, message = 404, str(error)
            except UnavailableError as error:
                log.error(error.summary, extra={"cause": str(error)})
                status, message = 503, error.summary
            except HTTPException as error:
                status, message = error.status_code, error.detail
            except Exception as error:
                log.exception("a page failed")
                status, message = 500, f"internal error ({type(error).__name__}); the service's log has the details"
            return render(request, "error.html", status, status=status, message=message)

        return answer_or_explain


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute)
