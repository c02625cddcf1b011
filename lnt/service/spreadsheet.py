"""Results as CSV in which no text can run as a spreadsheet's formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from lnt.spec.changes import leaves
from lnt.spec.metrics import Figures
from lnt.spec.prediction import Prediction
from lnt.spec.records import ExperimentSummary
from lnt.spec.sweeps import SweepRecord

# A class such as -1 is a number to a spreadsheet, and stays as it is.
_FORMULA = re.compile(r"(?![-+][0-9.]+\Z)\s*[-+=@]")
_WRITTEN_AS_JSON = (list, dict, bool)
_FIGURES = [
    *(f"validation.{name}" for name in Figures.model_fields),
    "evaluated_on",
    *Figures.model_fields,
    *(f"verdict.{name}" for name in ("outcome", "gain", "low", "high")),
]


def sweep_csv(sweep: SweepRecord) -> str:
    """A line for each point. The headings are the paths of the grid, and those of the JSON rows."""
    rows = (dict(leaves(row.model_dump(exclude={"values"}))) | row.values for row in sweep.results)
    headings = ["rank", "experiment", "status", *sweep.grid, *_FIGURES, "error"]
    return _lines([headings]) + _lines(map(row.get, headings) for row in rows)


def experiments_csv(pages: Iterable[Sequence[ExperimentSummary]]) -> Iterator[str]:
    """A piece for the headings and one for each page, so that a long list is never held whole."""
    yield _lines([ExperimentSummary.model_fields])
    for page in pages:
        yield _lines(experiment.model_dump(mode="json").values() for experiment in page)


def predictions_csv(predictions: Sequence[Prediction], kept: Sequence[Mapping[str, Any]] | None = None) -> str:
    """The `kept` cells of each row open its line. One whose heading an answer needs goes under `given.`."""
    if not predictions:
        return _lines([[]])
    answers = dict(_columns(predictions))
    if fired := answers.pop("rules", None):
        for heading, agrees in (("agreeing_rules", True), ("disagreeing_rules", False)):
            answers[heading] = [", ".join(rule["name"] for rule in own if rule["agrees"] == agrees) for own in fired]
    given = {f"given.{name}" if name in answers else name: cells for name, cells in _columns(kept or [{}])}
    columns = given | answers
    return _lines([columns]) + _many_lines(columns.values())


def _columns(rows: Sequence[Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """By the dotted paths of the first row. It is several times quicker than flattening each row."""
    for key, first in rows[0].items():
        cells = [row.get(key) if row else None for row in rows]
        yield from _columns(cells, f"{prefix}{key}.") if isinstance(first, dict) else [(prefix + key, cells)]


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    file = io.StringIO()
    csv.writer(file).writerows(map(_cell, row) for row in rows)
    return file.getvalue()


def _many_lines(columns: Iterable[list[Any]]) -> str:
    """Polars writes fractions many times faster than Python. It is imported late, as the API never comes here."""
    import polars as pl

    series = [
        pl.Series(cells if set(map(type, cells)) == {float} else [None if c is None else str(_cell(c)) for c in cells])
        for cells in columns
    ]
    return pl.DataFrame(series).write_csv(include_header=False, line_terminator="\r\n")


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return json.dumps(value, ensure_ascii=False) if isinstance(value, _WRITTEN_AS_JSON) else value
