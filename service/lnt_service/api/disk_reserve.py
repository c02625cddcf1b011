"""Letting users delete and cancel when the disk is full, which is how they make room."""

import asyncio

from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lnt.store.database import Database


class UseDiskReserve:
    """Repeats such a request if it found the disk full, with the space that the database has set aside."""

    def __init__(self, app: ASGIApp, database: Database) -> None:
        self._app = app
        self._database = database
        self._in_use = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (scope.get("method") == "DELETE" or scope.get("path", "").endswith("/cancel")):
            return await self._app(scope, receive, send)

        async def send_unless_full(message: Message) -> None:
            if not state.get("disk_is_full"):
                await send(message)

        state = scope.setdefault("state", {})
        await self._app(scope, receive, send_unless_full)
        if not state.get("disk_is_full"):
            return None
        async with self._in_use:
            await run_in_threadpool(self._database.release_reserve)
            try:
                return await self._app(scope, receive, send)
            finally:
                await run_in_threadpool(self._database.keep_reserve)
