"""Dates as people and spreadsheets write them: `31/01/2024`, `3/14/55`, `31 Jan 2024`."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from lnt.data.columns import bulk, cells
from lnt.spec.data import Convention, LatestYear

_LAYOUTS: dict[Convention | None, list[str]] = {
    "day": ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"],
    "month": ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"],
    "year": ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d"],
    None: [
        "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y",
        "%A, %B %d, %Y", "%A, %d %B %Y", "%B %Y", "%B-%Y", "%m/%Y", "%Y年%m月%d日",
    ],
}  # fmt: skip
"""By what comes first. None stands for the layouts that can be read in only one way."""
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_DAY_SHAPE = r"^(\d{1,2}[/.\- ]\w{1,9}[/.\- ]\d{2}|\d{4}[/.]\d{1,2}[/.]\d|([A-Za-z]{3,9},? ){1,2}\d{1,2}\w*,? \w)"
_DATE_SHAPE = _DAY_SHAPE + r"|^([A-Za-z]{3,9}[ \-]|\d\d?/)(19|20)\d\d$|^\d{4}年\d"
_MONTH = "(?i:(jan|febr?)(uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?|(sept?|nov|dec)(ember)?)"
CERTAIN_DATE = (
    r"^(\d{1,2}[/.\-]\d{1,2}[/.\-]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d{4}[/.\-]\d{1,2}[/.\-]\d{1,2})\b"
    rf"|^(\d\d?[ \-])?{_MONTH}[ \-](\d\d?,? )?(19|20)\d\d$"
)
TWO_DIGIT_YEAR = r"^\d\d?[/.\-]\w{1,9}[/.\-]\d\d\b"
_LATEST_YEAR = 2049
_NEAR_FUTURE = timedelta(days=3_653)


def layouts(conventions: Collection[Convention] = ()) -> Iterator[tuple[Convention | None, str]]:
    """Each layout with what comes first in it. A two-digit year comes first only where the user says so."""
    for order, alike in _LAYOUTS.items():
        if order != "year" or order in conventions:
            yield from ((order, layout) for layout in alike)


def latest_year(conventions: Collection[Convention]) -> int | None:
    return next((each.latest_year for each in conventions if isinstance(each, LatestYear)), None)


def read_dates(column: pl.Series, layout: str, conventions: Collection[Convention] = ()) -> pl.Series:
    """With null where a cell is not in this layout."""
    column = column.str.replace_all(r"(\d)(?:st|nd|rd|th)\b|(Sep)t\b", "${1}${2}").str.replace(r", (\d+:)", " ${1}")
    # Polars wants both digits of a month that has no day.
    column = column.str.replace(r"^\d/\d{4}$", "0${0}")
    dates = pl.coalesce(pl.first().str.to_datetime(layout + time, strict=False, time_unit="us") for time in _TIMES)
    if "%y" in layout:
        centuries = ((latest_year(conventions) or _LATEST_YEAR) - dates.dt.year()) // 100
        dates = dates.dt.offset_by(pl.format("{}y", 100 * centuries))
    # %Y also accepts a year of two digits, and takes it for the first century.
    return column.to_frame().select(pl.when(dates.dt.year() > 999).then(dates)).to_series()


def date_readings(
    columns: Sequence[pl.Series], conventions: Collection[Convention]
) -> dict[str, dict[Convention | None, pl.Series]]:
    """By column: its dates under each order that fits all of its cells. Some cells may be ISO dates."""
    likely = bulk.named(bulk.with_any(bulk.matching(_DATE_SHAPE), bulk.samples(columns)), columns)
    unread = list(bulk.each(lambda column: cells.unread(column, cells.parse(column, "date")), likely))
    shaped = bulk.with_all(bulk.matching(_DATE_SHAPE), list(bulk.samples(unread)))
    first_cells = list(bulk.samples(bulk.named(shaped, unread), bulk.FIRST_CELLS))
    readings: dict[str, dict[Convention | None, pl.Series]] = {}
    for order, layout in layouts(conventions):
        read = partial(read_dates, layout=layout, conventions=conventions)
        fitting = {dates.name for dates in bulk.each(read, first_cells) if not dates.has_nulls()}
        iso = bulk.each(partial(cells.parse, type="date"), bulk.named(fitting, likely))
        others = bulk.named(fitting, unread)
        for column, dates, iso_dates in zip(others, bulk.each(read, others), iso, strict=True):
            if dates.null_count() == column.null_count():
                readings.setdefault(column.name, {}).setdefault(order, dates.fill_null(iso_dates))
    return readings


def unsure_of_century(written: pl.Series, dates: pl.Series) -> pl.Series:
    """Which two-digit years lie over ten years ahead, or ahead at all in a column that reaches back to the 1900s."""
    is_short, today = written.str.contains(TWO_DIGIT_YEAR).fill_null(False), datetime.now()
    reaches_back = (is_short & (dates.dt.year() < 2000)).any()
    return (is_short & (dates > (today if reaches_back else today + _NEAR_FUTURE))).fill_null(False)
