"""The service's plots and reports: drawn in a process of their own, and kept while they cannot change."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from cachetools import LRUCache
from fastapi.concurrency import run_in_threadpool
from markupsafe import Markup
from pydantic_core import to_json

from lnt.report.report import Format, Report
from lnt.report.subjects import Pair, Run, Subject
from lnt.spec.records import History, PlotRecord
from lnt.spec.sweeps import SweepRecord
from lnt.store import Store, experiments, sweeps
from lnt.store.tables import UNFINISHED
from lnt_service import comparing, rankings
from lnt_service.sidecar import Sidecar

T = TypeVar("T")

_CACHED_BYTES = 8 << 20
_PARSED_BYTES = 512 << 10
"""The painter reads any larger document, since as objects it takes several times its size."""


@dataclass(frozen=True)
class Source:
    """Something to report on, as it stands. Making one asks the database, so what was deleted is never served."""

    route: str
    state: str
    """Changes whenever its plots do."""
    settled: bool
    """Whether what is drawn is worth keeping."""
    shape: type[Subject]
    read: Callable[[], Awaitable[bytes]]


class Gallery:
    def __init__(self, store: Store, painter: Sidecar) -> None:
        self._store, self._painter = store, painter
        self._turn = asyncio.Lock()
        self._cache: LRUCache[tuple[str, str, str], bytes] = LRUCache(_CACHED_BYTES, getsizeof=len)

    async def experiment(self, id: str) -> Source:
        now = await run_in_threadpool(experiments.progress, self._store, id)
        read = partial(run_in_threadpool, experiments.run_json, self._store, id)
        return Source(f"/experiments/{id}", f"{now.status}-{now.progress:.6f}", now.status not in UNFINISHED, Run, read)

    async def comparison(self, id: str, other: str) -> Source:
        async def read() -> bytes:
            comparison = await comparing.compare(self._store, self._painter, id, other)
            curves = [await run_in_threadpool(experiments.history_json, self._store, own) for own in (id, other)]
            return to_json(
                {"comparison": comparison, "histories": [History.model_validate_json(own).epochs for own in curves]}
            )

        first, second = await self.experiment(id), await self.experiment(other)
        state, settled = f"{first.state}-{second.state}", first.settled and second.settled
        return Source(f"{first.route}/compare/{other}", state, settled, Pair, read)

    async def sweep(self, id: str) -> Source:
        counts = (await run_in_threadpool(sweeps.get, self._store, id, 0)).counts
        read = partial(self._painter.run, rankings.document, self._store, id)
        return Source(f"/sweeps/{id}", "-".join(str(count) for _, count in counts), True, SweepRecord, read)

    async def plots(self, source: Source) -> list[PlotRecord]:
        return await self._told(source, partial(_plots, source.route))

    async def fragment(self, source: Source) -> Markup:
        """It draws nothing: the browser asks for each image."""
        return await self._told(source, partial(_fragment, source.route, source.state))

    async def image(self, source: Source, name: str, format: Format) -> bytes:
        return await self._painted(source, f"plots/{name}.{format}", partial(_image, name, format))

    async def page(self, source: Source) -> bytes:
        return await self._painted(source, "report.html", _page)

    async def _document(self, source: Source) -> bytes:
        return await self._kept(source, "document", source.read)

    async def _told(self, source: Source, tell: Callable[[type[Subject], bytes], T]) -> T:
        if len(document := await self._document(source)) > _PARSED_BYTES:
            return await self._painter.run(tell, source.shape, document)
        return await run_in_threadpool(tell, source.shape, document)

    async def _painted(self, source: Source, what: str, paint: Callable[[type[Subject], bytes], bytes]) -> bytes:
        async def make() -> bytes:
            return await self._painter.run(paint, source.shape, await self._document(source))

        if kept := self._cache.get((source.route, source.state, what)):
            return kept
        # Those that wait here hold no copy of the document, and find what an earlier request has drawn.
        async with self._turn:
            return await self._kept(source, what, make)

    async def _kept(self, source: Source, what: str, make: Callable[[], Awaitable[bytes]]) -> bytes:
        if (content := self._cache.get(key := (source.route, source.state, what))) is None:
            content = await make()
            if source.settled and len(content) <= _CACHED_BYTES:
                self._cache[key] = content
        return content


def _report(shape: type[Subject], document: bytes) -> Report:
    return Report(shape.model_validate_json(document))


def _plots(route: str, shape: type[Subject], document: bytes) -> list[PlotRecord]:
    return [
        PlotRecord(name=name, **vars(plot), **{own: f"{route}/plots/{name}.{own}" for own in ("svg", "png")})
        for name, plot in _report(shape, document).plots.items()
    ]


def _fragment(route: str, state: str, shape: type[Subject], document: bytes) -> Markup:
    return _report(shape, document).fragment(lambda name: f"{route}/plots/{name}.svg?state={state}")


def _image(name: str, format: Format, shape: type[Subject], document: bytes) -> bytes:
    return _report(shape, document).plot(name).encoded(format)


def _page(shape: type[Subject], document: bytes) -> bytes:
    return _report(shape, document).html().encode()
