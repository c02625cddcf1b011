"""Loading models and running them."""

import io
from collections import OrderedDict
from typing import Any

import polars as pl
from pydantic_core import to_json

from lnt import limits
from lnt.data.reading import read_frame
from lnt.data.rows import read_rows
from lnt.data.schema import resolve_schema
from lnt.errors import InputError, located
from lnt.loading import Predictor, read_model
from lnt.rules.binding import bind_rules
from lnt.rules.explaining import fired_rules
from lnt.service.parcels import Parcel, contents, pack
from lnt.service.predicting import Explainer, Question, StoredModel, parsed, still_stored
from lnt.service.prediction_sheet import predictions_csv
from lnt.spec.prediction import Prediction
from lnt.store.contents import read_tables
from lnt.store.files import Files

_CACHED_MODELS = 64
_CACHED_BYTES = 256 << 20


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
    """Rows come and go as bytes, which cross between processes far faster than objects."""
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
                _add_rules(question.explainer, rows, predictions)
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
        with still_stored("dataset"):
            (table,) = read_tables(Files(question.model.storage_url), [question.dataset]).values()
        return table.frame_for(model.columns)
    rows = parsed(body)["rows"]
    parsed.cache_clear()
    return rows


def _add_rules(explainer: Explainer, rows: Any, predictions: list[Prediction]) -> None:
    assert not isinstance(explainer.spec.rules, str), "a stored experiment has its rules spelled out"
    if len(explainer.spec.rules) * len(predictions) > limits.EXPLAINED_CELLS:
        raise InputError(f"rows times rules is past the limit of {limits.EXPLAINED_CELLS:,}; give fewer rows")
    schema = resolve_schema(explainer.spec.data, explainer.profiles)
    rules = bind_rules(explainer.spec.rules, schema)
    # A feature keeps the frame's height where the rules read no column.
    types = {name: schema.types[name] for name in rules.columns or schema.features[:1]}
    frame = read_rows(rows, types, schema.notation)
    fired = fired_rules(rules.apply(frame), schema.classes.names, [each["label"] for each in predictions])
    for prediction, own in zip(predictions, fired, strict=True):
        prediction["rules"] = own
