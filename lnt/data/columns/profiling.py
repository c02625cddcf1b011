"""Profiling columns: inferring the type of each, and counting its distinct and missing values."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from lnt import limits
from lnt.data.columns import bulk, cells
from lnt.data.columns.cells import Doubt
from lnt.data.columns.identifiers import is_identifier, runs_in_order
from lnt.data.columns.odd_cells import FEW_VALUES, odd_cells_in
from lnt.data.columns.scripts import UNSPACED
from lnt.data.label_cells import USUAL_SEPARATORS, name_counts
from lnt.spec.data import ColumnProfile, ColumnType

_SAMPLE = 2_000
_LISTED_CATEGORIES = 1_000
_STRICT_TYPES: dict[ColumnType, pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}
"""The types that a cell can fail to fit, and how a tidy column holds each."""
_WORD = rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+"
"""Where a script has no spaces, two letters count as a word."""
_DIGIT_CODE = r"^(0\d{2,}|\d{16,}|\+\d{8,})$"
"""Digits that a number cannot hold: a postcode's leading zero, a card's 16 digits, or a phone number's plus."""

Misfits = dict[str, dict[ColumnType, str]]
"""By column, a cell that keeps it from being of each type."""


def profile_columns(
    read: pl.DataFrame,
    written: Mapping[str, pl.Series],
    with_unit: Collection[str],
    doubts: Mapping[str, Doubt],
    place_of: Callable[[int], str],
) -> dict[str, ColumnProfile]:
    """`written` has every column as it was before its notation was read. `place_of` says where a row is in the file."""
    batches = (_profiles(batch, written, with_unit, doubts, place_of) for batch in bulk.batches(read))
    found = {profile.name: profile for profiles in batches for profile in profiles}
    return {name: found[name] for name in written}


def profile_codes(column: pl.Series) -> ColumnProfile:
    """The profile of text that is taken as it stands, whatever it looks like."""
    distinct = column.unique(maintain_order=True)
    return ColumnProfile(
        name=column.name,
        type="category",
        missing=0,
        distinct=len(distinct),
        values=_counts([column] if len(distinct) <= _LISTED_CATEGORIES else []).get(column.name),
        misfits=_misfits([distinct])[column.name],
    )


def _profiles(
    columns: Sequence[pl.Series],
    written: Mapping[str, pl.Series],
    with_unit: Collection[str],
    notation_doubts: Mapping[str, Doubt],
    place_of: Callable[[int], str],
) -> Iterator[ColumnProfile]:
    misfits = _misfits(columns)
    values, fractional = _numbers_and_dates(columns, written, with_unit, misfits)
    types: dict[str, ColumnType] = {name: "number" if values[name].dtype == pl.Float64 else "date" for name in values}
    others = [column for column in columns if column.name not in values]
    texts = list(bulk.each(partial(cells.parse, type="category"), (written[column.name] for column in others)))
    values |= {text.name: text for text in texts}
    distinct = {name: column.n_unique() - column.has_nulls() for name, column in values.items()}
    types |= _categories_or_texts(texts, distinct, misfits)
    counts = _listed_values(values, written, types, distinct, fractional)
    doubts = {**_doubts(others, distinct, misfits), **notation_doubts}
    for column in columns:
        name, doubt, typed = column.name, doubts.get(column.name), values[column.name]
        may_be_identifier = types[name] != "date" and name not in fractional
        marks = _missing_marks(written[name], typed)
        # An error may later quote one of these cells, and must then say where it is without opening the table.
        quotable = [*marks, *(value for value in counts.get(name, ()) if value.lower() in cells.NO_LABEL)]
        quotable += set(misfits[name].values()) if typed.dtype == pl.String else []
        yield ColumnProfile(
            name=name,
            type=types[name],
            missing=typed.null_count(),
            distinct=distinct[name],
            values=counts.get(name),
            parts={} if name in counts or typed.dtype != pl.String else _parts(typed),
            marks=marks,
            largest=np.nanmax(np.abs(typed.to_numpy())) if types[name] == "number" and distinct[name] else None,
            misfits=misfits[name],
            places={cell: place_of(cells.position(written[name], cell)) for cell in quotable},
            doubt=doubt and f"{place_of(cells.position(column, doubt.cell))}: {doubt.message}",
            two_ways=doubt.type if doubt and doubt.is_ambiguous else None,
            identifier=may_be_identifier and is_identifier(typed, distinct[name], mistyped=bool(doubt)),
            in_order=may_be_identifier and runs_in_order(typed, distinct[name]),
        )


def _listed_values(
    values: Mapping[str, pl.Series],
    written: Mapping[str, pl.Series],
    types: Mapping[str, ColumnType],
    distinct: Mapping[str, int],
    fractional: Collection[str],
) -> dict[str, dict[str, int]]:
    """The count of each value as it was written, for the columns that have few enough values to list."""

    def most_listed(name: str) -> int:
        if name in fractional:
            return FEW_VALUES
        return _LISTED_CATEGORIES if types[name] == "category" else limits.CLASSES

    listed = [values[name] for name in types if distinct[name] <= most_listed(name)]
    return _counts([written[filled.name].filter(filled) for filled in bulk.each(pl.Series.is_not_null, listed)])


