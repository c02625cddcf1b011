"""Datasets and models, kept under one folder or URL."""

from collections.abc import Mapping
from contextlib import suppress

import fsspec


class Files:
    """A file is written once, before the row that points to it, and never changes."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._system, self._root = fsspec.url_to_fs(url, **({} if "://" in url else {"auto_mkdir": True}))

    def read(self, path: str) -> bytes:
        content: bytes = self._system.cat_file(f"{self._root}/{path}")
        return content

    def write(self, contents: Mapping[str, bytes]) -> None:
        self._system.pipe({f"{self._root}/{path}": content for path, content in contents.items()})

    def remove(self, path: str) -> None:
        """Remove a file or a folder, if it is there."""
        with suppress(FileNotFoundError):
            self._system.rm(f"{self._root}/{path}", recursive=True)


def dataset_path(dataset: str) -> str:
    return f"datasets/{dataset}.parquet"


def experiment_folder(experiment: str, attempt: int | None = None) -> str:
    """Each attempt has a folder of its own, so a worker that lost its job cannot overwrite its successor."""
    return f"experiments/{experiment}" + ("" if attempt is None else f"/{attempt}")


def model_path(experiment: str, attempt: int, seed: int) -> str:
    return f"{experiment_folder(experiment, attempt)}/seed-{seed}.zip"
