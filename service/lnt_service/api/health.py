"""The route that says whether the service can accept work."""

import asyncio
import math
import time

from fastapi import APIRouter, Request

from lnt.errors import QueueFullError, UnavailableError
from lnt.spec.records import Health
from lnt.store import Store, workers
from lnt.store.enqueue import probe_queue

_ANSWER_SECONDS = 5
_REUSE_SECONDS = 0.25

router = APIRouter(tags=["health"])


@router.get("/health")
async def read_health(request: Request) -> Health:
    """Answers 200 if the database and the file storage take writes and the queue has room, or else 503."""
    check: HealthCheck = request.app.state.health_check
    return await check.result()


class HealthCheck:
    """Anyone may ask, so callers share one check at a time, and its trial writes are made only so often."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: asyncio.Future[Health | UnavailableError] | None = None
        self._written_at = -math.inf

    async def result(self) -> Health:
        if self._running is None or self._running.done():
            self._running = asyncio.get_running_loop().run_in_executor(None, self._check)
        finished, _ = await asyncio.wait([self._running], timeout=_ANSWER_SECONDS)
        if not finished:
            raise UnavailableError("the database or the file storage is not answering", "the health check timed out")
        if isinstance(outcome := finished.pop().result(), UnavailableError):
            raise UnavailableError(*outcome.args)
        return outcome

    def _check(self) -> Health | UnavailableError:
        """An error is returned and not raised, since every caller may have stopped waiting by then."""
        try:
            if time.monotonic() - self._written_at > _REUSE_SECONDS:
                probe_queue(self._store)
                self._store.files.probe()
                self._written_at = time.monotonic()
            return Health(workers=workers.count_alive(self._store.database))
        except QueueFullError as error:
            return UnavailableError("the queue is full", str(error))
        except UnavailableError as error:
            return error
