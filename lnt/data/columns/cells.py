"""Reading a column as numbers, dates or text.

Cells are stored as the user wrote them and read as the type that the training table gives, so
`007` stays a code in a test file whose codes all happen to be digits.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import MAXYEAR, MINYEAR
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lnt.errors import InputError, located
from lnt.spec.data import ColumnType
from lnt.spec.reading import setting

# These mean "missing" among numbers and dates only: `NA` is also a country, and `none` a class.
MISSING_MARKS = [
    "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "\\n", "?", ".", "-", "--", "\u2013", "\u2014",
    "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!",
]  # fmt: skip
NO_LABEL = {*MISSING_MARKS, "unlabeled", "unlabelled", "-1", "unknown", "tbd", "todo"}
"""What people write in a label column where they have no label."""
_PRINTED_NULLS = {"None", "nan", "NaT", "<NA>"}
"""How Python, NumPy and pandas print a missing value."""
_MOST_MISSING_WORDS = 8
_WHOLE = re.compile(r"^(-?\d+)\.0+$")
BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
"""pandas, Excel and JSON each write booleans differently, and one model may be given all three."""
SERIALS = 10_000, 73_050
"""The numbers that are taken for a spreadsheet's count of days, where a date belongs: 1927 to 2099."""
_SERIAL_OF_1970 = 25_569
_ISO_DATES = [
    "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M%#z", "%Y-%m",
]  # fmt: skip
_ISO_SHAPE = r"^(\d{4}-\d\d?-|(19|20)\d\d-\d\d$)"
"""%Y alone would take 01-02-24 for a day in the year 1, and the part number 4711-02 for a month."""


def tidy(column: pl.Series) -> pl.Series:
    """Reduce a column to numbers, instants or trimmed text, with null for every empty cell."""
    dtype = column.dtype
    if dtype.is_integer():
        return column
    if dtype.is_float() or dtype.is_decimal():
        # Converted by way of text, a 32-bit 0.1 stays 0.1, and so still equals the 0.1 in a rule.
        exact = column if dtype == pl.Float64 else column.cast(pl.String).cast(pl.Float64)
        return exact.fill_nan(None)
    if dtype == pl.Date or dtype == pl.Datetime:
        instants = column.cast(pl.Datetime("us")) if dtype == pl.Date else column.dt.cast_time_unit("us")
        return instants.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    text = column.cast(pl.String)
    # Most columns have no space and no letter beyond ASCII, which one pass shows.
    if text.str.contains("[^!-~]").any():
        if text.str.contains(r"[^\x01-\x7f]").any():
            text = text.str.normalize("NFC").str.replace_all("[\xa0\0]", " ")
        text = text.str.strip_chars()
    return text.replace("", None)


def is_flat(dtype: pl.DataType) -> bool:
    """Whether each cell of this type is a single value."""
    return not dtype.is_nested() and dtype not in (pl.Binary, pl.Object)


def distinct(column: pl.Series) -> list[Any]:
    """The column's values in order, each once. Asking Polars for them costs as much as listing a few hundred cells."""
    return list(dict.fromkeys((column.unique(maintain_order=True) if len(column) > 300 else column).to_list()))


def is_empty_row(frame: pl.DataFrame) -> pl.Series:
    """Which rows of a tidy frame have no cell filled in."""
    if frame.width and all(column.has_nulls() for column in frame):
        return frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return pl.repeat(not frame.width, frame.height, eager=True)


def without_words(column: pl.Series, words: Collection[str]) -> pl.Series:
    """A tidy column with null in place of these words, in any letter case. A word may be a number, such as -999."""
    found = (
        as_written(column)
        .str.replace(r"^(-?\d+),00?$", "${1}")
        .str.to_lowercase()
        .is_in([plain(word).lower() for word in words])
    )
    return column.set(found.fill_null(False), None)


def without_marks(column: pl.Series) -> pl.Series:
    """The text column with null in place of `NA` and the like."""
    return column.set(column.str.to_lowercase().is_in(MISSING_MARKS).fill_null(False), None)


def parse(column: pl.Series, type: ColumnType) -> pl.Series:
    """Read a tidy column as `type`, with null where a cell does not fit."""
    if type == "number":
        if column.dtype == pl.Datetime:
            return column.clear(len(column)).cast(pl.Float64)
        numbers = column.cast(pl.Float64, strict=False).to_numpy()
        return pl.Series(column.name, np.where(np.isinf(numbers), np.nan, numbers), nan_to_null=True)
    if type == "date":
        dates = column if column.dtype == pl.Datetime else _dates(column)
        # Polars can hold years that Python cannot, such as the 0 of a placeholder.
        return dates.set(~dates.dt.year().is_between(MINYEAR, MAXYEAR).fill_null(True), None)
    text = as_written(column)
    return text.replace(BOOLEANS) if text.is_in(list(BOOLEANS)).any() else text


