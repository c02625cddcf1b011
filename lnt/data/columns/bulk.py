"""Applying one Polars operation to many short columns at once, which makes wide tables fast to read.

Most calls to Polars plan a query, which costs as much as reading a few hundred cells. So an elementwise step is run
once, on the columns concatenated, and the result is sliced apart again. Slicing and counting plan no query.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import polars as pl

_CELLS_AT_ONCE = 100_000
SAMPLE_CELLS = 200
FIRST_CELLS = 10
"""Most columns that fail a test do so within this many cells."""

Step = Callable[[pl.Series], pl.Series]
"""An elementwise function: each cell of its result depends only on the same cell of its input."""


def each(step: Step, columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """`map(step, columns)`, under the names of the columns."""
    for batch in batches(columns):
        by_type = defaultdict(list)
        for column in batch:
            by_type[column.dtype].append(column)
        done = {dtype: _apply_concatenated(step, alike) for dtype, alike in by_type.items()}
        yield from (next(done[column.dtype]) for column in batch)


def batches(columns: Iterable[pl.Series]) -> Iterator[list[pl.Series]]:
    """Group short columns into batches. A long column is a batch of its own, so that it is not copied."""
    batch: list[pl.Series] = []
    size = 0
    for column in columns:
        if batch and size + len(column) > _CELLS_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(column)
        size += len(column)
    yield batch


def _apply_concatenated(step: Step, columns: Sequence[pl.Series]) -> Iterator[pl.Series]:
    cells, start = step(pl.concat(columns, rechunk=True) if len(columns) > 1 else columns[0]), 0
    for column in columns:
        yield cells.slice(start, len(column)).alias(column.name)
        start += len(column)


def matching(pattern: str) -> Step:
    return lambda cells: cells.str.contains(pattern)


def with_any(test: Step, columns: Iterable[pl.Series]) -> set[str]:
    """The names of the columns in which a cell passes the test."""
    return {passed.name for passed in each(test, columns) if passed.any()}


def with_all(test: Step, columns: Sequence[pl.Series]) -> set[str]:
    """The names of the columns in which no cell fails the test."""
    likely = {
        passed.name for passed in each(test, (column.slice(0, FIRST_CELLS) for column in columns)) if passed.all()
    }
    return {passed.name for passed in each(test, named(likely, columns)) if passed.all()}


def named(names: set[str], columns: Iterable[pl.Series]) -> list[pl.Series]:
    return [column for column in columns if column.name in names]


def present(column: pl.Series) -> pl.Series:
    """`drop_nulls` plans a query even where there are none."""
    return column.drop_nulls() if column.null_count() else column


def samples(columns: Iterable[pl.Series], size: int = SAMPLE_CELLS) -> Iterator[pl.Series]:
    """The first cells that are filled in."""
    return (present(column).slice(0, size) for column in columns)
