"""What the reader of each format returns: the cells under the header, before any column has a type."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MOST_LISTED = 10


@dataclass(frozen=True)
class RawTable:
    frame: pl.DataFrame
    """It has a row for every row of the file under the header, empty ones included."""
    lines: NDArray[np.int64] | None = None
    """The line on which each row starts, in a format that has lines."""
    skipped: Sequence[int] = ()
    """The positions of rows that hold something other than data, such as totals."""
    notices: list[str] = field(default_factory=list)
    detected: dict[str, Any] = field(default_factory=dict)
    """The values that the reader used for its options, such as the separator."""


def usable_name(name: str) -> str:
    """Polars takes `*` and `^...$` for patterns that match many columns, so such a name gets a `_` at its end."""
    return f"{name}_" if re.fullmatch(r"\*|\^.*\$", name, re.DOTALL) else name


def with_fourth_decimal(column: pl.Series) -> pl.Series:
    """Write 1.234 as 1.2340, so that its point is not later taken for a thousands separator.

    JSON and Excel store numbers as numbers, but those become text when their column also holds words.
    """
    if column.dtype != pl.String or not column.str.contains(r"^-?\d+\.\d\d[1-9]$").any():
        return column
    others = column.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()
    has_words_alone = len(others) and not others.str.contains(r"\d").any()
    return column.str.replace(r"^-?\d+\.\d\d[1-9]$", "${0}0") if has_words_alone else column


def listed(noun: str, items: Iterable[object]) -> str:
    """For a notice: `line 4`, `lines 4, 9`, or the first few and how many more there are."""
    items = list(items)
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return f"{noun}{'s' * (len(items) > 1)} {', '.join(map(quoted, items[:_MOST_LISTED]))}{more}"


def quoted(cell: object) -> str:
    """A user's text in quotes, cut short and with its control characters escaped."""
    return repr(cell[:80]) if isinstance(cell, str) else str(cell)
