"""A worker: it takes one job at a time, and sees it through whatever happens to the database and the storage."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

from lnt.errors import UnavailableError
from lnt.settings import Settings
from lnt.store import Store, jobs, workers
from lnt.store.files import experiment_folder
from lnt.store.jobs import Claim
from lnt.store.tables import new_id
from lnt_worker import child
from lnt_worker.attempt import Attempt
from lnt_worker.child import Report

RENEW_SECONDS = 0.5
"""Also how soon a worker notices that its job was cancelled."""
IDLE_SECONDS = 0.5
CURVE_BYTES_A_SECOND = 500_000
"""Live curves are rewritten whole, so long ones are written less often."""

T = TypeVar("T")

log = logging.getLogger(__name__)


class Worker:
    """It starts no threads, so that it can fork. `stopping` says when to hand the current job back."""

    def __init__(self, settings: Settings, stopping: Callable[[], bool]) -> None:
        self.store = Store.open(settings)
        self.stopping = stopping
        self.id = new_id()
        self._settings = settings
        self._lease_seconds = settings.lease_seconds
        self._next_round = 0.0
        self._next_warning = 0.0

    def __enter__(self) -> Self:
        child.preload()
        log.info("worker started", extra={"worker": self.id})
        return self

    def __exit__(self, *_: object) -> None:
        with self.tolerating_outage():
            workers.announce(self.store.database, self.id, 0)
        self.store.database.close()
        log.info("worker stopped", extra={"worker": self.id})

    def take_turn(self) -> bool:
        """Run the next job, and return whether there was one."""
        self.make_rounds()
        with self.tolerating_outage():
            if claim := jobs.claim(self.store.database, self._lease_seconds):
                self._run(claim)
                return True
        return False

    def make_rounds(self) -> None:
        """A few times in each lease: show that this worker is alive, and requeue the jobs of any that is not."""
        if time.monotonic() >= self._next_round:
            self._postpone_rounds()
            with self.tolerating_outage():
                workers.announce(self.store.database, self.id, self._lease_seconds)
                if requeued := jobs.requeue_expired(self.store.database):
                    log.warning("took jobs back from silent workers", extra={"jobs": requeued})

    @contextmanager
    def tolerating_outage(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            # Leases run out while the database is away. Their owners get time to renew them once it is back.
            self._postpone_rounds()
            self._warn(error)

    def _postpone_rounds(self) -> None:
        self._next_round = time.monotonic() + self._lease_seconds / 5

    def _warn(self, error: UnavailableError) -> None:
        if time.monotonic() >= self._next_warning:
            log.warning(error.summary, extra={"worker": self.id, "cause": str(error)})
            self._next_warning = time.monotonic() + 5

    def insist(self, action: Callable[[], T]) -> T:
        """Repeat an action through an outage. Only a worker that is stopping gives up, and raises."""
        while not self.stopping():
            with self.tolerating_outage():
                return action()
            time.sleep(RENEW_SECONDS)
        return action()

    def _run(self, claim: Claim) -> None:
        database, started = self.store.database, time.monotonic()
        about = {"worker": self.id, "job": claim.job, "attempt": claim.attempt, "experiments": list(claim.specs)}
        log.info("job started", extra=about)
        with Attempt(claim, self.store.files.url, self._settings) as attempt:
            last = self._follow(claim, attempt)
            # Committing comes before waiting for the child to go, as someone may be waiting for the result.
            if endings := last.endings:
                self.insist(lambda: jobs.finish(database, claim, endings))
        # While the storage is down or full, every job would fail. That is not held against this one.
        blocked = bool(last.failure) and not self._storage_works()
        if not last.endings:
            self.insist(lambda: jobs.release(database, claim, None if blocked else last.failure))
        # Asked afresh, as a commit can succeed although its answer was lost.
        succeeded = self.insist(lambda: jobs.successes(database, claim))
        outcome = {"succeeded": sorted(succeeded), "failure": last.failure, "seconds": time.monotonic() - started}
        log.info("job ended" if last.endings else "job interrupted", extra=about | outcome)
        while blocked and not self.stopping() and not self._storage_works():
            self.make_rounds()
            time.sleep(IDLE_SECONDS)
        self._discard_files(claim, succeeded)

    def _follow(self, claim: Claim, attempt: Attempt) -> Report:
        """Renew the lease until the child's last report, or until the job is not this worker's any more."""
        latest, renewed, curves_due = Report(), time.monotonic(), 0.0
        while not self.stopping():
            latest = attempt.news() or latest
            if latest.endings or latest.failure:
                return latest
            if time.monotonic() - renewed < min(RENEW_SECONDS, self._lease_seconds / 4):
                continue
            curves: dict[str, str] = {}
            if time.monotonic() >= curves_due:
                curves, latest.histories = latest.histories, {}
                curves_due = time.monotonic() + sum(map(len, curves.values())) / CURVE_BYTES_A_SECOND
            with self.tolerating_outage():
                if not jobs.renew(self.store.database, claim, self._lease_seconds, latest.progress, curves):
                    break
            renewed = time.monotonic()
            self.make_rounds()
        return Report()

    def _storage_works(self) -> bool:
        try:
            self.store.files.probe()
        except UnavailableError as error:
            self._warn(error)
            return False
        return True

    def _discard_files(self, claim: Claim, succeeded: set[str]) -> None:
        """Remove what this attempt wrote in vain, and whatever earlier ones left when their workers died."""
        for id in claim.specs:
            for attempt in range(1, claim.attempt + (id not in succeeded)):
                self.store.files.remove(experiment_folder(id, attempt))
