"""Refusing a table that is too large, before it fills memory."""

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
