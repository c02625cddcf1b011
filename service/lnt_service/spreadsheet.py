"""Writing results as CSV, with text escaped so that a spreadsheet does not run it as a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lnt.spec.changes import leaves
from lnt.spec.metrics import Figures
from lnt.spec.records import ExperimentSummary
from lnt.spec.sweeps import SweepRecord

# A spreadsheet reads a class name such as -1 as a number, so that needs no escaping.
_FORMULA = re.compile(r"(?![-+][0-9.]+\Z)\s*[-+=@]")
_WRITTEN_AS_JSON = (list, dict, bool)
_FIGURES = [
    *(f"validation.{name}" for name in Figures.model_fields),
    "evaluated_on",
    *Figures.model_fields,
    *(f"verdict.{name}" for name in ("outcome", "gain", "low", "high")),
    "metric",
    "never_predicted",
]


def sweep_csv(sweep: SweepRecord) -> str:
    """One line for each point. The headings are the grid's paths, and the dotted names of the result's JSON fields."""
    rows = (dict(leaves(row.model_dump(exclude={"values"}))) | row.values for row in sweep.results)
    headings = ["rank", "experiment", "status", *sweep.grid, *_FIGURES, "error"]
    headings = list(dict.fromkeys(headings))
    return csv_lines([headings]) + csv_lines(map(row.get, headings) for row in rows)


def experiments_csv(pages: Iterable[Sequence[ExperimentSummary]]) -> Iterator[str]:
    """Yields the headings and then one chunk for each page, so that a long list is never all in memory."""
    yield csv_lines([ExperimentSummary.model_fields])
    for page in pages:
        yield csv_lines(experiment.model_dump(mode="json").values() for experiment in page)


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    file = io.StringIO()
    csv.writer(file).writerows(map(safe_cell, row) for row in rows)
    return file.getvalue()


def safe_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return json.dumps(value, ensure_ascii=False) if isinstance(value, _WRITTEN_AS_JSON) else value
