"""Reading CSV and its kin. Cells stay text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import dropwhile, islice

import polars as pl

from lnt import limits
from lnt.data.files.contrasts import is_apart, is_number, over_classes, over_numbers
from lnt.data.files.headers import SAMPLE_ROWS, header_position, with_header
from lnt.data.files.sizes import check_size, collect_within_limits
from lnt.data.files.unpacking import decode
from lnt.errors import InputError

_SAMPLE_CHARACTERS = 8_000
_HEAD_CHARACTERS, _HEAD_ROWS = 4_000_000, 1_000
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
    head = [(row, reader.line_num) for row in islice(reader, _HEAD_ROWS)]
    rows = [row for row, _ in head]
    if not any(map(any, rows[:SAMPLE_ROWS])):
        raise InputError("the file is empty")
    if separator != _NO_SEPARATOR and _is_one_column(rows, text[:_SAMPLE_CHARACTERS], separator):
        return _find_header(text, _NO_SEPARATOR)
    first = header_position(rows[:SAMPLE_ROWS])
    return separator, head[first - 1][1] if first else 0, rows[first]


def _is_one_column(rows: list[list[str]], sample: str, separator: str) -> bool:
    """A single column needs no quotes round a text with a comma, which would pass for a header under a title.

    A header is unlike the cells below it, and its rows are even. Prose has a space after each comma.
    """
    filled = [row for row in rows if any(row)]
    if len(name := filled[0]) > 1:
        return False
    if sum(len(row) == 1 for row in filled) > len(filled) / 2:
        return True
    start = next(at for at, row in enumerate(rows) if len(row) > 1 and any(row))
    header, sampled = rows[start], rows[start + 1 : start + SAMPLE_ROWS]
    # Lines of one cell at the very end may be notes.
    below = [row for row in dropwhile(lambda row: len(row) < 2, reversed(sampled)) if any(row) and row != header]
    is_set_off = not rows[start - 1] and all(sampled[:1])
    if separator not in ",;" or is_set_off or over_numbers(header, below):
        return False
    if all(map(is_number, header)) or not is_apart(header, below):
        return True
    is_even, has_classes = all(len(row) == len(header) for row in below), over_classes(header, below)
    if sample.count(f"{separator} ") > sample.count(separator) / 2:
        if not (is_even and has_classes):
            return True
    elif has_classes or (is_even and (len(header) > 2 or " " in name[0])):
        return False
    raise InputError(
        f"{name[0][:80]!r} could be a title or the name of the only column; "
        f"delete the title, or put quotes round each cell that holds {separator!r}"
    )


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
