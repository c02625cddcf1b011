"""Writing a local file that appears whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from lnt.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` if the block ends without an error."""
    if path.exists() and not path.is_file():
        # A device or a pipe, such as /dev/null, must be written to and not replaced.
        with _opened(path, path) as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".lnt-{secrets.token_hex(8)}.part")
    file = _opened(draft, path)
    try:
        with file:
            # A private file must stay private. Some file systems have no permissions to copy.
            with suppress(OSError):
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _opened(path: Path, shown_as: Path) -> IO[bytes]:
    try:
        return path.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {str(shown_as)!r}: {error.strerror}") from None
