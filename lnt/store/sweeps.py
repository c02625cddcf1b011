"""Storing and reading sweeps. A sweep's status and progress are computed from those of its experiments."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, case, delete, exists, func, insert, select, update

from lnt.errors import NotFoundError
from lnt.spec.experiment import Experiment
from lnt.spec.metric_info import METRIC_INFO, Metric
from lnt.spec.metrics import Status
from lnt.spec.records import Accepted, Page
from lnt.spec.sweeps import Counts, SweepRecord, SweepRequest, SweepRow, SweepSummary
from lnt.store import Store, cleanup, datasets, jobs, paging, tables
from lnt.store.database import Now
from lnt.store.enqueue import Idempotency, enqueue, find_earlier
from lnt.store.experiments import insert_experiment
from lnt.store.files import experiment_folder
from lnt.store.tables import UNFINISHED, documents, experiments, sweeps

_LISTING = select(*(column for column in sweeps.c if column.name != "request"))
_IS_UNFINISHED = experiments.c.status.in_(UNFINISHED)
_RESULTS_AT_ONCE = 200


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]
    spec: Experiment
    rule_set: str | None


def add(
    store: Store,
    request: SweepRequest,
    points: Sequence[Point],
    plan: Sequence[Sequence[int]],
    created_by: str | None = None,
    idempotency: Idempotency | None = None,
) -> Accepted:
    """Queue all points or none. `plan` lists the experiments of each job, as positions in `points`."""
    name = request.name or (None if "name" in request.grid else points[0].spec.name)

    def write(connection: Connection, identity: dict[str, str]) -> None:
        row = {"name": name, "created_by": created_by, "request": request.model_dump_json()}
        connection.execute(insert(sweeps).values(created_at=Now()), row | identity)
        job_of: dict[int, int] = {}
        for rank, members in enumerate(plan, start=1):
            job_of |= dict.fromkeys(members, jobs.add(connection, rank))
        insert_point = partial(insert_experiment, connection, sweep=identity["id"], created_by=created_by)
        grid_values = []
        for position, point in enumerate(points):
            experiment = insert_point(job_of[position], _named(point, name, position), rule_set=point.rule_set)
            grid_values.append({"id": experiment, "grid_values": json.dumps(point.values)})
        connection.execute(update(documents).where(documents.c.experiment == bindparam("id")), grid_values)

    id, is_new = enqueue(store, sweeps, len(points), idempotency, write)
    return Accepted(id=id, status="queued" if is_new else get(store, id, limit=0).status)


def already_added(store: Store, idempotency: Idempotency | None) -> Accepted | None:
    id = find_earlier(store, sweeps, idempotency)
    return Accepted(id=id, status=get(store, id, limit=0).status) if id else None


def _named(point: Point, sweep: str | None, position: int) -> Experiment:
    """Name a point after its sweep and its values, unless the grid names it. Its number stands for long values."""
    if "name" in point.values:
        return point.spec
    values = ", ".join(
        f"{path.removeprefix('hyperparameters.')} {json.dumps(value, ensure_ascii=False)}"
        for path, value in point.values.items()
    )
    own = values if 0 < len(values) <= 100 else f"point {position + 1}"
    return point.spec.model_copy(update={"name": f"{sweep[:150]}: {own}" if sweep else own})


def has_ended(store: Store, id: str) -> bool:
    with store.database.read() as connection:
        return not connection.scalar(select(exists().where(experiments.c.sweep == id, _IS_UNFINISHED)))


def get(store: Store, id: str, limit: int | None = None) -> SweepRecord:
    """The sweep with its best `limit` points, or with all."""
    with store.database.read() as connection:
        # The summary is read first, so that a sweep which is reported as ended always has all its results.
        sweep = _read_row(connection, id)
        summary = _summary(connection, sweep)
        rows = [] if limit == 0 else list(_results(connection, id))
    request = json.loads(sweep.request)
    results = _ranked(rows)[:limit]
    return SweepRecord(**vars(summary), base=request["base"], grid=request["grid"], results=results)


def page(store: Store, limit: int, cursor: str | None) -> Page[SweepSummary]:
    with store.database.read() as connection:
        rows, next_cursor = paging.page(connection, _LISTING, limit=limit, cursor=cursor)
        return Page(items=[_summary(connection, row) for row in rows], next=next_cursor)


def cancel(store: Store, id: str) -> Accepted:
    """Stop the points that have not ended. The others keep their results."""
    with store.database.write() as connection:
        open_jobs = _lock_jobs(connection, id, _IS_UNFINISHED)
        stop = update(experiments).where(experiments.c.sweep == id, _IS_UNFINISHED)
        stop = stop.values(status="cancelled", finished_at=Now())
        if stopped := connection.scalars(stop.returning(experiments.c.id)).all():
            cleanup.schedule(connection, map(experiment_folder, stopped))
            connection.execute(update(sweeps).where(sweeps.c.id == id).values(cancelled_at=Now()))
        for job in open_jobs:
            jobs.close_if_empty(connection, job)
        return _summary(connection, _read_row(connection, id))


def remove(store: Store, id: str) -> None:
    with datasets.releasing_snapshots(store, experiments.c.sweep == id), store.database.write() as connection:
        its_jobs = _lock_jobs(connection, id)
        _read_row(connection, id)
        gone = connection.scalars(delete(experiments).where(experiments.c.sweep == id).returning(experiments.c.id))
        folders = [experiment_folder(experiment) for experiment in gone]
        connection.execute(delete(sweeps).where(sweeps.c.id == id))
        for job in its_jobs:
            jobs.close_if_empty(connection, job)
        cleanup.schedule(connection, folders)
    cleanup.remove_now(store, folders)


def _read_row(connection: Connection, id: str) -> Row[Any]:
    row = connection.execute(select(sweeps).where(sweeps.c.id == id)).first()
    if row is None:
        raise NotFoundError(f"no sweep {id!r}")
    return row


def _lock_jobs(connection: Connection, id: str, *conditions: ColumnElement[bool]) -> Sequence[int]:
    """Lock the jobs of the points that meet the conditions, and return their ids. Their order prevents deadlock."""
    job = tables.jobs.c.id
    query = select(job).where(job.in_(select(experiments.c.job).where(experiments.c.sweep == id, *conditions)))
    return connection.scalars(query.order_by(job).with_for_update()).all()


def _summary(connection: Connection, sweep: Row[Any]) -> SweepSummary:
    done = func.sum(case((_IS_UNFINISHED, experiments.c.progress), else_=1.0))
    by_status = connection.execute(
        select(experiments.c.status, func.count(), done, func.max(experiments.c.finished_at))
        .where(experiments.c.sweep == sweep.id)
        .group_by(experiments.c.status)
    ).all()
    counts = Counts(**{status: count for status, count, *_ in by_status})
    points, status = sum(vars(counts).values()), _status(counts, sweep.cancelled_at is not None)
    return SweepSummary(
        **sweep._asdict(),
        status=status,
        finished_at=None if status in UNFINISHED else max((last for *_, last in by_status), default=None),
        progress=sum(share for _, _, share, _ in by_status) / points if points else 1.0,
        points=points,
        counts=counts,
    )


def _status(counts: Counts, cancelled: bool) -> Status:
    if counts.running or counts.queued:
        return "running" if counts.running or counts.succeeded or counts.failed else "queued"
    if cancelled or not (counts.succeeded or counts.failed):
        return "cancelled"
    return "succeeded" if counts.succeeded else "failed"


def _results(connection: Connection, id: str) -> Iterator[SweepRow]:
    """The results are read in pages, because metrics documents are large and only a small part of each is kept."""
    columns = (experiments.c[name] for name in ("number", "id", "status", "error", "metric"))
    members = (
        select(*columns, documents.c.grid_values, documents.c.metrics).join(documents).where(experiments.c.sweep == id)
    )
    cursor = None
    while True:
        rows, cursor = paging.page(connection, members, descending=False, limit=_RESULTS_AT_ONCE, cursor=cursor)
        yield from map(_result, rows)
        if cursor is None:
            return


def _result(row: Row[*tuple[Any, ...]]) -> SweepRow:
    fields = {"experiment": row.id, "status": row.status, "error": row.error, "metric": row.metric}
    return SweepRow.model_validate(json.loads(row.metrics or "{}") | fields | {"values": json.loads(row.grid_values)})


def _ranked(rows: list[SweepRow]) -> list[SweepRow]:
    """Scores in different metrics cannot be compared, so each metric has its own ranks. Ties keep the grid's order."""
    by_metric: dict[Metric, list[tuple[float, SweepRow]]] = defaultdict(list)
    for row in rows:
        if row.validation and row.validation.model_score is not None:
            by_metric[row.metric].append((-METRIC_INFO[row.metric].sign * row.validation.model_score, row))
    for scored in by_metric.values():
        for rank, (_, row) in enumerate(sorted(scored, key=lambda pair: pair[0]), start=1):
            row.rank = rank
    return sorted(rows, key=lambda row: row.rank or len(rows) + 1)
