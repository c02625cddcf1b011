"""Finding out what each column holds."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from lnt import limits
from lnt.data.columns import bulk, cells
from lnt.data.columns.identifiers import is_identifier, runs_in_order
from lnt.data.columns.notation import Standardised, strays_in
from lnt.spec.data import ColumnProfile, ColumnType

_SAMPLE = 2_000
_LISTED_CATEGORIES = 1_000
_FEW = 20
_STRICT_TYPES: dict[ColumnType, pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}
"""The types that a cell can fail to fit, and how a tidy column holds each."""

Misfits = dict[str, dict[ColumnType, str]]
"""By column, a cell that keeps it from being of each type."""


def profile_columns(
    read: Standardised, written: Mapping[str, pl.Series], with_unit: Collection[str]
) -> dict[str, ColumnProfile]:
    """`written` has every tidy column as it was before its notation and its unit were read."""
    batches = (_profiles(batch, written, with_unit, read.doubts) for batch in bulk.batches(read.frame))
    found = {own.name: own for profiles in batches for own in profiles}
    return {name: found[name] for name in written}


def profile_codes(column: pl.Series) -> ColumnProfile:
    """Of text that is taken as it stands, whatever it looks like."""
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
    two_ways: Mapping[str, tuple[ColumnType, str]],
) -> Iterator[ColumnProfile]:
    misfits = _misfits(columns)
    types, values = _typed(columns, written, with_unit, misfits)
    distinct = {name: own.n_unique() - own.has_nulls() for name, own in values.items()}
    fractional = bulk.with_any(lambda own: own != own.round(), (values[n] for n in types if types[n] == "number"))
    most = {name: _LISTED_CATEGORIES if type == "category" else limits.CLASSES for name, type in types.items()}
    listed = [values[name] for name in types if distinct[name] <= (_FEW if name in fractional else most[name])]
    counts = _counts([written[filled.name].filter(filled) for filled in bulk.each(pl.Series.is_not_null, listed)])
    doubts = _doubts([column for column in columns if types[column.name] not in _STRICT_TYPES], distinct, misfits)
    for name, type in types.items():
        notated, doubt = two_ways.get(name, (None, doubts.get(name)))
        may_name_rows = type != "date" and name not in fractional
        yield ColumnProfile(
            name=name,
            type=type,
            missing=values[name].null_count(),
            distinct=distinct[name],
            values=counts.get(name),
            misfits=misfits[name],
            doubt=doubt,
            two_ways=notated,
            identifier=may_name_rows and is_identifier(values[name], distinct[name], mistyped=bool(doubt)),
            in_order=may_name_rows and runs_in_order(values[name], distinct[name]),
        )


def _misfits(columns: Sequence[pl.Series]) -> Misfits:
    no_numbers = _first_misfits(columns, "number")
    no_dates = _first_misfits(bulk.named(set(no_numbers), columns), "date")
    no_dates |= {own.name: odd for own in columns if own.name not in no_numbers and (odd := _first_no_serial(own))}
    by_type: dict[ColumnType, dict[str, str]] = {"number": no_numbers, "date": no_dates}
    return {own.name: {type: odd[own.name] for type, odd in by_type.items() if own.name in odd} for own in columns}


def _first_misfits(columns: Sequence[pl.Series], type: ColumnType) -> dict[str, str]:
    def among(parts: Iterator[pl.Series]) -> dict[str, str]:
        odd = bulk.each(lambda part: cells.unread(part, cells.parse(part, type)), parts)
        return {own.name: own[0] or bulk.present(own)[0] for own in odd if own.null_count() < len(own)}

    found = among(bulk.samples(columns, bulk.GLANCE))
    return found | among(column for column in columns if column.name not in found)


def _first_no_serial(column: pl.Series) -> str | None:
    """The first cell of a column of numbers that could not be a date."""
    numbers, (low, high) = column.cast(pl.Float64, strict=False).to_numpy(), cells.SERIALS
    outside = (numbers < low) | (numbers > high)
    return str(column[int(outside.argmax())]) if outside.any() else None


def _typed(
    columns: Sequence[pl.Series], written: Mapping[str, pl.Series], with_unit: Collection[str], misfits: Misfits
) -> tuple[dict[str, ColumnType], dict[str, pl.Series]]:
    """The type of each column, and its cells as that type."""
    types, values = {}, {}
    for type in _STRICT_TYPES:
        fitting = [own for own in columns if own.name not in types and type not in misfits[own.name]]
        for column, parsed in zip(fitting, bulk.each(partial(cells.parse, type=type), fitting), strict=True):
            if column.name in with_unit and not _are_measures(parsed):
                continue
            # Where all that is filled in says `NA` or `none`, those are its values.
            if parsed.null_count() < len(parsed) or column.null_count() == len(column):
                types[column.name], values[column.name] = type, parsed
    others = list(
        bulk.each(
            partial(cells.parse, type="category"), (written[own.name] for own in columns if own.name not in types)
        )
    )
    spread = (
        own.gather_every(len(own) // _SAMPLE + 1) if len(own) > _SAMPLE else own for own in map(bulk.present, others)
    )
    for column, words in zip(others, bulk.each(lambda text: text.str.count_matches(r"\S+"), spread), strict=True):
        types[column.name], values[column.name] = _category_or_text(column, words.to_numpy().mean()), column
    return types, values


def _are_measures(numbers: pl.Series) -> bool:
    """A few whole numbers with a word each, as in `2 bed` or `4WD`, are categories, and the next may be `studio`."""
    return numbers.dtype == pl.Float64 and (numbers.drop_nulls().n_unique() > _FEW or (numbers % 1 != 0).any())


def _category_or_text(column: pl.Series, words: float) -> ColumnType:
    # Text features serve a category well enough, while the reverse loses everything, so doubt means text.
    distinct = column.n_unique() - column.has_nulls()
    signs = words >= 2, distinct > _FEW, distinct > (len(column) - column.null_count()) / 2
    return "text" if words >= 4 or sum(signs) >= 2 else "category"


def _doubts(columns: Sequence[pl.Series], distinct: Mapping[str, int], misfits: Misfits) -> dict[str, str]:
    """Of columns that are neither numbers nor dates, those that were meant to be.

    A few whole numbers beside a word, as in 1, 2 and `more`, are categories. Fractions are measurements.
    """
    texts = [column for column in columns if column.dtype == pl.String]
    fractions = bulk.each(bulk.matching(r"^-?\d*[.,]0*[1-9]\d*$"), bulk.samples(texts, _SAMPLE))
    measured = {own.name for own in fractions if distinct[own.name] > _FEW + 1 or own.sum() > len(own) / 2}
    return strays_in(bulk.named(measured, texts)) | {
        column.name: cells.misfit_message(column.name, type, misfits[column.name][type])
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
