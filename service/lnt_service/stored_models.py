"""Finding the stored model file for an experiment and a seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from lnt.errors import NotFoundError
from lnt.models.archive import Archive, has_encoder
from lnt.store import Store, experiments, models
from lnt.store.files import CHUNK_BYTES, Files, model_path
from lnt.store.model_files import with_encoders


@dataclass(frozen=True)
class StoredModel:
    storage_url: str
    path: str
    seed: int

    def read(self) -> tuple[int, Archive]:
        """The size of the stored file, which leaves out any text encoder, and the whole model."""
        files = Files(self.storage_url)
        with not_found_if_missing("model"):
            content = files.read(self.path)
            return len(content), with_encoders(files, content)

    def stream(self) -> tuple[int, Iterator[bytes]]:
        """The size and the content of the file that a user downloads."""
        files = Files(self.storage_url)
        with not_found_if_missing("model"):
            with files.open(self.path) as file:
                is_whole = not has_encoder(file)
            if is_whole:
                return files.stream(self.path)
        content = self.read()[1].to_bytes()
        return len(content), (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))


@contextmanager
def not_found_if_missing(what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFoundError(f"the {what} is no longer in storage") from None


def find_model(store: Store, id: str, seed: int | None) -> StoredModel:
    """This asks the database each time, so a deleted experiment stops predicting even if its model is still cached."""
    attempt, seeds = models.successful_attempt(store, id), _seeds(store, id)
    seed = seeds[0] if seed is None else seed
    if seed not in seeds:
        raise NotFoundError(f"the experiment has no seed {seed}; choose one of {seeds}")
    return StoredModel(store.files.url, model_path(id, attempt, seed), seed)


@lru_cache(maxsize=1_024)
def _seeds(store: Store, id: str) -> list[int]:
    return experiments.get(store, id).spec.seeds
