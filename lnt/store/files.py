"""File storage for datasets and models, in a local folder or on S3."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from lnt.errors import InputError, UnavailableError

_PROBE_BYTES = 1 << 20
CHUNK_BYTES = 2 << 20
_FLUSHES_AT_ONCE = 32
_REMOVAL_ATTEMPTS = 5


class Files:
    """A file is written once, before the row that points to it, and never changes.

    Reading a file that is not there raises FileNotFoundError. Any other failure raises an UnavailableError.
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
                    self._system, self._root = fsspec.url_to_fs(url.rstrip("/"), use_listings_cache=False)
                except ImportError:
                    raise InputError("LNT_STORAGE_URL: S3 needs the `s3` extra: pip install '.[s3]'") from None
            case _:
                raise InputError("LNT_STORAGE_URL: give a folder, or s3://BUCKET/PREFIX")

    def read(self, path: str) -> bytes:
        with _as_unavailable("read", FileNotFoundError):
            content: bytes = self._system.cat_file(f"{self._root}/{path}")
        return content

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with _as_unavailable("read", FileNotFoundError), self._system.open(f"{self._root}/{path}") as file:
            yield file

    def stream(self, path: str) -> tuple[int, Iterator[bytes]]:
        """A file's size, and its content in chunks."""
        full_path = f"{self._root}/{path}"
        with _as_unavailable("read", FileNotFoundError):
            size: int = self._system.size(full_path)
        return size, (
            self._system.cat_file(full_path, start=start, end=min(start + CHUNK_BYTES, size))
            for start in range(0, size, CHUNK_BYTES)
        )

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Write all of these files, or leave none. Once this returns, they will survive a power cut."""
        full_paths = {f"{self._root}/{path}": content for path, content in contents.items()}
        with _as_unavailable("written"):
            try:
                self._system.pipe(full_paths)
                if self._is_local:
                    flush(map(Path, full_paths), within=Path(self._root).parent)
            except Exception:
                with suppress(Exception):
                    for path in filter(self._system.exists, full_paths):
                        self._system.rm_file(path)
                raise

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
        with _as_unavailable("listed"):
            return [path.removeprefix(f"{self._root}/") for path in self._system.find(f"{self._root}/{folder}")]

    def probe(self) -> None:
        """Raise an UnavailableError unless the storage answers and has some room."""
        path = f"probe-{secrets.token_hex(8)}"
        self.write({path: bytes(_PROBE_BYTES)})
        self.remove(path)


def flush(files: Iterable[Path], within: Path) -> None:
    """Call fsync on these files, and on each of their parent folders up to `within`."""
    paths = {path for file in files for path in (file, *file.parents) if path.is_relative_to(within)}
    # Concurrent flushes share one commit of the file system's journal, which is over ten times faster.
    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as threads:
        list(threads.map(_flush_one, paths))


def _flush_one(path: Path) -> None:
    # We may lack permission to open a folder above the storage, and Windows cannot open any folder this way.
    with suppress(*([PermissionError] if path.is_dir() else [])):
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _as_unavailable(verb: str, *expected: type[Exception]) -> Iterator[None]:
    """Turn every error except the `expected` ones into an UnavailableError."""
    try:
        yield
    except expected:
        raise
    except Exception as error:  # An S3 client raises many classes that do not derive from OSError.
        reason = (error.strerror or str(error)) if isinstance(error, OSError) else type(error).__name__
        raise UnavailableError(f"files cannot be {verb} ({reason})", str(error)) from error


FOLDERS = ("datasets", "experiments", "encoders")


def dataset_path(dataset: str) -> str:
    return f"datasets/{dataset}.parquet"


def upload_path(dataset: str) -> str:
    """The file as the user sent it."""
    return f"datasets/{dataset}.upload"


def encoder_path(digest: str) -> str:
    """All models that use a text encoder share this file, so it stays when they are deleted."""
    return f"encoders/{digest}.safetensors"


def experiment_folder(experiment: str, attempt: int | None = None) -> str:
    """Each attempt has its own folder, so a worker that lost its job cannot overwrite the next attempt's files."""
    return f"experiments/{experiment}" + ("" if attempt is None else f"/{attempt}")


def predictions_path(experiment: str, attempt: int) -> str:
    """The file's name is the one that stores and backups have always used."""
    return f"{experiment_folder(experiment, attempt)}/marks.parquet"


def model_path(experiment: str, attempt: int, seed: int) -> str:
    return f"{experiment_folder(experiment, attempt)}/seed-{seed}.zip"
