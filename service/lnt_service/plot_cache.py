"""The service's plots and reports. They are drawn in a process pool, and cached once training has ended."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from anyio import to_thread
from cachetools import LRUCache
from markupsafe import Markup
from pydantic_core import to_json

from lnt.report.documents import ComparisonDocuments, Documents, ExperimentDocuments
from lnt.report.report import Format, Report
from lnt.spec.records import History, PlotRecord
from lnt.spec.sweeps import SweepRecord
from lnt.store import Store, experiments, sweeps
from lnt.store.tables import UNFINISHED
from lnt_service.comparison import compare
from lnt_service.process_pool import ProcessPool

_CACHE_BYTES = 8 << 20


@dataclass(frozen=True)
class PlotSource:
    """An experiment, a comparison or a sweep to draw plots of.

    Each request makes its source from the database, so the cached plots of a deleted experiment are never served.
    """

    route: str
    version: str
    """This changes whenever the plots do."""
    cacheable: bool
    document_type: type[Documents]
    read_document: Callable[[], Awaitable[bytes]]


class PlotCache:
    def __init__(self, store: Store, pool: ProcessPool) -> None:
        self._store = store
        self._pool = pool
        self._drawing = asyncio.Lock()
        self._cache: LRUCache[tuple[str, str, str], bytes] = LRUCache(_CACHE_BYTES, getsizeof=len)

    async def experiment(self, id: str) -> PlotSource:
        now = await to_thread.run_sync(experiments.progress, self._store, id)
        read = partial(to_thread.run_sync, experiments.run_json, self._store, id)
        changes = await to_thread.run_sync(partial(experiments.decision_changes, self._store, id=id))
        version = f"{now.status}-{now.progress:.6f}-{changes}"
        return PlotSource(f"/experiments/{id}", version, now.status not in UNFINISHED, ExperimentDocuments, read)

    async def comparison(self, id: str, other: str) -> PlotSource:
        first, second = await self.experiment(id), await self.experiment(other)
        read = partial(self._pool.run, _comparison_json, self._store, id, other)
        version, cacheable = f"{first.version}-{second.version}", first.cacheable and second.cacheable
        return PlotSource(f"{first.route}/compare/{other}", version, cacheable, ComparisonDocuments, read)

    async def sweep(self, id: str) -> PlotSource:
        counts = (await to_thread.run_sync(sweeps.get, self._store, id, 0)).counts
        read = partial(to_thread.run_sync, lambda: to_json(sweeps.get(self._store, id)))
        changes = await to_thread.run_sync(partial(experiments.decision_changes, self._store, sweep=id))
        version = "-".join(map(str, [*vars(counts).values(), changes]))
        return PlotSource(f"/sweeps/{id}", version, True, SweepRecord, read)

    async def plots(self, source: PlotSource) -> list[PlotRecord]:
        return await to_thread.run_sync(_list_plots, source, await self._document(source))

    async def html_fragment(self, source: PlotSource) -> Markup:
        """The results section of a web page. Nothing is drawn for it, because the browser asks for each image."""
        return await to_thread.run_sync(_html_fragment, source, await self._document(source))

    async def image(self, source: PlotSource, name: str, format: Format) -> bytes:
        return await self._draw(source, f"plots/{name}.{format}", partial(_draw_image, name, format))

    async def html_report(self, source: PlotSource) -> bytes:
        return await self._draw(source, "report.html", _draw_report)

    async def _document(self, source: PlotSource) -> bytes:
        return await self._cached(source, "document", source.read_document)

    async def _draw(self, source: PlotSource, name: str, draw: Callable[[type[Documents], bytes], bytes]) -> bytes:
        async def create() -> bytes:
            return await self._pool.run(draw, source.document_type, await self._document(source))

        if content := self._cache.get((source.route, source.version, name)):
            return content
        # The lock makes several requests for one plot draw it once: the later ones find it in the cache.
        async with self._drawing:
            return await self._cached(source, name, create)

    async def _cached(self, source: PlotSource, name: str, create: Callable[[], Awaitable[bytes]]) -> bytes:
        key = (source.route, source.version, name)
        if (content := self._cache.get(key)) is None:
            content = await create()
            if source.cacheable and len(content) <= _CACHE_BYTES:
                self._cache[key] = content
        return content


def _comparison_json(store: Store, id: str, other: str) -> bytes:
    histories = [History.model_validate_json(experiments.history_json(store, each)).epochs for each in (id, other)]
    return to_json({"comparison": compare(store, id, other), "histories": histories})


def _report(document_type: type[Documents], document: bytes) -> Report:
    return Report(document_type.model_validate_json(document))


def _list_plots(source: PlotSource, document: bytes) -> list[PlotRecord]:
    folder = f"{source.route}/plots"
    return [
        PlotRecord(name=name, **vars(plot), svg=f"{folder}/{name}.svg", png=f"{folder}/{name}.png")
        for name, plot in _report(source.document_type, document).plots.items()
    ]


def _html_fragment(source: PlotSource, document: bytes) -> Markup:
    report = _report(source.document_type, document)
    return report.fragment(lambda name: f"{source.route}/plots/{name}.svg?state={source.version}")


def _draw_image(name: str, format: Format, document_type: type[Documents], document: bytes) -> bytes:
    return _report(document_type, document).plot(name).encoded(format)


def _draw_report(document_type: type[Documents], document: bytes) -> bytes:
    return _report(document_type, document).html().encode()
