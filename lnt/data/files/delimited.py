"""Reading CSV files, and others with a separator between cells. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.files.body import under_header
from lnt.data.files.contrasts import all_cells_are_new, looks_numeric, new_among_categories, words_among_numbers
from lnt.data.files.headers import HEAD_ROWS, SAMPLE_ROWS, Header, find_header
from lnt.data.files.raw import RawTable, listed, quoted
from lnt.data.files.sizes import check_size, collect_within_limits
from lnt.errors import InputError
from lnt.spec.reading import NO_SEPARATOR, ReadOptions, setting

_SAMPLE_CHARACTERS, _HEAD_CHARACTERS = 8_000, 4_000_000
_UNUSED_CHARACTER = "\x1f"
"""The separator that a file of one column is read with."""


class Layout(NamedTuple):
    """What the first rows of a file show."""

    option: str
    """The value of the option `separator`."""
    header: Header
    first_line: int
    """The line of the column names."""
    notices: list[str]

    @property
    def separator(self) -> str:
        return _character(self.option)

    @property
    def width(self) -> int:
        return len(self.header.names)


def read_delimited(text: str, options: ReadOptions) -> RawTable:
    """The csv module reads the first rows, to find the header. Polars then splits the whole file."""
    text, notices = _up_to_line(text, options.last_row)
    # A table that was copied from a chat may end in the fence of its code block.
    text = text.rstrip("\n ").removesuffix("\n```")
    layout = find_layout(text, options)
    text = text.split("\n", layout.first_line - 1)[-1]
    cells, lines = split(text, layout, layout.first_line)
    body = slice(layout.header.end - layout.header.start, None)
    table = under_header(layout.header, cells[body], lines[body], options, separator=layout.option)
    return replace(table, notices=table.notices + notices + layout.notices)


def find_layout(text: str, options: ReadOptions) -> Layout:
    csv.field_size_limit(limits.UNPACKED_BYTES - 1)
    option = options.separator or _detect_separator(text, options)
    head, lines = _head(text, _character(option))
    header = find_header(head, lines, options)
    check_size(0, len(header.names))
    # The last row of the head may have been cut off.
    notices = _short_row_notices(head[header.end : -1], lines[header.end :], len(header.names))
    return Layout(option, header, lines[header.start], notices)


def _character(option: str) -> str:
    return _UNUSED_CHARACTER if option == NO_SEPARATOR else option


def _up_to_line(text: str, last_line: int | None) -> tuple[str, list[str]]:
    """The text down to this line, and a notice if there was more."""
    if last_line:
        parts = text.rstrip().split("\n", last_line)
        if len(parts) > last_line:
            return "\n".join(parts[:-1]), [f"Skipped everything below line {last_line}."]
    return text, []


def _short_row_notices(rows: list[list[str]], lines: list[int], width: int) -> list[str]:
    short = [line for row, line in zip(rows, lines, strict=False) if any(row) and len(row) < width]
    if not short:
        return []
    return [f"Found fewer cells than the header has on {listed('line', short)}, and left the last ones empty."]


def split(
    text: str, layout: Layout, first_line: int, is_unquoted: bool | None = None
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """The cells of a text that starts with a full row on `first_line`, and the line on which each row starts.

    Polars needs standard quoting and rows of at most the header's length. Other texts are first rewritten so.
    `is_unquoted` says whether quotes are ordinary characters. By default the text shows that.
    """

    def scan(standard: str) -> tuple[pl.DataFrame, NDArray[np.int64]]:
        # Polars takes content that starts with `x^` for compressed data, so an empty line goes in front.
        content = b"\n" + standard.encode()
        rows = pl.scan_csv(content, has_header=False, skip_lines=1, separator=layout.separator, infer_schema=False)
        cells = collect_within_limits(rows, header_rows=1)
        return cells, first_line + _lines_before(cells, has_breaks=text.count("\n") >= cells.height)

    if not is_unquoted and is_well_quoted(text, layout.separator):
        with suppress(pl.exceptions.PolarsError):
            return scan(text)
    rows = islice(_rows(text, layout, first_line, is_unquoted), limits.ROWS + 2)
    csv.writer(rewritten := io.StringIO(), delimiter=layout.separator).writerows(rows)
    return scan(rewritten.getvalue())


def _lines_before(cells: pl.DataFrame, has_breaks: bool) -> NDArray[np.int64]:
    """For each row, how many lines the rows above it take. A quoted cell may hold line breaks."""
    spans = np.ones(cells.height, np.int64)
    if has_breaks:
        spans += cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series().to_numpy()
    return spans.cumsum() - spans


def _head(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each starts."""
    reader = csv.reader(io.StringIO(text[:_HEAD_CHARACTERS]), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    for row in islice(reader, HEAD_ROWS):
        rows.append(row)
        lines.append(reader.line_num + 1)
    return rows, lines[:-1]


def _detect_separator(text: str, options: ReadOptions) -> str:
    lines_above_header = max(int(str(options.header_row or 1).partition("-")[0]) - 1, 0)
    text = text[:_HEAD_CHARACTERS].split("\n", lines_above_header)[-1]
    sample = text[:_SAMPLE_CHARACTERS]
    separator = _likeliest_separator(sample)
    rows, lines = _head(text, separator)
    if len(next(filter(any, rows), [])) == 1 and (options.header_row or _is_one_column(rows, lines, sample, separator)):
        return NO_SEPARATOR
    return separator


def _likeliest_separator(sample: str) -> str:
    if not any(other in sample for other in ";\t|"):
        return ","
    import clevercsv  # It is slow to import.

    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"], method="consistency")
    except clevercsv.Error as error:
        raise csv.Error(error) from None
    return (dialect and dialect.delimiter) or ","


def _is_one_column(rows: list[list[str]], lines: list[int], sample: str, separator: str) -> bool:
    """The first row has one cell. It is a title, or it names a single column whose texts have unquoted commas.

    A header is unlike the cells below it, and its rows are of equal length. Prose has a space after each comma.
    """
    filled = [row for row in rows if any(row)]
    if sum(len(row) == 1 for row in filled) > len(filled) / 2:
        return True
    start = next(at for at, row in enumerate(rows) if len(row) > 1 and any(row))
    name, header, sampled = filled[0][0], rows[start], rows[start + 1 : start + SAMPLE_ROWS]
    # Lines of one cell at the very end may be notes.
    below = [row for row in dropwhile(lambda row: len(row) < 2, reversed(sampled)) if any(row) and row != header]
    is_set_off = not rows[start - 1] and all(sampled[:1])
    if separator == "\t" or is_set_off or words_among_numbers(header, below):
        return False
    if all(map(looks_numeric, header)) or not all_cells_are_new(header, below):
        return True
    is_even = all(len(row) == len(header) for row in below)
    has_classes = new_among_categories(header, below)
    looks_like_prose = sample.count(f"{separator} ") > sample.count(separator) / 2
    if looks_like_prose:
        if not (is_even and has_classes):
            return True
    elif has_classes or (is_even and len(header) > 2):
        return False
    raise InputError(
        f"line {lines[rows.index(filled[0])]} ({quoted(name)}) could be a title or the name of the only column; "
        f"if it is a title, {setting('header_row', lines[start])}; otherwise {setting('separator', NO_SEPARATOR)}",
        ("separator",),
    )


def is_well_quoted(text: str, separator: str) -> bool:
    # Between tabs, `"Well` and a later `so"` are more likely two texts than one that holds a tab and a line break.
    within, between = r'[^"\t]' if separator == "\t" else '[^"]', rf"\x{ord(separator):02x}\n"
    cell = rf'(?:"(?:{within}|"")*"|[^"{between}]*)'
    return '"' not in text or pl.Series([text]).str.contains(rf"^{cell}(?:[{between}]{cell})*$").item()


def quotes_are_text(parts: Iterable[str], width: int) -> bool:
    """Programs that write tabs often use no quoting at all. Then each line has all its tabs, and stray quotes."""
    has_stray_quotes = False
    for text in parts:
        if any(line.count("\t") != width - 1 for line in io.StringIO(text) if line.strip()):
            return False
        has_stray_quotes |= not is_well_quoted(re.sub(r'(?m)(^|\t) +"', r'\1"', _unpadded(text, "\t")), "\t")
    return has_stray_quotes


def _unpadded(text: str, separator: str) -> str:
    """Without the spaces that follow quoted cells."""
    return re.sub(f'"(?<!"") +(?=[{re.escape(separator)}\n]|$)', '"', text) if separator != " " else text


def _rows(text: str, layout: Layout, first_line: int, is_unquoted: bool | None) -> Iterator[list[str]]:
    """Spaces may stand round a quoted cell, and a quote within an unquoted cell is text."""
    separator, width, line = layout.separator, layout.width, first_line
    if is_unquoted is None:
        is_unquoted = separator == "\t" and quotes_are_text([text], width)
    lines = io.StringIO(_unpadded(text, separator))
    reader = csv.reader(
        lines, delimiter=separator, quotechar=None if is_unquoted else '"', skipinitialspace=True, strict=True
    )
    try:
        for row in reader:
            if any(row[width:]):
                advice = f", or if the table ends above it, {setting('last_row', line - 1)}" * (
                    line > layout.first_line + 1
                )
                raise InputError(
                    f"line {line} has {len(row)} cells but the header has {width}; name every column, and put quotes "
                    f"round any cell that holds {separator!r}{advice}"
                )
            yield row[:width] + [""] * (width - len(row))
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(f"line {line} has a quote that is not closed; double any quote in a cell") from None
