import asyncio
from multiprocessing.reduction import ForkingPickler

from lnt.spec.sweeps import SweepRequest
from lnt_service import gallery
from lnt_service.sidework.variants import submit_sweep
from tests.support import QUICK, opened_store


class Painter:
    """Does a sidecar's work in this process, and counts the calls."""

    calls = 0

    async def run(self, *call):
        self.calls += 1
        function, *arguments = ForkingPickler.loads(ForkingPickler.dumps(call))
        return function(*arguments)


def test_a_sweep_is_read_by_the_painter_which_also_writes_the_page_of_a_large_one(tmp_path, monkeypatch):
    async def page():
        return await shown.fragment(await shown.sweep(id))

    with opened_store(home=tmp_path) as store:
        id = submit_sweep(store, SweepRequest(base=QUICK, grid={"seeds": [[0], [1]]})).id
        shown = gallery.Gallery(store, painter := Painter())
        small = asyncio.run(page())
        assert painter.calls == 1
        monkeypatch.setattr(gallery, "_PARSED_BYTES", 0)
        assert (asyncio.run(page()), painter.calls) == (small, 2)
