"""Taking jobs back from dead workers when no living one is left to do it. This runs in the API process."""

import logging
import threading
from typing import Self

from lnt.errors import UnavailableError
from lnt.store import jobs, workers
from lnt.store.database import Database

log = logging.getLogger(__name__)


class Caretaker:
    def __init__(self, database: Database, pause_seconds: float = 3) -> None:
        self._database = database
        self._pause = pause_seconds
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def _watch(self) -> None:
        # After an outage every worker looks dead until it renews its lease, so one sighting is not enough.
        sightings = 0
        while not self._closing.wait(self._pause):
            try:
                sightings = 0 if workers.alive(self._database) else sightings + 1
                if sightings > 1 and (requeued := jobs.requeue_expired(self._database)):
                    log.warning("no worker is alive, so jobs are queued again", extra={"jobs": requeued})
            except UnavailableError:
                sightings = 0
