"""Reading rows to predict a part at a time, so that a table of any length needs little memory.

A long source is read twice. The first pass collects the cells that decide how its columns are read, and the second
reads each part together with those cells.
"""

import csv
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path, PurePath
from typing import IO

import numpy as np
import polars as pl

from lnt.data.columns import bulk, cells
from lnt.data.columns.context import ContextCells
from lnt.data.files.nested import flattened
from lnt.data.files.raw import RawTable
from lnt.data.files.raw_parts import RawParts, raw_parts
from lnt.data.files.streams import guess_ending, open_stream, saved_to_disk
from lnt.data.files.unpacking import unreadable
from lnt.data.loading import table_from_file, table_from_raw
from lnt.data.table import Table
from lnt.errors import InputError, located
from lnt.spec.data import SENTENCE, ColumnType
from lnt.spec.files import read_bytes
from lnt.spec.queries import is_query, query_in
from lnt.spec.reading import NO_OPTIONS, ReadOptions

Source = str | PathLike[str] | IO[bytes]
"""The path of a file, a SQL query, or an open file such as standard input."""


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a source."""

    table: Table
    context_rows: int = 0
    """How many of the table's first rows are there only to settle how its cells are read."""
    rows_before: int = 0
    """How many rows of the source come before this part."""
    progress: float = 1.0
    """The share of the source that has been read, with this part."""

    def to_predict(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        return self.table.to_predict(types)[self.context_rows :]

    @contextmanager
    def errors_with_lines(self, start: int = 0) -> Iterator[None]:
        """An error in the rows of `to_predict` from `start` on gets that row's place in the source."""
        try:
            yield
        except InputError as error:
            if not (error.location and isinstance(row := error.location[-1], int)):
                raise
            places, in_source = self.table.places, self.rows_before + start + row
            in_table = self.context_rows + start + row
            in_table = in_table if places.rows is None else places.rows.search_sorted(in_table)
            place = f"row {in_source + 1}" if places.lines is None else places.describe(in_table)
            raise InputError(f"{place}: {error}", (*error.location[:-1], in_source)) from None


def read_parts(source: Source, options: ReadOptions = NO_OPTIONS, name: str | None = None) -> Iterator[Part]:
    """`name` gives the format of a file whose path does not. Without either, the first bytes do."""
    with ExitStack() as resources:
        if not name and (query := query_in(source)):
            yield from _with_context(_query_parts(query, resources), options)
            return
        path, name = _on_disk(source, name, resources)
        with located(subject=f"file {name!r}"), _refusing_unreadable(name):
            if parts := raw_parts(open_stream(path, name, resources), path, options):
                yield from _with_context(parts, options)
                return
        yield Part(table_from_file(read_bytes(path), name, options, profiled=False))


def source_name(source: object) -> str:
    """What to call a source in a notice."""
    return "query" if is_query(source) else Path(source).name if isinstance(source, str | PathLike) else "input"


def _on_disk(source: Source, name: str | None, resources: ExitStack) -> tuple[Path, str]:
    """A path that can be read several times, and a name that gives its format."""
    if isinstance(source, str | PathLike):
        try:
            file: IO[bytes] = resources.enter_context(Path(source).open("rb"))  # noqa: SIM115
        except OSError as error:
            raise InputError(f"cannot read {str(source)!r}: {error.strerror}") from None
        path = Path(source)
        # On some systems, /dev/stdin passes for a file and yet can be read only once.
        is_ordinary = path.is_file() and str(path.parent) not in ("/dev", "/dev/fd")
        path, name = path if is_ordinary else resources.enter_context(saved_to_disk(file)), name or path.name
    else:
        path, name = resources.enter_context(saved_to_disk(source)), name or "input"
    return path, name if PurePath(name).suffix else name + guess_ending(path)


@contextmanager
def _refusing_unreadable(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise unreadable(PurePath(name).suffix.lower(), error) from None


def _query_parts(query: str, resources: ExitStack) -> RawParts:
    """The result is kept on disk, since the query might give other rows the second time.

    The file has no name, so no rows are left behind even if the process is killed.
    """
    # SQLAlchemy is slow to import.
    from lnt.data.sql import query_parts

    file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    sizes = [file.write(frame.write_ipc(None, compression="lz4").getbuffer()) for frame in query_parts(query)]

    def parts() -> Iterator[tuple[RawTable, float]]:
        file.seek(0)
        for count, size in enumerate(sizes, start=1):
            yield RawTable(pl.read_ipc(file.read(size))), count / len(sizes)

    return parts


def _with_context(parts: RawParts, options: ReadOptions) -> Iterator[Part]:
    collector = ContextCells()
    for raw, _ in parts():
        collector.add(_data_cells(raw, options))
    context, rows_before = collector.frame(), 0
    for raw, progress in _whole_sentences(parts):
        plain, changes = flattened(raw.frame)
        extended = RawTable(
            pl.concat([context, _with_tidy_types(plain)], how="diagonal_relaxed"),
            None if raw.lines is None else np.concatenate([np.zeros(context.height, np.int64), raw.lines]),
            [context.height + row for row in raw.skipped],
            raw.notices + changes,
            raw.detected,
        )
        table = table_from_raw(extended, options, profiled=False, first_row=rows_before - context.height)
        yield Part(table, context.height, rows_before, progress)
        rows_before += raw.frame.height


def _data_cells(raw: RawTable, options: ReadOptions) -> pl.DataFrame:
    frame = flattened(raw.frame)[0]
    frame = frame.filter(~pl.int_range(pl.len()).is_in(raw.skipped)) if raw.skipped else frame
    columns = bulk.each(cells.tidy, frame)
    if words := options.missing:
        columns = bulk.each(lambda column: cells.without_words(column, words), columns)
    # A column with no cell yet must not decide the type that later parts have.
    return pl.DataFrame([each if each.count() else pl.Series(each.name, [None] * len(each)) for each in columns])


def _with_tidy_types(frame: pl.DataFrame) -> pl.DataFrame:
    """The context's cells are tidy, so a column of dates or of 32-bit numbers must be tidied before it joins them."""
    return frame.with_columns(cells.tidy(column) for column in frame if column.dtype not in (pl.String, pl.Null))


def _whole_sentences(parts: RawParts) -> Iterator[tuple[RawTable, float]]:
    """A tagger must see a sentence's words together, so the last sentence of each part moves to the next."""
    waiting, progress = None, 0.0
    for raw, next_progress in parts():
        if waiting:
            if end := last_sentence_start(waiting.frame):
                waiting, raw = _rows(waiting, 0, end), _joined(_rows(waiting, end, waiting.frame.height), raw)
            yield waiting, progress
        waiting, progress = raw, next_progress
    if waiting:
        yield waiting, progress


def last_sentence_start(frame: pl.DataFrame) -> int:
    """The position of the last row at which the column `sentence` changes, or 0 if there is none."""
    name = next((name for name in frame.columns if name.casefold() == SENTENCE), None)
    if name is None or not cells.is_flat(frame[name].dtype):
        return 0
    return frame.height - frame[name].rle().struct["len"][-1] if frame.height else 0


def _rows(raw: RawTable, start: int, stop: int) -> RawTable:
    lines = None if raw.lines is None else raw.lines[start:stop]
    skipped = [row - start for row in raw.skipped if start <= row < stop]
    return replace(raw, frame=raw.frame[start:stop], lines=lines, skipped=skipped)


def _joined(first: RawTable, second: RawTable) -> RawTable:
    return replace(
        second,
        frame=pl.concat([first.frame, second.frame], how="diagonal_relaxed"),
        lines=None if first.lines is None or second.lines is None else np.concatenate([first.lines, second.lines]),
        skipped=[*first.skipped, *(first.frame.height + row for row in second.skipped)],
    )
