"""Telling a spreadsheet's row of totals from a row of data."""

import math
import re
from collections.abc import Iterable

import polars as pl

from lnt.data.columns import cells
from lnt.data.columns.notation import standardise
from lnt.data.files.contrasts import folded, is_number

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_FEWEST_TERMS = 5
"""Fewer may add up to the next by chance."""


def without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """Such a row comes last, with at most one caption. The sums show it.

    Beside `Total` and an empty cell, one figure that could be a sum will do. Other figures make it a firm's name.
    """
    if frame.height < 3:
        return frame
    last = {name: str(cell) for name, cell in frame.row(-1, named=True).items() if cell is not None}
    captions = [name for name, cell in last.items() if not is_number(cell) and any(folded([cell]))]
    if len(captions) > 1 or any(not frame[name].is_unique()[-1] for name in captions):
        return frame
    says_so = any(_TOTAL.fullmatch(last[name]) for name in captions) and len(last) < frame.width
    if says_so and len(last) == 1 and frame.width > 2:
        return frame.head(-1)
    figures = (_numbers(frame[name]) for name, cell in last.items() if is_number(cell))
    is_totals = any(_ends_in_sum(own) or _ends_in_largest(own) for own in figures) if says_so else _add_up(figures)
    return frame.head(-1) if is_totals else frame


def _numbers(column: pl.Series) -> pl.Series:
    return cells.parse(standardise(column.to_frame()).frame.to_series(), "number")


def _add_up(columns: Iterable[pl.Series]) -> bool:
    """Whether the last cell of each is the sum of the others, and that is no chance."""
    is_clear = False
    for numbers in columns:
        if not _ends_in_sum(numbers):
            return False
        is_clear |= (numbers[:-1] != 0).sum() >= _FEWEST_TERMS and _ends_in_largest(numbers)
    return is_clear


def _ends_in_sum(numbers: pl.Series) -> bool:
    # The terms may have been rounded for display.
    return numbers[-1] is not None and math.isclose(numbers[:-1].sum(), numbers[-1], rel_tol=1e-3)


def _ends_in_largest(numbers: pl.Series) -> bool:
    return numbers[-1] is not None and (numbers[:-1].abs() < abs(numbers[-1])).all()
