"""Splitting a long CSV, JSON Lines or Parquet file into raw tables, which hold the cells that the whole file would."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.files import delimited
from lnt.data.files.body import under_header
from lnt.data.files.conll import refuse_conll
from lnt.data.files.json_rows import json_lines
from lnt.data.files.raw import RawTable
from lnt.data.files.reading import encoding_notices
from lnt.data.files.sizes import bytes_in_texts_and_lists, shape_of
from lnt.data.files.streams import Stream
from lnt.data.files.text import decode_blocks, detect_in_blocks
from lnt.errors import InputError
from lnt.spec.reading import ReadOptions

PART_BYTES = 4 << 20
"""About how much text a part holds. A file of under twice this is read whole."""
PART_CELLS, PART_BYTES_IN_CELLS = 500_000, 32 << 20
"""A part of a Parquet file or a query's result keeps to about these."""

RawParts = Callable[[], Iterator[tuple[RawTable, float]]]
"""Each call reads the source from its start. It yields each part with the share of the source that is then read."""


class _Text(NamedTuple):
    text: str
    first_line: int
    is_last: bool


def raw_parts(stream: Stream, path: Path, options: ReadOptions) -> RawParts | None:
    """None if the file is short, or in a format that can only be read whole."""
    if stream.ending == ".parquet" and not stream.packing:
        return _parquet_parts(path)
    is_json = stream.ending in (".jsonl", ".ndjson")
    if not (is_json or stream.ending in (".csv", ".tsv", ".txt")) or not stream.is_longer_than(2 * PART_BYTES):
        return None
    encoding = options.encoding or detect_in_blocks(stream.blocks())
    last_line = None if is_json else options.last_row

    def blocks() -> Iterator[str]:
        return _down_to_line(decode_blocks(stream.blocks(), encoding), last_line)

    head = next(_texts(blocks(), len)).text
    if is_json and head.startswith("["):
        return None
    if stream.ending == ".txt" and options.header_row is None:
        refuse_conll(head)
    split = partial(_json_lines, blocks) if is_json else _Delimited(blocks, head, options)
    notices = encoding_notices(head, encoding) + [f"Skipped anything below line {last_line}."] * bool(last_line)
    line_count = 1 + sum(block.count("\n") for block in blocks())

    def parts() -> Iterator[tuple[RawTable, float]]:
        for raw in split():
            assert raw.lines is not None
            yield replace(raw, notices=notices + raw.notices), raw.lines.max(initial=0) / line_count

    return parts


def rows_in_part(columns: int, bytes_per_row: float) -> int:
    return min(PART_CELLS // max(columns, 1), int(PART_BYTES_IN_CELLS / max(bytes_per_row, 1))) + 1


def _parquet_parts(path: Path) -> RawParts | None:
    # Given a path, Polars would take `*` or `s3:` in it for a pattern or an address.
    with path.open("rb") as file:
        table = pl.scan_parquet(file)
        rows, columns = shape_of(table)
        step = rows_in_part(columns, bytes_in_texts_and_lists(table) / max(rows, 1))

    def parts() -> Iterator[tuple[RawTable, float]]:
        for start in range(0, rows, step):
            with path.open("rb") as file:
                frame = pl.scan_parquet(file).slice(start, step).collect()
            yield RawTable(frame), (start + frame.height) / rows

    return parts if rows > step else None


def _down_to_line(blocks: Iterable[str], last_line: int | None) -> Iterator[str]:
    for block in blocks:
        if last_line is not None:
            if (count := block.count("\n")) >= last_line:
                yield "\n".join(block.split("\n")[:last_line])
                return
            last_line -= count
        yield block


def _texts(blocks: Iterable[str], whole_rows: Callable[[str], int]) -> Iterator[_Text]:
    """Pieces of about PART_BYTES. `whole_rows` says how many characters of some lines make up complete rows.

    The last piece is at least as long as the others, so any footer is in it, with the rows that it is compared to.
    """
    text, line, enough = "", 1, 2 * PART_BYTES
    for block in blocks:
        text += block
        if len(text.rstrip()) < enough and len(text) < limits.BATCH_ROW_BYTES:
            continue
        if end := whole_rows(text[: text.rfind("\n", 0, len(text) - PART_BYTES) + 1]):
            yield _Text(text[:end], line, is_last=False)
            text, line, enough = text[end:], line + text.count("\n", 0, end), 2 * PART_BYTES
        elif len(text) >= limits.BATCH_ROW_BYTES:
            raise InputError(
                f"the row on line {line} is longer than the limit of {limits.BATCH_ROW_BYTES >> 20} MiB; "
                "check for a quote that is not closed"
            )
        else:
            # The text is all one row. To parse it again after every block would take quadratic time.
            enough *= 2
    yield _Text(text.rstrip("\n "), line, is_last=True)


def _json_lines(blocks: Callable[[], Iterator[str]]) -> Iterator[RawTable]:
    return (json_lines(text.removesuffix("\n"), line) for text, line, _ in _texts(blocks(), len))


class _Delimited:
    """The separator and the header come from the head of the file, and apply to all its parts."""

    def __init__(self, blocks: Callable[[], Iterator[str]], head: str, options: ReadOptions) -> None:
        self._blocks, self._options = blocks, options
        self._layout = layout = delimited.find_layout(head, options)
        texts = (piece.text for piece in self._from_header(len))
        self._quotes_are_text = layout.separator == "\t" and delimited.quotes_are_text(texts, layout.width)

    def __call__(self) -> Iterator[RawTable]:
        header, option = self._layout.header, self._layout.option
        for count, (cells, lines, is_last) in enumerate(self._bodies()):
            earlier = (cells for cells, _, _ in islice(self._bodies(), count))
            table = under_header(header, cells, lines, self._options, earlier, is_last, separator=option)
            yield replace(table, notices=table.notices + self._layout.notices)

    def _bodies(self) -> Iterator[tuple[pl.DataFrame, NDArray[np.int64], bool]]:
        layout = self._layout
        # A full row before each piece gives Polars the table's width, and one after it keeps its last empty lines.
        full_row = layout.separator.join("x" * layout.width)
        whole_rows = len if self._quotes_are_text else partial(_whole_rows, separator=layout.separator)
        for text, line, is_last in self._from_header(whole_rows):
            text = text.removesuffix("\n```") + "\n" if is_last else text
            padded = f"{full_row}\n{text}{full_row}"
            cells, lines = delimited.split(padded, layout, line - 1, self._quotes_are_text)
            body = slice(1 + (layout.header.end - layout.header.start) * (line == layout.first_line), -1)
            yield cells[body], lines[body], is_last

    def _from_header(self, whole_rows: Callable[[str], int]) -> Iterator[_Text]:
        texts, skipped = _texts(self._blocks(), len), self._layout.first_line - 1
        first = next(texts).text.split("\n", skipped)[-1]
        for piece in _texts(chain([first], (piece.text for piece in texts)), whole_rows):
            yield piece._replace(first_line=piece.first_line + skipped)


def _whole_rows(text: str, separator: str) -> int:
    """How many characters come before a row whose last quoted cell goes on past the end of the text."""
    if delimited.is_well_quoted(text, separator):
        return len(text)
    # A line that is added at the end is read as a row of its own, unless a quoted cell is still open.
    lines = [*io.StringIO(text), "\n"]
    reader, ends = csv.reader(lines, delimiter=separator, skipinitialspace=True), [0, 0]
    with suppress(csv.Error):
        for _ in reader:
            ends = [ends[-1], reader.line_num]
    return sum(map(len, lines[: ends[0]]))
