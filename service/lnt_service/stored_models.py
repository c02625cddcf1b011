"""Finding the stored model file for an experiment and a seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from lnt.errors import NotFoundError
from lnt.store import Store, experiments, models
from lnt.store.files import Files, model_path


@dataclass(frozen=True)
class StoredModel:
    storage_url: str
    path: str
    seed: int

    def read(self) -> bytes:
        with not_found_if_missing("model"):
            return Files(self.storage_url).read(self.path)

    def stream(self) -> tuple[int, Iterator[bytes]]:
        with not_found_if_missing("model"):
            return Files(self.storage_url).stream(self.path)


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
