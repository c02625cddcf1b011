"""Telling a spreadsheet's row of totals from a row of data."""

import math
import re
from collections.abc import Iterable

import polars as pl

from lnt.data import cells
from lnt.data.contrasts import folded, is_number
from lnt.data.notation import standardise

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_FEWEST_TERMS = 5
"""Fewer may add up to the next by chance."""


def without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """Such a row comes last, with at most one caption. That says `Total` beside an empty cell, or the sums show it."""
    if frame.height < 3:
        return frame
    last = {name: str(cell) for name, cell in frame.row(-1, named=True).items() if cell is not None}
    captions = [name for name, cell in last.items() if not is_number(cell) and any(folded([cell]))]
    if len(captions) > 1 or any(not frame[name].is_unique()[-1] for name in captions):
        return frame
    says_so = any(_TOTAL.fullmatch(last[name]) for name in captions) and len(last) < frame.width
    figures = (frame[name] for name, cell in last.items() if is_number(cell))
    return frame.head(-1) if says_so or _add_up(figures) else frame


def _add_up(columns: Iterable[pl.Series]) -> bool:
    """Whether the last cell of each is the sum of the others, and that is no chance."""
    is_clear = False
    for column in columns:
        numbers = cells.parse(standardise(column.to_frame()).frame.to_series(), "number")
        terms, total = numbers[:-1], numbers[-1]
        # The terms may have been rounded for display.
        if total is None or not math.isclose(terms.sum(), total, rel_tol=1e-3):
            return False
        is_clear |= (terms != 0).sum() >= _FEWEST_TERMS and (terms.abs() < abs(total)).all()
    return is_clear
