"""Dropping the work for a request whose client has hung up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect, Request

_FIRST_LOOK_SECONDS = 0.05
"""Most requests are answered sooner, and then nothing has to watch their connection."""


@asynccontextmanager
async def while_connected(request: Request) -> AsyncIterator[None]:
    """Cancel the block and raise a ClientDisconnect if the client leaves. The request's body must have been read.

    A call to a `ProcessPool` in the block is then dropped, even if it is running.
    """
    loop, watchers = asyncio.get_running_loop(), list[asyncio.Task[None]]()
    cancellation = asyncio.timeout(None)

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        cancellation.reschedule(loop.time())

    timer = loop.call_later(_FIRST_LOOK_SECONDS, lambda: watchers.append(loop.create_task(watch())))
    try:
        async with cancellation:
            yield
    except TimeoutError:
        if cancellation.expired():
            raise ClientDisconnect from None
        raise
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()
