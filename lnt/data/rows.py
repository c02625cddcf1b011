"""Reading new rows as the types that a model or its rules were made for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from lnt.data import cells, notation
from lnt.data.table import as_frame
from lnt.errors import InputError, nearest
from lnt.spec.data import ColumnType


def read_rows(rows: Any, types: Mapping[str, ColumnType]) -> pl.DataFrame:
    """The columns that `types` names, from a frame, a mapping of columns or a list of rows. Others go unread.

    A frame is taken to keep to one notation, as a file does. A list may gather rows from anywhere, so each
    of its cells is read on its own.
    """
    if isinstance(rows, list | tuple):
        return _from_list(rows, types)
    if not (isinstance(rows, Mapping) or hasattr(rows, "columns")):
        raise InputError(f"give a data frame, a mapping of columns or a list of rows, not a {type(rows).__name__}")
    frame = as_frame(rows, only=types)
    _require(types, [str(name) for name in getattr(rows, "columns", rows)])
    tidied = {name: cells.tidy(frame[name]) for name in types}
    strict = pl.DataFrame([tidied[name] for name, type in types.items() if type in ("number", "date")])
    tidied |= notation.standardise(strict)[0].to_dict()
    return pl.DataFrame([notation.read_each(tidied[name], type) for name, type in types.items()])


def _require(columns: Collection[str], present: Collection[str]) -> None:
    if absent := [name for name in columns if name not in present]:
        closest = nearest(absent[0], [name for name in present if name not in columns], cutoff=0.6)
        named = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
        mend = f"is {closest!r} meant to be {absent[0]!r}?" if closest else "give null where a value is not known"
        raise InputError(f"the rows have no column {named}; {mend}")


def _from_list(rows: Sequence[Any], types: Mapping[str, ColumnType]) -> pl.DataFrame:
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("each row must map the names of columns to values")
    if rows:
        _require(types, {str(name) for name in set().union(*rows)})
    columns = []
    for name, type in types.items():
        # As text, a cell is what it would be in a file, whatever the types of the cells above and below.
        column = pl.Series(name, [_spelled(row.get(name), name) for row in rows], pl.String)
        columns.append(notation.read_each(column, type) if type in ("number", "date") else column)
    return pl.DataFrame(columns)


def _spelled(value: Any, column: str) -> str | None:
    match value:
        case str():
            return cells.plain(value) or None
        case None:
            return None
        case bool():
            return str(value).lower()
        case list() | dict() | tuple() | set() | bytes():
            raise InputError(f"column {column!r} holds a {type(value).__name__}; give one value in each cell")
    text = str(value)
    return None if text in ("nan", "NaT", "<NA>") else cells.plain(text)
