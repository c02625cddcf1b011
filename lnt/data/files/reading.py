"""Opening CSV, Excel, Parquet and JSON Lines files as frames."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import PurePath

import polars as pl

from lnt.data.files.delimited import read_delimited
from lnt.data.files.sizes import check_size, check_unpacked, collect_within_limits
from lnt.data.files.unpacking import decode, unreadable
from lnt.data.files.workbooks import read_workbook
from lnt.errors import InputError


def read_frame(content: bytes, name: str) -> pl.DataFrame:
    """Parse a file in the format that the ending of its `name` gives. Cells of a CSV file or a sheet stay text."""
    ending = PurePath(name).suffix.lower()
    if ending not in _READERS:
        raise InputError(f"cannot tell the format from the name; end it in one of {', '.join(_READERS)}, .conll, .npz")
    if not content or content.isspace():
        raise InputError("the file is empty")
    try:
        return _READERS[ending](content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise unreadable(ending, error) from None


def _read_json_lines(content: bytes) -> pl.DataFrame:
    text = decode(content)
    content, rows = text.encode(), text.count("}\n")
    try:
        # Gathering the keys slows with their number, so rows that keep bringing new ones are caught early.
        for power in range(2, len(str(rows)) - 1):
            check_size(rows, len(pl.scan_ndjson(content, infer_schema_length=10**power).collect_schema()))
        return collect_within_limits(pl.scan_ndjson(content, infer_schema_length=None))
    except pl.exceptions.PolarsError:
        for number, line in enumerate(io.StringIO(text), start=1):
            if line.strip() and not _is_object(line):
                raise InputError(f"line {number} is not one JSON object; write a missing cell as null") from None
        raise


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False


def _read_parquet(content: bytes) -> pl.DataFrame:
    table = pl.scan_parquet(io.BytesIO(content))
    # Text is measured a part at a time, since a few bytes may stand for a long text on every row.
    lengths = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.len_bytes().cast(pl.Int64)
    check_unpacked(sum(column.item() for column in table.select(lengths.sum()).collect(engine="streaming")))
    return collect_within_limits(table)


_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".xlsx": read_workbook,
    ".parquet": _read_parquet,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
}
