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
    rows, columns = table.select(pl.len()).collect().item() - header_rows, table.collect_schema()
    check_size(rows, sum(map(_width, columns.values())))
    return table.collect()


def _width(dtype: object) -> int:
    """Each field of a nested object becomes a column."""
    return sum(_width(field.dtype) for field in dtype.fields) if isinstance(dtype, pl.Struct) else 1
