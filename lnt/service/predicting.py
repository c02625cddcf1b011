"""Reading a request for predictions, and finding its model. `sidework.predictor` answers it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from lnt import limits
from lnt.errors import InputError, NotFoundError, located
from lnt.service.parcels import Parcel, contents
from lnt.spec.base import validate
from lnt.spec.data import Profile
from lnt.spec.distill import DistillExperiment
from lnt.spec.prediction import PredictionRequest
from lnt.store import Store, datasets, experiments, models
from lnt.store.files import Files, model_path

_REQUEST = TypeAdapter(PredictionRequest)


@dataclass(frozen=True)
class StoredModel:
    storage_url: str
    path: str
    seed: int

    def read(self) -> bytes:
        with still_stored("model"):
            return Files(self.storage_url).read(self.path)

    def stream(self) -> tuple[int, Iterator[bytes]]:
        with still_stored("model"):
            return Files(self.storage_url).stream(self.path)


@contextmanager
def still_stored(what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFoundError(f"the {what} is no longer in storage") from None


def find_model(store: Store, id: str, seed: int | None) -> StoredModel:
    """It asks the database each time, so a deleted experiment stops predicting though its model is still cached."""
    attempt, seeds = models.winning_attempt(store, id), _seeds(store, id)
    seed = seeds[0] if seed is None else seed
    if seed not in seeds:
        raise NotFoundError(f"the experiment has no seed {seed}; choose one of {seeds}")
    return StoredModel(store.files.url, model_path(id, attempt, seed), seed)


@lru_cache(maxsize=1_024)
def _seeds(store: Store, id: str) -> list[int]:
    return experiments.get(store, id).spec.seeds


@dataclass(frozen=True)
class Explainer:
    """An experiment's rules, and what it takes to bind them as they were bound in training."""

    spec: DistillExperiment
    profiles: dict[str, Profile]


@dataclass(frozen=True)
class Question:
    """All that the predictor needs, so that it never touches the database."""

    model: StoredModel
    dataset: str | None
    explainer: Explainer | None


def read_options(body: Parcel) -> PredictionRequest:
    """The checked request without its rows, which the predictor takes from the body itself."""
    return validate(_REQUEST, parsed(body)).model_copy(update={"rows": None})


@lru_cache(maxsize=1)
def parsed(body: Parcel) -> Any:
    """Remembered, as the predictor reads a large body for its options and then for its rows."""
    try:
        return from_json(contents(body))
    except ValueError as error:
        raise InputError(f"the body is not valid JSON in UTF-8: {error}") from None


def prepare(store: Store, id: str, seed: int | None, request: PredictionRequest) -> Question:
    model, explainer = find_model(store, id, seed), None
    if request.dataset:
        with located("dataset"):
            _check_dataset(store, request.dataset)
    if request.explain:
        spec = experiments.get(store, id).spec
        if not isinstance(spec, DistillExperiment):
            raise InputError("only the rules of a 'distill' experiment name classes; leave 'explain' out", ("explain",))
        explainer = Explainer(spec, datasets.profiles(store, spec.data.references))
    return Question(model, request.dataset, explainer)


def _check_dataset(store: Store, id: str) -> None:
    try:
        rows = datasets.get(store, id).rows
    except NotFoundError as error:
        raise InputError(f"{error}; upload the file to POST /datasets and give the id that it returns") from None
    if rows > limits.PREDICTED_DATASET_ROWS:
        raise InputError(
            f"the dataset has {rows:,} rows, and the limit is {limits.PREDICTED_DATASET_ROWS:,}; "
            "download the model and predict with lnt.load"
        )
