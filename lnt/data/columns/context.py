"""Collecting the cells of a long table that decide how its columns are read.

One `31/01/2024` anywhere in a file settles what each `01/02/2024` means, and so do `0,5` for `1,234` and a word for a
column of digits. Such decisions depend on a column's first cells, and on which shapes of cell it has. So a part of the
file is read as the whole would be if it comes after those first cells and one cell of each shape.
"""

import polars as pl

from lnt.data.columns import bulk

_MOST_SHAPES = 2_000
"""A column with more shapes than this holds text or codes, which no further cell can change."""
_LONGEST_NUMBER_OR_DATE = 60
_SHAPES = {
    r"\d\d?:\d\d:\d\d(\.\d+)?": "<time>",
    r"\d\d?:\d\d": "<minute>",
    r"\d{5,}": "<many>",
    r"\d{4}": "<four>",
    r"0\d\d": "<zero and two>",
    r"\d\d0": "<two and zero>",
    r"\d{3}": "<three>",
    r"0[1-9]|1[0-2]": "<month>",
    r"1[3-9]|2\d|3[01]": "<day>",
    r"\d\d": "<two>",
    r"[1-9]": "<one>",
}
"""In order: what each run of digits is replaced with."""


class ContextCells:
    def __init__(self) -> None:
        self._first: dict[str, pl.Series] = {}
        self._shapes: dict[str, dict[str, str]] = {}

    def add(self, frame: pl.DataFrame) -> None:
        """Take in the next part, whose cells must be tidy."""
        for column in frame:
            name, filled = column.name, column.drop_nulls()
            known = self._first.get(name, filled.clear())
            if known.dtype != filled.dtype or len(known) < bulk.SAMPLE_CELLS:
                added = filled.head(max(bulk.SAMPLE_CELLS - len(known), 1))
                self._first[name] = pl.concat([known.to_frame(), added.to_frame()], how="vertical_relaxed").to_series()
            shapes = self._shapes.setdefault(name, {})
            if filled.dtype == pl.String and len(shapes) < _MOST_SHAPES:
                shapes |= _by_shape(filled, _MOST_SHAPES - len(shapes))

    def frame(self) -> pl.DataFrame:
        """It has every column that any part had, in a type that holds the cells of all parts."""
        columns = [
            pl.concat([first, pl.Series(name, self._shapes[name].values())]) if self._shapes[name] else first
            for name, first in self._first.items()
        ]
        height = max(map(len, columns), default=0)
        return pl.DataFrame([column.extend_constant(None, height - len(column)) for column in columns])


def _by_shape(column: pl.Series, at_most: int) -> dict[str, str]:
    """One cell of each shape."""
    cell = pl.first()
    number = cell.cast(pl.Float64, strict=False)
    # Most cells are plain numbers, whose shapes can be told apart far faster than by regular expressions.
    layout = cell.str.len_bytes() * 256 + cell.str.find(".", literal=True).fill_null(255)
    number_shape = layout.cast(pl.Int64) * 8 + 4 * (number < 0) + 2 * (number.abs() < 1) + cell.str.ends_with("0")
    candidates = column.to_frame().filter(number.is_null() | number_shape.is_first_distinct()).to_series()
    examples = candidates.unique(maintain_order=True)
    shapes = examples.set(examples.str.len_chars() > _LONGEST_NUMBER_OR_DATE, "<long>")
    for pattern, name in _SHAPES.items():
        shapes = shapes.str.replace_all(pattern, name)
    is_new = shapes.is_first_distinct()
    return dict(zip(shapes.filter(is_new).head(at_most), examples.filter(is_new), strict=False))
