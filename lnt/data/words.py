"""Reading the sentences that a trained tagger is asked to tag, from a file, a frame or lists."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.columns.cells import to_text
from lnt.data.files.frames import as_frame, by_column
from lnt.data.files.plain_text import split_words
from lnt.data.loading import table_from_path
from lnt.data.rows import empty_rows, read_rows
from lnt.errors import InputError
from lnt.spec.data import SENTENCE, ColumnType, by_position

TEXT = "text"
"""The column in which rows may give sentences as plain text."""
_LISTS = (list, tuple, np.ndarray, pl.Series)


@dataclass(frozen=True)
class Words:
    frame: pl.DataFrame
    sentences: NDArray[np.int64]
    """A number for the sentence of each word."""
    lengths: list[int] | None = None
    """The sentences' lengths, if each was given as one row."""
    empty: list[int] = field(default_factory=list)
    """The positions of the empty rows, where each row is a word."""
    from_text: bool = False


def read_words(
    rows: Any, types: Mapping[str, ColumnType], file_columns: Sequence[str], label: str, word_column: str
) -> Words:
    """From a file, from plain sentences, from rows that are sentences, or from rows that are words.

    Words make one sentence until the column `sentence`, if there is one, changes its value.
    """
    if isinstance(rows, str) and " " in rows and not os.path.lexists(rows):
        raise InputError(f"there is no file {rows[:80]!r}; to tag one sentence, put it in a list, as in [text]")
    if isinstance(rows, str | os.PathLike):
        rows = table_from_path(Path(rows), profiled=False).to_predict(types)
    if isinstance(rows, list | tuple) and not rows:
        rows = dict.fromkeys(types, ())
    if are_texts := isinstance(rows, _LISTS) and all(isinstance(row, str | None) for row in rows):
        rows = {TEXT: rows}
    elif isinstance(rows, list) and types.keys() == {word_column} and all(isinstance(row, list) for row in rows):
        rows = {word_column: rows}
    columns = _named(by_column(rows), types, file_columns, label)
    if from_text := are_texts or (TEXT in columns and word_column not in columns):
        columns = {word_column: _split_sentences(columns[TEXT], types.keys() - {word_column})}
    read = {name: columns[name] for name in types if name in columns}
    if any(holds_lists(cells) for cells in read.values()):
        lengths = _lengths(read)
        words = columns | {name: list(chain.from_iterable(cells)) for name, cells in read.items()}
        return Words(read_rows(words, types), np.repeat(np.arange(len(lengths)), lengths), lengths, [], from_text)
    frame = read_rows(columns, types)
    sentences = as_frame({SENTENCE: columns.get(SENTENCE, np.zeros(frame.height)), **read})[SENTENCE]
    return Words(frame, sentences.rle_id().cast(pl.Int64).to_numpy(), empty=empty_rows(columns))


def _split_sentences(texts: Any, other_columns: Collection[str]) -> list[list[str]]:
    if other_columns:
        raise InputError(
            f"plain text has only words, and the network or its rules also read {', '.join(sorted(other_columns))}; "
            "give each sentence a list in every column"
        )
    return [split_words(text or "") for text in read_rows({TEXT: texts}, {TEXT: "text"})[TEXT]]


def holds_lists(cells: Any) -> bool:
    if isinstance(cells, pl.Series):
        return cells.dtype.is_nested()
    if hasattr(cells, "dtype") and cells.dtype.kind != "O":
        return False
    return hasattr(cells, "__iter__") and any(isinstance(cell, _LISTS) for cell in cells)


def as_lists(cells: Any) -> pl.Series:
    """A column of sentences, with their words as text."""
    if isinstance(cells, pl.Series):
        return cells
    if not all(isinstance(cell, _LISTS) for cell in cells):
        raise InputError("a column has a list in some rows only; give each sentence a list in every column")
    return pl.Series([list(map(to_text, cell)) for cell in cells], dtype=pl.List(pl.String))


def _named(
    columns: dict[str, Any], types: Mapping[str, ColumnType], file_columns: Sequence[str], label: str
) -> dict[str, Any]:
    """Name a CoNLL file's columns."""
    width = len(columns) - 1
    if width < 1 or columns.keys() != {SENTENCE, *by_position(range(width))} or columns.keys() >= types.keys():
        return columns
    names = by_position(column_names(width, file_columns, types, label))
    return {SENTENCE: columns[SENTENCE]} | {name: columns[position] for position, name in names.items()}


def column_names(width: int, file_columns: Sequence[str], in_use: Collection[str], label: str) -> Sequence[str]:
    """A file without tags has the columns of the training file, all but the label, or only those in use."""
    needed = [name for name in file_columns if name in in_use]
    for names in (file_columns, [name for name in file_columns if name != label], needed):
        if len(names) == width:
            return names
    raise InputError(
        f"the file has {width} column{'s' * (width > 1)}, and the network and its rules read {', '.join(needed)}; "
        f"give the training file's ({', '.join(file_columns)}), of which {label} may be left out"
    )


def _lengths(columns: Mapping[str, Any]) -> list[int]:
    if len({len(cells) for cells in columns.values()}) > 1:
        raise InputError("the columns differ in length; give each a list for every sentence")
    lengths = []
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        sizes = {
            name: len(cell) if isinstance(cell, _LISTS) else None for name, cell in zip(columns, cells, strict=True)
        }
        if len(distinct := set(sizes.values())) > 1 or None in distinct:
            found = ", ".join(f"{name!r} has {'no list' if size is None else size}" for name, size in sizes.items())
            raise InputError(f"row {row}: each column needs a list with one value for each word, but {found}", (row,))
        lengths.append(distinct.pop() or 0)
    return lengths