def _parts(column: pl.Series) -> dict[str, dict[str, int]]:
    """By separator, the rows of each name, if the cells combine few names."""
    # Nearly every column that is not made of names shows it within its first cells.
    first = [(cell, 1) for cell in bulk.present(column).head(2 * limits.CLASSES)]
    if not (separators := [each for each in USUAL_SEPARATORS if name_counts(first, each)]):
        return {}
    tally = column.drop_nulls().alias("value").value_counts().rows()
    return {each: dict(sorted(counts.items())) for each in separators if (counts := name_counts(tally, each))}


def _missing_marks(written: pl.Series, typed: pl.Series) -> dict[str, int]:
    """The count of each word, such as `NA`, that was read as missing."""
    if typed.null_count() <= written.null_count():
        return {}
    return _counts([written.filter(typed.is_null()).drop_nulls()])[written.name]


def _misfits(columns: Sequence[pl.Series]) -> Misfits:
    no_numbers = _first_misfits(columns, "number")
    no_dates = _first_misfits(bulk.named(set(no_numbers), columns), "date")
    no_dates |= {
        each.name: odd for each in columns if each.name not in no_numbers and (odd := _first_non_serial_date(each))
    }
    by_type: dict[ColumnType, dict[str, str]] = {"number": no_numbers, "date": no_dates}
    return {each.name: {type: odd[each.name] for type, odd in by_type.items() if each.name in odd} for each in columns}


def _first_misfits(columns: Sequence[pl.Series], type: ColumnType) -> dict[str, str]:
    def among(parts: Iterator[pl.Series]) -> dict[str, str]:
        unread = bulk.each(lambda part: cells.unread(part, cells.parse(part, type)), parts)
        return {odd.name: odd[0] or bulk.present(odd)[0] for odd in unread if odd.null_count() < len(odd)}

    found = among(bulk.samples(columns, bulk.FIRST_CELLS))
    return found | among(column for column in columns if column.name not in found)


def _first_non_serial_date(column: pl.Series) -> str | None:
    """The first cell of a column of numbers that could not be a spreadsheet's date."""
    numbers, (low, high) = column.cast(pl.Float64, strict=False).to_numpy(), cells.SERIALS
    outside = (numbers < low) | (numbers > high)
    return str(column[int(outside.argmax())]) if outside.any() else None


def _numbers_and_dates(
    columns: Sequence[pl.Series], written: Mapping[str, pl.Series], with_unit: Collection[str], misfits: Misfits
) -> tuple[dict[str, pl.Series], set[str]]:
    """The values of the columns that hold numbers or dates, and the names of those that hold fractions."""
    values: dict[str, pl.Series] = {}
    for type in _STRICT_TYPES:
        fitting = [column for column in columns if column.name not in values and type not in misfits[column.name]]
        for column, parsed in zip(fitting, bulk.each(partial(cells.parse, type=type), fitting), strict=True):
            # Where every cell that is filled in says `NA` or `none`, those are the column's values.
            if parsed.null_count() < len(parsed) or column.null_count() == len(column):
                values[column.name] = parsed
    numbers = [column for column in values.values() if column.dtype == pl.Float64]
    fractional = bulk.with_any(lambda column: column != column.round(), numbers)
    whole = [column for column in numbers if column.name not in fractional]
    spellings = [written[column.name] for column in whole if written[column.name].dtype == pl.String]
    codes = bulk.with_any(bulk.matching(_DIGIT_CODE), spellings)
    # A few whole numbers with a word each, as in `2 bed` or `4WD`, are categories, and the next may be `studio`.
    codes |= {each.name for each in whole if each.name in with_unit and each.drop_nulls().n_unique() <= FEW_VALUES}
    return {name: column for name, column in values.items() if name not in codes}, fractional


def _categories_or_texts(
    columns: Sequence[pl.Series], distinct: Mapping[str, int], misfits: Misfits
) -> dict[str, ColumnType]:
    """An unclear column counts as text, since n-grams encode a category well, but one-hot features ruin a text."""
    present = map(bulk.present, columns)
    samples = (each.gather_every(len(each) // _SAMPLE + 1) if len(each) > _SAMPLE else each for each in present)
    types: dict[str, ColumnType] = {}
    for column, counts in zip(columns, bulk.each(lambda text: text.str.count_matches(_WORD), samples), strict=True):
        name, words = column.name, counts.to_numpy().mean()
        signs = words >= 2, distinct[name] > FEW_VALUES, distinct[name] > column.count() / 2
        types[name] = "text" if "number" in misfits[name] and (words >= 4 or sum(signs) >= 2) else "category"
    return types


def _doubts(columns: Sequence[pl.Series], distinct: Mapping[str, int], misfits: Misfits) -> dict[str, Doubt]:
    """Of columns that are neither numbers nor dates, those that were meant to be."""
    return odd_cells_in([column for column in columns if column.dtype == pl.String], distinct) | {
        column.name: cells.misfit(column.name, type, [misfits[column.name][type]])
        for column in columns
        for type, dtype in _STRICT_TYPES.items()
        if column.dtype == dtype and type in misfits[column.name]
    }


def _counts(columns: Sequence[pl.Series]) -> dict[str, dict[str, int]]:
    """The values of each column, most frequent first."""
    tallies = [column.alias("value").value_counts().get_columns() for column in columns]
    spellings = bulk.each(cells.as_written, (values for values, _ in tallies))
    found = {}
    for column, spelled, (_, counts) in zip(columns, spellings, tallies, strict=True):
        merged: Counter[str] = Counter()
        for value, count in sorted(zip(spelled.to_list(), counts.to_list(), strict=True)):
            merged[value] += count
        found[column.name] = dict(merged.most_common())
    return found
