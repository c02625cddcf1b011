"""Child processes that do the API's heavy work, so that the API keeps answering other requests meanwhile.

`ProcessPoolExecutor` does not suit: it cannot stop one call, all of its calls fail when one process dies, and its two
threads add more delay than a small prediction takes.
"""

import asyncio
import os
import pickle
import socket
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import ParamSpec, Self, TypeVar

import psutil

from lnt.errors import InputError, UnavailableError
from lnt_service import pool_process
from lnt_service.fork_server import ForkServer
from lnt_service.pool_process import LENGTH

P = ParamSpec("P")
T = TypeVar("T")

_GRACE_SECONDS = 0.5
"""How long a cancelled call may still run. If it ends in time, its process is kept, with all that it has cached."""


class KilledError(UnavailableError):
    """A pool process died during a call."""


class ProcessPool:
    """Up to `size` processes. Each starts when it is first needed, runs one call at a time, and is replaced if it dies.

    A new process first calls `warm_up`, and meanwhile calls go to the others. Python seldom returns memory to the
    system, so a process that a call leaves above `max_bytes` is replaced too. `environment` has defaults for the
    processes' environment variables, and a positive `niceness` lowers their priority. With a `fork_server` the
    processes are forked, and the system lists them under `name`.
    """

    def __init__(
        self,
        size: int,
        max_bytes: int | None = None,
        warm_up: Callable[[], object] = int,
        environment: Mapping[str, str] | None = None,
        niceness: int = 0,
        fork_server: ForkServer | None = None,
        name: str = "pool",
    ) -> None:
        self._max_bytes, self._warm_up = max_bytes, warm_up
        self._processes = [_Process(environment or {}, niceness, fork_server, name) for _ in range(size)]
        self._stopped = list(self._processes)
        # The process that was used last is used next, because its caches are the most likely to be warm.
        self._idle: asyncio.LifoQueue[_Process] = asyncio.LifoQueue()
        self._waiting = 0
        self._starting: asyncio.Task[None] | None = None
        self._calls: set[asyncio.Task[bytes]] = set()
        self._slow_calls = asyncio.Semaphore(max(size - 1, 1))

    async def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a module-level function in a child process. Raises a KilledError if that process dies meanwhile.

        Cancelling this drops the call if it is waiting, and soon kills its process if it is running.
        """
        process = await self._take()
        call = asyncio.create_task(self._call(process, partial(function, *args, **kwargs)))
        self._calls.add(call)
        call.add_done_callback(self._forget)
        try:
            outcome = await asyncio.shield(call)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, call.cancel)
            raise
        result: T
        result, error = pickle.loads(outcome)  # noqa: S301  (Only our own child writes to this socket.)
        if error:
            raise error
        return result

    async def run_slow(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `run`, for work on whole tables. Such calls leave one process free, so that quick ones do not wait."""
        async with self._slow_calls:
            return await self.run(function, *args, **kwargs)

    async def _take(self) -> "_Process":
        self._waiting += 1
        try:
            self._start_one_if_needed()
            return await self._idle.get()
        finally:
            self._waiting -= 1

    async def _call(self, process: "_Process", call: Callable[[], object]) -> bytes:
        try:
            return await process.run(call)
        finally:
            if self._max_bytes and process.memory() > self._max_bytes:
                process.stop()
            (self._idle.put_nowait if process.is_started else self._stopped.append)(process)
            self._start_one_if_needed()

    def _forget(self, call: asyncio.Task[bytes]) -> None:
        self._calls.remove(call)
        if not call.cancelled():
            call.exception()  # Otherwise asyncio logs the error of a call that nobody waits for any more.

    def _start_one_if_needed(self) -> None:
        """Processes start one at a time, so that a short burst of calls does not start them all."""
        if self._waiting > self._idle.qsize() and self._stopped and not self._starting:
            self._starting = asyncio.create_task(self._start(self._stopped.pop()))

    async def _start(self, process: "_Process") -> None:
        # After a failure the next call starts the process again, and so its caller gets the error.
        with suppress(KilledError):
            await process.run(self._warm_up)
        self._starting = None
        self._idle.put_nowait(process)
        self._start_one_if_needed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting = 0
        for task in filter(None, [self._starting, *self._calls]):
            task.cancel()
        for process in self._processes:
            process.stop()


class _Process:
    def __init__(
        self, environment: Mapping[str, str], niceness: int, fork_server: ForkServer | None, name: str
    ) -> None:
        self._fork_server, self._name = fork_server, name
        self._environment, self._niceness = environment, niceness
        self._child: psutil.Process | None = None
        self._sockets = ExitStack()

    @property
    def is_started(self) -> bool:
        return self._child is not None

    async def run(self, call: Callable[[], object]) -> bytes:
        try:
            message = pickle.dumps(call)
        except RecursionError:
            # JSON can be nested more deeply than pickle is able to follow.
            raise InputError("the body's JSON is nested too deeply") from None
        try:
            if self._child and not self._writer.is_closing():
                try:
                    return await self._exchange(message)
                except (asyncio.IncompleteReadError, ConnectionError):
                    # A process that was killed while idle has not begun the call, so a new one can safely take it.
                    if self._has_begun():
                        raise
            await self._start()
            return await self._exchange(message)
        except (asyncio.IncompleteReadError, OSError, psutil.Error) as error:
            self.stop()
            summary = "the process for this request was killed, most likely for lack of memory"
            raise KilledError(summary, str(error)) from None
        except asyncio.CancelledError:
            self.stop()
            raise

    async def _exchange(self, message: bytes) -> bytes:
        self._writer.writelines([LENGTH.pack(len(message)), message])
        outcome = await self._reader.readexactly(*LENGTH.unpack(await self._reader.readexactly(LENGTH.size)))
        self._has_begun()  # This takes the call's byte away.
        return outcome

    def _has_begun(self) -> bool:
        """Whether the process has begun a call since this was last asked."""
        with suppress(BlockingIOError):
            return bool(self._receipts.recv(1, socket.MSG_DONTWAIT))
        return False

    async def _start(self) -> None:
        self.stop()
        (calls, its_calls), (self._receipts, its_receipts) = socket.socketpair(), socket.socketpair()
        self._sockets.enter_context(self._receipts)
        with its_calls, its_receipts:
            self._reader, self._writer = await asyncio.open_connection(sock=calls, limit=1 << 20)
            self._sockets.callback(self._writer.transport.abort)
            descriptors = [its_calls.fileno(), its_receipts.fileno()]
            if not (self._fork_server and self._fork_server.fork(self._name, self._environment, descriptors)):
                # -P keeps the current folder off the import path. In a process group of its own, it gets no Ctrl-C.
                self._child = psutil.Popen(
                    [sys.executable, "-P", "-m", pool_process.__name__, *map(str, descriptors)],
                    pass_fds=descriptors,
                    env={**self._environment, **os.environ},
                    process_group=0,
                )
        self._child = self._child or psutil.Process(*LENGTH.unpack(await self._reader.readexactly(LENGTH.size)))
        self._child.nice(min(self._child.nice() + self._niceness, 19))

    def memory(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return self._child.memory_info().rss if self._child else 0
        return 0

    def stop(self) -> None:
        if self._child:
            with suppress(psutil.NoSuchProcess):
                self._child.kill()
            if isinstance(self._child, psutil.Popen):  # The fork server waits for its own children.
                self._child.wait()
            self._child = None
        self._sockets.close()
