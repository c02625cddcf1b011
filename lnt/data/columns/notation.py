"""Numbers and dates as spreadsheets write them: `1.234,5`, `$1,200`, `31/01/2024`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import polars as pl

from lnt.data.columns import bulk, cells
from lnt.data.columns.units import symbols_of, without_units
from lnt.errors import InputError
from lnt.spec.data import ColumnType, Convention

_SAMPLE = 200
_FEW_WORDS = 3
_DIGITS_ALONE = r"^\W{0,3}\d[\d\W]*$"
_POINT_FOR_SURE = r"\.(\d{1,2}|\d{4,})$|^-?(0|\d{4,})\."
_NUMBER = r"^[+\-]?[$€£]?\s?[+\-]?(?:(?:\d+|[1-9]\d{0,2}(?:[GROUP\s'\x{2019}]\d{3})+)(?:[POINT]\d*)?|[POINT]\d+)(?:[eE][+\-]?\d+)?\s?[$€£%]?$"  # noqa: E501
_DAYS: dict[Convention | None, list[str]] = {
    "day": ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"],
    "month": ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"],
    None: [
        "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y",
        "%A, %B %d, %Y", "%A, %d %B %Y", "%B %Y", "%B-%Y", "%m/%Y",
    ],
}  # fmt: skip
_DAY_SHAPE = r"^(\d{1,2}[/.\- ]\w{1,9}[/.\- ]\d{2}|\d{4}[/.]\d{1,2}[/.]\d|([A-Za-z]{3,9},? ){1,2}\d{1,2}\w*,? \w)"
_DATE_SHAPE = _DAY_SHAPE + r"|^([A-Za-z]{3,9}[ \-]|\d\d?/)(19|20)\d\d$"
_MONTH = "(?i:(jan|febr?)(uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?|(sept?|nov|dec)(ember)?)"
_DATE_FOR_SURE = (
    r"^(\d{1,2}[/.\-]\d{1,2}[/.\-]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d{4}[/.\-]\d{1,2}[/.\-]\d{1,2})\b"
    rf"|^(\d\d?[ \-])?{_MONTH}[ \-](\d\d?,? )?(19|20)\d\d$"
)
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_Point = Literal[".", ","]
_MARKS: dict[_Point, str] = {".": ",", ",": "."}
"""Each decimal mark, and the mark that then separates thousands."""
_MENDS = {"number": "write it with a decimal point and no thousands separator", "date": "write dates as 2024-01-31"}
CONVENTIONS: dict[ColumnType, set[Convention]] = {"number": {".", ","}, "date": {"day", "month"}}

Readings = dict[Convention | None, pl.Series]
"""A column under each convention that fits all of its cells. None stands for a notation that needs none."""


@dataclass(frozen=True)
class Standardised:
    frame: pl.DataFrame
    doubts: dict[str, tuple[ColumnType, str]]
    """The columns that could be read in two ways, and so are left as text, each with a message."""
    notation: list[Convention]
    """The decimal mark and order of dates that the frame itself shows."""


def standardise(frame: pl.DataFrame, usual: Collection[Convention] = ()) -> Standardised:
    """Parse the columns that are in such a notation.

    `1,234` or `01/02/2024` alone could mean two things. A file keeps to one convention, so any column that can be
    read in only one way settles it for the others. Failing that, the `usual` ones do: those of the training table.
    A unit is dropped only if it is among them.
    """
    notation: list[Convention] = []
    doubts = {}
    columns = {column.name: column for column in frame}
    texts = without_units([column for column in columns.values() if column.dtype == pl.String], usual)
    columns |= {column.name: column for column in texts}
    notated = _notated(texts)
    for type, conventions in CONVENTIONS.items():
        readings = _number_readings(notated) if type == "number" else _date_readings(notated)
        shown = conventions & {next(iter(ways)) for ways in readings.values() if len(ways) == 1}
        notation += shown if len(shown) == 1 else []
        if type == "number" and readings and not shown and _show_decimal_points(texts):
            shown = {"."}
        settled = shown or conventions.intersection(usual)
        for name, ways in readings.items():
            likely, column = [ways[own] for own in ways if own in settled] or list(ways.values()), columns[name]
            if len(likely) == 1 or not (differ := likely[0] != likely[1]).any():
                columns[name] = likely[0]
            elif cells.parse(column, "number").null_count() > likely[0].null_count() or _is_grouped(column):
                doubts[name] = type, _doubt(column.filter(differ), type)
    return Standardised(pl.DataFrame(list(columns.values())), doubts, notation)


def read_each(column: pl.Series, type: ColumnType, usual: Collection[Convention] = ()) -> pl.Series:
    """Read a tidy column as `type`, each cell on its own. One with no reading, or with two, is an error."""
    parsed = cells.parse(column, type)
    odd = cells.misfits(column, parsed)
    if odd.is_empty():
        return parsed
    odd = odd.unique(maintain_order=True)
    readings: list[tuple[Convention | None, pl.Series]]
    if type == "number":
        readings = [(point, _read_numbers(odd, point)) for point in _MARKS]
    else:
        readings = [(order, _read_dates(odd, day)) for order, days in _DAYS.items() for day in days]
    preferred = [reading for own, reading in readings if own in usual]
    ways = pl.select(pl.coalesce(*preferred, reading).alias(str(at)) for at, (_, reading) in enumerate(readings))
    least, most = ways.min_horizontal(), ways.max_horizontal()
    if least.has_nulls():
        unit = symbols_of(usual).get(column.name)
        raise InputError(cells.misfit_message(column.name, type, odd.filter(least.is_null())[0], unit))
    if (differ := least != most).any():
        raise InputError(_doubt(odd.filter(differ), type))
    return parsed.fill_null(column.cast(pl.String).replace_strict(odd, least, default=None))


def reads_alone(column: pl.Series) -> bool:
    """Whether no cell of a text column needs the others to tell what it means."""
    return not column.str.contains(r"\d[.,]\d{3}\b|^\d{1,2}[/.\-]\d{1,2}[/.\-]").any()


def strays_in(columns: Sequence[pl.Series]) -> dict[str, str]:
    """Why text columns were not read as numbers or dates, where a few cells or mixed notations are the cause."""
    likely = bulk.with_any(bulk.matching(f"{_DIGITS_ALONE}|{_DATE_FOR_SURE}"), bulk.samples(columns, _SAMPLE))
    return {column.name: cause for column in bulk.named(likely, columns) if (cause := _stray_in(column))}


def _stray_in(column: pl.Series) -> str | None:
    present = cells.without_marks(column).drop_nulls()
    by_point, by_comma = (_is_number(present, point) for point in _MARKS)
    type: ColumnType = "number"
    fits, any_fits = max(by_point, by_comma, key=lambda own: own.sum()), by_point | by_comma
    if (any_day := present.str.contains(_DATE_FOR_SURE)).sum() > any_fits.sum():
        plain = cells.parse(present, "date")
        ways = (_read_dates(present, day).fill_null(plain).is_not_null() for days in _DAYS.values() for day in days)
        type, fits, any_fits = "date", max(ways, key=lambda own: own.sum()), any_day
    others = present.filter(~any_fits)
    if fits.all() or (len(others) > len(present) / 10 and others.n_unique() > _FEW_WORDS):
        return None
    return cells.misfit_message(column.name, type, (others if len(others) else present.filter(~fits))[0])


def _is_grouped(column: pl.Series) -> bool:
    """A program that writes 1.200 for 1.2 would not write 950 for 950.000."""
    return column.str.contains(r"\.\d\d0$").any() and column.str.contains(r"^[1-9]\d{0,2}$").any()


def _doubt(column: pl.Series, type: str) -> str:
    return f"column {column.name!r} has {column[0]!r}, which can be read in two ways; {_MENDS[type]}"


def _show_decimal_points(columns: Sequence[pl.Series]) -> bool:
    samples = list(bulk.each(cells.without_marks, bulk.samples(columns, _SAMPLE)))
    plain = bulk.with_all(bulk.matching(r"^-?\d*\.?\d+$"), samples)
    return bool(bulk.with_any(bulk.matching(_POINT_FOR_SURE), bulk.named(plain, samples)))


def _notated(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """All but those that are numbers as they stand, none of whose points could separate thousands."""
    plain = {own.name for own in columns if own.cast(pl.Float64, strict=False).null_count() == own.null_count()}
    suspect = bulk.with_any(bulk.matching(r"\.\d{3}$"), bulk.named(plain, columns))
    suspect -= bulk.with_any(bulk.matching(_POINT_FOR_SURE), bulk.named(suspect, columns))
    return [column for column in columns if column.name not in plain or column.name in suspect]


def _number_readings(columns: Sequence[pl.Series]) -> dict[str, Readings]:
    likely = bulk.with_any(bulk.matching(_DIGITS_ALONE), bulk.samples(columns, _SAMPLE))
    readings: dict[str, Readings] = {}
    for batch in bulk.batches(bulk.named(likely, columns)):
        notated = _notated(list(bulk.each(cells.without_marks, batch)))
        for point in _MARKS:
            fitting = bulk.named(bulk.with_all(partial(_is_number, point=point), notated), notated)
            for numbers in bulk.each(partial(_read_numbers, point=point), fitting):
                readings.setdefault(numbers.name, {})[point] = numbers
    return readings


def _signed(column: pl.Series) -> pl.Series:
    """Accounts write -5 as (5) or 5-."""
    return column.str.replace(r"^\((.+)\)$|^(.+)-$|^\x{2212}", "-${1}${2}")


def _is_number(column: pl.Series, point: _Point) -> pl.Series:
    return _signed(column).str.contains(_NUMBER.replace("POINT", point).replace("GROUP", _MARKS[point]))


def _read_numbers(column: pl.Series, point: _Point) -> pl.Series:
    column = _signed(column)
    numbers = cells.parse(column.str.replace_all(f"[^0-9eE{point}-]", "").str.replace(",", "."), "number")
    shares = numbers / (1 + 99 * column.str.ends_with("%").cast(pl.Float64))
    return shares.set(~_is_number(column, point).fill_null(False), None)


def _date_readings(columns: Sequence[pl.Series]) -> dict[str, Readings]:
    """Some cells may be plain dates, as where a spreadsheet recognised only those."""
    likely = bulk.named(bulk.with_any(bulk.matching(_DATE_SHAPE), bulk.samples(columns, _SAMPLE)), columns)
    unread = list(bulk.each(lambda column: cells.unread(column, cells.parse(column, "date")), likely))
    shaped = bulk.with_all(bulk.matching(_DATE_SHAPE), list(bulk.samples(unread, _SAMPLE)))
    readings: dict[str, Readings] = {}
    for order, days in _DAYS.items():
        glances = list(bulk.samples(bulk.named(shaped, unread), bulk.GLANCE))
        for day in days:
            read = partial(_read_dates, day=day)
            fitting = {dates.name for dates in bulk.each(read, glances) if not dates.has_nulls()}
            plain = bulk.each(partial(cells.parse, type="date"), bulk.named(fitting, likely))
            odd = bulk.named(fitting, unread)
            for column, dates, others in zip(odd, bulk.each(read, odd), plain, strict=True):
                if dates.null_count() == column.null_count():
                    readings.setdefault(column.name, {}).setdefault(order, dates.fill_null(others))
    return readings


def _read_dates(column: pl.Series, day: str) -> pl.Series:
    column = column.str.replace_all(r"(\d)(?:st|nd|rd|th)\b|(Sep)t\b", "${1}${2}").str.replace(r", (\d+:)", " ${1}")
    # Polars wants both digits of a month that has no day.
    column = column.str.replace(r"^\d/\d{4}$", "0${0}")
    dates = pl.coalesce(pl.first().str.to_datetime(day + time, strict=False, time_unit="us") for time in _TIMES)
    # %Y also accepts a year of two digits, and takes it for the first century.
    return column.to_frame().select(pl.when(dates.dt.year() > 999).then(dates)).to_series()
