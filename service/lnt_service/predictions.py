"""Answering requests for predictions. This runs in a process of its own, because models need torch."""

import io
from typing import Any, NamedTuple

import polars as pl
from cachetools import LRUCache, cached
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
from lnt.store.dataset_files import read_tables
from lnt_service.predictions_csv import predictions_csv
from lnt_service.stored_models import StoredModel, find_model, not_found_if_missing

_CACHE_MODELS = 64
_CACHE_BYTES = 256 << 20
_REQUEST = TypeAdapter(PredictionRequest)


class _LoadedModel(NamedTuple):
    model: Predictor
    file_bytes: int


def _size_in_cache(loaded: _LoadedModel) -> int:
    """The lower bound limits the number of cached models. The upper one lets a huge model be cached, alone."""
    return min(max(loaded.file_bytes, _CACHE_BYTES // _CACHE_MODELS), _CACHE_BYTES)


@cached(LRUCache(_CACHE_BYTES, getsizeof=_size_in_cache))
def load_model(stored: StoredModel) -> _LoadedModel:
    content = stored.read()
    return _LoadedModel(read_model(io.BytesIO(content)), len(content))


def predict_as_json(store: Store, id: str, seed: int | None, explain: bool, body: bytes, media_type: str) -> bytes:
    """The request and the response are bytes, which pass between processes far faster than objects do."""
    is_table = media_type in (CSV, PARQUET)
    request = PredictionRequest(rows=[]) if is_table else _parse_request(body)
    stored = find_model(store, id, seed)
    spec = _spec_to_explain(store, id) if explain or request.explain else None
    model = load_model(stored).model
    with located("dataset" if request.dataset else "rows"):
        if request.dataset:
            rows: Any = _read_dataset(store, request.dataset, model)
        else:
            rows = _parse_table(body, media_type, model) if is_table else request.rows
        predictions = model.predictions(rows)
        if spec:
            with located(subject="to explain"):
                _add_fired_rules(store, spec, rows, predictions)
    return to_json({"seed": stored.seed, "predictions": predictions})


def predict_as_csv(store: Store, id: str, dataset: str) -> bytes:
    """The predictions of the first seed's model for a stored dataset."""
    model = load_model(find_model(store, id, None)).model
    with located("dataset"):
        return predictions_csv(model.predictions(_read_dataset(store, dataset, model))).encode()


def _parse_request(body: bytes) -> PredictionRequest:
    try:
        document = from_json(body)
    except ValueError as error:
        raise InputError(f"the body is not valid JSON in UTF-8: {error}") from None
    return validate(_REQUEST, document)


def _parse_table(body: bytes, media_type: str, model: Predictor) -> pl.DataFrame:
    """A CSV body is read like an upload. A Parquet body is taken as it is, so its empty rows get predictions too."""
    if media_type == CSV:
        frame = Table.from_file(body, "rows.csv", profiled=False).frame_for(model.columns)
    else:
        frame = read_frame(body, "rows.parquet")
    if frame.height > limits.PREDICTED_ROWS:
        raise InputError(
            f"there are {frame.height:,} rows, and the limit is {limits.PREDICTED_ROWS:,}; send them in parts"
        )
    return frame


def _read_dataset(store: Store, id: str, model: Predictor) -> pl.DataFrame:
    try:
        rows = datasets.summary(store, id).rows
    except NotFoundError as error:
        raise InputError(f"{error}; {datasets.HOW_TO_UPLOAD}") from None
    if rows > limits.PREDICTED_DATASET_ROWS:
        raise InputError(
            f"the dataset has {rows:,} rows, and the limit is {limits.PREDICTED_DATASET_ROWS:,}; "
            "download the model and predict with lnt.load"
        )
    with not_found_if_missing("dataset"):
        table = read_tables(store.files, [id])[id]
    return table.frame_for(model.columns)


def _spec_to_explain(store: Store, id: str) -> DistillExperiment:
    spec = experiments.get(store, id).spec
    if not isinstance(spec, DistillExperiment):
        raise InputError("only the rules of a 'distill' experiment name classes; leave 'explain' out", ("explain",))
    return spec


def _add_fired_rules(store: Store, spec: DistillExperiment, rows: Any, predictions: list[Prediction]) -> None:
    assert not isinstance(spec.rules, str), "a stored experiment holds its rules, not the name of a rule set"
    if len(spec.rules) * len(predictions) > limits.EXPLAINED_CELLS:
        raise InputError(f"rows times rules is past the limit of {limits.EXPLAINED_CELLS:,}; give fewer rows")
    schema = resolve_schema(spec.data, datasets.profiles(store, spec.data.references))
    rules = bind_rules(spec.rules, schema)
    # A frame without columns has no rows, so one feature is read even if the rules use no column.
    types = {name: schema.types[name] for name in rules.columns or schema.features[:1]}
    frame = read_rows(rows, types, schema.notation)
    fired = fired_rules(rules.apply(frame), schema.classes.names, [each["label"] for each in predictions])
    for prediction, row_rules in zip(predictions, fired, strict=True):
        prediction["rules"] = row_rules
