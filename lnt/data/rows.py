"""Reading new rows as the types that a model or its rules were made for."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from lnt.data.columns import bulk, cells, notation
from lnt.data.columns.notation import CONVENTIONS
from lnt.data.columns.units import without_units
from lnt.data.files.frames import as_frame, by_column
from lnt.errors import InputError, nearest
from lnt.spec.data import ColumnType, Convention

_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}(?![\d.,]|[eE][-+]?\d).*")
"""The one shape of number that reads as it stands, and yet means another beside a decimal comma."""


class _Parted(NamedTuple):
    texts: list[pl.Series]
    others: list[pl.Series]
    """Those that are yet to be read as numbers or dates."""


def read_rows(rows: Any, types: Mapping[str, ColumnType], usual: Collection[Convention] = ()) -> pl.DataFrame:
    """The columns that `types` names, from anything that `by_column` takes. Others go unread.

    A frame is taken to keep to one notation, as a file does. A list may gather rows from anywhere, so each
    of its cells is read on its own. The `usual` conventions, those of the training table, settle any doubt.
    """
    texts, others = (_from_list if isinstance(rows, list | tuple) else _from_frame)(rows, types, usual)
    read = {column.name: column for column in texts}
    for type in CONVENTIONS:
        columns = without_units([own for own in others if types[own.name] == type], usual)
        read |= {column.name: column for column in _read_each(columns, type, usual)}
    return pl.DataFrame([read[name] for name in types])


def _read_each(columns: list[pl.Series], type: ColumnType, usual: Collection[Convention]) -> list[pl.Series]:
    read = partial(notation.read_each, type=type, usual=usual)
    with suppress(InputError):
        return list(bulk.each(read, columns))
    # Read apart, the column that is at fault gives its own name.
    return list(map(read, columns))


def _parted(columns: Iterable[pl.Series], types: Mapping[str, ColumnType]) -> _Parted:
    texts, others = _Parted([], [])
    for column in columns:
        cells.check_flat(column.name, column.dtype)
        (others if types[column.name] in CONVENTIONS else texts).append(column)
    return _Parted(texts, list(bulk.each(cells.tidy, others)))


def _from_frame(rows: Any, types: Mapping[str, ColumnType], usual: Collection[Convention]) -> _Parted:
    columns = by_column(rows)
    _require(types, columns)
    texts, others = _parted(as_frame({name: columns[name] for name in types}), types)
    notated = pl.DataFrame([own for own in others if _may_be_notated(own, types[own.name])])
    settled = notation.standardise(notated, usual).frame.to_dict()
    return _Parted(list(bulk.each(_read_text, texts)), [settled.get(own.name, own) for own in others])


def _read_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and _are_tidy(column.unique().to_list()):
        return column
    return cells.parse(cells.tidy(column), "text")


def _are_tidy(distinct: Collection[str | None]) -> bool:
    """Text mostly is, which its distinct values show at little cost."""
    return all(cells.spelled(own) == own for own in distinct)


def _may_be_notated(column: pl.Series, type: ColumnType) -> bool:
    return column.dtype == pl.String and (type == "number" or not column.str.contains(r"^\d{4}-").all())


def _from_list(rows: Sequence[Any], types: Mapping[str, ColumnType], usual: Collection[Convention]) -> _Parted:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        raise InputError("each row must map the names of columns to values")
    if rows and not types.keys() <= rows[0].keys():
        _require(types, {name for name in set().union(*rows) if isinstance(name, str)})
    return _parted((_listed(name, [row.get(name) for row in rows], types[name], usual) for name in types), types)


def _listed(name: str, values: list[Any], read_as: ColumnType, usual: Collection[Convention]) -> pl.Series:
    """Text comes back tidy."""
    kinds = set(map(type, values)) - {NoneType}
    if read_as == "number" and kinds <= {float, int}:
        with suppress(OverflowError):
            return pl.Series(name, values, pl.Float64)
    if read_as == "number" and "," in usual:
        # Here the text "1.234" is over a thousand, though the number 1.234 is not.
        values = [v.replace(".", "", 1) if isinstance(v, str) and _THOUSANDS.fullmatch(v) else v for v in values]
    if kinds <= {str} and (read_as in CONVENTIONS or _are_tidy(set(values))):
        return pl.Series(name, values, pl.String)
    return cells.as_text(name, values)


def _require(columns: Collection[str], present: Collection[str]) -> None:
    if absent := [name for name in columns if name not in present]:
        closest = nearest(absent[0], [name for name in present if name not in columns], cutoff=0.6)
        named = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
        mend = f"is {closest!r} meant to be {absent[0]!r}?" if closest else "give null where a value is not known"
        raise InputError(f"the rows have no column {named}; {mend}")
