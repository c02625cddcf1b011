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
_FIGURES = [
    *(f"validation.{name}" for name in Figures.model_fields),
    "evaluated_on",
    *Figures.model_fields,
    *(f"verdict.{name}" for name in ("outcome", "gain", "low", "high")),
]


def sweep_csv(sweep: SweepRecord) -> str:
    """A line for each point. The headings are the paths of the grid, and those of the JSON rows."""
    rows = (dict(leaves(row.model_dump(exclude={"values"}))) | row.values for row in sweep.results)
    return _csv(["rank", "experiment", "status", *sweep.grid, *_FIGURES, "error"], rows)


def experiments_csv(pages: Iterable[Sequence[ExperimentSummary]]) -> Iterator[str]:
    """A piece for the headings and one for each page, so that a long list is never held whole."""
    yield _lines([ExperimentSummary.model_fields])
    for page in pages:
        yield _lines(experiment.model_dump(mode="json").values() for experiment in page)


def predictions_csv(predictions: Sequence[Prediction], kept: Sequence[Mapping[str, Any]] | None = None) -> str:
    """The `kept` cells of each row open its line. One whose heading an answer needs goes under `given.`."""
    rows = [dict(leaves({key: value for key, value in one.items() if key != "rules"})) for one in predictions]
    for row, prediction in zip(rows, predictions, strict=True):
        if "rules" in prediction:
            for heading, agrees in (("agreeing_rules", True), ("disagreeing_rules", False)):
                row[heading] = ", ".join(rule["name"] for rule in prediction["rules"] if rule["agrees"] == agrees)
    if kept:
        rows = [
            {f"given.{name}" if name in row else name: cell for name, cell in cells.items()} | row
            for cells, row in zip(kept, rows, strict=True)
        ]
    return _csv(list(rows[0]) if rows else [], rows)


def _csv(headings: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    return _lines([headings]) + _lines([row.get(heading) for heading in headings] for row in rows)


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    file = io.StringIO()
    csv.writer(file).writerows(map(_cell, row) for row in rows)
    return file.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
