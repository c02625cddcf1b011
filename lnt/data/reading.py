"""Opening CSV, Excel, Parquet and JSON Lines files as frames."""

import csv
import io
import json
from collections.abc import Callable
from itertools import islice
from pathlib import PurePath

import polars as pl

from lnt.data.cells import check_flat
from lnt.data.headers import SAMPLE_ROWS, header_position, with_header
from lnt.data.sizes import check_size, check_unpacked
from lnt.data.unpacking import decode, unreadable
from lnt.data.workbooks import read_workbook
from lnt.errors import InputError

_SAMPLE_CHARACTERS = 8_000
_HEAD_CHARACTERS = 4_000_000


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


def _collect(table: pl.LazyFrame, header_rows: int = 0) -> pl.DataFrame:
    """Counting rows takes no memory, so a small file that stands for a huge table is refused unread."""
    columns = table.collect_schema()
    check_size(table.select(pl.len()).collect().item() - header_rows, len(columns))
    for name, dtype in columns.items():
        check_flat(name, dtype)
    return table.collect()


def _read_delimited(content: bytes) -> pl.DataFrame:
    text = decode(content)
    separator = _separator(text[:_SAMPLE_CHARACTERS])
    title_lines, header = _find_header(text, separator)
    check_size(0, len(header))
    try:
        lines = pl.scan_csv(
            text.encode(), has_header=False, skip_lines=title_lines, separator=separator, infer_schema=False
        )
        cells = _collect(lines, header_rows=1)
    except pl.exceptions.PolarsError:
        _name_the_broken_line(text, separator, len(header))
        raise
    return with_header(cells.slice(1), header)


def _separator(sample: str) -> str:
    # It is slow to import, and most processes never read such a file.
    import clevercsv

    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"], method="consistency")
    except clevercsv.Error as error:
        raise csv.Error(error) from None
    return (dialect and dialect.delimiter) or ","


def _find_header(text: str, separator: str) -> tuple[int, list[str]]:
    """The number of lines above the header, and its cells."""
    reader = csv.reader(io.StringIO(text[:_HEAD_CHARACTERS]), delimiter=separator)
    rows = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    if not rows:
        raise InputError("the file is empty")
    first = header_position([row for row, _ in rows])
    return rows[first - 1][1] if first else 0, rows[first][0]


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


def _read_json_lines(content: bytes) -> pl.DataFrame:
    text = decode(content)
    content, rows = text.encode(), text.count("}\n")
    try:
        # Gathering the keys slows with their number, so rows that keep bringing new ones are caught early.
        for power in range(2, len(str(rows)) - 1):
            check_size(rows, len(pl.scan_ndjson(content, infer_schema_length=10**power).collect_schema()))
        return _collect(pl.scan_ndjson(content, infer_schema_length=None))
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
    return _collect(table)


_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".txt": _read_delimited,
    ".xlsx": read_workbook,
    ".parquet": _read_parquet,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
}
