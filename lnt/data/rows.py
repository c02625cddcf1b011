"""Reading new rows as the types that a model or its rules were made for."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import NoneType
from typing import Any

import polars as pl

from lnt.data import cells, notation
from lnt.data.notation import CONVENTIONS
from lnt.data.table import as_frame, by_column
from lnt.data.units import without_units
from lnt.errors import InputError, nearest
from lnt.spec.data import ColumnType, Convention

_CELLS_AT_ONCE = 20_000
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}(?![\d.,]|[eE][-+]?\d).*")
"""The one shape of number that reads as it stands, and yet means another beside a decimal comma."""


def read_rows(rows: Any, types: Mapping[str, ColumnType], usual: Collection[Convention] = ()) -> pl.DataFrame:
    """The columns that `types` names, from anything that `by_column` takes. Others go unread.

    A frame is taken to keep to one notation, as a file does. A list may gather rows from anywhere, so each
    of its cells is read on its own. The `usual` conventions, those of the training table, settle any doubt.
    """
    is_list = isinstance(rows, list | tuple)
    given = _from_list(rows, types, usual) if is_list else _from_frame(rows, types)
    read = {own.name: own for own in given if types[own.name] not in CONVENTIONS}
    tidy = _in_runs(cells.tidy, [own for own in given if types[own.name] in CONVENTIONS])
    if not is_list:
        read = _in_runs(_read_text, list(read.values()))
        notated = pl.DataFrame([own for name, own in tidy.items() if _may_be_notated(own, types[name])])
        tidy |= notation.standardise(notated, usual).frame.to_dict()
    for type in CONVENTIONS:
        columns = without_units([own for name, own in tidy.items() if types[name] == type], usual)
        read |= _in_runs(partial(notation.read_each, type=type, usual=usual), columns)
    return pl.DataFrame([read[name] for name in types])


def _read_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and _are_tidy(column.unique().to_list()):
        return column
    return cells.parse(cells.tidy(column), "text")


def _are_tidy(distinct: Collection[str | None]) -> bool:
    """Text mostly is, which its distinct values show at little cost."""
    return all(cells.spelled(own) == own for own in distinct)


def _may_be_notated(column: pl.Series, type: ColumnType) -> bool:
    return column.dtype == pl.String and (type == "number" or not column.str.contains(r"^\d{4}-").all())


def _in_runs(read: Callable[[pl.Series], pl.Series], columns: list[pl.Series]) -> dict[str, pl.Series]:
    """Apply a function that takes each cell on its own.

    Short columns go through it end to end as one, since each step in Polars has a fixed cost that would swamp them.
    """
    done: dict[str, pl.Series] = {}
    for run in _runs(columns):
        with suppress(InputError):
            whole, height = read(pl.concat(run)), len(run[0])
            done |= {own.name: whole.slice(at * height, height).alias(own.name) for at, own in enumerate(run)}
        # Where the run was refused, the column that is at fault now gives its own name.
        done |= {own.name: read(own) for own in run if own.name not in done}
    return done


def _runs(columns: list[pl.Series]) -> Iterator[list[pl.Series]]:
    by_dtype = defaultdict(list)
    for column in columns:
        by_dtype[column.dtype].append(column)
    for dtype, alike in by_dtype.items():
        cells.check_flat(alike[0].name, dtype)
        step = _CELLS_AT_ONCE // (len(alike[0]) + 1) + 1
        yield from (alike[start : start + step] for start in range(0, len(alike), step))


def _from_frame(rows: Any, types: Mapping[str, ColumnType]) -> list[pl.Series]:
    columns = by_column(rows)
    _require(types, columns)
    return as_frame({name: columns[name] for name in types}).get_columns()


def _from_list(rows: Sequence[Any], types: Mapping[str, ColumnType], usual: Collection[Convention]) -> list[pl.Series]:
    """Its columns of text come back tidy."""
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        raise InputError("each row must map the names of columns to values")
    if rows and not types.keys() <= rows[0].keys():
        _require(types, {name for name in set().union(*rows) if isinstance(name, str)})
    return [_listed(name, [row.get(name) for row in rows], types[name], usual) for name in types]


def _listed(name: str, values: list[Any], read_as: ColumnType, usual: Collection[Convention]) -> pl.Series:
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
