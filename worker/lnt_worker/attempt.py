"""One attempt at a job: starting the training process, reading its messages, and enforcing time and memory limits."""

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
from lnt.store.jobs import Claim, Completion
from lnt_worker import training_process
from lnt_worker.training_process import ChildMessage

# Forking takes milliseconds where importing torch takes a second, but forking is safe only on Linux.
_PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
_LISTEN_SECONDS = 0.1


class Attempt:
    """The training process starts on entering the `with` block, and is killed on leaving it."""

    def __init__(self, claim: Claim, storage_url: str, settings: Settings) -> None:
        self._claim = claim
        self._settings = settings
        self._max_memory = settings.job_memory or ByteSize(psutil.virtual_memory().total * 3 // 4)
        self._receiver, self._sender = socket.socketpair()
        self._unread = bytearray()
        self._process = _PROCESSES.Process(target=training_process.main, args=(claim, storage_url, self._sender))
        self._started = self._last_seen_running = time.monotonic()

    def __enter__(self) -> Self:
        with self._sender:
            self._process.start()
        self._receiver.settimeout(_LISTEN_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self._receiver.close()

    def poll(self) -> ChildMessage | None:
        """The child's newest message, if one arrives in a moment. If it died or passed a limit, the message says so."""
        message = self._receive()
        if message and (message.completions or message.failure):
            return message
        with suppress(psutil.NoSuchProcess):
            return self._check_limits(psutil.Process(self._process.pid)) or message
        return message

    def _receive(self) -> ChildMessage | None:
        # Waiting for a whole message would block the worker if the child froze half way through sending it.
        try:
            chunk = self._receiver.recv(1 << 20)
        except TimeoutError:
            return None
        if not chunk:
            self._process.join()
            return ChildMessage(failure=_cause_of_death(self._process.exitcode or 0))
        self._unread += chunk
        if b"\n" not in chunk:
            return None
        *_, newest, self._unread = self._unread.split(b"\n")
        return ChildMessage.model_validate_json(newest)

    def _check_limits(self, process: psutil.Process) -> ChildMessage | None:
        now, max_seconds = time.monotonic(), self._settings.job_seconds
        if process.status() != psutil.STATUS_STOPPED:
            self._last_seen_running = now
        if now - self._last_seen_running > self._settings.lease_seconds:
            return ChildMessage(failure="its process was suspended")
        if now - self._started > max_seconds:
            return self._stop_at_limit(f"time limit of {max_seconds:g} s; train for less, or raise LNT_JOB_SECONDS")
        if process.memory_info().rss > self._max_memory:
            size = self._max_memory.human_readable(separator=" ")
            return self._stop_at_limit(
                f"memory limit of {size}; use less data or a smaller model, or raise LNT_JOB_MEMORY"
            )
        return None

    def _stop_at_limit(self, limit: str) -> ChildMessage:
        """Fail the job's experiments without a retry, since another attempt would pass the limit again."""
        self._process.kill()
        return ChildMessage(completions=dict.fromkeys(self._claim.specs, Completion(error=f"stopped at the {limit}")))


def _cause_of_death(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, most likely for lack of memory"
    return f"its process ended with code {exit_code}"
