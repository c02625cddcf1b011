"""Child processes that do the API's heavy work, so that the API keeps answering other requests meanwhile.

When one process of a `ProcessPoolExecutor` dies, all of that executor's calls fail. So each process here has an
executor to itself, and a process that is killed takes only its own call with it.
"""

import asyncio
import gc
import multiprocessing
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from typing import ParamSpec, Self, TypeVar

import psutil

from lnt.errors import InputError, UnavailableError
from lnt_worker.child_lifetime import exit_with_parent

P = ParamSpec("P")
T = TypeVar("T")


class ProcessPool:
    """Up to `size` processes. Each starts when it is first needed, runs one call at a time, and is replaced if it dies.

    Python seldom returns memory to the system, so a process that a call leaves above `max_bytes` is replaced too.
    """

    def __init__(self, size: int, max_bytes: int | None = None) -> None:
        self._processes = [_Process(max_bytes) for _ in range(size)]
        self._slow_calls = asyncio.Semaphore(max(size - 1, 1))
        # The process that was used last is used next, because its caches are the most likely to be warm.
        self._idle: asyncio.LifoQueue[_Process] = asyncio.LifoQueue()
        for process in self._processes:
            self._idle.put_nowait(process)

    async def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a module-level function in a child process. Raises an UnavailableError if that process is killed."""
        process = await self._idle.get()
        try:
            return await process.run(partial(function, *args, **kwargs))
        except RecursionError:
            # JSON can be nested more deeply than pickle is able to follow.
            raise InputError("the body's JSON is nested too deeply") from None
        finally:
            self._idle.put_nowait(process)

    async def run_slow(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `run`, for work on whole tables. Such calls leave one process free, so that quick ones do not wait."""
        async with self._slow_calls:
            return await self.run(function, *args, **kwargs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.stop()


class _Process:
    def __init__(self, max_bytes: int | None) -> None:
        self._max_bytes = max_bytes
        self._executor: ProcessPoolExecutor | None = None

    async def run(self, call: Callable[[], T]) -> T:
        try:
            if not await self._responds():
                self._start()
            return await asyncio.get_running_loop().run_in_executor(self._executor, call)
        except BrokenProcessPool as error:
            self.stop()
            summary = "the process for this request was killed, most likely for lack of memory"
            raise UnavailableError(summary, str(error)) from None
        except asyncio.CancelledError:
            self.stop()  # Otherwise the next call would wait for the abandoned one to finish.
            raise
        finally:
            if self._is_too_large():
                self.stop()

    async def _responds(self) -> bool:
        """A process that was killed a moment ago can still look alive, so it is sent a call that does nothing."""
        if self._executor:
            with suppress(BrokenProcessPool):
                await asyncio.wrap_future(self._executor.submit(int))
                return True
        return False

    def _start(self) -> None:
        self.stop()
        executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_set_up_child)
        executor.submit(int)  # The executor starts its process at the first call.
        # Before Python 3.14, an executor has no public way to kill its process.
        (self._child,) = executor._processes.values()
        # While this end of the pipe is open, the executor waits for ever if its process dies while sending a result.
        executor._result_queue._writer.close()  # type: ignore[attr-defined]
        self._executor = executor

    def _is_too_large(self) -> bool:
        if self._max_bytes and self._executor:
            with suppress(psutil.NoSuchProcess):
                return psutil.Process(self._child.pid).memory_info().rss > self._max_bytes
        return False

    def stop(self) -> None:
        if self._executor:
            self._child.kill()
            self._executor.shutdown()
            self._executor = None


def _set_up_child() -> None:
    exit_with_parent()
    # Rows and predictions are many small objects, and by default every 700 new objects start a garbage collection.
    gc.set_threshold(50_000)
