"""Long polling: delaying a response until an experiment or a sweep has ended."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Query
from fastapi.concurrency import run_in_threadpool

T = TypeVar("T")

Wait = Annotated[float, Query(ge=0, le=86_400, description="The most seconds to wait for it to end before answering.")]


async def poll_until_ended(read: Callable[[], tuple[bool, T]], seconds: float) -> T:
    """Call `read`, which returns `(ended, value)`, until `ended` is true or time is up. Returns the last value.

    The pause grows with the time waited, so the answer is at most a few percent late and long waits are cheap.
    """
    start = time.monotonic()
    while True:
        ended, value = await run_in_threadpool(read)
        waited = time.monotonic() - start
        if ended or waited >= seconds:
            return value
        await asyncio.sleep(min(max(waited / 30, 0.01), 0.25, seconds - waited))
