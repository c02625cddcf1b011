"""Results as CSV in which no text can run as a spreadsheet's formula."""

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
    return csv_lines([headings]) + csv_lines(map(row.get, headings) for row in rows)


def experiments_csv(pages: Iterable[Sequence[ExperimentSummary]]) -> Iterator[str]:
    """A piece for the headings and one for each page, so that a long list is never held whole."""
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
