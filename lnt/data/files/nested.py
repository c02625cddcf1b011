"""Turning the objects and lists of JSON, Parquet and data frames into plain columns."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from lnt import limits
from lnt.data.columns.cells import is_flat
from lnt.data.files.raw import listed, usable_name
from lnt.data.label_cells import NO_CLASS, SEPARATOR
from lnt.errors import InputError


def flattened(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The field `source` of a column `meta` becomes the column `meta.source`. The notices say what was changed."""
    columns = [leaf for column in frame for leaf in _leaves(column, column.name)]
    if len({column.name for column in columns}) < len(columns):
        raise InputError("a nested field has the same dotted name as another column; rename one of them")
    joined = {column.name: _joined(column) for column in columns if not is_flat(column.dtype)}
    changes = {
        "Split {} into a column for each field.": [column.name for column in frame if column.dtype == pl.Struct],
        "Added '_' to the name of {}.": [name for name in frame.columns if usable_name(name) != name],
        f"Joined the lists in {{}} with '{SEPARATOR}'.": [
            name for name, column in joined.items() if column is not None
        ],
        "Skipped {}, whose cells are not single values.": [name for name, column in joined.items() if column is None],
    }
    kept = [plain for column in columns if (plain := joined.get(column.name, column)) is not None]
    return pl.DataFrame(kept), [notice.format(listed("column", names)) for notice, names in changes.items() if names]


def _leaves(column: pl.Series, name: str) -> Iterator[pl.Series]:
    if column.dtype == pl.Struct:
        for field in column.struct.unnest():
            yield from _leaves(field, f"{name}.{field.name}")
    else:
        yield column.alias(usable_name(name))


def _joined(column: pl.Series) -> pl.Series | None:
    """A list of words or of class numbers reads well as one text. Other lists, such as embeddings, do not."""
    if not isinstance(column.dtype, pl.List):
        return None
    if column.dtype.inner.is_integer() or column.dtype.inner == pl.Boolean:
        distinct = column.list.explode(empty_as_null=False, keep_nulls=False).n_unique()
        # Flags for each class are kept too, so that a label column of them gets advice and is not just missed.
        has_repeats = distinct > 2 and (column.list.n_unique() < column.list.len()).any()
        if has_repeats or distinct > limits.CLASSES or (column.list.len() > limits.CLASSES).any():
            return None
    elif column.dtype.inner not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return None
    return column.cast(pl.List(pl.String)).list.join(SEPARATOR).replace("", NO_CLASS)


def flattened_row(row: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """One row to predict, under the names that `flattened` gives a file's columns."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, Mapping):
            flat |= flattened_row(value, f"{prefix}{key}.")
        flat[usable_name(f"{prefix}{key}")] = value
    return flat
