"""Deciding which decimal mark and which order of dates a column follows, or saying why that cannot be decided."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from lnt.data.columns import cells, dates, numbers
from lnt.data.columns.cells import Doubt
from lnt.data.columns.units import units_of, without_units
from lnt.spec.data import ColumnType, Convention, Unit
from lnt.spec.reading import setting

CONVENTIONS: dict[ColumnType, set[Convention]] = {"number": {".", ","}, "date": {"day", "month", "year"}}

Readings = Mapping[str, Mapping[Any, pl.Series]]
"""By column: its values under each convention that fits all of its cells."""


@dataclass
class ParsedColumns:
    columns: dict[str, pl.Series]
    doubts: dict[str, Doubt] = field(default_factory=dict)
    """The columns that could be read in two ways. They are left as text."""
    notation: list[Convention] = field(default_factory=list)
    """The decimal mark, the order of dates and the currency signs that the columns themselves show."""

    @property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(list(self.columns.values()))


def standardise(
    frame: pl.DataFrame, usual: Collection[Convention] = (), given: Collection[Convention] = (), separator: str = ""
) -> ParsedColumns:
    """Parse the text columns that hold numbers or dates in some notation.

    `1,234` or `01/02/2024` can be read in two ways. The first of these settles it: the conventions `given` by the
    user, another cell of the column, a column that can be read in only one way, and the `usual` conventions of the
    training table. A unit is removed only if it is among those conventions.
    """
    texts = without_units([column for column in frame if column.dtype == pl.String], [*usual, *given])
    result = ParsedColumns(frame.to_dict() | {column.name: column for column in texts})
    candidates = numbers.without_plain_numbers(texts)
    _parse_numbers(result, numbers.number_readings(candidates), texts, usual, given, separator)
    _parse_dates(result, dates.date_readings(candidates, [*given, *usual]), usual, given)
    return result


def _parse_numbers(
    result: ParsedColumns,
    readings: Readings,
    texts: list[pl.Series],
    usual: Collection[Convention],
    given: Collection[Convention],
    separator: str,
) -> None:
    marks = {name: _possible_marks(result.columns[name], list(ways)) for name, ways in readings.items()}
    lists = {name for name in marks if marks[name] == [","] and numbers.could_be_lists(result.columns[name], separator)}
    shown = {found[0] for name, found in marks.items() if len(found) == 1 and name not in lists}
    has_points: set[numbers.Mark] = {"."} if readings and numbers.any_has_decimal_points(texts) else set()
    result.notation += shown if len(shown | has_points) == 1 else []
    shown |= has_points
    chosen = CONVENTIONS["number"].intersection(given)
    settled = chosen or shown or CONVENTIONS["number"].intersection(usual)
    suspects_decimal_commas = bool(lists) or "," in shown or separator == ";"
    for name, ways in readings.items():
        column = result.columns[name]
        if name in lists and settled == {"."}:
            continue
        possible = ways if chosen else {mark: ways[mark] for mark in marks[name]}
        likely = _preferred_readings(possible, settled)
        if doubt := _mixed_signs(column, likely[0]):
            result.doubts[name] = doubt
        elif (ambiguous := _ambiguous_cell(column, likely)) is None:
            result.columns[name] = likely[0]
            result.notation += _sign_as_unit(column, likely[0])
        # 1.234 is read as it stands, unless there is some sign of decimal commas.
        elif suspects_decimal_commas or numbers.is_grouped_by(".", column) or not _is_plain(column):
            result.doubts[name] = two_readings(name, ambiguous, "number")


def _preferred_readings(ways: Mapping[Any, pl.Series], preferred: Collection[Convention]) -> list[pl.Series]:
    """A column's readings under the preferred conventions, or all its readings if none of those fits."""
    return [values for convention, values in ways.items() if convention in preferred] or list(ways.values())


def _ambiguous_cell(column: pl.Series, readings: list[pl.Series]) -> str | None:
    """The first cell on which the first two readings differ."""
    if len(readings) == 1:
        return None
    differing = column.filter(readings[0] != readings[1])
    return differing[0] if len(differing) else None


def _sign_as_unit(column: pl.Series, values: pl.Series) -> list[Unit]:
    """The column's currency sign or percent sign, if it has one."""
    signs = numbers.signs_in(column).drop_nulls()
    if signs.is_empty():
        return []
    largest = np.nanmax(np.abs(values.to_numpy())) if signs[0] == "%" else None
    return [Unit(column=column.name, symbol=signs[0], largest=largest)]


def _possible_marks(column: pl.Series, fitting: list[numbers.Mark]) -> list[numbers.Mark]:
    """Prices in dollars and pounds have a decimal point, and so has a column with both 52,000 and 950."""
    if len(fitting) > 1 and (numbers.is_grouped_by(",", column) or column.str.contains(numbers.PRICE_WITH_POINT).any()):
        return ["."]
    return fitting


