"""Reading CSV and its kin. Cells stay text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from lnt import limits
from lnt.data.headers import SAMPLE_ROWS, header_position, with_header
from lnt.data.sizes import check_size, collect_within_limits
from lnt.data.unpacking import decode
from lnt.errors import InputError

_SAMPLE_CHARACTERS = 8_000
_HEAD_CHARACTERS = 4_000_000
_NO_SEPARATOR = "\x1f"


def read_delimited(content: bytes) -> pl.DataFrame:
    """Polars splits the cells. It needs quotes by the book, so the csv module first mends any that are not."""
    csv.field_size_limit(limits.UNPACKED_BYTES - 1)
    text = decode(content)
    separator, title_lines, header = _find_header(text, _separator(text[:_SAMPLE_CHARACTERS]))
    check_size(0, len(header))
    rows = _rows(text, separator, title_lines, len(header))
    if not _is_well_quoted(text, separator):
        csv.writer(mended := io.StringIO(), delimiter=separator).writerows(islice(rows, limits.ROWS + 2))
        text, title_lines = mended.getvalue(), 0
    try:
        lines = pl.scan_csv(
            text.encode(), has_header=False, skip_lines=title_lines, separator=separator, infer_schema=False
        )
        cells = collect_within_limits(lines, header_rows=1)
    except pl.exceptions.PolarsError:
        for _ in rows:  # Polars does not say which line is too long.
            pass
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


def _find_header(text: str, separator: str) -> tuple[str, int, list[str]]:
    """The separator of the header's cells, the number of lines above it, and its cells."""
    reader = csv.reader(io.StringIO(text[:_HEAD_CHARACTERS]), delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    widths = [len(row) for row, _ in rows if any(row)]
    if not widths:
        raise InputError("the file is empty")
    if widths[0] == 1 and len(widths) / 2 < widths.count(1) < len(widths) and separator != _NO_SEPARATOR:
        # A single column needs no quotes round a text with a semicolon, which would pass for a header under a title.
        return _find_header(text, _NO_SEPARATOR)
    first = header_position([row for row, _ in rows])
    return separator, rows[first - 1][1] if first else 0, rows[first][0]


def _is_well_quoted(text: str, separator: str) -> bool:
    # Between tabs, `"Well` and a later `so"` are more likely two texts than one that holds a tab and a line break.
    within = r'[^"\t]' if separator == "\t" else '[^"]'
    cell = rf'(?:"(?:{within}|"")*"|[^"{separator}\n]*)'
    return '"' not in text or pl.Series([text]).str.contains(rf"^{cell}(?:[{separator}\n]{cell})*$").item()


def _rows(text: str, separator: str, title_lines: int, width: int) -> Iterator[list[str]]:
    """From the header down. Spaces may stand round a quoted cell, and a quote within an unquoted one is text."""
    lines = list(islice(io.StringIO(re.sub(f'"(?<!"") +(?=[{separator}\n])', '"', text)), title_lines, None))
    # Programs that write tabs often use no quoting at all, and then each line has all its tabs.
    is_bare = separator == "\t" and all(line.count("\t") == width - 1 for line in lines if line.strip())
    is_bare = is_bare and not _is_well_quoted(re.sub(r'(?m)(^|\t) +"', r'\1"', "".join(lines)), separator)
    quote = None if is_bare else '"'
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True)
    line = title_lines + 1
    try:
        for row in reader:
            if len(row) > width:
                raise InputError(
                    f"line {line} has {len(row)} cells but the header has {width}; "
                    f"put quotes round any cell that holds {separator!r}"
                )
            yield row
            line = title_lines + reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {line} has a quote that is not closed; double any quote in a cell") from None
