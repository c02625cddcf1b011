"""Answering a request for predictions. The API finds the model, and the predictor process loads and runs it."""

import io
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import polars as pl
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from lnt import limits
from lnt.data.reading import read_frame
from lnt.data.rows import read_rows
from lnt.data.schema import resolve_schema
from lnt.errors import InputError, NotFoundError, located
from lnt.loading import Predictor, read_model
from lnt.rules.binding import bind_rules
from lnt.rules.explaining import fired_rules
from lnt.service.parcels import Parcel, contents, pack
from lnt.service.spreadsheet import predictions_csv
from lnt.spec.base import validate
from lnt.spec.data import Profile
from lnt.spec.distill import DistillExperiment
from lnt.spec.prediction import Prediction, PredictionRequest
from lnt.store import Store, datasets, experiments, models
from lnt.store.files import Files, model_path

_CACHED_MODELS = 64
_CACHED_BYTES = 256 << 20
_REQUEST = TypeAdapter(PredictionRequest)


@dataclass(frozen=True)
class StoredModel:
    storage_url: str
    path: str
    seed: int

    def read(self) -> bytes:
        with _still_stored("model"):
            return Files(self.storage_url).read(self.path)

    def stream(self) -> tuple[int, Iterator[bytes]]:
        with _still_stored("model"):
            return Files(self.storage_url).stream(self.path)


@contextmanager
def _still_stored(what: str) -> Iterator[None]:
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

    def add_rules(self, rows: Any, predictions: list[Prediction]) -> None:
        assert not isinstance(self.spec.rules, str), "a stored experiment has its rules spelled out"
        if len(self.spec.rules) * len(predictions) > limits.EXPLAINED_CELLS:
            raise InputError(f"rows times rules is past the limit of {limits.EXPLAINED_CELLS:,}; give fewer rows")
        schema = resolve_schema(self.spec.data, self.profiles)
        rules = bind_rules(self.spec.rules, schema)
        # A feature keeps the frame's height where the rules read no column.
        types = {name: schema.types[name] for name in rules.columns or schema.features[:1]}
        frame = read_rows(rows, types, schema.notation)
        fired = fired_rules(rules.apply(frame), schema.classes.names, [each["label"] for each in predictions])
        for prediction, own in zip(predictions, fired, strict=True):
            prediction["rules"] = own


@dataclass(frozen=True)
class Question:
    """All that the predictor needs, so that it never touches the database."""

    model: StoredModel
    dataset: str | None
    explainer: Explainer | None


def read_options(body: Parcel) -> PredictionRequest:
    """The checked request without its rows, which the predictor takes from the body itself."""
    return validate(_REQUEST, _parsed(body)).model_copy(update={"rows": None})


@lru_cache(maxsize=1)
def _parsed(body: Parcel) -> Any:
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


class ModelCache:
    """The models that were used last, within a count and a total size of their files."""

    def __init__(self, most_models: int, most_bytes: int) -> None:
        self._most_models, self._most_bytes = most_models, most_bytes
        self._loaded: OrderedDict[StoredModel, tuple[Predictor, int]] = OrderedDict()

    def get(self, stored: StoredModel) -> Predictor:
        if stored not in self._loaded:
            content = stored.read()
            model = read_model(io.BytesIO(content))
            while self._loaded and not self._has_room_for(len(content)):
                self._loaded.popitem(last=False)
            self._loaded[stored] = model, len(content)
        self._loaded.move_to_end(stored)
        return self._loaded[stored][0]

    def _has_room_for(self, size: int) -> bool:
        held = sum(size for _, size in self._loaded.values())
        return len(self._loaded) < self._most_models and held + size <= self._most_bytes


_cache = ModelCache(_CACHED_MODELS, _CACHED_BYTES)


def answer(question: Question, body: Parcel, is_table: bool = False) -> Parcel:
    """Runs in the predictor. Rows come and go as bytes, which cross between processes far faster than objects."""
    return pack(to_json({"seed": question.model.seed, "predictions": _predictions(question, body, is_table)}))


def answer_as_csv(question: Question) -> Parcel:
    """The same for a question about a dataset, as a spreadsheet."""
    return pack(predictions_csv(_predictions(question, b"")).encode())


def _predictions(question: Question, body: Parcel, is_table: bool = False) -> list[Prediction]:
    model = _cache.get(question.model)
    with located("dataset" if question.dataset else "rows"):
        rows = _table(body) if is_table else _rows(question, body, model)
        predictions = model.predictions(rows)
        if question.explainer:
            with located(subject="to explain"):
                question.explainer.add_rules(rows, predictions)
    return predictions


def _table(body: Parcel) -> pl.DataFrame:
    frame = read_frame(contents(body), "rows.parquet")
    if frame.height > limits.PREDICTED_ROWS:
        raise InputError(
            f"there are {frame.height:,} rows, and the limit is {limits.PREDICTED_ROWS:,}; send them in parts"
        )
    return frame


def _rows(question: Question, body: Parcel, model: Predictor) -> Any:
    if question.dataset:
        with _still_stored("dataset"):
            (table,) = datasets.read_tables(Files(question.model.storage_url), [question.dataset]).values()
        return table.frame_for(model.columns)
    rows = _parsed(body)["rows"]
    _parsed.cache_clear()
    return rows
