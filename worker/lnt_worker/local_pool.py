"""The worker processes that `lnt serve` starts on its own machine. This module runs in the API process."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Self

from lnt.settings import Settings
from lnt_worker.thread_limits import thread_limits

_GRACE_SECONDS = 10


class LocalPool:
    """Starts worker processes, and replaces any that die."""

    def __init__(self, settings: Settings, size: int) -> None:
        given = settings.model_dump(mode="json", exclude_none=True)
        self._environment = {
            **thread_limits(max(1, (os.cpu_count() or 1) // max(size, 1))),
            **os.environ,
            **{f"LNT_{name.upper()}": str(value) for name, value in given.items()},
        }
        self._size = size
        self._processes: list[subprocess.Popen[bytes]] = []
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        self._processes = [self._start() for _ in range(self._size)]
        self._supervisor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._supervisor.join()
        for process in self._processes:
            _ask_to_stop(process)
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            process.kill()
            process.wait()

    def wake(self) -> None:
        """Tell the workers that a job is waiting. They also poll the database, so a failed write only delays it."""
        for process in self._processes:
            with suppress(OSError, ValueError):
                assert process.stdin
                process.stdin.write(b".")

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps the current folder off the import path, so a user's own files cannot shadow installed modules.
        # In its own session, a worker does not receive Ctrl-C. It stops cleanly when its standard input closes.
        command = [sys.executable, "-P", "-m", "lnt_worker.local_worker"]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, bufsize=0, env=self._environment, start_new_session=True
        )
        assert process.stdin
        os.set_blocking(process.stdin.fileno(), False)
        return process

    def _supervise(self) -> None:
        while not self._closing.wait(1):
            for index, process in enumerate(self._processes):
                if process.poll() is not None:
                    _ask_to_stop(process)
                    self._processes[index] = self._start()


def _ask_to_stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()
