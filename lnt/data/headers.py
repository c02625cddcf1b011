"""Finding the table among the titles and notes of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_high

import polars as pl

from lnt.errors import InputError

SAMPLE_ROWS = 50
_MOST_NOTES = 5
_NUMBER = re.compile(r"\W*\d[\d\W]*")

Row = Sequence[str | None]


def header_position(rows: Sequence[Row]) -> int:
    """A title or a note fills at most one cell of its row, or under half as many as the rows below.

    A longer one shows when it is followed by a fuller row of words, with an empty row above or numbers below.
    """
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    below = [*rows[1:], []]
    for at, row in enumerate(rows):
        # pandas leaves its column of row numbers unnamed.
        filled[at] += bool(filled[at] and not row[0] and _has_number(below[at][:1]))
    usual = median_high([count for count in filled if count > 1] or [max(filled)])
    first = next(at for at, count in enumerate(filled) if count >= usual or count > max(1, usual / 2))
    fullest = filled.index(max(filled))
    stands_out = not _has_number(rows[fullest]) and (not filled[fullest - 1] or _has_number(below[fullest]))
    is_near = fullest <= first + _MOST_NOTES and all(row[0] for row in rows[first:fullest] if any(row))
    return fullest if stands_out and is_near else first


def _has_number(row: Row) -> bool:
    return any(_NUMBER.fullmatch(cell or "") for cell in row)


def with_header(cells: pl.DataFrame, header: Row) -> pl.DataFrame:
    """Name the columns. One with no name goes if it is empty, and is named by position if not."""
    names = [(name or "").strip() for name in header]
    cells = _without_notes(_without_repeats_of(header, cells))
    named = [
        column.alias(name or f"column_{position}")
        for position, (name, column) in enumerate(zip(names, cells, strict=False), start=1)
        if name or (column.str.strip_chars() != "").any()
    ]
    for name, count in Counter(column.name for column in named).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; the first row must name each column once")
    return pl.DataFrame(named)


def _without_repeats_of(header: Row, cells: pl.DataFrame) -> pl.DataFrame:
    """Files that were joined end to end have it several times."""
    named = [(column, name) for column, name in zip(cells, header, strict=False) if name]
    if len(named) < 2 or _has_number(header) or not (named[0][0] == named[0][1]).any():
        return cells
    return cells.filter(~pl.all_horizontal(column.eq_missing(name) for column, name in named))


def _without_notes(cells: pl.DataFrame) -> pl.DataFrame:
    """Notes stand below an empty row, and fill one cell where the rows above fill more."""
    last = cells.tail(SAMPLE_ROWS).rows()
    filled = "".join(str(min(sum(map(bool, row)), 2)) for row in last)
    notes = re.fullmatch(f"[02]*2(0+(10*){{1,{_MOST_NOTES}}})", filled)
    is_prose = notes and not any(map(_has_number, last[notes.start(1) :]))
    return cells.head(-len(notes[1])) if notes and is_prose and cells.width > 2 else cells
