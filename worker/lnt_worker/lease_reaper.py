"""Requeuing jobs whose leases have expired. Workers do that for each other, and the API does it if none is alive."""

import logging
import threading
from typing import Self

from lnt.errors import UnavailableError
from lnt.store import jobs, workers
from lnt.store.database import Database

log = logging.getLogger(__name__)


class LeaseReaper:
    def __init__(self, database: Database, interval_seconds: float = 3) -> None:
        self._database = database
        self._interval = interval_seconds
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def _watch(self) -> None:
        # After an outage every worker looks dead until it renews its lease, so two checks in a row must agree.
        checks_without_workers = 0
        while not self._closing.wait(self._interval):
            try:
                checks_without_workers = 0 if workers.count_alive(self._database) else checks_without_workers + 1
                if checks_without_workers > 1 and (requeued := jobs.requeue_expired(self._database)):
                    log.warning("no worker is alive, so jobs are queued again", extra={"jobs": requeued})
            except UnavailableError:
                checks_without_workers = 0
