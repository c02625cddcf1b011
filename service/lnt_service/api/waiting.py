"""Answering as soon as something has ended."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Query
from fastapi.concurrency import run_in_threadpool

T = TypeVar("T")

Wait = Annotated[
    float, Query(ge=0, le=86_400, description="Seconds to wait for the end before answering all the same.")
]


async def once_ended(read: Callable[[], tuple[bool, T]], seconds: float) -> T:
    """Call `read` until it says that the thing has ended, or time is up, and return what it last read.

    The pause grows with the time waited, so the answer is at most a few percent late and long waits are cheap.
    """
    start = time.monotonic()
    while True:
        ended, value = await run_in_threadpool(read)
        waited = time.monotonic() - start
        if ended or waited >= seconds:
            return value
        await asyncio.sleep(min(max(waited / 30, 0.01), 0.25, seconds - waited))
