"""Finding out what a column holds."""

import polars as pl

from lnt import limits
from lnt.data import cells
from lnt.data.identifiers import is_identifier, runs_in_order
from lnt.data.notation import stray_in
from lnt.spec.data import ColumnProfile, ColumnType

_SAMPLE = 2_000
_LISTED_CATEGORIES = 1_000
_FEW = 20
_STRICT_TYPES: dict[ColumnType, pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}
"""The types that a cell can fail to fit, and how a tidy column holds each."""


def profile_column(column: pl.Series, written: pl.Series, two_ways: tuple[ColumnType, str] | None) -> ColumnProfile:
    """`written` is the tidy column before its notation was read, and `two_ways` any ambiguity in that."""
    misfits: dict[ColumnType, str] = {}
    type: ColumnType | None = None
    notated, doubt = two_ways or (None, None)
    for strict, dtype in _STRICT_TYPES.items():
        odd = _first_no_serial(column) if type == "number" else _first_misfit(column, strict)
        if odd is None:
            type = type or strict
            continue
        misfits[strict] = odd
        if type is None and column.dtype == dtype:
            doubt = doubt or cells.misfit_message(column.name, strict, odd)
    values = cells.parse(column, type or "category")
    if type is None or (column.count() and not values.count()):
        type, values = _category_or_text(column.cast(pl.String)), cells.parse(column, "category")
    distinct = values.drop_nulls().n_unique()
    if type not in _STRICT_TYPES and (distinct > _FEW + 1 or _is_mostly_fractions(values)):
        doubt = doubt or stray_in(column.cast(pl.String))
    return ColumnProfile(
        name=column.name,
        type=type,
        missing=values.null_count(),
        distinct=distinct,
        values=_counts(written, values, type, distinct),
        misfits=misfits,
        doubt=doubt,
        two_ways=notated,
        identifier=is_identifier(values, distinct, mistyped=bool(doubt)),
        in_order=runs_in_order(values, distinct),
    )


def profile_codes(column: pl.Series) -> ColumnProfile:
    """Of text that is taken as it stands, whatever it looks like."""
    distinct = column.unique(maintain_order=True)
    misfits = {type: odd for type in _STRICT_TYPES if (odd := _first_misfit(distinct, type))}
    values = _counts(column, column, "category", len(distinct))
    return ColumnProfile(
        name=column.name, type="category", missing=0, distinct=len(distinct), values=values, misfits=misfits
    )


def _first_misfit(column: pl.Series, type: ColumnType) -> str | None:
    present = column.drop_nulls()
    # Most columns that are not of the type show it at once.
    for part in [present.head(_SAMPLE), present][: 1 + (len(present) > _SAMPLE)]:
        if len(odd := cells.misfits(part, cells.parse(part, type))):
            return str(odd[0])
    return None


def _is_mostly_fractions(text: pl.Series) -> bool:
    """A few whole numbers beside a word, as in 1, 2 and `more`, are categories. Fractions are measurements."""
    sample = text.drop_nulls().head(_SAMPLE)
    return sample.str.contains(r"^-?\d*[.,]\d+$").sum() > len(sample) / 2


def _first_no_serial(column: pl.Series) -> str | None:
    """The first cell of a column of numbers that could not be a date."""
    numbers, (low, high) = column.cast(pl.Float64, strict=False).to_numpy(), cells.SERIALS
    outside = (numbers < low) | (numbers > high)
    return str(column[int(outside.argmax())]) if outside.any() else None


def _category_or_text(column: pl.Series) -> ColumnType:
    # Text features serve a category well enough, while the reverse loses everything, so doubt means text.
    present = column.drop_nulls()
    distinct = present.n_unique()
    words = present.gather_every(len(present) // _SAMPLE + 1).str.count_matches(r"\S+").to_numpy().mean()
    varied = distinct > _FEW and (words >= 2 or distinct > len(present) / 2)
    return "text" if words >= 4 or varied or (words >= 2 and distinct > len(present) / 2) else "category"


def _counts(column: pl.Series, values: pl.Series, type: ColumnType, distinct: int) -> dict[str, int] | None:
    """The values of a column that could hold classes or categories."""
    most = _LISTED_CATEGORIES if type == "category" else limits.CLASSES
    if type == "number" and not (values == values.round()).all():
        most = _FEW
    if distinct > most:
        return None
    spelled = cells.as_written(column.filter(values.is_not_null())).alias("value")
    return dict(spelled.value_counts().sort(["count", "value"], descending=[True, False]).iter_rows())
