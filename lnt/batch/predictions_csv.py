"""Writing predictions as CSV that is safe to open in a spreadsheet, beside the cells that identify each row."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from types import NoneType
from typing import Any

import polars as pl

from lnt.report.csv_text import csv_lines, safe_cell
from lnt.spec.prediction import Prediction

_CONTRIBUTIONS_SHOWN = 5


def first_answer(predictions: Sequence[Prediction]) -> Prediction | None:
    return next((prediction for prediction in predictions if prediction["label"] is not None), None)


def predictions_csv(
    predictions: Sequence[Prediction],
    kept: Sequence[Mapping[str, Any]] | None = None,
    example: Prediction | None = None,
    with_headings: bool = True,
) -> str:
    """Each line starts with the row's `kept` cells. A kept column whose name clashes gets the prefix `given.`.

    The columns are those of the `example`, which by default is the first answer.
    """
    if not predictions:
        return csv_lines([[]])
    answers = dict(_columns(predictions, example or first_answer(predictions) or predictions[0]))
    if explained := answers.pop("contributions", None):
        answers["contributions"] = [_largest(row or [], "name") for row in explained]
        # Every part of a file must have the same headings, so this one is there even for a model without text.
        words = ([word for each in row or [] for word in each.get("words", ())] for row in explained)
        answers["words"] = [_largest(row, "word") for row in words]
    if fired := answers.pop("rules", None):
        for heading, agrees in (("agreeing_rules", True), ("disagreeing_rules", False)):
            answers[heading] = [", ".join(rule["name"] for rule in row if rule["agrees"] == agrees) for row in fired]
    keys = _columns(kept, kept[0]) if kept else ()
    columns = {f"given.{name}" if name in answers else name: cells for name, cells in keys} | answers
    # Polars writes floats many times faster than Python does.
    body = pl.DataFrame([_series(cells) for cells in columns.values()])
    return csv_lines([columns] * with_headings) + body.write_csv(include_header=False, line_terminator="\r\n")


def _largest(entries: Sequence[Mapping[str, Any]], name: str) -> str | None:
    """Such as `debt (+2.40); home (-0.60)`."""
    largest = nlargest(_CONTRIBUTIONS_SHOWN, entries, key=lambda entry: abs(entry["contribution"]))
    return "; ".join(f"{entry[name]} ({entry['contribution']:+.2f})" for entry in largest) or None


def _columns(rows: Sequence[Any], example: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Nested rows as columns, named by the dotted paths of the example. Flattening each row is far slower."""
    for key, first in example.items():
        cells = [row.get(key) if row else None for row in rows]
        yield from _columns(cells, first, f"{prefix}{key}.") if isinstance(first, dict) else [(prefix + key, cells)]


def _series(cells: list[Any]) -> pl.Series:
    if set(map(type, cells)) <= {float, NoneType}:
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([None if cell is None else str(safe_cell(cell)) for cell in cells], dtype=pl.String)