def _is_plain(column: pl.Series) -> bool:
    return cells.misfits(column, cells.parse(column, "number")).is_empty()


def _mixed_signs(column: pl.Series, values: pl.Series) -> Doubt | None:
    """A bare number may stand among prices. Among percentages, 50 could be 50% or 5,000%."""
    signs = numbers.signs_in(column)
    if not signs.count():
        return None
    common = signs.drop_nulls().mode().min()
    differs = signs.ne_missing(common) & (values != 0) if common == "%" else signs != common
    if not differs.any():
        return None
    odd, usual = column.filter(differs)[0], column.filter(signs == common)[0]
    message = f"column {column.name!r} has {odd!r} beside {usual!r}, which is in another unit; write them in one unit"
    return Doubt(odd, message, "number")


def _parse_dates(
    result: ParsedColumns, readings: Readings, usual: Collection[Convention], given: Collection[Convention]
) -> None:
    orders = CONVENTIONS["date"]
    shown = orders & {next(iter(ways)) for ways in readings.values() if len(ways) == 1}
    result.notation += shown if len(shown) == 1 else []
    settled = orders.intersection(given) or shown or orders.intersection(usual)
    for name, ways in readings.items():
        column, likely = result.columns[name], _preferred_readings(ways, settled)
        if (ambiguous := _ambiguous_cell(column, likely)) is not None:
            result.doubts[name] = two_readings(name, ambiguous, "date")
        elif doubt := _unsure_century(column, likely[0], [*given, *usual]):
            result.doubts[name] = doubt
        else:
            result.columns[name] = likely[0]


def _unsure_century(column: pl.Series, values: pl.Series, conventions: Collection[Convention]) -> Doubt | None:
    if dates.latest_year(conventions) or not (unsure := dates.unsure_of_century(column, values)).any():
        return None
    cell, year, today = column.filter(unsure)[0], values.filter(unsure)[0].year, datetime.now().year
    message = (
        f"column {column.name!r} has {cell!r}, which could be in {year - 100} or {year}; write the year in full, or "
        f"for a file, give the latest year that it can have: for example, {setting('latest_year', today)}"
    )
    return Doubt(cell, message, "date")


def two_readings(name: str, cell: str, type: ColumnType) -> Doubt:
    advice = {
        "number": "write it with no thousands separator and not three decimals, or for a file, name its decimal mark: "
        f"{setting('decimal', '.')}, or {setting('decimal', ',')}",
        "date": "write dates as 2024-01-31, or for a file, say what comes first: "
        f"{setting('date_order', 'day')}, or {setting('date_order', 'month')}",
    }
    return Doubt(
        cell, f"column {name!r} has {cell!r}, which can be read in two ways; {advice[type]}", type, is_ambiguous=True
    )


def read_each(column: pl.Series, type: ColumnType, usual: Collection[Convention] = ()) -> pl.Series:
    """Read a tidy column as `type`, each cell on its own. One with no reading, or with two, is an error."""
    parsed = cells.parse(column, type)
    odd = cells.misfits(column, parsed)
    if odd.is_empty():
        return parsed
    odd = odd.unique(maintain_order=True)
    if type == "number" and "," not in usual and odd.str.contains(numbers.PRICE_WITH_POINT).all():
        usual = [*usual, "."]
    ways = _readings_of_cells(odd, type, usual)
    # A cell has exactly one reading if its smallest and its largest are equal.
    least, most = ways.min_horizontal(), ways.max_horizontal()
    if least.has_nulls():
        unit = units_of(usual).get(column.name)
        raise cells.misfit(column.name, type, odd.filter(least.is_null()), unit).error(column)
    if (differ := least != most).any():
        raise two_readings(column.name, odd.filter(differ)[0], type).error(column)
    if type == "date" and (doubt := _unsure_century(odd, least, usual)):
        raise doubt.error(column)
    return parsed.fill_null(column.cast(pl.String).replace_strict(odd, least, default=None))


def _readings_of_cells(column: pl.Series, type: ColumnType, usual: Collection[Convention]) -> pl.DataFrame:
    """A column for each convention. A cell that fits a `usual` convention has that reading in all of them."""
    readings: list[tuple[Convention | None, pl.Series]]
    if type == "number":
        readings = [(mark, numbers.read_numbers(column, mark)) for mark in numbers.THOUSANDS_MARKS]
    else:
        readings = [(order, dates.read_dates(column, layout, usual)) for order, layout in dates.layouts(usual)]
    preferred = [reading for convention, reading in readings if convention in usual]
    return pl.select(pl.coalesce(*preferred, reading).alias(str(at)) for at, (_, reading) in enumerate(readings))


def is_unambiguous(column: pl.Series) -> bool:
    """Whether no cell of a text column needs the others, or an option, to tell what it means."""
    return not column.str.contains(r"\d[.,]\d{3}\b|^\d{1,2}[/.\-]\d{1,2}[/.\-]|" + dates.TWO_DIGIT_YEAR).any()
