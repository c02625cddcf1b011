"""Sharing predictions among processes, so that a request for a few rows never waits for a large one."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from lnt.cores import usable_cores
from lnt_service import predictions
from lnt_service.predictions import TooManyRowsError
from lnt_service.process_pool import KilledError, ProcessPool
from lnt_worker.thread_limits import thread_limits

_MOST_PROCESSES = 16
"""Of each pool. One API process cannot keep more of them busy."""
_SMALL_ROWS, _SMALL_BYTES = 32, 128 << 10
_MEDIUM_ROWS, _MEDIUM_BYTES = 2_000, 2 << 20


class PredictionPools(ExitStack):
    """Small requests have a process for each core. Larger ones have processes of their own, with a lower priority."""

    def __init__(self) -> None:
        super().__init__()
        size = min(usable_cores(), _MOST_PROCESSES)
        self._small = self.enter_context(ProcessPool(size, warm_up=predictions.warm_up, environment=thread_limits(1)))
        # BLAS gains nothing from threads on such small layers, and its idle threads keep their cores busy.
        self.large = self.enter_context(
            ProcessPool(size + 1, 2 << 30, predictions.warm_up, {"OPENBLAS_NUM_THREADS": "1"}, niceness=3)
        )

    async def run(self, predict: Callable[..., bytes], body_bytes: int) -> bytes:
        """`predict` takes `most_rows`, and raises a TooManyRowsError on finding that the request has more."""
        if body_bytes <= _SMALL_BYTES:
            with suppress(TooManyRowsError):
                return await self._run_small(partial(predict, most_rows=_SMALL_ROWS))
        if body_bytes <= _MEDIUM_BYTES:
            with suppress(TooManyRowsError):
                return await self.large.run(partial(predict, most_rows=_MEDIUM_ROWS))
        return await self.large.run_slow(predict)

    async def _run_small(self, predict: Callable[[], bytes]) -> bytes:
        """A few rows are unlikely to be what got their process killed, and a prediction is safe to repeat."""
        with suppress(KilledError):
            return await self._small.run(predict)
        return await self._small.run(predict)
