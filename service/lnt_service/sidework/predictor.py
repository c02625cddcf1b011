"""Answering requests for predictions.

It reads the request and asks the database itself, as a thread in the API for that would add to every answer's delay.
"""

import io
from collections import OrderedDict
from typing import Any

import polars as pl
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from lnt import limits
from lnt.data.files.reading import read_frame
from lnt.data.rows import read_rows
from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.errors import InputError, NotFoundError, located
from lnt.models.loading import Predictor, read_model
from lnt.rules.columns.binding import bind_rules
from lnt.rules.columns.explaining import fired_rules
from lnt.spec.base import validate
from lnt.spec.distill import DistillExperiment
from lnt.spec.prediction import CSV, PARQUET, Prediction, PredictionRequest
from lnt.store import Store, datasets, experiments
from lnt.store.contents import read_tables
from lnt_service.parcels import Parcel, contents, pack
from lnt_service.predicting import StoredModel, find_model, still_stored
from lnt_service.prediction_sheet import predictions_csv

_CACHED_MODELS = 64
_CACHED_BYTES = 256 << 20
_REQUEST = TypeAdapter(PredictionRequest)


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


def answer(store: Store, id: str, seed: int | None, explain: bool, body: Parcel, media_type: str) -> Parcel:
    """Rows come and go as bytes, which cross between processes far faster than objects."""
    is_table = media_type in (CSV, PARQUET)
    request = PredictionRequest(rows=[]) if is_table else _request(body)
    stored = find_model(store, id, seed)
    spec = _spec_to_explain(store, id) if explain or request.explain else None
    model = _cache.get(stored)
    with located("dataset" if request.dataset else "rows"):
        if request.dataset:
            rows: Any = _dataset(store, request.dataset, model)
        else:
            rows = _table(body, media_type, model) if is_table else request.rows
        predictions = model.predictions(rows)
        if spec:
            with located(subject="to explain"):
                _add_rules(store, spec, rows, predictions)
    return pack(to_json({"seed": stored.seed, "predictions": predictions}))


def answer_as_csv(store: Store, id: str, dataset: str) -> Parcel:
    """The first seed's answers for a dataset, as a spreadsheet."""
    model = _cache.get(find_model(store, id, None))
    with located("dataset"):
        return pack(predictions_csv(model.predictions(_dataset(store, dataset, model))).encode())


def _request(body: Parcel) -> PredictionRequest:
    try:
        document = from_json(contents(body))
    except ValueError as error:
        raise InputError(f"the body is not valid JSON in UTF-8: {error}") from None
    return validate(_REQUEST, document)


def _table(body: Parcel, media_type: str, model: Predictor) -> pl.DataFrame:
    """CSV is read as an upload is, and Parquet as a frame is, with an answer for every row."""
    if media_type == CSV:
        frame = Table.from_file(contents(body), "rows.csv", profiled=False).frame_for(model.columns)
    else:
        frame = read_frame(contents(body), "rows.parquet")
    if frame.height > limits.PREDICTED_ROWS:
        raise InputError(
            f"there are {frame.height:,} rows, and the limit is {limits.PREDICTED_ROWS:,}; send them in parts"
        )
    return frame


def _dataset(store: Store, id: str, model: Predictor) -> pl.DataFrame:
    try:
        rows = datasets.summary(store, id).rows
    except NotFoundError as error:
        raise InputError(f"{error}; {datasets.HOW_TO_UPLOAD}") from None
    if rows > limits.PREDICTED_DATASET_ROWS:
        raise InputError(
            f"the dataset has {rows:,} rows, and the limit is {limits.PREDICTED_DATASET_ROWS:,}; "
            "download the model and predict with lnt.load"
        )
    with still_stored("dataset"):
        table = read_tables(store.files, [id])[id]
    return table.frame_for(model.columns)


def _spec_to_explain(store: Store, id: str) -> DistillExperiment:
    spec = experiments.get(store, id).spec
    if not isinstance(spec, DistillExperiment):
        raise InputError("only the rules of a 'distill' experiment name classes; leave 'explain' out", ("explain",))
    return spec


def _add_rules(store: Store, spec: DistillExperiment, rows: Any, predictions: list[Prediction]) -> None:
    assert not isinstance(spec.rules, str), "a stored experiment has its rules spelled out"
    if len(spec.rules) * len(predictions) > limits.EXPLAINED_CELLS:
        raise InputError(f"rows times rules is past the limit of {limits.EXPLAINED_CELLS:,}; give fewer rows")
    schema = resolve_schema(spec.data, datasets.profiles(store, spec.data.references))
    rules = bind_rules(spec.rules, schema)
    # A feature keeps the frame's height where the rules read no column.
    types = {name: schema.types[name] for name in rules.columns or schema.features[:1]}
    frame = read_rows(rows, types, schema.notation)
    fired = fired_rules(rules.apply(frame), schema.classes.names, [each["label"] for each in predictions])
    for prediction, own in zip(predictions, fired, strict=True):
        prediction["rules"] = own
