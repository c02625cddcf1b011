"""Temporary folders that can be cleaned up even after their process was killed.

A process holds a lock on its folder, and the system releases that lock however the process ends.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "lnt-scratch-"
_SECONDS_TO_LOCK = 60


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder that only its owner can open, by default in the system's temporary folder."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder, _opened(Path(folder)) as descriptor:
        with suppress(OSError):  # Where the file system has no locks, `remove_abandoned` can take none either.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield Path(folder)


@contextmanager
def all_temporary_files_in_scratch() -> Iterator[Path]:
    """A scratch folder that is also the default temporary folder, for a process that does one thing at a time."""
    with scratch_folder() as folder:
        before, tempfile.tempdir = tempfile.tempdir, str(folder)
        try:
            yield folder
        finally:
            tempfile.tempdir = before


def remove_abandoned(parent: Path | None = None) -> None:
    for folder in (parent or Path(tempfile.gettempdir())).glob(f"{_PREFIX}*"):
        with suppress(OSError), _opened(folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # An empty folder may be so new that its process has not locked it yet.
            if any(folder.iterdir()) or time.time() - folder.stat().st_mtime > _SECONDS_TO_LOCK:
                shutil.rmtree(folder)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
