"""Predictions as CSV, in which no text can run as a spreadsheet's formula."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from lnt.spec.prediction import Prediction
from lnt_service.spreadsheet import csv_lines, safe_cell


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
    """Nested rows as columns, named by the first row's dotted paths. Flattening each row is far slower."""
    for key, first in rows[0].items():
        cells = [row.get(key) if row else None for row in rows]
        yield from _columns(cells, f"{prefix}{key}.") if isinstance(first, dict) else [(prefix + key, cells)]


def _series(cells: list[Any]) -> pl.Series:
    if set(map(type, cells)) == {float}:
        return pl.Series(cells)
    return pl.Series([None if cell is None else str(safe_cell(cell)) for cell in cells], dtype=pl.String)
