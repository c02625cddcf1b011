"""Reading CSV and its kin. Cells stay text."""

import csv
import io
import re
from itertools import islice
from typing import Literal

import polars as pl

from lnt.data.headers import SAMPLE_ROWS, header_position, with_header
from lnt.data.sizes import check_size, collect_within_limits
from lnt.data.unpacking import decode
from lnt.errors import InputError

_SAMPLE_CHARACTERS = 8_000
_HEAD_CHARACTERS = 4_000_000


def read_delimited(content: bytes) -> pl.DataFrame:
    """Polars takes only well-formed files. The csv module reads those with stray quotes, or names the broken line."""
    text = decode(content)
    separator = _separator(text[:_SAMPLE_CHARACTERS])
    title_lines, header = _find_header(text, separator)
    check_size(0, len(header))
    cells = _well_formed(text, separator, title_lines)
    if cells is None:
        check_size(text.count("\n") - title_lines - 1, len(header))
        rows = _rows(text, separator, title_lines, len(header))
        cells = pl.DataFrame(rows, {str(at): pl.String for at in range(len(header))}, orient="row")
    return with_header(cells.slice(1), header)


def _well_formed(text: str, separator: str, title_lines: int) -> pl.DataFrame | None:
    # Polars would keep a quote that follows a space.
    if re.search(f'{re.escape(separator)} +"[^"{separator}\\n]', text[:_SAMPLE_CHARACTERS]):
        return None
    try:
        lines = pl.scan_csv(
            text.encode(), has_header=False, skip_lines=title_lines, separator=separator, infer_schema=False
        )
        cells = collect_within_limits(lines, header_rows=1)
    except pl.exceptions.PolarsError:
        return None
    # Between tabs, a text that opens with a quote may have swallowed the rows below it.
    swallowed = separator == "\t" and any(column.str.contains(r"\t.*\n|\n.*\t").any() for column in cells)
    return None if swallowed else cells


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
    reader = csv.reader(io.StringIO(text[:_HEAD_CHARACTERS]), delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    if not rows:
        raise InputError("the file is empty")
    first = header_position([row for row, _ in rows])
    return rows[first - 1][1] if first else 0, rows[first][0]


def _rows(text: str, separator: str, title_lines: int, width: int) -> list[list[str]]:
    """From the header down. A quote may follow a space, and within a cell that has none round it, it is text."""
    lines = list(islice(io.StringIO(text), title_lines, None))
    # Programs that write tabs often use no quoting at all, and then each line has all its tabs.
    is_bare = separator == "\t" and all(line.count("\t") == width - 1 for line in lines if line.strip())
    quoting: Literal[0, 3] = csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    rows, line = [], title_lines + 1
    try:
        for row in reader:
            if len(row) > width:
                raise InputError(
                    f"line {line} has {len(row)} cells but the header has {width}; "
                    f"put quotes round any cell that holds {separator!r}"
                )
            rows.append(row + [""] * (width - len(row)))
            line = title_lines + reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {line} has a quote that is not closed; double any quote in a cell") from None
    return rows
