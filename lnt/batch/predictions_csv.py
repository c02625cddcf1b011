"""Writing predictions as CSV that is safe to open in a spreadsheet, beside the cells that identify each row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nlargest
from types import NoneType
from typing import Any

import polars as pl

from lnt.report.csv_text import csv_lines, safe_cell
from lnt.spec.explanation import Contribution
from lnt.spec.prediction import Prediction

_CONTRIBUTIONS_SHOWN = 5
_ONLY_IN_JSON = ("labels", "by_class", "explained_class", "score", "base_score")
"""With several labels a row, the cell `label` lists them all, and `contributions` has the reasons for each."""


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
    example = example or first_answer(predictions) or predictions[0]
    left_out = _ONLY_IN_JSON if "labels" in example else ()
    answers = dict(_columns(predictions, {key: value for key, value in example.items() if key not in left_out}))
    if answers.pop("contributions", None):
        answers["contributions"] = [_reasons(row, _columns_that_count) for row in predictions]
        # Every part of a file must have the same headings, so this one is there even for a model without text.
        answers["words"] = [_reasons(row, _words_that_count) for row in predictions]
    if fired := answers.pop("rules", None):
        for heading, agrees in (("agreeing_rules", True), ("disagreeing_rules", False)):
            answers[heading] = [", ".join(rule["name"] for rule in row if rule["agrees"] == agrees) for row in fired]
    keys = _columns(kept, kept[0]) if kept else ()
    columns = {f"given.{name}" if name in answers else name: cells for name, cells in keys} | answers
    # Polars writes floats many times faster than Python does.
    body = pl.DataFrame([_series(cells) for cells in columns.values()])
    return csv_lines([columns] * with_headings) + body.write_csv(include_header=False, line_terminator="\r\n")


def _reasons(prediction: Prediction, describe: Callable[[list[Contribution]], str | None]) -> str | None:
    """With several labels it is like `card: debt (+2.40) | fraud: home (+0.60)`. A row with none has the nearest."""
    if "by_class" not in prediction:
        return describe(prediction.get("contributions", []))
    prefix = "" if prediction["labels"] else "nearest is "
    texts = {name: describe(reasons["contributions"]) for name, reasons in prediction["by_class"].items()}
    return " | ".join(f"{prefix}{name}: {text}" for name, text in texts.items() if text) or None


def _columns_that_count(contributions: list[Contribution]) -> str | None:
    return _largest(contributions, "name")


def _words_that_count(contributions: list[Contribution]) -> str | None:
    return _largest([word for each in contributions for word in each.get("words", ())], "word")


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