def as_written(column: pl.Series) -> pl.Series:
    """A tidy column as text, in which `1.0` is `1`."""
    text = column.cast(pl.String)
    return text.str.replace(_WHOLE.pattern, "${1}") if text.str.contains(".0", literal=True).any() else text


def _dates(column: pl.Series) -> pl.Series:
    days = column.cast(pl.Float64, strict=False)
    if not days.count():
        return _iso_dates(column)
    serials = days.to_frame().select(from_serial(pl.first()).alias(column.name)).to_series()
    return serials if days.count() == column.count() else _iso_dates(column).fill_null(serials)


def from_serial(days: pl.Expr) -> pl.Expr:
    seconds = pl.when(days.is_between(*SERIALS)).then((days - _SERIAL_OF_1970) * 86_400).round()
    return (seconds.cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us"))


def _iso_dates(column: pl.Series) -> pl.Series:
    text = pl.first().cast(pl.String).str.strip_suffix(" UTC").str.replace(" ", "T", literal=True)
    likely = column.to_frame().select(pl.when(text.str.contains(_ISO_SHAPE)).then(text)).to_series()
    dates = likely.clear(len(likely)).cast(pl.Datetime("us"))
    for layout in _ISO_DATES:
        if dates.count() < likely.count():
            read = likely.str.to_datetime(layout, strict=False, time_unit="us")
            dates = dates.fill_null(read.dt.replace_time_zone(None))
    return dates


def unread(column: pl.Series, parsed: pl.Series) -> pl.Series:
    """As text, the cells that hold something but that `parse` could not read. The others are null."""
    if parsed.null_count() == column.null_count():
        return column.clear().cast(pl.String).clear(len(column))
    return without_marks(column.cast(pl.String).set(parsed.is_not_null(), None))


def misfits(column: pl.Series, parsed: pl.Series) -> pl.Series:
    """The cells that `parse` could not read, without the nulls between them."""
    return column.clear() if parsed.null_count() == column.null_count() else unread(column, parsed).drop_nulls()


class Doubt(NamedTuple):
    """Why a column that seems to be of `type` cannot be read so without the user's help."""

    cell: str
    message: str
    type: ColumnType
    is_ambiguous: bool = False
    """Whether a decimal mark or an order of dates would settle it."""

    def error(self, column: pl.Series) -> InputError:
        """Its location is the position of the cell's row."""
        return InputError(self.message, (position(column, self.cell),))


def position(column: pl.Series, cell: str) -> int:
    return column.cast(pl.String).index_of(cell) or 0


def misfit(column: str, type: ColumnType, odd: Iterable[str], unit: str | None = None) -> Doubt:
    """`odd` has the cells that are not of the type. If they are a few words, they may be declared missing."""
    first, *others = words = list(dict.fromkeys(odd))
    example = "2024-01-31" if type == "date" else f"1234.5 {unit}" if unit else "1234.5"
    message = (
        f"column {column!r} must hold {type}s such as {example}, but has {first[:80]!r}; correct or empty that cell"
    )
    if len(others) < _MOST_MISSING_WORDS and max(map(len, words)) <= 80:
        message += f", or for a file, {setting('missing', words)}"
    return Doubt(first, message, type)


def lacks_percent_sign(column: str, value: float) -> str:
    return f"column {column!r} held percentages in training, but has {value:g}; write {value:g}% or {value / 100:g}"


def plain(value: str) -> str:
    """Normalise one string as `parse` does in a text column: `1.0` becomes `1`, and `TRUE` becomes `true`."""
    value = unicodedata.normalize("NFC", value).replace("\xa0", " ").replace("\0", " ").strip()
    return whole[1] if (whole := _WHOLE.match(value)) else BOOLEANS.get(value, value)


def to_text(value: object) -> str | None:
    """Any single value as `tidy` and `parse` would leave it in a text column."""
    match value:
        case str():
            return plain(value) or None
        case bool() | np.bool_():
            return str(value).lower()
        case list() | dict() | tuple() | set() | bytes() | np.ndarray():
            raise InputError(
                f"it holds a {type(value).__name__}; give one value in each cell, joining any words with '|'"
            )
    text = str(value)
    return None if text in _PRINTED_NULLS else plain(text)


def is_empty(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (not isinstance(value, Collection) and str(value) in _PRINTED_NULLS)


@contextmanager
def refusing_surrogates() -> Iterator[None]:
    """A Python string may hold half of a UTF-16 pair, which is no character, and which Polars cannot store."""
    try:
        yield
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(
            f"the text {near!a} holds a lone surrogate, which is not a character; it was cut in the middle of an emoji "
            "or decoded wrongly, and text.encode(errors='replace').decode() repairs it"
        ) from None


def as_text(name: str, values: Iterable[object]) -> pl.Series:
    """A column in which each value is what it would be in a file, whatever the types of the others."""
    with located(subject=f"column {name!r}"):
        return pl.Series(name, list(map(to_text, values)), pl.String)
