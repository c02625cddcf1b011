"""Comparing one row of a file with the others, to tell a header, a row of units or a footnote from data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from lnt.data.columns.cells import MISSING_MARKS

Row = Sequence[str | None]

_NUMBER = re.compile(r"\W*\d[\d\W]*([eE][+\-]?\d+)?")
_FIGURE, _WORD = re.compile(r"\b\d"), re.compile(r"\b[^\W\d]{2,}\b")
_MISSING = frozenset(MISSING_MARKS)


def looks_numeric(cell: str | None) -> bool:
    """Dates and times that are written in digits count as numbers here."""
    return bool(_NUMBER.fullmatch(cell or ""))


def has_number(row: Row) -> bool:
    return any(map(looks_numeric, row))


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def folded(row: Row) -> list[str]:
    """The cells in lower case, and empty where they are missing."""
    return ["" if (text := (cell or "").strip().lower()) in _MISSING else text for cell in row]


def all_cells_are_new(row: Row, others: Sequence[Row]) -> bool:
    """Whether no cell of the row comes again in its column."""
    return not any(cell in column for cell, column in with_columns(row, others))


def words_among_numbers(row: Row, others: Sequence[Row]) -> list[str]:
    """The words of the row whose columns hold several numbers and nothing else."""
    cells = (cell for cell, column in with_columns(row, others) if len(column) > 1 and all(map(looks_numeric, column)))
    # `3 kg` and `about 3` are cells of data, however they are to be read. `as of 2024` is not.
    return [cell for cell in cells if not _FIGURE.search(cell) or len(_WORD.findall(cell)) > 1]


def new_among_categories(row: Row, others: Sequence[Row]) -> list[str]:
    """The cells of the row that are new to columns in which every value repeats."""
    columns = with_columns(row, others)
    return [cell for cell, column in columns if cell not in column and min(Counter(column).values()) > 1]


def with_columns(row: Row, others: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    """Each cell that is filled in, with the other cells of its column, where there are any."""
    for cell, *column in map(folded, zip_longest(row, *others)):
        if cell and any(column):
            yield cell, [other for other in column if other]
