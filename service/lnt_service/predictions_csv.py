"""Writing predictions as CSV that is safe to open in a spreadsheet, beside the cells that identify each row."""

from collections.abc import Iterator, Mapping, Sequence
from types import NoneType
from typing import Any

import polars as pl

from lnt.data.table import Table
from lnt.spec.data import SENTENCE
from lnt.spec.prediction import Prediction
from lnt_service.spreadsheet import csv_lines, safe_cell


def row_keys(table: Table, identifier: str | None = None, words: Sequence[str] = ()) -> list[dict[str, Any]]:
    """For each row of a file, the cells by which its user finds it. Rows and sentences are counted from 1.

    `identifier` is that of the training table, since a few rows may not show which column identifies them.
    `words` names the column of words, where a tagger reads a table.
    """
    if table.profile.longest_sentence:
        return table.frame.select(pl.col(SENTENCE) + 1, word=pl.nth(1)).to_dicts()
    wanted = [
        identifier if identifier in table.frame.columns else table.profile.identifier,
        *([SENTENCE, *words] if words else []),
    ]
    kept = kept_cells(table, [name for name in wanted if name and name in table.frame])
    number = "row" if "row" not in table.frame else "row_in_file"
    return [
        {number: row + 1} | (kept[row] if kept else {}) for row in range(table.profile.file_rows or table.profile.rows)
    ]


def kept_cells(table: Table, columns: Sequence[str]) -> list[dict[str, Any]]:
    """These cells of each row of a file, as they were written."""
    return table.to_predict(dict.fromkeys(columns, "category"))[list(dict.fromkeys(columns))].to_dicts()


def predictions_csv(predictions: Sequence[Prediction], kept: Sequence[Mapping[str, Any]] | None = None) -> str:
    """Each line starts with the row's `kept` cells. A kept column whose name clashes gets the prefix `given.`."""
    if not predictions:
        return csv_lines([[]])
    answers = dict(_columns(predictions))
    if fired := answers.pop("rules", None):
        for heading, agrees in (("agreeing_rules", True), ("disagreeing_rules", False)):
            answers[heading] = [", ".join(rule["name"] for rule in row if rule["agrees"] == agrees) for row in fired]
    given = {f"given.{name}" if name in answers else name: cells for name, cells in _columns(kept or [{}])}
    columns = given | answers
    # Polars writes floats many times faster than Python does.
    body = pl.DataFrame([_series(cells) for cells in columns.values()])
    return csv_lines([columns]) + body.write_csv(include_header=False, line_terminator="\r\n")


def _columns(rows: Sequence[Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Nested rows as columns, named by the dotted paths of the first answer. Flattening each row is far slower."""
    for key, first in next((row for row in rows if row and row.get("label", True) is not None), rows[0]).items():
        cells = [row.get(key) if row else None for row in rows]
        yield from _columns(cells, f"{prefix}{key}.") if isinstance(first, dict) else [(prefix + key, cells)]


def _series(cells: list[Any]) -> pl.Series:
    if set(map(type, cells)) <= {float, NoneType}:
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([None if cell is None else str(safe_cell(cell)) for cell in cells], dtype=pl.String)
