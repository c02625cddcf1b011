"""Setting two experiments side by side, and row against row where the same rows judged them."""

from dataclasses import dataclass

import numpy as np
from fastapi.concurrency import run_in_threadpool

from lnt.service.sidecar import Sidecar
from lnt.spec.comparison import Comparison, Paired, Side, rule_changes, spec_differences
from lnt.spec.data import TaggingData, ToyData
from lnt.spec.experiment import Experiment
from lnt.spec.metrics import Measure, Metrics
from lnt.spec.records import ExperimentRecord
from lnt.spec.solver_layer import SolverLayerExperiment
from lnt.store import Store, experiments, models
from lnt.store.datasets import read_tables
from lnt.store.files import Files, marks_path

_OTHER_ROWS = "they were not judged on the same rows and labels"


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
        paired = await predictor.run(_pair, store.files.url, *contestants)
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


def _pair(storage_url: str, first: Contestant, second: Contestant) -> Paired:
    """Runs in the predictor, which alone should pay for importing SciPy."""
    from lnt.evaluation.intervals import paired_interval
    from lnt.evaluation.marks import Marks

    files = Files(storage_url)
    if _question(first.spec) != _question(second.spec) or not _same_tables(files, first.spec, second.spec):
        raise UnpairedError(_OTHER_ROWS)
    before, after = (Marks.from_bytes(files.read(side.marks_path)) for side in (first, second))
    seeds, out_of_fold = _seed_pairs(first.spec, second.spec), not first.spec.data.test
    differences, groups = [], []
    for one, other in seeds:
        (old_groups, old), (new_groups, new) = before.of_seed(one, out_of_fold), after.of_seed(other, out_of_fold)
        if len(old) != len(new) or (out_of_fold and not np.array_equal(old_groups, new_groups)):
            raise UnpairedError(_OTHER_ROWS)
        differences.append(new - old)
        # Rows that either experiment groups are not independent, so the coarser grouping counts.
        groups.append(min(old_groups, new_groups, key=lambda own: len(np.unique(own))))
    measure: Measure = "F1" if isinstance(first.spec.data, TaggingData) else "accuracy"
    interval = paired_interval(differences, groups)
    return Paired(**vars(interval), measure=measure, rows=len(differences[0]), seeds=seeds)


def _question(spec: Experiment) -> object:
    """What the judged rows ask of a model."""
    if isinstance(spec, SolverLayerExperiment):
        return bool(spec.data.test), set(spec.theory.outputs)
    if isinstance(spec.data, ToyData):
        return "toy", spec.data.test, spec.data.positive_share
    if isinstance(spec.data, TaggingData):
        # A CoNLL file has no header, so one name may stand for any of its columns.
        return bool(spec.data.test), [name.casefold() == spec.data.label.casefold() for name in spec.data.columns]
    return bool(spec.data.test), spec.data.label


def _same_tables(files: Files, *specs: Experiment) -> bool:
    """By content, since the same file may have been uploaded twice."""
    ids = {own.get("test") or own["dataset"] for spec in specs if (own := spec.data.references)}
    if len(ids) < 2:
        return True
    one, other = read_tables(files, ids).values()
    return one.frame.equals(other.frame)


def _seed_pairs(first: Experiment, second: Experiment) -> list[tuple[int, int]]:
    if common := [(seed, seed) for seed in first.seeds if seed in second.seeds]:
        return common
    if isinstance(first.data, ToyData):
        raise UnpairedError("each seed of the toy task has test rows of its own, and they share no seed")
    return list(zip(first.seeds, second.seeds, strict=False))


def _summary(paired: Paired, most_seeds: int) -> str:
    opening = (
        "The second is better"
        if paired.low > 0
        else "The first is better"
        if paired.high < 0
        else "Neither is clearly better"
    )
    gain, low, high = (f"{100 * value:+.1f}" for value in (paired.gain, paired.low, paired.high))
    change = f"{paired.measure} changes by {gain} points from first to second"
    summary = f"{opening}: {change} (95% interval {low} to {high})."
    if len(paired.seeds) < most_seeds:
        # Or the gain would seem at odds with the two accuracies, which are over all seeds.
        summary += f" Only {len(paired.seeds)} of {most_seeds} seeds could be paired."
    return summary
