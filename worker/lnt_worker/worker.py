"""The worker's loop: claim a job, renew its lease while it runs, and store the result, retrying through outages."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

from lnt.errors import UnavailableError
from lnt.settings import Settings
from lnt.store import Store, cleanup, jobs, scratch, workers
from lnt.store.files import batch_input_folder
from lnt.store.jobs import Claim
from lnt.store.tables import new_id
from lnt_worker import training_process
from lnt_worker.attempt import Attempt, Children
from lnt_worker.gpus import count_gpus
from lnt_worker.training_process import ChildMessage, storage_error

RENEW_SECONDS = 0.5
"""The interval between lease renewals, which is also how soon a worker notices that its job was cancelled."""
IDLE_SECONDS = 0.5
HISTORY_BYTES_PER_SECOND = 500_000
"""Each write replaces the whole training history, so a long history is written less often."""

T = TypeVar("T")

log = logging.getLogger(__name__)


class Worker:
    """A worker starts no threads, so that it can fork safely. Once `stopping()` is true, it requeues its job."""

    def __init__(self, settings: Settings, stopping: Callable[[], bool]) -> None:
        self.store = Store.open(settings)
        self.stopping = stopping
        self.id = new_id()
        self._settings = settings
        self._lease_seconds = settings.lease_seconds
        self._next_heartbeat = 0.0
        self._next_warning = 0.0
        self._children = Children(self.store.files.url)
        self.gpus = count_gpus()

    def __enter__(self) -> Self:
        self._children.prepare()
        training_process.preload()
        log.info("worker started", extra={"worker": self.id})
        return self

    def __exit__(self, *_: object) -> None:
        self._children.close()
        with self.tolerating_outage():
            workers.heartbeat(self.store.database, self.id, seconds=0)
        self.store.database.close()
        log.info("worker stopped", extra={"worker": self.id})

    def run_next_job(self) -> bool:
        """Run the next job, and return whether there was one."""
        self.heartbeat()
        with self.tolerating_outage():
            if claim := jobs.claim(self.store.database, self._lease_seconds, self.gpus):
                self._run(claim)
                return True
        return False

    def heartbeat(self, running_job: int | None = None) -> None:
        """Mark this worker as alive and requeue jobs with expired leases. Acts at most five times per lease period."""
        if time.monotonic() >= self._next_heartbeat:
            self._postpone_heartbeat()
            with self.tolerating_outage():
                workers.heartbeat(self.store.database, self.id, self._lease_seconds, self.gpus)
                if requeued := jobs.requeue_expired(self.store.database, except_job=running_job):
                    log.warning("requeued jobs whose leases had expired", extra={"jobs": requeued})

    @contextmanager
    def tolerating_outage(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            # Leases expire during a database outage. Give other workers time to renew theirs before requeuing any.
            self._postpone_heartbeat()
            self._warn(error)

    def _postpone_heartbeat(self) -> None:
        self._next_heartbeat = time.monotonic() + self._lease_seconds / 5

    def _warn(self, error: UnavailableError) -> None:
        if time.monotonic() >= self._next_warning:
            log.warning(error.summary, extra={"worker": self.id, "cause": str(error)})
            self._next_warning = time.monotonic() + 5

    def retry_through_outage(self, action: Callable[[], T]) -> T:
        """Repeat an action until it succeeds. A worker that is stopping tries once more, and lets the error rise."""
        while not self.stopping():
            with self.tolerating_outage():
                return action()
            time.sleep(RENEW_SECONDS)
        return action()

    def _run(self, claim: Claim) -> None:
        database, started = self.store.database, time.monotonic()
        log_fields = {
            "worker": self.id,
            "job": claim.job,
            "attempt": claim.attempt,
            claim.table.name: list(claim.specs),
        }
        log.info("job started", extra=log_fields)
        with Attempt(claim, self._children.take(), self._settings) as attempt:
            final = self._supervise(claim, attempt)
            # Commit before waiting for the child to exit, since a user may be waiting for the result.
            if completions := final.completions:
                self.retry_through_outage(lambda: jobs.finish(database, claim, completions))
        # While the storage is down or full every job would fail, so that does not count as a failure of this job.
        failure = final.failure if final.needs_storage is None else None
        if not final.completions:
            self.retry_through_outage(lambda: jobs.release(database, claim, failure))
        # Read this from the database, because a commit that raised a connection error may still have succeeded.
        succeeded = self.retry_through_outage(lambda: jobs.succeeded_members(database, claim))
        outcome = {"succeeded": sorted(succeeded), "failure": final.failure, "seconds": time.monotonic() - started}
        log.info("job ended" if final.completions else "job interrupted", extra=log_fields | outcome)
        self._discard_files(claim, succeeded)
        if final.needs_storage is not None:
            self._wait_for_storage(claim.job, final.needs_storage)

    def _supervise(self, claim: Claim, attempt: Attempt) -> ChildMessage:
        """Renew the lease until the child sends its last message, and return that message.

        The message is empty if this worker loses the job or is told to stop.
        """
        latest, renewed, curves_due = ChildMessage(), time.monotonic(), 0.0
        while not self.stopping():
            latest = attempt.poll() or latest
            if latest.completions or latest.failure:
                return latest
            if time.monotonic() - renewed < min(RENEW_SECONDS, self._lease_seconds / 4):
                continue
            curves: dict[str, str] = {}
            if time.monotonic() >= curves_due:
                curves, latest.histories = latest.histories, {}
                curves_due = time.monotonic() + sum(map(len, curves.values())) / HISTORY_BYTES_PER_SECOND
            with self.tolerating_outage():
                if not jobs.renew(self.store.database, claim, self._lease_seconds, latest.progress, curves):
                    break
            renewed = time.monotonic()
            self.heartbeat(claim.job)
        return ChildMessage()

    def _wait_for_storage(self, job: int, size: int) -> None:
        """Take no work until the storage has room for this job's files, or the job has ended some other way."""
        while not self.stopping() and (error := storage_error(self.store.files, size)):
            self._warn(error)
            self.heartbeat()
            with self.tolerating_outage():
                if not jobs.is_unfinished(self.store.database, job):
                    return
            time.sleep(IDLE_SECONDS)

    def _discard_files(self, claim: Claim, succeeded: set[str]) -> None:
        """Remove the files of earlier attempts, and this attempt's files for members that did not succeed."""
        folders = [
            claim.folder(id, attempt)
            for id in claim.specs
            for attempt in range(1, claim.attempt if id in succeeded else claim.attempt + 1)
        ]
        if folders:
            # A write that timed out may still arrive, so the folders are removed again later.
            with self.tolerating_outage(), self.store.database.write() as connection:
                cleanup.schedule(connection, folders)
        if claim.is_batch and not jobs.is_unfinished(self.store.database, claim.job):
            folders += map(batch_input_folder, claim.specs)
        if folders:
            cleanup.remove_now(self.store, folders)
            scratch.remove_abandoned()
