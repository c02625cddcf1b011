"""Reading rows as the types that a model or its rules were made for."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lnt.data.columns import bulk, cells, notation, numbers
from lnt.data.columns.notation import CONVENTIONS
from lnt.data.columns.units import largest_shares, signs_of, without_units
from lnt.data.files.frames import as_frame, by_column
from lnt.data.files.nested import flattened, flattened_row
from lnt.errors import InputError, nearest
from lnt.spec.data import ColumnType, Convention, MissingWords, spelled_as_in

_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}(?![\d.,]|[eE][-+]?\d).*")
"""The one shape of number that reads as it stands, and yet means another where the decimal mark is a comma."""


class _Columns(NamedTuple):
    done: list[pl.Series]
    others: list[pl.Series]
    """Those that are yet to be read as numbers or dates."""
    percent_signs: dict[str, pl.Series]


def read_rows(
    rows: Any, types: Mapping[str, ColumnType], usual: Collection[Convention] = (), optional: Collection[str] = ()
) -> pl.DataFrame:
    """The columns that `types` names, from anything that `by_column` takes. Others go unread.

    A frame is taken to keep to one notation, as a file does. A list may gather rows from anywhere, so each
    of its cells is read on its own. The `usual` conventions, those of the training table, settle any doubt.
    An error in a cell has the position of its row as its location. An `optional` column that is absent is empty.
    """
    return read_rows_and_percent_signs(rows, types, usual, optional)[0]


def read_rows_and_percent_signs(
    rows: Any, types: Mapping[str, ColumnType], usual: Collection[Convention] = (), optional: Collection[str] = ()
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """As `read_rows`. It also tells which cells had a percent sign, for each column that had none in training."""
    to_columns = _from_list if isinstance(rows, list | tuple) else _from_frame
    with cells.refusing_surrogates():
        done, others, percent_signs = to_columns(rows, types, usual, optional)
    read = {column.name: column for column in done}
    for type in CONVENTIONS if others else ():
        columns = without_units([column for column in others if types[column.name] == type], usual)
        read |= {column.name: column for column in _read_each(columns, type, usual)}
    return pl.DataFrame([read[name] for name in types]), percent_signs


def empty_rows(rows: Any) -> list[int]:
    """The positions of the rows that have no value in any cell, whether or not a model reads that cell."""
    if isinstance(rows, list | tuple):
        return [at for at, row in enumerate(rows) if all(map(cells.is_empty, row.values()))]
    columns = list(by_column(rows).values())
    empty = list(range(len(columns[0]))) if columns else []
    for column in columns:
        if isinstance(column, pl.Series) and cells.is_flat(column.dtype):
            empty = list(compress(empty, cells.tidy(column.gather(empty).alias("cells")).is_null()))
        else:
            values = column.to_numpy() if hasattr(column, "iloc") else column
            empty = [at for at in empty if cells.is_empty(values[at])]
        if not empty:
            break
    return empty


def _read_each(columns: list[pl.Series], type: ColumnType, usual: Collection[Convention]) -> list[pl.Series]:
    read = partial(notation.read_each, type=type, usual=usual)
    with suppress(InputError):
        return list(bulk.each(read, columns))
    # An error in the concatenated columns has the wrong name and row, so they are read again one at a time.
    return list(map(read, columns))


def _prepared(columns: Iterable[pl.Series], types: Mapping[str, ColumnType], usual: Collection[Convention]) -> _Columns:
    """The columns with tidy cells, and without the words that the training table declared missing."""
    done, texts, others = list[pl.Series](), list[pl.Series](), list[pl.Series]()
    for column in columns:
        type = types[column.name]
        (done if _is_read(column, type) else others if type in CONVENTIONS else texts).append(column)
    if not (texts or others or usual):
        return _Columns(done, [], {})
    done, others = [*done, *bulk.each(_read_text, texts)], list(bulk.each(cells.tidy, others))
    for words in (each.missing for each in usual if isinstance(each, MissingWords)):
        done, others = (list(bulk.each(partial(cells.without_words, words=words), part)) for part in (done, others))
    signs = signs_of(usual)
    _refuse_other_signs(others, signs)
    numeric = [column for column in done if types[column.name] in CONVENTIONS]
    _refuse_bare_percentages([*numeric, *others], largest_shares(usual))
    unsigned = [column for column in others if column.dtype == pl.String and column.name not in signs]
    percentages = bulk.named(bulk.with_any(_has_percent_sign, unsigned), unsigned)
    return _Columns(done, others, {column.name: _has_percent_sign(column) for column in percentages})


def _has_percent_sign(column: pl.Series) -> pl.Series:
    return column.str.contains("[%\uff05]")


def _refuse_other_signs(columns: list[pl.Series], signs: Mapping[str, str]) -> None:
    """Refuse a currency sign or percent sign other than the one that the column had in training."""
    for column in columns:
        if column.name in signs and column.dtype == pl.String:
            odd = column.filter(numbers.signs_in(column) != signs[column.name])
            if len(odd):
                raise cells.misfit(column.name, "number", odd, signs[column.name]).error(column)


def _refuse_bare_percentages(columns: list[pl.Series], bounds: Mapping[str, float]) -> None:
    """Refuse a number such as 45 in a column that held percentages in training, since it would be read as 4,500%."""
    for column in columns:
        if column.name in bounds:
            bare = cells.parse(column, "number")
            too_large = (bare.abs() > bounds[column.name]).arg_true()
            if len(too_large):
                raise InputError(cells.lacks_percent_sign(column.name, bare[too_large[0]]), (too_large[0],))


def _from_frame(
    rows: Any, types: Mapping[str, ColumnType], usual: Collection[Convention], optional: Collection[str]
) -> _Columns:
    columns = by_column(rows)
    frame = as_frame({name: columns[name] for name in types}) if types.keys() <= columns.keys() else None
    if frame is None or not all(map(cells.is_flat, frame.dtypes)):
        columns = _in_letter_case_of(types, flattened(as_frame(columns) if frame is None else frame)[0].to_dict())
        height = max(map(len, columns.values()), default=0)
        columns = {name: pl.repeat(None, height, dtype=pl.String, eager=True) for name in optional} | columns
        _require_columns(types, columns)
        frame = pl.DataFrame({name: columns[name] for name in types})
    done, others, percent_signs = _prepared(frame, types, usual)
    candidates = pl.DataFrame([column for column in others if _may_need_parsing(column, types[column.name])])
    read = notation.standardise(candidates, usual)
    for name, doubt in read.doubts.items():
        if doubt.type == types[name]:
            raise doubt.error(read.columns[name])
    return _Columns(done, [read.columns.get(column.name, column) for column in others], percent_signs)


def _is_read(column: pl.Series, type: ColumnType) -> bool:
    """Whether reading would change no cell. That is the usual case, and much quicker to see than the reading is."""
    if type in CONVENTIONS:
        return type == "number" and column.dtype == pl.Float64 and bool(np.isfinite(column.to_numpy()).all())
    return column.dtype == pl.String and all(cells.to_text(cell) == cell for cell in cells.distinct(column))


def _read_text(column: pl.Series) -> pl.Series:
    return cells.parse(cells.tidy(column), "text")


def _may_need_parsing(column: pl.Series, type: ColumnType) -> bool:
    return column.dtype == pl.String and (type == "number" or not column.str.contains(r"^\d{4}-").all())


def _from_list(
    rows: Sequence[Any], types: Mapping[str, ColumnType], usual: Collection[Convention], optional: Collection[str]
) -> _Columns:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        raise InputError("each row must map the names of columns to values")
    if rows and not types.keys() <= rows[0].keys():
        rows = [_in_letter_case_of(types, flattened_row(row)) for row in rows]
        _require_columns(types, set(optional).union(*rows))
    return _prepared(
        (_column_from_values(name, [row.get(name) for row in rows], types[name], usual) for name in types), types, usual
    )


def _column_from_values(name: str, values: list[Any], read_as: ColumnType, usual: Collection[Convention]) -> pl.Series:
    kinds = set(map(type, values)) - {NoneType}
    if read_as == "number" and kinds <= {float, int}:
        with suppress(OverflowError):
            return pl.Series(name, values, pl.Float64)
    if read_as == "number" and "," in usual:
        # Here the text "1.234" is over a thousand, though the number 1.234 is not.
        values = [v.replace(".", "", 1) if isinstance(v, str) and _THOUSANDS.fullmatch(v) else v for v in values]
    return pl.Series(name, values, pl.String) if kinds <= {str} else cells.as_text(name, values)


def _in_letter_case_of(names: Collection[str], columns: dict[str, Any]) -> dict[str, Any]:
    """The columns, with any that differs from one of these names only in letter case also under that name."""
    unclaimed = [name for name in columns if name not in names]
    return columns | {
        name: columns[found]
        for name in names
        if name not in columns and (found := spelled_as_in(unclaimed, name)) != name
    }


def _require_columns(columns: Collection[str], present: Collection[str]) -> None:
    if absent := [name for name in columns if name not in present]:
        closest = nearest(absent[0], [name for name in present if name not in columns], cutoff=0.6)
        named = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
        advice = f"is {closest!r} meant to be {absent[0]!r}?" if closest else "give null where a value is not known"
        raise InputError(f"the rows have no column {named}; {advice}")
