"""Numbers as people and spreadsheets write them: `1.234,5`, `$1,200`, `45%`, `(5)`."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import polars as pl

from lnt.data.columns import bulk, cells

Mark = Literal[".", ","]
THOUSANDS_MARKS: dict[Mark, str] = {".": ",", ",": "."}
"""For each decimal mark, the mark that then separates thousands."""
CURRENCIES = "$€£¥₹"
SIGNS = CURRENCIES + "%"
PRICE_WITH_POINT = r"^\W?[$£¥₹].*,"
"""Where these signs come first, a comma separates thousands."""
_FULL_WIDTH = {chr(ord(character) + 0xFEE0): character for character in "0123456789.,-%"}
DIGITS_ALONE = r"^\W{0,3}\d[\d\W]*$"
_CERTAIN_DECIMAL_POINT = r"\.(\d{1,2}|\d{4,})$|^-?(0|\d{4,})\."
_GROUPED = r"[1-9]\d{0,2}(?:[GROUP\s'\x{2019}]\d{3})+|[1-9]\d?(?:[GROUP]\d\d)+[GROUP]\d{3}"
"""Digits in threes, or as India groups them: 12,34,567."""
_DIGITS = rf"(?:\d+|{_GROUPED})(?:[POINT]\d*)?|[POINT]\d+"
_BEFORE = rf"[+\-]?[{CURRENCIES}]?\s?|[{CURRENCIES}]\s?[+\-]"
_AFTER = rf"(?:[eE][+\-]?\d+)?\s?[{CURRENCIES}]?|\s?%"
_NUMBER = f"^(?:{_BEFORE})(?:{_DIGITS})(?:{_AFTER})$"


def is_number(column: pl.Series, mark: Mark) -> pl.Series:
    pattern = _NUMBER.replace("POINT", mark).replace("GROUP", THOUSANDS_MARKS[mark])
    # In Polars, \d also matches the digits of other scripts, which cannot be cast to a number.
    return _signed(column).str.contains(pattern.replace(r"\d", "[0-9]"))


def read_numbers(column: pl.Series, mark: Mark) -> pl.Series:
    """With null where a cell is not a number under this decimal mark."""
    digits = _signed(column).str.replace_all(f"[^0-9eE%{mark}-]", "").str.replace(",", ".")
    # Dividing by 100 would round twice, and 42.1% would not equal 0.421.
    numbers = cells.parse(digits.str.replace("%", "e-2"), "number")
    return numbers.set(~is_number(column, mark).fill_null(False), None)


def _signed(column: pl.Series) -> pl.Series:
    """Accountants write -5 as (5) or 5-, and an East Asian keyboard may type full-width digits."""
    return column.str.replace_many(_FULL_WIDTH).str.replace(r"^\((.+)\)$|^(.+)-$|^\x{2212}", "-${1}${2}")


def number_readings(columns: Sequence[pl.Series]) -> dict[str, dict[Mark, pl.Series]]:
    """By column: its numbers under each decimal mark that fits all of its cells."""
    likely = bulk.with_any(bulk.matching(DIGITS_ALONE), bulk.samples(columns))
    readings: dict[str, dict[Mark, pl.Series]] = {}
    for batch in bulk.batches(bulk.named(likely, columns)):
        candidates = without_plain_numbers(list(bulk.each(cells.without_marks, batch)))
        for mark in THOUSANDS_MARKS:
            fitting = bulk.named(bulk.with_all(partial(is_number, mark=mark), candidates), candidates)
            for numbers in bulk.each(partial(read_numbers, mark=mark), fitting):
                readings.setdefault(numbers.name, {})[mark] = numbers
    return readings


def without_plain_numbers(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """All columns but those that are numbers as they stand, none of whose points could separate thousands."""
    plain = {each.name for each in columns if each.cast(pl.Float64, strict=False).null_count() == each.null_count()}
    suspect = bulk.with_any(bulk.matching(r"\.\d{3}$"), bulk.named(plain, columns))
    suspect -= bulk.with_any(bulk.matching(_CERTAIN_DECIMAL_POINT), bulk.named(suspect, columns))
    return [column for column in columns if column.name not in plain or column.name in suspect]


def any_has_decimal_points(columns: Sequence[pl.Series]) -> bool:
    samples = list(bulk.each(cells.without_marks, bulk.samples(columns)))
    plain = bulk.with_all(bulk.matching(r"^-?\d*\.?\d+$"), samples)
    return bool(bulk.with_any(bulk.matching(_CERTAIN_DECIMAL_POINT), bulk.named(plain, samples)))


def could_be_lists(column: pl.Series, separator: str) -> bool:
    """Whether cells such as `1,3` could list the options that someone ticked.

    Between semicolons a decimal comma is usual, so there it takes numbers that rise in each list, or none that is 0.
    """
    present = cells.without_marks(column).drop_nulls()
    if not present.str.contains(r"^\d+(,\d+)?$").all():
        return False
    pairs = present.filter(present.str.contains(",")).unique()
    first, second = (pairs.str.extract(r"(\d+),(\d+)", group).cast(pl.Float64, strict=False) for group in (1, 2))
    all_rise = len(pairs) > 1 and (first < second).all()
    return separator != ";" or all_rise or not ((first == second) | pairs.str.contains(r"\b0")).any()


def is_grouped_by(mark: str, column: pl.Series) -> bool:
    """Whether the mark seems to separate thousands. A program that writes 1.2 as 1.200 writes 950 as 950.000."""
    return column.str.contains(rf"[{mark}]\d\d0\b").any() and column.str.contains(r"^\W*[1-9]\d{1,2}\W*$").any()


def signs_in(column: pl.Series) -> pl.Series:
    """The currency sign or percent sign of each cell, or null."""
    return column.str.extract(f"([{SIGNS}])")
