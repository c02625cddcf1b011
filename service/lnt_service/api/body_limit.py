"""Refusing a request that is too large, before it fills memory or disk."""

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lnt import limits


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            limit = _max_bytes(scope["path"])
            if max(received, int(Headers(scope=scope).get("content-length", 0))) > limit:
                raise HTTPException(413, f"the request is larger than the limit of {limit >> 20:,} MiB")
            message = await receive()
            received += len(message.get("body", b""))
            return message

        await self._app(scope, counted if scope["type"] == "http" else receive, send)


def _max_bytes(path: str) -> int:
    """Uploads and rows to predict are parsed in a process pool. Other bodies are parsed here, so they must be small."""
    if path in ("/datasets", "/batches"):
        return limits.UPLOAD_BYTES
    return limits.PREDICTION_BYTES if path.endswith("/predict") else limits.REQUEST_BYTES
