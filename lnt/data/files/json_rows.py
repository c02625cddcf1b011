"""Reading JSON and JSON Lines files."""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from lnt.data.files.raw import RawTable, with_fourth_decimal
from lnt.data.files.sizes import check_size, collect_within_limits
from lnt.errors import InputError
from lnt.spec.reading import ReadOptions


def read_json_lines(text: str, options: ReadOptions) -> RawTable:
    """An empty line is an empty row, so that rows keep the positions of their lines."""
    if text.startswith("["):
        return read_json(text, options)
    return json_lines(text.rstrip(), first_line=1)


def json_lines(text: str, first_line: int) -> RawTable:
    lines = [_without_nan(line) if "NaN" in line else line.strip() or "{}" for line in text.split("\n")]
    content = "\n".join(lines).encode()
    try:
        # Gathering the keys slows with their number, so rows that keep bringing new ones are caught early.
        for power in range(2, len(str(len(lines))) - 1):
            check_size(len(lines), len(pl.scan_ndjson(content, infer_schema_length=10**power).collect_schema()))
        frame = collect_within_limits(pl.scan_ndjson(content, infer_schema_length=None))
    except (pl.exceptions.PolarsError, OSError):
        if number := next((number for number, line in enumerate(lines, first_line) if not _is_object(line)), None):
            raise InputError(f"line {number} is not one JSON object") from None
        raise
    return RawTable(frame.with_columns(map(with_fourth_decimal, frame)), np.arange(frame.height) + first_line)


def _without_nan(text: str) -> str:
    """Python writes a missing number as NaN, which is not JSON. Strings are matched too, so that they stay whole."""
    return re.sub(r'("(?:[^"\\]|\\.)*+"?)|NaN', lambda found: found[1] or "null", text)


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False


def read_json(text: str, options: ReadOptions) -> RawTable:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and not text.startswith("["):
            return read_json_lines(text, options)
        raise InputError(f"it is not valid JSON: {error}") from None
    except (RecursionError, ValueError):
        raise InputError("its JSON is nested too deeply, or holds a number of thousands of digits") from None
    rows, notices = _rows(document)
    return RawTable(read_json_lines("\n".join(map(json.dumps, rows)), options).frame, notices=notices)


def _rows(document: Any) -> tuple[list[Any], list[str]]:
    """The rows are a list of objects, alone or under one key, or in one of the layouts that pandas writes."""
    if _is_rows(document):
        return document, []
    parts = document if isinstance(document, dict) else {}
    if len(keys := [key for key, part in parts.items() if _is_rows(part)]) == 1:
        return parts[keys[0]], [f"Read the rows under the key {keys[0][:80]!r}."]
    rows = _from_pandas_layout(parts)
    if rows is None:
        raise InputError('it holds no table; write a list with one object for each row, as in [{"text": "hi"}]')
    return rows, []


def _from_pandas_layout(parts: dict[str, Any]) -> list[Any] | None:
    """The rows of what `DataFrame.to_json` writes with the orient `split`, `index` or `columns`."""
    names, values = parts.get("columns"), parts.get("data")
    if isinstance(names, list) and isinstance(values, list):
        return _from_lists(names, values)
    if all(key.isdecimal() for key in parts) and _is_rows(list(parts.values())):
        return list(parts.values())
    return _from_columns(parts)


def _from_lists(names: list[Any], rows: list[Any]) -> list[Any] | None:
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]


def _from_columns(parts: dict[str, Any]) -> list[Any] | None:
    """Each column is a list, or an object whose keys are the numbers of the rows."""
    columns = [
        {str(at): cell for at, cell in enumerate(part)} if isinstance(part, list) else part for part in parts.values()
    ]
    if not columns or not all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return None
    if not all(key.isdecimal() for key in columns[0]):
        return None
    return [{name: column[row] for name, column in zip(parts, columns, strict=True)} for row in columns[0]]


def _is_rows(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and all(isinstance(row, dict) for row in part)
