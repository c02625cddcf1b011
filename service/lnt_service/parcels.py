"""Bytes on their way between the API and a sidecar. Many of them go by file, so the API never holds them all."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO, TypeAlias

Parcel: TypeAlias = bytes | Path

HELD_BYTES = 256 << 10


@asynccontextmanager
async def received(chunks: AsyncIterator[bytes]) -> AsyncIterator[Parcel]:
    """A parcel that lasts as long as the block."""
    head = b""
    async for chunk in chunks:
        head += chunk
        if len(head) > HELD_BYTES:
            break
    else:
        yield head
        return
    with _new_file() as file:
        file.write(head)
        async for chunk in chunks:
            file.write(chunk)
    try:
        yield Path(file.name)
    finally:
        Path(file.name).unlink()


def contents(parcel: Parcel) -> bytes:
    return parcel.read_bytes() if isinstance(parcel, Path) else parcel


def pack(content: bytes) -> Parcel:
    """Whoever gets a file must remove it."""
    if len(content) <= HELD_BYTES:
        return content
    with _new_file() as file:
        file.write(content)
    return Path(file.name)


@contextmanager
def _new_file() -> Iterator[IO[bytes]]:
    """Only its owner can read it, and it stays only if the block succeeds."""
    file = tempfile.NamedTemporaryFile(prefix="lnt-", delete=False)  # noqa: SIM115
    try:
        with file:
            yield file
    except BaseException:
        Path(file.name).unlink()
        raise
