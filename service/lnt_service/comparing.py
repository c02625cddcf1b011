"""Setting two experiments side by side."""

from dataclasses import dataclass

from fastapi.concurrency import run_in_threadpool

from lnt.report.wording import points
from lnt.spec.comparison import Comparison, Paired, Side, rule_changes, spec_differences
from lnt.spec.experiment import Experiment
from lnt.spec.metrics import Metrics
from lnt.spec.records import ExperimentRecord
from lnt.store import Store, experiments, models
from lnt.store.files import marks_path
from lnt_service import errands
from lnt_service.sidecar import Sidecar


class UnpairedError(Exception):
    """Says why two experiments have no paired interval."""


@dataclass(frozen=True)
class Contestant:
    spec: Experiment
    marks_path: str


async def compare(store: Store, predictor: Sidecar, first: str, second: str) -> Comparison:
    records = [await run_in_threadpool(experiments.get, store, id) for id in (first, second)]
    sides = [await run_in_threadpool(_side, store, record) for record in records]
    try:
        contestants = await run_in_threadpool(_contestants, store, *records)
        paired = await predictor.run(errands.pairing.pair, store.files.url, *contestants)
        summary = _summary(paired, max(len(record.spec.seeds) for record in records))
    except UnpairedError as reason:
        paired, summary = None, f"There is no paired interval: {reason}."
    specs = [record.spec for record in records]
    return Comparison(
        first=sides[0],
        second=sides[1],
        spec=spec_differences(*specs),
        rules=rule_changes(*(getattr(spec, "rules", []) for spec in specs)),
        paired=paired,
        summary=summary,
    )


def _side(store: Store, record: ExperimentRecord) -> Side:
    metrics = Metrics.model_validate_json(experiments.metrics_json(store, record.id)[1])
    return Side(id=record.id, name=record.name, **vars(metrics))


def _contestants(store: Store, *records: ExperimentRecord) -> list[Contestant]:
    for record in records:
        if record.status != "succeeded":
            raise UnpairedError(f"the status of {record.id} is {record.status!r}")
    return [Contestant(one.spec, marks_path(one.id, models.winning_attempt(store, one.id))) for one in records]


def _summary(paired: Paired, most_seeds: int) -> str:
    gain, low, high = map(points, (paired.gain, paired.low, paired.high))
    change = f"{paired.measure} changes by {gain} points from first to second"
    summary = f"{paired.finding}: {change} (95% interval {low} to {high})."
    if len(paired.seeds) < most_seeds:
        # Or the gain would seem at odds with the two accuracies, which are over all seeds.
        summary += f" Only {len(paired.seeds)} of {most_seeds} seeds could be paired."
    return summary
