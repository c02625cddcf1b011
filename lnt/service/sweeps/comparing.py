"""Setting two experiments side by side, and row against row where they share their test rows."""

import io
from dataclasses import dataclass
from typing import cast

import numpy as np
from fastapi.concurrency import run_in_threadpool
from numpy.typing import NDArray

from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.data.task import load_task
from lnt.loading import read_model
from lnt.service.predicting import StoredModel, find_model
from lnt.service.sidecar import Sidecar
from lnt.spec.comparison import Comparison, Paired, Side, rule_changes, spec_differences
from lnt.spec.data import Data, TableData, ToyData
from lnt.spec.metrics import Metrics
from lnt.spec.records import ExperimentRecord
from lnt.store import Store, experiments
from lnt.store.datasets import read_tables
from lnt.store.files import Files

_OTHER_ROWS = "they were not tested on the same rows and labels"


class UnpairedError(Exception):
    """Says why two experiments have no paired interval."""


@dataclass(frozen=True)
class Contestant:
    """An experiment's data, and the models that take part."""

    data: Data
    models: list[StoredModel]


async def compare(store: Store, predictor: Sidecar, first: str, second: str) -> Comparison:
    records = [await run_in_threadpool(experiments.get, store, id) for id in (first, second)]
    sides = [await run_in_threadpool(_side, store, record) for record in records]
    try:
        contestants = await run_in_threadpool(_contestants, store, *records)
        paired = await predictor.run(_pair, store.files.url, *contestants)
        summary = _summary(paired)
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


def _contestants(store: Store, first: ExperimentRecord, second: ExperimentRecord) -> list[Contestant]:
    for record in (first, second):
        if record.status != "succeeded":
            raise UnpairedError(f"the status of {record.id} is {record.status!r}")
        if type(record.spec.data) not in (ToyData, TableData):
            raise UnpairedError(f"a {record.kind!r} experiment does not give each row of a table one class")
    common = [seed for seed in first.spec.seeds if seed in second.spec.seeds]
    seeds = [common, common]
    match first.spec.data, second.spec.data:
        case ToyData() as one, ToyData() as other:
            # The toy task draws its test rows from these and the seed.
            if not common or (one.test, one.positive_share) != (other.test, other.positive_share):
                raise UnpairedError(_OTHER_ROWS)
        case TableData(test=str()) as one, TableData(test=str()) as other if one.label == other.label:
            if not common:
                count = min(len(record.spec.seeds) for record in (first, second))
                seeds = [record.spec.seeds[:count] for record in (first, second)]
        case TableData(test=None), TableData(test=None):
            raise UnpairedError("neither has a test table; give both the same one in data.test")
        case _:
            raise UnpairedError(_OTHER_ROWS)
    return [
        Contestant(cast(Data, record.spec.data), [find_model(store, record.id, seed) for seed in own])
        for record, own in zip((first, second), seeds, strict=True)
    ]


def _pair(storage_url: str, first: Contestant, second: Contestant) -> Paired:
    """Runs in the predictor, which alone should pay for importing SciPy."""
    from lnt.evaluation.verdict import paired_interval

    used = {*first.data.references.values(), *second.data.references.values()}
    tables = read_tables(Files(storage_url), used)
    # By content, since the same file may have been uploaded twice.
    tests = [tables[id].frame for side in (first, second) if (id := side.data.references.get("test"))]
    if tests and not tests[0].equals(tests[1]):
        raise UnpairedError(_OTHER_ROWS)
    before, after = _marks(first, tables), _marks(second, tables)
    differences = [new.right.astype(np.int64) - old.right for old, new in zip(before, after, strict=True)]
    # Rows that either experiment groups are not independent, so the coarser grouping counts.
    coarser = min(before, after, key=lambda marks: len(np.unique(marks[0].groups)))
    interval = paired_interval(differences, [marks.groups for marks in coarser])
    seeds = [(one.seed, other.seed) for one, other in zip(first.models, second.models, strict=True)]
    return Paired(**vars(interval), rows=len(differences[0]), seeds=seeds)


@dataclass(frozen=True)
class Marks:
    """Which test rows one seed's model gets right, and the group of each."""

    right: NDArray[np.bool_]
    groups: NDArray[np.int64]


def _marks(contestant: Contestant, tables: dict[str, Table]) -> list[Marks]:
    schema = resolve_schema(contestant.data, {id: table.profile for id, table in tables.items()})
    task = load_task(contestant.data, schema, tables, [model.seed for model in contestant.models])
    marks = []
    for stored in contestant.models:
        rows = task.splits[stored.seed].test
        answers = read_model(io.BytesIO(stored.read())).predictions(task.frame[rows])
        index = {name: at for at, name in enumerate(schema.classes.names)}
        predicted = np.array([index[answer["label"]] for answer in answers])
        marks.append(Marks(predicted == task.labels[rows], task.groups[rows]))
    return marks


def _summary(paired: Paired) -> str:
    opening = (
        "The second is better"
        if paired.low > 0
        else "The first is better"
        if paired.high < 0
        else "Neither is clearly better"
    )
    gain, low, high = (f"{100 * value:+.1f}" for value in (paired.gain, paired.low, paired.high))
    return f"{opening}: accuracy changes by {gain} points from first to second (95% interval {low} to {high})."
