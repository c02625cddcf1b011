"""Turning exceptions into HTTP error responses."""

import logging
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lnt.errors import (
    ConflictError,
    DiskFullError,
    InputError,
    Location,
    NotFoundError,
    QueueFullError,
    UnavailableError,
)
from lnt.spec.base import describe_error
from lnt.store.files import DISK_FULL

log = logging.getLogger(__name__)


class ErrorBody(BaseModel):
    detail: str


def error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe these error statuses in OpenAPI. Pass the result as a route's `responses`."""
    # Given only the model, FastAPI would document errors with the media type of the route's successful response.
    content = {"application/json": {"schema": ErrorBody.model_json_schema()}}
    return {status: {"content": content} for status in statuses}


def error_response(status: int, detail: object, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json({"detail": detail}), status, headers, media_type="application/json")


def outage(error: UnavailableError) -> Response:
    log.error(error.summary, extra={"cause": str(error)})
    return error_response(503, f"{error.summary}; try again later", {"Retry-After": "5"})


def _entry(location: Location, message: str, type: str) -> dict[str, object]:
    # The input is never echoed: it may be huge, and JSON cannot carry a NaN.
    printable = [part.encode(errors="replace").decode() if isinstance(part, str) else part for part in location]
    return {"loc": printable, "msg": message.encode(errors="replace").decode(), "type": type}


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid_request(_: Request, invalid: RequestValidationError) -> Response:
        entries = []
        for error in invalid.errors()[:50]:
            part, *inside = error["loc"]
            if error["type"] == "json_invalid":
                message = f"the body is not valid JSON: {error['ctx']['error']} at character {inside[0]}"
                if "escape" in message:
                    message += r"; write each backslash twice, as in \\d"
                entries.append(_entry((part,), message, error["type"]))
            elif isinstance(invalid.body, bytes):
                entries.append(_entry((part,), "send JSON, with 'Content-Type: application/json'", error["type"]))
            else:
                location, message = describe_error({**error, "loc": inside}, invalid.body)
                entries.append(_entry((part, *location), message, error["type"]))
        return error_response(422, entries)

    @app.exception_handler(InputError)
    async def input_error(request: Request, error: InputError) -> Response:
        part = "query" if request.method == "GET" else "body"
        return error_response(422, [_entry((part, *error.location), str(error), "value_error")])

    @app.exception_handler(NotFoundError)
    async def not_found(_: Request, error: NotFoundError) -> Response:
        return error_response(404, str(error))

    @app.exception_handler(ConflictError)
    async def conflict(_: Request, error: ConflictError) -> Response:
        return error_response(409, str(error))

    @app.exception_handler(QueueFullError)
    async def queue_full(_: Request, error: QueueFullError) -> Response:
        return error_response(429, str(error), {"Retry-After": "30"})

    @app.exception_handler(UnavailableError)
    async def unavailable(request: Request, error: UnavailableError) -> Response:
        request.state.disk_is_full = isinstance(error, DiskFullError)  # For `UseDiskReserve`.
        return outage(error)

    @app.exception_handler(ClientDisconnect)
    async def client_left(_: Request, error: ClientDisconnect) -> Response:
        # Nobody receives this. The status is for the log, where 499 has this meaning by nginx's convention.
        return error_response(499, "the client closed the connection")

    @app.exception_handler(OSError)
    async def disk_full(_: Request, error: OSError) -> Response:
        if error.errno not in DISK_FULL:
            raise error
        return outage(UnavailableError(f"the service's disk is full ({error.strerror})", str(error)))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        # FastAPI turns any error in reading the body into a 400, even a full disk while it saves an upload.
        if isinstance(error.__cause__, ClientDisconnect):
            return await client_left(request, error.__cause__)
        if isinstance(error.__cause__, OSError):
            return await disk_full(request, error.__cause__)
        if isinstance(error.__cause__, RecursionError):
            return await input_error(request, InputError("the body's JSON is nested too deeply"))
        return await http_exception_handler(request, error)

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> Response:
        return error_response(500, f"internal error ({type(error).__name__}); the service's log has the details")
