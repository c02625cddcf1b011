"""How a row of a file differs from the rows near it, as a header, its units or a note do from data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from lnt.data.columns.cells import MISSING_MARKS

Row = Sequence[str | None]

_NUMBER = re.compile(r"\W*\d[\d\W]*([eE][+\-]?\d+)?")
_FIGURE, _WORD = re.compile(r"\b\d"), re.compile(r"\b[^\W\d]{2,}\b")
_MISSING = frozenset(MISSING_MARKS)


def is_number(cell: str | None) -> bool:
    """Loosely: dates and times in digits are too."""
    return bool(_NUMBER.fullmatch(cell or ""))


def has_number(row: Row) -> bool:
    return any(map(is_number, row))


def folded(row: Row) -> list[str]:
    """The cells in lower case, and empty where they are missing."""
    return ["" if (own := (cell or "").strip().lower()) in _MISSING else own for cell in row]


def is_apart(row: Row, others: Sequence[Row]) -> bool:
    """Whether no cell of the row comes again in its column."""
    return not any(cell in column for cell, column in _columns(row, others))


def over_numbers(row: Row, others: Sequence[Row]) -> list[str]:
    """The words of the row whose columns hold several numbers and nothing else."""
    numbered = (cell for cell, column in _columns(row, others) if len(column) > 1 and all(map(is_number, column)))
    # `3 kg` and `about 3` are cells of data, however they are to be read. `as of 2024` is not.
    return [cell for cell in numbered if not _FIGURE.search(cell) or len(_WORD.findall(cell)) > 1]


def over_classes(row: Row, others: Sequence[Row]) -> list[str]:
    """The cells of the row that are new to columns in which every value repeats."""
    return [cell for cell, column in _columns(row, others) if cell not in column and min(Counter(column).values()) > 1]


def _columns(row: Row, others: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    """Each cell that is filled in, with the others of its column, where there are any."""
    for cell, *column in map(folded, zip_longest(row, *others)):
        if cell and any(column):
            yield cell, [own for own in column if own]
