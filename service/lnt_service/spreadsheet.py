"""Writing the results of sweeps and lists of experiments as CSV."""

from collections.abc import Iterable, Iterator, Sequence

from lnt.report.csv_text import csv_lines
from lnt.spec.changes import leaves
from lnt.spec.metrics import Figures
from lnt.spec.records import ExperimentSummary
from lnt.spec.sweeps import SweepRecord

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
