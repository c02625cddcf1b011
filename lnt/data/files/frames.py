"""Converting pandas frames, mappings, arrays and lists of rows to a Polars frame."""

from collections.abc import Collection, Mapping, Set
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from lnt.data.columns import cells
from lnt.errors import InputError, located

_LISTS = {list, tuple, set, frozenset, np.ndarray}


def as_frame(rows: Any) -> pl.DataFrame:
    """A Polars frame from anything that `by_column` takes."""
    if isinstance(rows, pl.DataFrame):
        return rows
    try:
        with cells.refusing_surrogates():
            return pl.DataFrame([_series(name, values) for name, values in by_column(rows).items()])
    except pl.exceptions.ShapeError as error:
        raise InputError(f"the columns differ in length: {error}") from None


def by_column(rows: Any) -> dict[str, Any]:
    """The columns of a Polars or pandas frame, a mapping or a list of rows. Those of an array are x0, x1 and so on."""
    if isinstance(rows, pl.DataFrame):
        return rows.to_dict()
    if isinstance(rows, Mapping) or (hasattr(rows, "iloc") and rows.ndim == 2):
        columns = {str(name): values for name, values in rows.items()}
        if len(columns) < len(rows.keys()):
            raise InputError("two columns have the same name; rename or drop one")
        return columns
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return {f"x{index}": values for index, values in enumerate(rows.T)}
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        return {str(name): [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
    raise InputError(
        "give a data frame, a mapping of columns, a list of rows that each map columns to values, "
        f"or an array of shape (rows, columns); this {type(rows).__name__} is none of them"
    )


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, str) or not isinstance(values, Collection):
        raise InputError(f"column {name!r} is a single value; put one row in a list, as in [row]")
    if hasattr(values, "iloc"):
        return _from_pandas(name, values)
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, np.ndarray) and values.dtype != object:
        # Polars takes no times that are counted in whole seconds.
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {str} or {float} <= kinds <= {float, int}:
        with suppress(OverflowError):
            return pl.Series(name, values, pl.String if str in kinds else pl.Float64)
    if kinds & _LISTS:
        return _lists(name, values)
    # Polars would coerce the values of a mixed column to one type, so that True beside 2 became 1.
    return cells.as_text(name, values)


def _lists(name: str, values: list[Any]) -> pl.Series:
    """A column of lists of words or whole numbers, such as labels. A single value counts as a list of one."""

    def items(value: Any) -> list[str | None] | None:
        if type(value) not in _LISTS:
            return None if cells.is_empty(value) else [cells.to_text(value)]
        if any(isinstance(item, float | np.floating) for item in value):
            raise InputError("it holds a list of numbers; give each a column of its own")
        return [cells.to_text(item) for item in (sorted(value, key=str) if isinstance(value, Set) else value)]

    with located(subject=f"column {name!r}"):
        return pl.Series(name, list(map(items, values)), pl.List(pl.String))


def _from_pandas(name: str, column: Any) -> pl.Series:
    # By way of NumPy, since Polars's own conversion of text columns needs pyarrow.
    if isinstance(column.dtype, np.dtype):
        return _series(name, column.to_numpy())
    codes, distinct = column.factorize()
    # A missing cell has the code -1, which picks the null at the end.
    return _series(name, [*distinct.tolist(), None]).gather(codes)
