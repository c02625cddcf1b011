"""Finding the few cells that keep a column from being read as numbers or dates."""

from collections.abc import Mapping, Sequence

import polars as pl

from lnt.data.columns import bulk, cells, dates, numbers
from lnt.data.columns.cells import Doubt
from lnt.spec.data import ColumnType

FEW_VALUES = 20
_FEW_WORDS = 3


def odd_cells_in(columns: Sequence[pl.Series], distinct: Mapping[str, int]) -> dict[str, Doubt]:
    """Of text columns, those that were meant to be numbers or dates, each with the cell at fault.

    A few whole numbers beside a word, as in 1, 2 and `more`, are categories. Fractions are measurements.
    """
    fractions = bulk.each(bulk.matching(r"^-?\d*[.,]0*[1-9]\d*$"), bulk.samples(columns, 2_000))
    measured = {each.name for each in fractions if distinct[each.name] > FEW_VALUES + 1 or each.sum() > len(each) / 4}
    shape = bulk.matching(f"{numbers.DIGITS_ALONE}|{dates.CERTAIN_DATE}")
    likely = bulk.with_any(shape, bulk.samples(bulk.named(measured, columns)))
    return {column.name: doubt for column in bulk.named(likely, columns) if (doubt := _odd_cell_in(column))}


def _odd_cell_in(column: pl.Series) -> Doubt | None:
    present = cells.without_marks(column).drop_nulls()
    by_point, by_comma = (numbers.is_number(present, mark) for mark in numbers.THOUSANDS_MARKS)
    type: ColumnType = "number"
    fits, any_fits = max(by_point, by_comma, key=pl.Series.sum), by_point | by_comma
    if (any_date := present.str.contains(dates.CERTAIN_DATE)).sum() > any_fits.sum():
        iso = cells.parse(present, "date")
        ways = (dates.read_dates(present, layout).fill_null(iso).is_not_null() for _, layout in dates.layouts())
        type, fits, any_fits = "date", max(ways, key=pl.Series.sum), any_date
    others = present.filter(~any_fits)
    if fits.all() or (len(others) > len(present) / 10 and others.n_unique() > _FEW_WORDS):
        return None
    return cells.misfit(column.name, type, others if len(others) else present.filter(~fits))
