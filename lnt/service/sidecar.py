"""A process beside the API for work on whole tables, which would bloat the API and hold up its requests."""

import asyncio
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import ParamSpec, Self, TypeVar

from lnt.errors import InputError
from lnt.worker.orphans import exit_with_parent

P = ParamSpec("P")
T = TypeVar("T")


class Sidecar:
    """Its processes start on first use, and are replaced if one dies."""

    def __init__(self, processes: int) -> None:
        self._processes = processes
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._processes, multiprocessing.get_context("spawn"), exit_with_parent)

    async def run(self, function: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> T:
        try:
            future = self._pool.submit(function, *arguments, **options)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            future = self._pool.submit(function, *arguments, **options)
        try:
            return await asyncio.wrap_future(future)
        except BrokenProcessPool:
            raise InputError("the service ran out of memory on this input; send a smaller one") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
