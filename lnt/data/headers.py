"""Finding the header among the first rows of a CSV file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_high

import polars as pl

from lnt.errors import InputError

SAMPLE_ROWS = 50


def header_position(rows: Sequence[Sequence[str | None]]) -> int:
    """A title or a note fills at most one cell of its row, or under half as many as the rows below."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    usual = median_high([count for count in filled if count > 1] or [max(filled)])
    return next(i for i, count in enumerate(filled) if count >= usual or count > max(1, usual / 2))


def with_header(cells: pl.DataFrame, header: Sequence[str | None]) -> pl.DataFrame:
    """Name the columns. One with no name goes if it is empty, and is named by position if not."""
    names = [(name or "").strip() for name in header]
    named = [
        column.alias(name or f"column_{position}")
        for position, (name, column) in enumerate(zip(names, cells, strict=False), start=1)
        if name or (column.str.strip_chars() != "").any()
    ]
    for name, count in Counter(column.name for column in named).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; the first row must name each column once")
    return pl.DataFrame(named)
