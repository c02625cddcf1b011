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
from pydantic_core import to_json

from lnt.settings import Settings
from lnt.store.jobs import Claim, Completion
from lnt_worker import training_process
from lnt_worker.training_process import ChildMessage

# Forking takes milliseconds where importing torch takes a second, but forking is safe only on Linux.
CAN_FORK = sys.platform == "linux"
_LISTEN_SECONDS = 0.1


class Child:
    """A training process, which waits to be sent its job."""

    def __init__(self, storage_url: str) -> None:
        self.socket, theirs = socket.socketpair()
        context = multiprocessing.get_context("fork") if CAN_FORK else multiprocessing.get_context("spawn")
        self.process = context.Process(target=training_process.main, args=(storage_url, theirs))
        with theirs:
            self.process.start()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.process.close()
        self.socket.close()


class Children:
    """Where a child cannot be forked, the next one is started ahead of its job, so that no job waits for imports."""

    def __init__(self, storage_url: str) -> None:
        self._storage_url = storage_url
        self._next: Child | None = None

    def prepare(self) -> None:
        if self._next and not self._next.process.is_alive():
            self.close()
        if not CAN_FORK and not self._next:
            self._next = Child(self._storage_url)

    def take(self) -> Child:
        self.prepare()
        child, self._next = self._next or Child(self._storage_url), None
        self.prepare()
        return child

    def close(self) -> None:
        if self._next:
            self._next.close()
            self._next = None


class Attempt:
    """The child gets the job on entering the `with` block, and is killed on leaving it."""

    def __init__(self, claim: Claim, child: Child, settings: Settings) -> None:
        self._claim = claim
        self._settings = settings
        self._max_memory = settings.job_memory or ByteSize(psutil.virtual_memory().total * 3 // 4)
        self._child, self._process, self._receiver = child, child.process, child.socket
        self._unread = bytearray()
        self._started = self._last_seen_running = time.monotonic()

    def __enter__(self) -> Self:
        self._receiver.settimeout(self._settings.lease_seconds)
        try:
            self._receiver.sendall(to_json(self._claim) + b"\n")
        except OSError:
            self._process.kill()  # It is dead or frozen. `poll` reports that.
        self._receiver.settimeout(_LISTEN_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self._child.close()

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
        except ConnectionResetError:  # The child died before it had read its job.
            chunk = b""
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
            return self._stop_at_limit(f"time limit of {max_seconds:g} s; give it less work, or raise LNT_JOB_SECONDS")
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
