"""An experiment's progress as server-sent events.

The events are read from the database, so a client that reconnects can resume at any API process.
"""

import asyncio
from collections.abc import AsyncIterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic_core import from_json

from lnt.errors import NotFoundError, UnavailableError
from lnt.spec.records import Progress
from lnt.store import Store, experiments
from lnt.store.tables import UNFINISHED
from lnt_service.api.dependencies import Id, ServicesDep
from lnt_service.api.errors import error_responses

_POLL_SECONDS = 0.2

router = APIRouter(prefix="/experiments", tags=["experiments"])


def _existing_id(id: Id, services: ServicesDep) -> str:
    """Check the id before the stream opens, while a 404 can still be sent."""
    experiments.progress(services.store, id)
    return id


@router.get("/{id}/events", response_class=EventSourceResponse, responses=error_responses(404))
async def stream_events(
    id: Annotated[str, Depends(_existing_id)],
    services: ServicesDep,
    last_event_id: Annotated[int, Header(ge=0, description="The id of the last `epoch` that was received.")] = 0,
) -> AsyncIterable[ServerSentEvent]:
    """Sends `epoch` for each point of the history, `progress` on any change, and finally `end` with the metrics.

    After `restart`, discard the points so far: the history is sent again from its start.
    """
    feed = _Feed(services.store, id, last_event_id)
    with suppress(NotFoundError):
        while True:
            with suppress(UnavailableError):
                for event in await run_in_threadpool(feed.new_events):
                    yield event
                    if event.event == "end":
                        return
            await asyncio.sleep(_POLL_SECONDS)


class _Feed:
    def __init__(self, store: Store, id: str, sent: int) -> None:
        self._store = store
        self._id = id
        self._sent = sent
        self._last_point: dict[str, Any] | None = None
        self._progress: Progress | None = None

    def new_events(self) -> list[ServerSentEvent]:
        progress = experiments.progress(self._store, self._id)
        if progress == self._progress:
            return []
        points = from_json(experiments.history_json(self._store, self._id))["epochs"]
        last = [ServerSentEvent(event="progress", data=progress)]
        if progress.status not in UNFINISHED:
            last.append(ServerSentEvent(event="end", raw_data=experiments.metrics_json(self._store, self._id)[1]))
        self._progress = progress
        return [*self._epochs(points, final=progress.status == "succeeded"), *last]

    def _epochs(self, points: list[dict[str, Any]], final: bool) -> Iterator[ServerSentEvent]:
        # A retried job produces the same points again. Wait for it to catch up, instead of sending them twice.
        if len(points) < self._sent and not final:
            return
        if len(points) < self._sent or (self._last_point and points[self._sent - 1] != self._last_point):
            self._sent, self._last_point = 0, None
            yield ServerSentEvent(event="restart", id="0", data={})
        for point in points[self._sent :]:
            self._sent, self._last_point = self._sent + 1, point
            yield ServerSentEvent(event="epoch", id=str(self._sent), data=point)
