"""Writing a local file that appears whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from lnt.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` if the block ends without an error."""
    # A device or a pipe, such as /dev/stdout, must be written to and not replaced.
    is_special = path.exists() and not path.is_file()
    draft = path if is_special else path.resolve().with_name(f".lnt-{secrets.token_hex(8)}.part")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}") from None
    try:
        with file:
            yield file
        if not is_special:
            draft.replace(path.resolve())
    finally:
        if not is_special:
            draft.unlink(missing_ok=True)
