"""Opening a file so that it can be read several times, a block at a time, whether it is zipped or comes down a pipe."""

import gzip
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, cast

from lnt.data.files.unpacking import only_member, refusing_damage, require_deflate

BLOCK_BYTES = 1 << 20

_BINARY_FORMATS = {b"PAR1": ".parquet", b"PK\3\4": ".xlsx", b"\xd0\xcf\x11\xe0": ".xls"}
_TEXT_FORMATS = {b"{": ".jsonl", b"[": ".json"}
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Stream:
    ending: str
    """That of the content, such as `.csv` for `rows.csv.gz`."""
    open: Callable[[], IO[bytes]]
    packing: str = ""
    """`.gz` or `.zip`, if the content is packed."""

    def blocks(self) -> Iterator[bytes]:
        with refusing_damage(self.packing or self.ending), self.open() as file:
            while block := file.read(BLOCK_BYTES):
                yield block

    def is_longer_than(self, size: int) -> bool:
        return any(count * BLOCK_BYTES >= size for count, _ in enumerate(self.blocks()))


def open_stream(path: Path, name: str, resources: ExitStack) -> Stream:
    """`name` gives the format. The stream can be read until `resources` is closed."""
    ending = PurePath(name).suffix.lower()
    if ending == ".gz":
        return Stream(PurePath(name[:-3]).suffix.lower(), lambda: cast(IO[bytes], gzip.open(path)), ending)
    if ending == ".zip":
        with refusing_damage(ending):
            archive = resources.enter_context(zipfile.ZipFile(path))
        require_deflate(archive)
        member = only_member(archive)
        return Stream(PurePath(member).suffix.lower(), lambda: archive.open(member), ending)
    return Stream(ending, lambda: path.open("rb"))


@contextmanager
def saved_to_disk(file: IO[bytes]) -> Iterator[Path]:
    """A temporary copy of a file that can be read only once."""
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(file, copy, BLOCK_BYTES)
        copy.flush()
        yield Path(copy.name)


def guess_ending(path: Path) -> str:
    """The ending that suits the first bytes of a file that has no name."""
    with path.open("rb") as file:
        head, packing = file.read(100), ""
    if head.startswith(_GZIP):
        with refusing_damage(packing := ".gz"), gzip.open(path) as unpacked:
            head = unpacked.read(100)
    first_character = head.removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    return (_BINARY_FORMATS.get(head[:4]) or _TEXT_FORMATS.get(first_character, ".csv")) + packing
