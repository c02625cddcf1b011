"""Numbers and dates as spreadsheets write them: `1.234,5`, `$1,200`, `31/01/2024`."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from lnt.data import cells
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
        "%A, %B %d, %Y", "%A, %d %B %Y",
    ],
}  # fmt: skip
_DAY_SHAPE = r"^(\d{1,2}[/.\- ]\w{1,9}[/.\- ]\d{2}|\d{4}[/.]\d{1,2}[/.]\d|([A-Za-z]{3,9},? ){1,2}\d{1,2}\w*,? \w)"
_DAY_IN_DIGITS = r"^(\d{1,2}[/.\-]\d{1,2}[/.\-]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d{4}[/.\-]\d{1,2}[/.\-]\d{1,2})\b"
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_MARKS: dict[Convention, str] = {".": ",", ",": "."}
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
    """The conventions that the frame itself shows."""


def standardise(frame: pl.DataFrame, usual: Collection[Convention] = ()) -> Standardised:
    """Parse the columns that are in such a notation.

    `1,234` or `01/02/2024` alone could mean two things. A file keeps to one convention, so any column that can be
    read in only one way settles it for the others. Failing that, the `usual` ones do: those of the training table.
    """
    notation: list[Convention] = []
    doubts, parsed = {}, []
    texts = [column for column in frame if column.dtype == pl.String]
    notated = [column for column in texts if not _is_plain(column)]
    for type, conventions in CONVENTIONS.items():
        read = _number_readings if type == "number" else _date_readings
        readings = {column.name: ways for column in notated if (ways := read(column))}
        shown = conventions & {next(iter(ways)) for ways in readings.values() if len(ways) == 1}
        notation += shown if len(shown) == 1 else []
        if type == "number" and readings and not shown and any(map(_has_decimal_points, texts)):
            shown = {"."}
        for name, ways in readings.items():
            likely = [ways[own] for own in ways if own in (shown or usual)] or list(ways.values())
            if len(likely) == 1 or not (differ := likely[0] != likely[1]).any():
                parsed.append(likely[0])
            elif cells.parse(frame[name], "number").null_count() > likely[0].null_count() or _is_grouped(frame[name]):
                doubts[name] = type, _doubt(frame[name].filter(differ), type)
    return Standardised(frame.with_columns(parsed), doubts, notation)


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
        raise InputError(cells.misfit_message(column.name, type, odd.filter(least.is_null())[0]))
    if (differ := least != most).any():
        raise InputError(_doubt(odd.filter(differ), type))
    return parsed.fill_null(column.cast(pl.String).replace_strict(odd, least, default=None))


def reads_alone(column: pl.Series) -> bool:
    """Whether no cell of a text column needs the others to tell what it means."""
    return not column.str.contains(r"\d[.,]\d{3}\b|^\d{1,2}[/.\-]\d{1,2}[/.\-]").any()


def stray_in(column: pl.Series) -> str | None:
    """Why a text column was not read as numbers or dates, if it is those but for a few cells, or in mixed notations."""
    if not column.drop_nulls().head(_SAMPLE).str.contains(_DIGITS_ALONE).any():
        return None
    present = cells.without_marks(column).drop_nulls()
    by_point, by_comma = (_is_number(_signed(present), point) for point in _MARKS)
    type: ColumnType = "number"
    fits, any_fits = max(by_point, by_comma, key=lambda own: own.sum()), by_point | by_comma
    if (any_day := present.str.contains(_DAY_IN_DIGITS)).sum() > any_fits.sum():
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


def _has_decimal_points(column: pl.Series) -> bool:
    sample = cells.without_marks(column.head(_SAMPLE))
    return sample.str.contains(r"^-?\d*\.?\d+$").all() and sample.str.contains(_POINT_FOR_SURE).any()


def _is_plain(column: pl.Series) -> bool:
    """Whether it is numbers as they stand, none of whose points could separate thousands."""
    if column.cast(pl.Float64, strict=False).null_count() > column.null_count():
        return False
    return not column.str.contains(r"\.\d{3}$").any() or column.str.contains(_POINT_FOR_SURE).any()


def _number_readings(column: pl.Series) -> Readings:
    if not column.drop_nulls().head(_SAMPLE).str.contains(_DIGITS_ALONE).any():
        return {}
    column = cells.without_marks(column)
    if _is_plain(column):
        return {}
    return {point: _read_numbers(column, point) for point in _MARKS if _is_number(_signed(column), point).all()}


def _signed(column: pl.Series) -> pl.Series:
    """Accounts write -5 as (5) or 5-."""
    return column.str.replace(r"^\((.+)\)$|^(.+)-$|^\x{2212}", "-${1}${2}")


def _is_number(column: pl.Series, point: Convention) -> pl.Series:
    return column.str.contains(_NUMBER.replace("POINT", point).replace("GROUP", _MARKS[point]))


def _read_numbers(column: pl.Series, point: Convention) -> pl.Series:
    column = _signed(column)
    numbers = cells.parse(column.str.replace_all(f"[^0-9eE{point}-]", "").str.replace(",", "."), "number")
    shares = numbers / (1 + 99 * column.str.ends_with("%").cast(pl.Float64))
    return shares.set(~_is_number(column, point).fill_null(False), None)


def _date_readings(column: pl.Series) -> Readings:
    """Some cells may be plain dates, as where a spreadsheet recognised only those."""
    sample = column.drop_nulls().head(_SAMPLE)
    if not sample.str.contains(_DAY_SHAPE).any():
        return {}
    sample = cells.misfits(sample, cells.parse(sample, "date"))
    if not sample.str.contains(_DAY_SHAPE).all():
        return {}
    column = cells.without_marks(column)
    readings, plain = {}, cells.parse(column, "date")
    for order, days in _DAYS.items():
        for day in days:
            if _read_dates(sample, day).null_count() == 0:
                dates = _read_dates(column, day).fill_null(plain)
                if dates.null_count() == column.null_count():
                    readings[order] = dates
                    break
    return readings


def _read_dates(column: pl.Series, day: str) -> pl.Series:
    column = column.str.replace(r"(\d)(?:st|nd|rd|th)\b", "${1}").str.replace(r", (\d+:)", " ${1}")
    dates = pl.coalesce(pl.first().str.to_datetime(day + time, strict=False, time_unit="us") for time in _TIMES)
    # %Y also accepts a year of two digits, and takes it for the first century.
    return column.to_frame().select(pl.when(dates.dt.year() > 999).then(dates)).to_series()
