"""File storage for datasets and models, in a local folder or on S3."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from lnt.errors import DiskFullError, InputError, MissingFileError, UnavailableError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
CHUNK_BYTES = 2 << 20
_LARGEST_COPY_BYTES = 256 << 20
"""A larger file on S3 is passed on as it arrives, since its reader would wait too long for a copy."""
_FLUSHES_AT_ONCE = 32
_BYTES_PER_FILE = 12 << 10
"""What a file may need beyond its content: the rest of its last block, and its folders."""
_REMOVAL_ATTEMPTS = 5


class Files:
    """A file is written once, before the row that points to it, and never changes.

    Reading a file that is not there raises a MissingFileError. Any other failure raises an UnavailableError.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        match fsspec.core.split_protocol(url)[0]:
            case None | "file":
                self._system, self._root = fsspec.url_to_fs(url, auto_mkdir=True)
            case "s3":
                # Without keys, the S3 client would ask the cloud's metadata address for them. The operator must opt in.
                os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
                try:
                    from lnt.store import s3
                except ImportError:
                    raise InputError("LNT_STORAGE_URL: S3 needs the `s3` extra: pip install '.[s3]'") from None
                self._system, self._root = s3.connect(), url.removeprefix("s3://").rstrip("/")
            case _:
                raise InputError("LNT_STORAGE_URL: give a folder, or s3://BUCKET/PREFIX")

    def read(self, path: str) -> bytes:
        with self._reading(path):
            content: bytes = self._system.cat_file(f"{self._root}/{path}")
        return content

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with self._reading(path), self._system.open(f"{self._root}/{path}") as file:
            yield file

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        try:
            with _as_unavailable("read", FileNotFoundError):
                try:
                    yield
                except Exception as error:
                    # When S3 deletes a file between two requests for its parts, readers raise all kinds of error.
                    if isinstance(error, TimeoutError) or self._is_local or self._system.exists(f"{self._root}/{path}"):
                        raise
                    raise FileNotFoundError from None
        except FileNotFoundError:
            raise MissingFileError(f"the file {path} is no longer in storage") from None

    def stream(self, path: str) -> tuple[int, Iterator[bytes]]:
        """A file's size, and its content in chunks. Once this returns, deleting the file does not cut it short."""
        size_and_chunks = self._size_and_chunks(path)
        return cast(int, next(size_and_chunks)), cast(Iterator[bytes], size_and_chunks)

    def _size_and_chunks(self, path: str) -> Iterator[int | bytes]:
        """One generator yields both, so that it has started, and so closes its file, even if no chunk is read."""
        with ExitStack() as opened:
            file = opened.enter_context(self.open(path))
            # An open local file stays readable after it is deleted, but an object on S3 does not.
            if not self._is_local and self._system.size(f"{self._root}/{path}") <= _LARGEST_COPY_BYTES:
                copy = opened.enter_context(tempfile.SpooledTemporaryFile(CHUNK_BYTES))
                shutil.copyfileobj(file, copy, CHUNK_BYTES)
                file = copy
            yield file.seek(0, os.SEEK_END)
            file.seek(0)
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Write all of these files, or try to leave none. Once this returns, they will survive a power cut."""
        full_paths = {f"{self._root}/{path}": content for path, content in contents.items()}
        with _as_unavailable("written", size=sum(len(content) + _BYTES_PER_FILE for content in contents.values())):
            try:
                self._system.pipe(full_paths)
                if self._is_local:
                    flush(map(Path, full_paths), within=Path(self._root).parent)
            except TimeoutError:
                raise  # Removing the files would only time out too.
            except Exception:
                with suppress(Exception):
                    for path in filter(self._system.exists, full_paths):
                        self._system.rm_file(path)
                raise

    def write_from(self, path: str, source: IO[bytes]) -> None:
        """Write a file that may not fit in memory. After an error, part of it may be left for the caller to remove."""
        full_path = f"{self._root}/{path}"
        with _as_unavailable("written", size=source.seek(0, os.SEEK_END)):
            source.seek(0)
            with self._system.open(full_path, "wb") as file:
                shutil.copyfileobj(source, file, CHUNK_BYTES)
            if self._is_local:
                flush([Path(full_path)], within=Path(self._root).parent)

    def write_shared(self, path: str, content: bytes, draft: str) -> None:
        """Write a file that others may be writing too, unless it is there. It appears whole or not at all."""
        full_path = f"{self._root}/{path}"
        with _as_unavailable("read"):
            if self._system.exists(full_path):
                return
        self.write({draft: content})
        with _as_unavailable("written"):
            if self._is_local:
                Path(full_path).parent.mkdir(exist_ok=True)
            self._system.mv(f"{self._root}/{draft}", full_path)
            if self._is_local:
                flush([Path(full_path)], within=Path(self._root).parent)

    @property
    def _is_local(self) -> bool:
        return isinstance(self._system, LocalFileSystem)

    def remove(self, path: str) -> None:
        """Remove a file or a folder, if it is there."""
        full_path = f"{self._root}/{path}"
        with _as_unavailable("removed"):
            # If another process removes part of a folder meanwhile, `rm` stops early and has to start again.
            for _ in range(_REMOVAL_ATTEMPTS):
                with suppress(FileNotFoundError):
                    self._system.rm(full_path, recursive=True)
                if not self._system.exists(full_path):
                    return

    def under(self, folder: str) -> list[str]:
        """The paths of all the files in a folder, however deep."""
        inside = f"{self._root}/{folder}".removesuffix("/") + "/"
        with _as_unavailable("listed"):
            found = self._system.find(f"{self._root}/{folder}")
        # Some S3 servers list a folder that has been emptied as if it were a file.
        return [path.removeprefix(f"{self._root}/") for path in found if path.startswith(inside) and path[-1] != "/"]

    def probe(self, size: int = 0) -> None:
        """Raise an UnavailableError unless the storage can take a file of this size."""
        size = max(size, _BYTES_PER_FILE)
        with _as_unavailable("written"):
            if not self._is_local:
                self._system.pipe_file(f"{self._root}/{PROBE_PATH}", bytes(size))
                self._system.rm_file(f"{self._root}/{PROBE_PATH}")
                return
            Path(self._root).mkdir(parents=True, exist_ok=True)
            # Filling the disk, even for a moment, could make other writes fail. But only a write reveals a quota.
            if shutil.disk_usage(self._root).free < size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            with tempfile.TemporaryFile(dir=self._root) as file:
                file.write(bytes(size))


def flush(files: Iterable[Path], within: Path) -> None:
    """Call fsync on these files, and on each of their parent folders up to `within`."""
    paths = {path for file in files for path in (file, *file.parents) if path.is_relative_to(within)}
    # Concurrent flushes share one commit of the file system's journal, which is over ten times faster.
    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as threads:
        list(threads.map(_flush_one, paths))


def _flush_one(path: Path) -> None:
    # We may lack permission to open a folder above the storage.
    with suppress(*([PermissionError] if path.is_dir() else [])):
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            _flush_descriptor(descriptor)
        finally:
            os.close(descriptor)


def _flush_descriptor(descriptor: int) -> None:
    # On macOS, fsync leaves the data in the drive's own cache. Not every file system there has the stronger call.
    if hasattr(fcntl, "F_FULLFSYNC"):
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def _as_unavailable(verb: str, *expected: type[Exception], size: int = 0) -> Iterator[None]:
    """Turn every error except the `expected` ones into an UnavailableError."""
    try:
        yield
    except expected:
        raise
    except Exception as error:  # An S3 client raises many classes that do not derive from OSError.
        kind = DiskFullError if isinstance(error, OSError) and error.errno in DISK_FULL else UnavailableError
        failure = kind(f"files cannot be {verb} ({_reason(error)})", str(error) or repr(error))
        failure.size = size
        raise failure from error


def _reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "the storage is not answering"
    return (error.strerror or str(error)) if isinstance(error, OSError) else type(error).__name__


PROBE_PATH = "probe"
"""All probes of S3 use this one name, so what an interrupted one leaves is easy to remove."""
FOLDERS = ("datasets", "experiments", "encoders", "models", "batches")


def dataset_path(dataset: str) -> str:
    return f"datasets/{dataset}.parquet"


def upload_path(dataset: str) -> str:
    """The file as the user sent it."""
    return f"datasets/{dataset}.upload"


def encoder_path(digest: str) -> str:
    """All models that use a text encoder share this file, so it stays until the last model is deleted."""
    return f"encoders/{digest}.safetensors"


def experiment_folder(experiment: str, attempt: int | None = None) -> str:
    """Each attempt has its own folder, so a worker that lost its job cannot overwrite the next attempt's files."""
    return f"experiments/{experiment}" + ("" if attempt is None else f"/{attempt}")


def predictions_path(experiment: str, attempt: int) -> str:
    """The file's name is the one that stores and backups have always used."""
    return f"{experiment_folder(experiment, attempt)}/marks.parquet"


def model_path(experiment: str, attempt: int, seed: int) -> str:
    return f"{experiment_folder(experiment, attempt)}/seed-{seed}.zip"


def batch_folder(batch: str, attempt: int | None = None) -> str:
    return f"batches/{batch}" + ("" if attempt is None else f"/{attempt}")


def batch_input_folder(batch: str) -> str:
    return f"{batch_folder(batch)}/input"


def batch_input_paths(batch: str) -> tuple[str, str]:
    """The user's file, and the model."""
    return f"{batch_input_folder(batch)}/rows", f"{batch_input_folder(batch)}/model.zip"


def batch_output_path(batch: str, attempt: int) -> str:
    return f"{batch_folder(batch, attempt)}/predictions.csv"
