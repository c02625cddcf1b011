import asyncio
import tempfile

import pytest

from lnt_service.parcels import HELD_BYTES, contents, received


async def receive(chunks, error=None):
    async def stream():
        for chunk in chunks:
            yield chunk
        if error:
            raise error

    async with received(stream()) as parcel:
        return isinstance(parcel, bytes), contents(parcel)


@pytest.fixture(autouse=True)
def no_file_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("size", "held"), [(3, True), (HELD_BYTES, False)])
def test_a_body_arrives_whole_and_is_held_only_if_small(size, held):
    chunks = [letter * size for letter in (b"a", b"b", b"c")]
    assert asyncio.run(receive(chunks)) == (held, b"".join(chunks))


def test_a_body_that_breaks_off_leaves_no_file():
    with pytest.raises(ConnectionError):
        asyncio.run(receive([bytes(HELD_BYTES + 1)], ConnectionError()))
