"""Encoding rows to predict as request bodies that are each within the service's size limits."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from lnt import limits
from lnt.spec.prediction import JSON, PARQUET

if TYPE_CHECKING:
    import polars as pl

_JSON_TYPES = frozenset({str, int, float, bool, NoneType})


def row_bodies(rows: Any, most_rows: int) -> tuple[str, Iterator[bytes]]:
    """The media type and the bodies for a frame or a list of rows. A row that is a string is a tagger's sentence."""
    if isinstance(rows, list | tuple) and all(isinstance(row, str) for row in rows):
        rows = [{"text": row} for row in rows]
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        return JSON, _halved_to_fit(list(map(_plain_row, rows)), lambda part: to_json({"rows": part}), most_rows)
    frame = _as_frame(rows)
    # Parquet is far quicker to read, but the service takes it for a table, with one value in each cell.
    if frame.is_empty() or any(dtype.is_nested() for dtype in frame.dtypes):
        return JSON, _halved_to_fit(frame, lambda part: f'{{"rows": {part.write_json()}}}'.encode(), most_rows)
    return PARQUET, _halved_to_fit(frame, _as_parquet, most_rows)


def _as_frame(rows: Any) -> "pl.DataFrame":
    from lnt.data.files.frames import as_frame, by_column
    from lnt.data.words import as_lists, holds_lists

    return as_frame({name: as_lists(cells) if holds_lists(cells) else cells for name, cells in by_column(rows).items()})


def _plain_row(row: Mapping[Any, Any]) -> dict[Any, Any]:
    if isinstance(row, dict) and _JSON_TYPES.issuperset(map(type, row.values())):
        return row
    return {name: _plain_cell(value) for name, value in row.items() if isinstance(name, str)}


def _plain_cell(value: Any) -> Any:
    """A value in a form that JSON has. A date, for example, becomes the text that a model would read it as."""
    if type(value) in _JSON_TYPES:
        return value
    if isinstance(value, Mapping):
        return _plain_row(value)
    if isinstance(value, list | tuple | set) or getattr(value, "shape", None):
        return list(map(_plain_cell, value))
    from lnt.data.columns.cells import to_text

    text = to_text(value)
    # A Decimal keeps its zeros, but as text 1.234 would be over a thousand to a model that reads decimal commas.
    if text and (isinstance(value, Real) or (isinstance(value, Decimal) and text[-4:-3] == ".")):
        with suppress(ValueError):
            return from_json(text)
    return text


def _as_parquet(frame: "pl.DataFrame") -> bytes:
    frame.write_parquet(file := io.BytesIO(), compression="lz4", statistics=False)
    return file.getvalue()


def _halved_to_fit(rows: Any, write: Callable[[Any], bytes], most_rows: int) -> Iterator[bytes]:
    if len(rows) <= most_rows and (len(body := write(rows)) <= limits.PREDICTION_BYTES or len(rows) < 2):
        yield body
    else:
        middle = _middle(rows)
        yield from _halved_to_fit(rows[:middle], write, most_rows)
        yield from _halved_to_fit(rows[middle:], write, most_rows)


def _middle(rows: Any) -> int:
    """Where to split the rows: at the start of a sentence, since a tagger must see its words together."""
    half = len(rows) // 2
    if isinstance(rows, list):
        sentences = [row.get("sentence") for row in rows]
    else:
        sentences = rows["sentence"].to_list() if "sentence" in rows else [None] * len(rows)
    return next((index for index in range(half, 0, -1) if sentences[index] != sentences[index - 1]), half)
