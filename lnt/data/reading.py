"""Opening CSV, TSV, Parquet and JSON Lines files as frames."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import PurePath
from statistics import median_high

import clevercsv
import polars as pl
from bs4.dammit import UnicodeDammit

from lnt import limits
from lnt.errors import InputError

_SAMPLE_CHARACTERS = 8_000
_HEAD_CHARACTERS = 4_000_000
_SAMPLE_ROWS = 50


def read_frame(content: bytes, name: str) -> pl.DataFrame:
    """Parse a file in the format that the ending of its `name` gives. Cells of a CSV file stay text."""
    ending = PurePath(name).suffix.lower()
    if ending not in _READERS:
        raise InputError(f"cannot tell the format from the name; end it in one of {', '.join(_READERS)}, .npz")
    if not content.strip():
        raise InputError("the file is empty")
    try:
        return _READERS[ending](content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error, clevercsv.Error) as error:
        raise InputError(f"not a readable {ending} file: {str(error).splitlines()[0][:300]}") from None


def _decode(content: bytes) -> str:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError("this is not a text file; save it as CSV in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read_delimited(content: bytes) -> pl.DataFrame:
    text = _decode(content)
    sample = text[:_SAMPLE_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"], method="consistency")
    separator = (dialect and dialect.delimiter) or ","
    title_lines, header = _find_header(text, separator)
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            skip_lines=title_lines,
            separator=separator,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        _name_the_broken_line(text, separator, len(header))
        raise
    return _with_header(cells.slice(1), header)


def _find_header(text: str, separator: str) -> tuple[int, list[str]]:
    """The number of lines above the header, and its cells.

    A title or a note fills at most one cell of its line, or under half as many as the rows below.
    """
    reader = csv.reader(io.StringIO(text[:_HEAD_CHARACTERS]), delimiter=separator)
    rows = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS)]
    filled = [sum(bool(cell.strip()) for cell in row) for row, _ in rows]
    usual = median_high([count for count in filled if count > 1] or [max(filled)])
    first = next(i for i, count in enumerate(filled) if count >= usual or count > max(1, usual / 2))
    return rows[first - 1][1] if first else 0, [cell.strip() for cell in rows[first][0]]


def _name_the_broken_line(text: str, separator: str, width: int) -> None:
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
    line = 1
    try:
        for row in reader:
            if len(row) > width:
                raise InputError(
                    f"line {line} has {len(row)} cells but the header has {width}; "
                    f"put quotes round any cell that holds {separator!r}"
                )
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {line} has a quote that is not closed; double any quote in a cell") from None


def _with_header(cells: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    """Name the columns. One with no name goes if it is empty, and is named by position if not."""
    named = [
        column.alias(name or f"column_{position}")
        for position, (name, column) in enumerate(zip(header, cells, strict=False), start=1)
        if name or (column.str.strip_chars() != "").any()
    ]
    for name, count in Counter(column.name for column in named).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; the first row must name each column once")
    return pl.DataFrame(named)


def _read_json_lines(content: bytes) -> pl.DataFrame:
    lines = _decode(content).split("\n")
    try:
        return pl.read_ndjson("\n".join(lines).encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:
        for number, line in enumerate(lines, start=1):
            if line.strip() and not _is_object(line):
                raise InputError(f"line {number} is not one JSON object; write a missing cell as null") from None
        raise


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False


def _read_parquet(content: bytes) -> pl.DataFrame:
    # The footer gives the size, so a small file that unpacks to a huge table is refused unread.
    table = pl.scan_parquet(io.BytesIO(content))
    check_size(table.select(pl.len()).collect().item(), len(table.collect_schema()))
    return table.collect()


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in ((rows, limits.ROWS, "rows"), (columns, limits.COLUMNS, "columns")):
        if count > limit:
            raise InputError(f"the table has {count:,} {what}, and the limit is {limit:,}")


_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".txt": _read_delimited,
    ".parquet": _read_parquet,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
}
