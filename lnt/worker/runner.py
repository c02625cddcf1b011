"""A worker: it takes one job at a time, and sees it through."""

import logging
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from lnt.settings import Settings
from lnt.store import Store, jobs, workers
from lnt.store.files import experiment_folder
from lnt.store.jobs import Claim
from lnt.store.tables import new_id
from lnt.worker import child
from lnt.worker.child import Report

RENEW_SECONDS = 0.5
"""Also how soon a worker notices that its job was cancelled."""

# Forking takes milliseconds where importing torch takes a second, but only Linux does it safely.
_PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")

log = logging.getLogger(__name__)


class Worker:
    """It has no threads, so that it can fork. `stopping` says when to hand the current job back."""

    def __init__(self, settings: Settings, stopping: Callable[[], bool]) -> None:
        self.store = Store.open(settings)
        self._lease_seconds = settings.lease_seconds
        self._stopping = stopping
        self._id = new_id()
        self._next_round = 0.0

    def make_rounds(self) -> None:
        """A few times in each lease: show that this worker is alive, and requeue the jobs of any that is not."""
        if time.monotonic() >= self._next_round:
            workers.announce(self.store.database, self._id, self._lease_seconds)
            jobs.requeue_expired(self.store.database)
            self._next_round = time.monotonic() + self._lease_seconds / 5

    def leave(self) -> None:
        workers.announce(self.store.database, self._id, 0)
        self.store.database.close()

    def run_next_job(self) -> bool:
        """Returns whether there was one."""
        claim = jobs.claim(self.store.database, self._lease_seconds)
        if claim is None:
            return False
        log.info("job %s started, attempt %s", claim.job, claim.attempt)
        with self._child(claim) as (process, reports):
            last = self._follow(claim, process, reports)
            # Committing comes before waiting for the child to go, as someone may be waiting for the result.
            kept = jobs.finish(self.store.database, claim, last.endings) if last.endings else set()
        if not last.endings:
            jobs.release(self.store.database, claim, last.failure)
        for id in claim.specs.keys() - kept:
            self.store.files.remove(experiment_folder(id, claim.attempt))
        log.info("job %s %s", claim.job, "finished" if kept else f"stopped: {last.failure or 'as asked'}")
        return True

    @contextmanager
    def _child(self, claim: Claim) -> Iterator[tuple[BaseProcess, Connection]]:
        reports, sender = _PROCESSES.Pipe(duplex=False)
        process = _PROCESSES.Process(target=child.main, args=(claim, self.store.files.url, sender))
        with reports:
            with sender:
                process.start()
            try:
                yield process, reports
            finally:
                process.kill()
                process.join()

    def _follow(self, claim: Claim, process: BaseProcess, reports: Connection) -> Report:
        """Renew the lease until the child's last report, or until the job is not this worker's any more."""
        latest, renewed = Report(), time.monotonic()
        while not self._stopping():
            if reports.poll(child.REPORT_SECONDS):
                try:
                    latest = Report.model_validate_json(reports.recv_bytes())
                except (EOFError, OSError):
                    process.join()
                    return Report(failure=_cause_of_death(process.exitcode or 0))
                if latest.endings or latest.failure:
                    return latest
            if time.monotonic() - renewed >= min(RENEW_SECONDS, self._lease_seconds / 4):
                if not jobs.renew(self.store.database, claim, self._lease_seconds, latest.progress, latest.histories):
                    break
                renewed = time.monotonic()
                self.make_rounds()
        return Report()


def _cause_of_death(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, most likely for lack of memory"
    return f"its process ended with code {exit_code}"
