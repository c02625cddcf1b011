"""Reading new rows as the types that a model or its rules were made for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from lnt.data import cells, notation
from lnt.data.notation import CONVENTIONS
from lnt.data.table import as_frame, by_column
from lnt.errors import InputError, nearest
from lnt.spec.data import ColumnType, Convention


def read_rows(rows: Any, types: Mapping[str, ColumnType], usual: Collection[Convention] = ()) -> pl.DataFrame:
    """The columns that `types` names, from anything that `by_column` takes. Others go unread.

    A frame is taken to keep to one notation, as a file does. A list may gather rows from anywhere, so each
    of its cells is read on its own. The `usual` conventions, those of the training table, settle any doubt.
    """
    if isinstance(rows, list | tuple):
        return _from_list(rows, types, usual)
    columns = by_column(rows)
    _require(types, columns)
    frame = as_frame({name: columns[name] for name in types})
    notated = pl.DataFrame([cells.tidy(frame[name]) for name, type in types.items() if type in CONVENTIONS])
    settled = notation.standardise(notated, usual).frame
    return pl.DataFrame([
        notation.read_each(settled[name], type, usual) if type in CONVENTIONS else _read_text(frame[name], type)
        for name, type in types.items()
    ])  # fmt: skip


def _read_text(column: pl.Series, type: ColumnType) -> pl.Series:
    """A text column is mostly tidy already, which its distinct values show at little cost."""
    if column.dtype == pl.String:
        distinct = column.unique()
        if cells.parse(cells.tidy(distinct), type).equals(distinct):
            return column
    return cells.parse(cells.tidy(column), type)


def _require(columns: Collection[str], present: Collection[str]) -> None:
    if absent := [name for name in columns if name not in present]:
        closest = nearest(absent[0], [name for name in present if name not in columns], cutoff=0.6)
        named = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
        mend = f"is {closest!r} meant to be {absent[0]!r}?" if closest else "give null where a value is not known"
        raise InputError(f"the rows have no column {named}; {mend}")


def _from_list(rows: Sequence[Any], types: Mapping[str, ColumnType], usual: Collection[Convention]) -> pl.DataFrame:
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("each row must map the names of columns to values")
    if rows:
        _require(types, {name for name in set().union(*rows) if isinstance(name, str)})
    columns = []
    for name, type in types.items():
        values = [row.get(name) for row in rows]
        column = cells.as_text(name, values)
        # Here "1.234" is over a thousand, though the number 1.234 is not.
        if type == "number" and "," in usual and all(isinstance(value, str | None) for value in values):
            column = notation.standardise(column.to_frame(), usual).frame.to_series()
        columns.append(notation.read_each(column, type, usual) if type in CONVENTIONS else column)
    return pl.DataFrame(columns)
