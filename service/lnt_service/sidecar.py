"""A process beside the API for work on whole tables, which would bloat the API and hold up its requests.

The event loop talks to it over a socket. `ProcessPoolExecutor` would pass each call through two more threads,
which costs a good part of a one-row prediction, and it fails every waiting call when one process dies.
"""

import asyncio
import gc
import multiprocessing
import socket
import traceback
from collections.abc import Callable
from functools import partial
from multiprocessing.reduction import ForkingPickler
from typing import Any, ParamSpec, Self, TypeVar

import psutil

from lnt.errors import InputError, LntError
from lnt_worker.orphans import exit_with_parent

P = ParamSpec("P")
T = TypeVar("T")

_HEADER_BYTES = 8
"""A message opens with its length."""


class Sidecar:
    """Its processes start on first use, and are replaced if one dies. Each runs one call at a time.

    One that a call leaves with over `most_bytes` is replaced too, as it would keep that memory from the workers.
    Calls in a hurry may use `spare` more, so that they never wait behind slow ones.
    """

    def __init__(self, processes: int, spare: int = 0, most_bytes: int | None = None) -> None:
        self._most_bytes = most_bytes
        self._all = [_Process() for _ in range(processes + spare)]
        self._turns = asyncio.Semaphore(processes)
        self._idle: asyncio.LifoQueue[_Process] = asyncio.LifoQueue()
        for process in self._all:
            self._idle.put_nowait(process)

    async def run(self, function: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> T:
        async with self._turns:
            return await self.hurry(function, *arguments, **options)

    async def hurry(self, function: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> T:
        try:
            call = _message(partial(function, *arguments, **options))
        except RecursionError:
            raise InputError("the body's JSON is nested too deeply") from None
        process = await self._idle.get()
        try:
            result, error = await process.exchange(call)
            if self._most_bytes:
                process.stop_if_over(self._most_bytes)
        except (EOFError, ConnectionError):
            raise InputError(
                "the process for this request was killed, most likely for lack of memory; try again, or send less"
            ) from None
        finally:
            self._idle.put_nowait(process)
        if error:
            raise error
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._all:
            process.stop()


class _Process:
    _child: multiprocessing.context.SpawnProcess | None = None

    async def exchange(self, call: bytes) -> Any:
        if not (self._child and self._child.is_alive()):
            await self._start()
        try:
            self._writer.write(call)
            size = int.from_bytes(await self._reader.readexactly(_HEADER_BYTES))
            return ForkingPickler.loads(await self._reader.readexactly(size))
        except BaseException:
            # If this call was cancelled, its answer would go to the next one.
            self.stop()
            raise

    async def _start(self) -> None:
        self.stop()
        ours, theirs = socket.socketpair()
        with theirs:
            self._reader, self._writer = await asyncio.open_connection(sock=ours)
            child = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,))
            child.start()
        self._child = child

    def stop_if_over(self, most_bytes: int) -> None:
        if self._child and psutil.Process(self._child.pid).memory_info().rss > most_bytes:
            self.stop()

    def stop(self) -> None:
        if self._child:
            self._writer.close()
            self._child.kill()
            self._child.join()
            self._child = None


def _message(content: object) -> bytes:
    body = ForkingPickler.dumps(content)
    return len(body).to_bytes(_HEADER_BYTES) + body


def _serve(connection: socket.socket) -> None:
    exit_with_parent()
    # Rows and answers are many small objects, and by default every 700 of them start a search for garbage.
    gc.set_threshold(50_000)
    calls = connection.makefile("rb")
    while header := calls.read(_HEADER_BYTES):
        connection.sendall(_outcome(calls.read(int.from_bytes(header))))


def _outcome(call: bytes) -> bytes:
    try:
        return _message((ForkingPickler.loads(call)(), None))
    except Exception as error:
        if not isinstance(error, LntError):
            error.add_note(f"In the sidecar:\n{traceback.format_exc()}")
        return _message((None, error))
