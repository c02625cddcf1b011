"""Numbers and dates as spreadsheets write them: `1.234,5`, `$1,200`, `31/01/2024`."""

import polars as pl

from lnt.data import cells
from lnt.errors import InputError
from lnt.spec.data import ColumnType

_SAMPLE = 200
_NUMBER = r"^[+\-\x{2212}]?[$€£]?\s?[+\-]?(?:(?:\d+|[1-9]\d{0,2}(?:[GROUP\s'\x{2019}]\d{3})+)(?:[POINT]\d+)?)(?:[eE][+\-]?\d+)?\s?[$€£%]?$"  # noqa: E501
_DAYS = {
    "day": ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"],
    "month": ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"],
    "plain": ["%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y"],
}
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_MARKS = {".": ",", ",": "."}
"""Each decimal mark, and the mark that then separates thousands."""
_MENDS = {"number": "write it with a decimal point and no thousands separator", "date": "write dates as 2024-01-31"}


def standardise(frame: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    """Parse the columns that are in such a notation, and say which ones could be read in two ways.

    `1,234` or `01/02/2024` alone could mean two things. A file keeps to one convention, so any
    column that can be read in only one way settles it for the others.
    """
    doubts: dict[str, str] = {}
    for type, read in (("number", _number_readings), ("date", _date_readings)):
        readings = {column.name: read(column) for column in frame if column.dtype == pl.String}
        settled = {next(iter(ways)) for ways in readings.values() if len(ways) == 1} - {"plain"}
        for name, ways in readings.items():
            likely = [ways[convention] for convention in ways.keys() & settled] or list(ways.values())
            if len(likely) > 1 and (differ := likely[0] != likely[1]).any():
                if cells.parse(frame[name], "number").null_count() > likely[0].null_count():
                    doubts[name] = _doubt(frame[name].filter(differ), type)
            elif likely:
                frame = frame.with_columns(likely[0])
    return frame, doubts


def read_each(column: pl.Series, type: ColumnType) -> pl.Series:
    """Read a tidy column as `type`, each cell on its own. One with no reading, or with two, is an error."""
    parsed = cells.parse(column, type)
    odd = cells.misfits(column, parsed)
    if odd.is_empty():
        return parsed
    odd = odd.unique(maintain_order=True)
    if type == "number":
        readings = [_read_numbers(odd, point) for point in _MARKS]
    else:
        readings = [_read_dates(odd, day) for days in _DAYS.values() for day in days]
    ways = pl.DataFrame({str(index): reading for index, reading in enumerate(readings)})
    least, most = ways.min_horizontal(), ways.max_horizontal()
    if least.has_nulls():
        raise InputError(cells.misfit_message(column.name, type, odd.filter(least.is_null())[0]))
    if (differ := least != most).any():
        raise InputError(_doubt(odd.filter(differ), type))
    return parsed.fill_null(column.cast(pl.String).replace_strict(odd, least, default=None))


def _doubt(column: pl.Series, type: str) -> str:
    return f"column {column.name!r} has {column[0]!r}, which can be read in two ways; {_MENDS[type]}"


def _number_readings(column: pl.Series) -> dict[str, pl.Series]:
    """The column as numbers, under each decimal mark that fits all of its cells."""
    if not column.drop_nulls().head(_SAMPLE).str.contains(r"^\W{0,3}\d[\d\W]*$").any():
        return {}
    if not column.str.contains(r"[,$€£%\s'\x{2019}\x{2212}]|\.\d{3}\.").any():
        # Plain as it stands, unless other columns show that its points separate thousands.
        only_groups = column.str.contains(r"\.\d{3}$").any() and not column.str.contains(r"\.(\d{1,2}|\d{4,})$").any()
        if not only_groups or column.str.contains(r"^-?(0|\d{4,})\.").any():
            return {}
    column = cells.without_marks(column)
    return {point: _read_numbers(column, point) for point in _MARKS if _is_number(column, point).all()}


def _is_number(column: pl.Series, point: str) -> pl.Series:
    return column.str.contains(_NUMBER.replace("POINT", point).replace("GROUP", _MARKS[point]))


def _read_numbers(column: pl.Series, point: str) -> pl.Series:
    digits = column.str.replace("\u2212", "-").str.replace_all(f"[^0-9eE{point}-]", "")
    numbers = cells.parse(digits.str.replace(",", "."), "number")
    shares = numbers / (1 + 99 * column.str.ends_with("%").cast(pl.Float64))
    return shares.set(~_is_number(column, point).fill_null(False), None)


def _date_readings(column: pl.Series) -> dict[str, pl.Series]:
    """The column as dates, under each order of day and month that fits all of its cells."""
    sample = cells.without_marks(column.drop_nulls().head(_SAMPLE)).drop_nulls()
    shape = r"^(\d{1,2}[/.\- ]\w{1,9}[/.\- ]\d{2}|\d{4}[/.]\d{1,2}[/.]\d|[A-Za-z]{3,9} \d{1,2},? \d{4})"
    if sample.is_empty() or not sample.str.contains(shape).all():
        return {}
    column = cells.without_marks(column)
    readings = {}
    for order, days in _DAYS.items():
        for day in days:
            if _read_dates(sample, day).null_count() == 0:
                dates = _read_dates(column, day)
                if dates.null_count() == column.null_count():
                    readings[order] = dates
                    break
    return readings


def _read_dates(column: pl.Series, day: str) -> pl.Series:
    dates = pl.coalesce(pl.first().str.to_datetime(day + time, strict=False, time_unit="us") for time in _TIMES)
    # %Y also accepts a year of two digits, and takes it for the first century.
    return column.to_frame().select(pl.when(dates.dt.year() > 999).then(dates)).to_series()
