"""One attempt at a job, seen from the worker: the child process, its reports and its limits."""

import multiprocessing
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Self

import psutil
from pydantic import ByteSize

from lnt.settings import Settings
from lnt.store.jobs import Claim, Ending
from lnt_worker import child
from lnt_worker.child import Report

# Forking takes milliseconds where importing torch takes a second, but only Linux does it safely.
_PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
_LISTEN_SECONDS = 0.1


class Attempt:
    """The child lives for as long as the `with` block."""

    def __init__(self, claim: Claim, storage_url: str, settings: Settings) -> None:
        self._claim = claim
        self._settings = settings
        self._most_memory = settings.job_memory or ByteSize(psutil.virtual_memory().total * 3 // 4)
        self._reports, self._sender = socket.socketpair()
        self._unread = bytearray()
        self._process = _PROCESSES.Process(target=child.main, args=(claim, storage_url, self._sender))
        self._started = self._last_moved = time.monotonic()

    def __enter__(self) -> Self:
        with self._sender:
            self._process.start()
        self._reports.settimeout(_LISTEN_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self._reports.close()

    def news(self) -> Report | None:
        """The newest report, or one written on behalf of a child that died or must stop. It waits only a moment."""
        report = self._listen()
        if report and (report.endings or report.failure):
            return report
        with suppress(psutil.NoSuchProcess):
            return self._inspect(psutil.Process(self._process.pid)) or report
        return report

    def _listen(self) -> Report | None:
        # Never a blocking read of a whole report: a child that froze half way through one would freeze its worker.
        try:
            chunk = self._reports.recv(1 << 20)
        except TimeoutError:
            return None
        if not chunk:
            self._process.join()
            return Report(failure=_cause_of_death(self._process.exitcode or 0))
        self._unread += chunk
        if b"\n" not in chunk:
            return None
        *_, newest, self._unread = self._unread.split(b"\n")
        return Report.model_validate_json(newest)

    def _inspect(self, process: psutil.Process) -> Report | None:
        now, most_seconds = time.monotonic(), self._settings.job_seconds
        if process.status() != psutil.STATUS_STOPPED:
            self._last_moved = now
        if now - self._last_moved > self._settings.lease_seconds:
            return Report(failure="its process was suspended")
        if now - self._started > most_seconds:
            return self._over(f"time limit of {most_seconds:g} s; train for less, or raise LNT_JOB_SECONDS")
        if process.memory_info().rss > self._most_memory:
            size = self._most_memory.human_readable(separator=" ")
            return self._over(f"memory limit of {size}; use less data or a smaller model, or raise LNT_JOB_MEMORY")
        return None

    def _over(self, limit: str) -> Report:
        """Another attempt would pass the limit again, so this ends the job."""
        self._process.kill()
        return Report(endings=dict.fromkeys(self._claim.specs, Ending(error=f"stopped at the {limit}")))


def _cause_of_death(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, most likely for lack of memory"
    return f"its process ended with code {exit_code}"
