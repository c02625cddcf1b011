"""Taking a file out of a gzip or zip archive, within the limit on its size."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from lnt.data.files.sizes import check_unpacked
from lnt.errors import InputError

_CHUNK_BYTES = 1 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
"""What zipfile and gzip raise on a damaged or encrypted file."""


def unpack(content: bytes, name: str) -> tuple[bytes, str]:
    """The content and name of the file inside a `.gz` or a `.zip`. Any other file comes back as it is."""
    match PurePath(name).suffix.lower():
        case ".gz":
            return _gunzip(content), PurePath(name).stem
        case ".zip":
            return _unzip(content)
    return content, name


def _gunzip(content: bytes) -> bytes:
    with refusing_damage(".gz"), gzip.open(io.BytesIO(content)) as stream:
        # The size is known only by unpacking, so a first pass measures it and keeps nothing.
        while stream.read(_CHUNK_BYTES):
            check_unpacked(stream.tell())
        stream.seek(0)
        return stream.read()


def _unzip(content: bytes) -> tuple[bytes, str]:
    with open_zip(content, ".zip") as archive:
        name = only_member(archive)
        return read_member(archive, name), name


def only_member(archive: zipfile.ZipFile) -> str:
    # macOS adds a hidden metadata file for each file.
    names = [name for name in archive.namelist() if name[-1:] != "/" and PurePath(name).name[:1] != "."]
    if len(names) != 1:
        raise InputError(f"it holds {len(names):,} files; zip one table alone")
    return names[0]


@contextmanager
def open_zip(content: bytes, ending: str) -> Iterator[zipfile.ZipFile]:
    """Open a zip whose declared sizes are within the limit. `read_member` reads no more than a declared size."""
    with refusing_damage(ending), zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
        require_deflate(archive)
        yield archive


def require_deflate(archive: zipfile.ZipFile) -> None:
    """With any other method, zipfile unpacks a whole member however few bytes are asked for."""
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
        raise InputError("it is compressed in an unusual way; save it again with the usual one, deflate")


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size)


@contextmanager
def refusing_damage(ending: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise unreadable(ending, error) from None


def unreadable(ending: str, error: BaseException) -> InputError:
    cause = str(error).partition("\n")[0][:300] or "it ends too soon"
    return InputError(f"not a readable {ending} file: {cause}")
