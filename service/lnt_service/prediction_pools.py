"""Sharing predictions among processes, so that a request for a few rows never waits for a large one."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

from lnt.cores import usable_cores
from lnt.store import Store
from lnt_service import predictions, row_counts
from lnt_service.fork_server import ForkServer
from lnt_service.process_pool import KilledError, ProcessPool
from lnt_worker.thread_limits import thread_limits

T = TypeVar("T")

_MOST_PROCESSES = 16
"""Of each pool. One API process cannot keep more of them busy."""
_SMALL_ROWS, _SMALL_BYTES = 32, 128 << 10
_MEDIUM_ROWS, _MEDIUM_BYTES = 2_000, 2 << 20


class PredictionPools(ExitStack):
    """Small requests have a process for each core. Larger ones have processes of their own, with a lower priority."""

    def __init__(self, store: Store, fork_server: ForkServer | None) -> None:
        super().__init__()
        self._store = store
        size = min(usable_cores(), _MOST_PROCESSES)
        pool = partial(ProcessPool, warm_up=predictions.warm_up, fork_server=fork_server)
        self._small = self.enter_context(pool(size, environment=thread_limits(1), name="small"))
        # BLAS gains nothing from threads on such small layers, and its idle threads keep their cores busy.
        self.large = self.enter_context(
            pool(size + 1, 2 << 30, environment={"OPENBLAS_NUM_THREADS": "1"}, niceness=3, name="large")
        )

    async def run(self, predict: Callable[[], bytes], body: bytes, media_type: str) -> bytes:
        """Call `predict` in a process that suits the size of the request."""
        if len(body) > _MEDIUM_BYTES or (rows := await self._count_rows(body, media_type)) > _MEDIUM_ROWS:
            return await self.large.run_slow(predict)
        if len(body) > _SMALL_BYTES or rows > _SMALL_ROWS:
            return await self.large.run(predict)
        return await self._run_small(predict)

    async def _count_rows(self, body: bytes, media_type: str) -> int:
        if (rows := row_counts.count_in_text(body, media_type, at_most=_MEDIUM_ROWS + 1)) is not None:
            return rows
        look_up = partial(row_counts.look_up, self._store, body, media_type)
        return await (self.large.run if len(body) > _SMALL_BYTES else self._run_small)(look_up)

    async def _run_small(self, call: Callable[[], T]) -> T:
        """A few rows are unlikely to be what got their process killed, and a prediction is safe to repeat."""
        with suppress(KilledError):
            return await self._small.run(call)
        return await self._small.run(call)
