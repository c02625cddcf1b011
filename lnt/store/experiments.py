"""Experiments, as their owners see them. `jobs` has the workers' side."""

import json
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select, update

from lnt.errors import NotFoundError
from lnt.spec.experiment import Experiment
from lnt.spec.listing import ExperimentQuery
from lnt.spec.metrics import Metrics, Status
from lnt.spec.records import Accepted, ExperimentRecord, ExperimentSummary, Page, Progress
from lnt.store import Store, jobs, paging, tables
from lnt.store.admission import Idempotency, admit
from lnt.store.database import Now
from lnt.store.files import experiment_folder
from lnt.store.tables import UNFINISHED, dataset_uses, documents, experiments, new_id

_FIELDS = tuple(ExperimentSummary.model_fields)
_SUMMARY = [experiments.c[field] for field in _FIELDS]
_LISTING = select(*_SUMMARY, experiments.c.number)
_INSERT = insert(experiments).values(status="queued", created_at=Now())
_INSERT_DOCUMENTS = insert(documents)
_THIS_ONE = experiments.c.id == bindparam("id")


def add(
    store: Store,
    spec: Experiment,
    rule_set: str | None = None,
    idempotency: Idempotency | None = None,
    created_by: str | None = None,
) -> Accepted:
    """Queue a checked experiment as a job of its own. A repeated request gets the first one's experiment."""

    def write(connection: Connection, identity: dict[str, str]) -> None:
        enrol(connection, jobs.add(connection), spec, rule_set=rule_set, created_by=created_by, **identity)

    id, is_new = admit(store, experiments, 1, idempotency, write)
    return Accepted(id=id, status="queued" if is_new else progress(store, id).status)


def enrol(connection: Connection, job: int, spec: Experiment, id: str | None = None, **columns: Any) -> str:
    """Make an experiment a member of a job, and return its id."""
    id = id or new_id()
    names = {"name": spec.name, "folded_name": spec.name and spec.name.casefold()}
    connection.execute(_INSERT, {"id": id, "job": job, "kind": spec.kind, **names, **columns})
    connection.execute(_INSERT_DOCUMENTS, {"experiment": id, "spec": spec.model_dump_json()})
    if used := set(spec.data.references.values()):
        connection.execute(insert(dataset_uses), [{"experiment": id, "dataset": dataset} for dataset in used])
    return id


def _one(store: Store, id: str, *columns: ColumnElement[Any]) -> Row[*tuple[Any, ...]]:
    query = select(*columns).select_from(experiments.join(documents).join(tables.jobs)).where(_THIS_ONE)
    with store.database.read() as connection:
        row = connection.execute(query, {"id": id}).first()
    if row is None:
        raise NotFoundError(f"no experiment {id!r}")
    return row


def get(store: Store, id: str) -> ExperimentRecord:
    stored = [documents.c.spec, documents.c.chosen, documents.c.versions]
    row = _one(store, id, *_SUMMARY, *stored, tables.jobs.c.attempt.label("attempts"))._asdict()
    return ExperimentRecord(**row | {column.name: json.loads(row[column.name] or "null") for column in stored})


def metrics_json(store: Store, id: str) -> tuple[bool, str]:
    """Whether the experiment has ended, and its metrics document."""
    status, error, stored = _one(store, id, experiments.c.status, experiments.c.error, documents.c.metrics)
    return status not in UNFINISHED, _metrics(stored, status, error)


def _metrics(stored: str | None, status: Status, error: str | None) -> str:
    return stored or Metrics(status=status, error=error).model_dump_json()


def history_json(store: Store, id: str) -> str:
    status, epochs = _one(store, id, experiments.c.status, documents.c.history)
    return f'{{"status":"{status}","epochs":{epochs}}}'


def exhibits_json(store: Store, id: str) -> str:
    return _one(store, id, documents.c.exhibits).exhibits or "{}"


def run_json(store: Store, id: str) -> bytes:
    """The spec, metrics, curves and exhibits, all as they were at one moment."""
    stored = [documents.c.spec, documents.c.history, documents.c.exhibits, documents.c.metrics]
    spec, history, exhibits, *ending = _one(store, id, *stored, experiments.c.status, experiments.c.error)
    return f'{{"spec":{spec},"history":{history},"exhibits":{exhibits or "{}"},"metrics":{_metrics(*ending)}}}'.encode()


def progress(store: Store, id: str) -> Progress:
    status, done = _one(store, id, experiments.c.status, experiments.c.progress)
    return Progress(status=status, progress=done)


def page(store: Store, wanted: ExperimentQuery) -> Page[ExperimentSummary]:
    equal = wanted.model_dump(include=set(_FIELDS), exclude_none=True)
    field = wanted.sort.removeprefix("-")
    # Only an experiment that has succeeded has figures to be sorted by.
    by = experiments.c[field] if field != "created_at" and wanted.status in (None, "succeeded") else None
    query = _LISTING
    if by is not None and equal.pop("status", None):
        # Written so that SQLite walks the figure's index, where it would sort all that have this status.
        query = query.where(experiments.c.status.not_in([*UNFINISHED, "failed", "cancelled"]))
    if equal:
        query = query.filter_by(**equal)
    if wanted.search:
        query = query.where(experiments.c.folded_name.contains(wanted.search.casefold(), autoescape=True))
    if wanted.dataset:
        users = select(dataset_uses.c.experiment).where(dataset_uses.c.dataset == wanted.dataset)
        query = query.where(experiments.c.id.in_(users))
    with store.database.read() as connection:
        rows, following = paging.page(
            connection, query, by=by, descending=field != wanted.sort, limit=wanted.limit, cursor=wanted.cursor
        )
    items: list[dict[str, Any]] = [dict(zip(_FIELDS, row, strict=False)) for row in rows]
    return Page[ExperimentSummary].model_validate({"items": items, "next": following})


def cancel(store: Store, id: str) -> Accepted:
    """Stop an experiment, if it has not ended. Its worker notices at the next renewal of its lease."""
    with store.database.write() as connection:
        job = _lock_job(connection, id)
        unfinished = update(experiments).where(experiments.c.id == id, experiments.c.status.in_(UNFINISHED))
        connection.execute(unfinished.values(status="cancelled", finished_at=Now()))
        jobs.close_if_empty(connection, job)
        return Accepted(id=id, status=connection.scalar(select(experiments.c.status).where(experiments.c.id == id)))


def remove(store: Store, id: str) -> None:
    with store.database.write() as connection:
        job = _lock_job(connection, id)
        connection.execute(delete(experiments).where(experiments.c.id == id))
        jobs.close_if_empty(connection, job)
    store.files.remove(experiment_folder(id))


def _lock_job(connection: Connection, id: str) -> int:
    query = select(tables.jobs.c.id).join(experiments).where(_THIS_ONE).with_for_update(of=tables.jobs)
    job: int | None = connection.scalar(query, {"id": id})
    if job is None:
        raise NotFoundError(f"no experiment {id!r}")
    return job
