"""Refusing a table that is too large, before it fills memory."""

import polars as pl

from lnt import limits
from lnt.data.columns.cells import check_flat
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
    """Counting rows takes no memory, so a small file that stands for a huge table is refused unread."""
    columns = table.collect_schema()
    check_size(table.select(pl.len()).collect().item() - header_rows, len(columns))
    for name, dtype in columns.items():
        check_flat(name, dtype)
    return table.collect()
