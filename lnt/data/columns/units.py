"""Detecting and removing the unit in a column of measurements, such as `3 kg` or `21.5°C`."""

from collections.abc import Collection, Iterable, Sequence

import polars as pl

from lnt.data.columns import bulk, cells
from lnt.data.columns.numbers import SIGNS
from lnt.spec.data import Convention, Unit

_MEASURE = r"^([+\-\x{2212}]?[\d.,'\s]*\d) ?([\p{L}°][\p{L}°²³/]{0,11}[23.]?)$"
_NO_MEASURE = r"\d([A-Z]|st|nd|rd|th)$|\d ?k$|\d[eE]\d$"
"""A code such as 12B, a rank, or a part of the number itself."""


def units_in(frame: pl.DataFrame) -> list[Unit]:
    """The unit of each column in which most cells have the same one."""
    texts = [column for column in frame if column.dtype == pl.String]
    measured = bulk.with_any(bulk.matching(_MEASURE), bulk.samples(texts))
    filled = list(map(bulk.present, bulk.each(cells.without_marks, bulk.named(measured, texts))))
    units = []
    for symbols in bulk.each(_symbols, filled):
        symbol, count = symbols.alias("symbol").value_counts(sort=True).row(0)
        if symbol and count > len(symbols) / 2:
            units.append(Unit(column=symbols.name, symbol=symbol))
    return units


def units_of(notation: Iterable[Convention]) -> dict[str, str]:
    """By column: its unit, if that is a word such as `kg`."""
    return {each.column: each.symbol for each in notation if isinstance(each, Unit) and each.symbol not in SIGNS}


def signs_of(notation: Iterable[Convention]) -> dict[str, str]:
    """By column: its currency sign or percent sign."""
    return {each.column: each.symbol for each in notation if isinstance(each, Unit) and each.symbol in SIGNS}


def largest_shares(notation: Iterable[Convention]) -> dict[str, float]:
    """By column of percentages: the number beyond which one that lacks its sign is more likely 5% than 500%."""
    return {
        each.column: max(each.largest, 1) for each in notation if isinstance(each, Unit) and each.largest is not None
    }


def without_units(columns: Sequence[pl.Series], notation: Collection[Convention]) -> list[pl.Series]:
    """Remove each column's unit. A cell in another unit is left as it is, so it will not parse as a number."""
    symbols = units_of(notation)
    return [
        _without(symbols[column.name], column) if column.name in symbols and column.dtype == pl.String else column
        for column in columns
    ]


def _without(symbol: str, text: pl.Series) -> pl.Series:
    return text.str.extract(_MEASURE, 1).zip_with(_symbols(text).eq_missing(symbol), text)


def _symbols(text: pl.Series) -> pl.Series:
    """Each cell's unit, in the singular so that `1 day` matches `2 days`."""
    symbols = text.str.extract(_MEASURE, 2).str.replace(r"^(\p{L}{2,})s$", "${1}")
    return symbols.set(text.str.contains(_NO_MEASURE).fill_null(False), None)
