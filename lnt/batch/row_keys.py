"""The cells that are written beside each prediction, by which a user finds its row."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from lnt.data.files.conll import words_of
from lnt.data.parts import Part
from lnt.errors import InputError, unknown
from lnt.spec.data import SENTENCE


@dataclass(frozen=True)
class RowKeys:
    required: Sequence[str] = ()
    """Columns to copy, which the file must have."""
    optional: Sequence[str] = ()
    """Columns to copy if the file has them, such as the training table's identifier."""
    numbered: bool = False

    def of(self, part: Part) -> pl.DataFrame:
        """The cells as they were written. Rows and sentences are counted from 1. It may have no columns."""
        frame = part.table.frame
        if absent := [name for name in self.required if name not in frame]:
            raise InputError(f"keep: {unknown('column', absent[0], frame.columns)}")
        if part.table.profile.longest_sentence and not self.required:
            return frame.select(pl.col(SENTENCE) + 1, word=words_of(frame))
        names = list(dict.fromkeys(name for name in (*self.required, *self.optional) if name in frame))
        if not (names or self.numbered):
            return pl.DataFrame()
        cells = part.to_predict(dict.fromkeys(names, "category"))
        numbers = pl.int_range(1, cells.height + 1, eager=True) + part.rows_before
        number = [numbers.alias("row" if "row" not in frame else "row_in_file")] * self.numbered
        return pl.DataFrame([*number, *(cells[name] for name in names)])
