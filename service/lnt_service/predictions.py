"""Answering requests for predictions. This runs in the processes of `prediction_pools.py`."""

import io
from collections.abc import Callable
from contextlib import nullcontext
from pkgutil import resolve_name
from typing import Any, NamedTuple, cast

from cachetools import LRUCache, cached
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from lnt import limits
from lnt.batch.row_keys import RowKeys
from lnt.batch.scoring import Scoring
from lnt.data.files.reading import read_file
from lnt.data.loading import table_from_file
from lnt.data.parts import Part
from lnt.data.table import Table
from lnt.errors import InputError, NotFoundError, located
from lnt.models.loading import KINDS, Predictor, model_from
from lnt.spec.base import validate
from lnt.spec.prediction import CSV, PARQUET, PredictionRequest
from lnt.spec.reading import ReadOptions
from lnt.store import Store, datasets
from lnt.store.named_models import Version
from lnt_service.fired_rules import add_fired_rules
from lnt_service.runs import identifying_columns
from lnt_service.stored_models import StoredModel, find_model
from lnt_service.uploads import read_table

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
    size, archive = stored.read()
    return _LoadedModel(model_from(archive), size)


def warm_up() -> None:
    """Import what most models need, so that no request waits for that."""
    resolve_name(KINDS["table"])


def predict_as_json(
    store: Store,
    find: Callable[[], StoredModel],
    explain: bool,
    counts: bool,
    options: ReadOptions,
    body: bytes,
    media_type: str,
) -> bytes:
    """The request and the response are bytes, which pass between processes far faster than objects do."""
    request = PredictionRequest(rows=[]) if media_type in (CSV, PARQUET) else _parse_request(body)
    stored = find()
    model, explain = load_model(stored).model, explain or request.explain
    check = model.input_check()
    with located("dataset" if request.dataset else "rows"):
        table, rows = None, cast(Any, request.rows)
        if request.dataset:
            table = _read_dataset(store, request.dataset, options)
        elif media_type == CSV:
            table = table_from_file(body, "rows.csv", options, profiled=False)
        elif media_type == PARQUET:
            rows = read_file(body, "rows.parquet", options).frame
        if options.given() and not table:
            raise InputError("reading options apply to a CSV body or a dataset, and these rows are neither")
        rows = table.to_predict(model.columns) if table else rows
        if not request.dataset and len(rows) > limits.PREDICTED_ROWS:
            raise InputError(
                f"there are {len(rows):,} rows, and the limit is {limits.PREDICTED_ROWS:,}; send them in parts"
            )
        with Part(table).errors_with_lines() if table else nullcontext():
            predictions = model.checked_predictions(rows, check, explain)
            if explain:
                add_fired_rules(store, stored.origin, model, rows, predictions)
    notices = {"notices": table.profile.notices} if table and table.profile.notices else {}
    version = {"version": stored.origin.version} if isinstance(stored.origin, Version) else {}
    findings = {"warnings": check.warnings, "broken_columns": check.broken_columns}
    counted = {"counts": check.counts()} if counts else {}
    return to_json(version | {"seed": stored.seed, "predictions": predictions} | findings | counted | notices)


def predict_as_csv(store: Store, id: str, content: bytes, name: str, options: ReadOptions) -> bytes:
    """For the page: JSON with the first seed's predictions for a file under `csv`, and any notices and warnings."""
    stored = find_model(store, id, None)
    model, table = load_model(stored).model, table_from_file(content, name, options)
    if (rows := table.profile.file_rows or table.profile.rows) > limits.PREDICTED_DATASET_ROWS:
        raise InputError(f"the file has {rows:,} rows; publish the model, and send the file from the model's page")
    columns = [column for column in identifying_columns(store, stored) if column in table.frame]
    keys = RowKeys((), columns or [*filter(None, [table.profile.identifier])], numbered=True)
    scoring = Scoring(model, [Part(table)], keys)
    scoring.write_csv(file := io.BytesIO())
    return to_json({"csv": file.getvalue().decode(), "notices": scoring.notices} | scoring.findings)


def _parse_request(body: bytes) -> PredictionRequest:
    try:
        document = from_json(body)
    except ValueError as error:
        raise InputError(f"the body is not valid JSON in UTF-8: {error}") from None
    return validate(_REQUEST, document)


def _read_dataset(store: Store, id: str, options: ReadOptions) -> Table:
    try:
        rows = datasets.summary(store, id).rows
    except NotFoundError as error:
        raise InputError(f"{error}; {datasets.HOW_TO_UPLOAD}") from None
    if rows > limits.PREDICTED_DATASET_ROWS:
        raise InputError(
            f"the dataset has {rows:,} rows, and the limit is {limits.PREDICTED_DATASET_ROWS:,}; "
            "queue a batch with POST /batches"
        )
    table = read_table(store, id, options)
    if (rows := table.profile.file_rows or 0) > 2 * limits.PREDICTED_DATASET_ROWS:
        raise InputError(f"the dataset's file has {rows:,} rows, most of them empty; remove those")
    return table
