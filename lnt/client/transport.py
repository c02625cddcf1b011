"""Sending HTTP requests to the service, with retries, and raising its error responses as lnt's exceptions."""

import os
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import quote

import httpx
from pydantic_core import to_json

from lnt.errors import ConflictError, InputError, LntError, NotFoundError, QueueFullError

DEFAULT_URL = "http://127.0.0.1:8000"

_RETRY_FOR_SECONDS, _RETRY_SECONDS = 30.0, 0.5
_TRANSIENT_STATUSES = (None, 502, 503, 504)


class ServiceError(LntError):
    """The service could not be reached, or would not serve the request. `status` is None if it never answered."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Transport:
    def __init__(self, url: str | None, token: str | None, timeout: float) -> None:
        self._has_answered = False
        url = url or os.environ.get("LNT_URL") or DEFAULT_URL
        if not url.startswith(("http://", "https://")):
            raise InputError(f"the service's address must start with http:// or https://, as in {DEFAULT_URL}")
        token = (token or os.environ.get("LNT_TOKEN", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token holds characters that no token has; copy it again")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Loading the trusted certificates takes longer than most requests. Plain HTTP gets a context that trusts none.
        verify = url.startswith("https://") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        timeouts = httpx.Timeout(timeout, connect=10)
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=timeouts, verify=verify)
        except httpx.InvalidURL as error:
            raise InputError(f"the service's address cannot be used: {error}") from None

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        *route: str,
        body: Any = None,
        media_type: str = "application/json",
        key: str | None = None,
        files: Any = None,
        **query: Any,
    ) -> bytes:
        """`body` is bytes, or something to write as JSON. `key` is an idempotency key."""
        headers = {"Idempotency-Key": key} if key else {}
        if body is not None:
            headers["Content-Type"] = media_type
            body = body if isinstance(body, bytes) else to_json(body, fallback=_plain)
        path, given = _path(route), _given(query)
        request = self._http.build_request(method, path, content=body, files=files, params=given, headers=headers)
        # A GET is retried while the service restarts. If it has never answered, the address is probably wrong.
        retry_for, first_failure = (_RETRY_FOR_SECONDS if method == "GET" and self._has_answered else 0), None
        while True:
            try:
                return self._exchange(request)
            except ServiceError as error:
                first_failure = first_failure or time.monotonic()
                if error.status not in _TRANSIENT_STATUSES or time.monotonic() - first_failure >= retry_for:
                    raise
            time.sleep(_RETRY_SECONDS)

    def download(self, file: IO[bytes], *route: str, **query: Any) -> None:
        """Write a response to a file as it arrives."""
        with self._reaching_service(), self._http.stream("GET", _path(route), params=_given(query)) as response:
            if not response.is_success:
                response.read()
                raise _as_exception(response)
            file.writelines(response.iter_bytes())

    def _exchange(self, request: httpx.Request) -> bytes:
        with self._reaching_service():
            response = self._http.send(request)
        self._has_answered = True
        if not response.is_success:
            raise _as_exception(response)
        return response.content

    @contextmanager
    def _reaching_service(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise ServiceError(
                f"no answer from {self._http.base_url.copy_with(userinfo=b'')} ({str(error) or type(error).__name__}); "
                "start the service with `lnt serve`, or set LNT_URL"
            ) from None


def _path(route: Iterable[str]) -> str:
    return "/".join(quote(part, safe="") for part in route)


def _given(query: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}


def _plain(value: Any) -> Any:
    """Convert NumPy values for JSON, since grids are often written with them."""
    if not hasattr(value, "tolist"):
        raise InputError(f"a {type(value).__name__} cannot be sent as JSON")
    return value.tolist()


def _as_exception(response: httpx.Response) -> LntError:
    status = response.status_code
    try:
        detail = response.json()["detail"]
    except (ValueError, KeyError, TypeError):
        return ServiceError(f"the service answered {status} {response.reason_phrase}", status)
    if isinstance(detail, list):
        return InputError("\n".join(entry["msg"] for entry in detail), tuple(detail[0]["loc"][1:]))
    if status == 401:
        return ServiceError(f"{detail} (the token is read from LNT_TOKEN)", status)
    known = {404: NotFoundError, 409: ConflictError, 413: InputError, 429: QueueFullError}
    return known[status](detail) if status in known else ServiceError(detail, status)
