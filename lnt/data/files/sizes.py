"""Refusing a table that is too large, before it fills memory."""

import polars as pl

from lnt import limits
from lnt.errors import InputError


def check_size(rows: int, columns: int, most_cells: int = limits.CELLS) -> None:
    counts = {"rows": (rows, limits.ROWS), "columns": (columns, limits.COLUMNS), "cells": (rows * columns, most_cells)}
    for what, (count, limit) in counts.items():
        if count > limit:
            raise InputError(f"the table has {count:,} {what}, and the limit is {limit:,}")


def check_unpacked(size: int) -> None:
    if size > limits.UNPACKED_BYTES:
        raise InputError(f"it unpacks to more than the limit of {limits.UNPACKED_BYTES >> 20:,} MiB")


def collect_within_limits(table: pl.LazyFrame, header_rows: int = 0) -> pl.DataFrame:
    """Count the rows first, which takes no memory, so that a huge table in a small file is refused unread."""
    rows, columns = shape_of(table)
    check_size(rows - header_rows, columns)
    return table.collect()


def shape_of(table: pl.LazyFrame) -> tuple[int, int]:
    return table.select(pl.len()).collect().item(), sum(map(_width, table.collect_schema().values()))


def bytes_in_texts_and_lists(table: pl.LazyFrame) -> int:
    """They are measured a part at a time, since a few bytes of a file may stand for a long text on every row."""
    lengths = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.len_bytes().cast(pl.Int64)
    sizes = table.select(lengths.sum(), 8 * pl.selectors.list().list.len().cast(pl.Int64).sum())
    return sum(column.item() for column in sizes.collect(engine="streaming"))


def _width(dtype: object) -> int:
    """Each field of a nested object becomes a column."""
    return sum(_width(field.dtype) for field in dtype.fields) if isinstance(dtype, pl.Struct) else 1
