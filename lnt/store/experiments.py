"""Adding, reading, listing, cancelling and deleting experiments. `jobs` has the operations that workers use."""

import json
from typing import Any

from pydantic_core import to_json
from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, insert, select, update

from lnt.errors import NotFoundError
from lnt.spec.experiment import Experiment, effective_metric
from lnt.spec.listing import ExperimentQuery
from lnt.spec.metrics import Metrics, Status
from lnt.spec.records import Accepted, ExperimentRecord, ExperimentSummary, Page, Progress
from lnt.store import Store, datasets, jobs, paging, tables, workers
from lnt.store.database import Now
from lnt.store.enqueue import Idempotency, enqueue, find_earlier
from lnt.store.tables import UNFINISHED, dataset_uses, documents, experiments, new_id

_FIELDS = tuple(ExperimentSummary.model_fields)
_SUMMARY = [experiments.c[field] for field in _FIELDS]
_LISTING = select(*_SUMMARY, experiments.c.number)
_INSERT = insert(experiments).values(status="queued", created_at=Now())
_INSERT_DOCUMENTS = insert(documents)
_HAS_ID = experiments.c.id == bindparam("id")


def add(
    store: Store,
    spec: Experiment,
    rule_set: str | None = None,
    idempotency: Idempotency | None = None,
    created_by: str | None = None,
) -> Accepted:
    """Queue a checked experiment as a job of its own. A repeated request gets the first one's experiment."""

    def write(connection: Connection, identity: dict[str, str]) -> None:
        insert_experiment(connection, jobs.add(connection), spec, rule_set=rule_set, created_by=created_by, **identity)

    workers.require_device(store.database, spec.hyperparameters.device)
    id, is_new = enqueue(store, experiments, 1, idempotency, write)
    return Accepted(id=id, status="queued" if is_new else progress(store, id).status)


def already_added(store: Store, idempotency: Idempotency | None) -> Accepted | None:
    id = find_earlier(store, experiments, idempotency)
    return Accepted(id=id, status=progress(store, id).status) if id else None


def insert_experiment(connection: Connection, job: int, spec: Experiment, id: str | None = None, **columns: Any) -> str:
    """Insert a queued experiment that belongs to this job, and return its id."""
    id = id or new_id()
    names = {"name": spec.name, "folded_name": spec.name and spec.name.casefold()}
    connection.execute(
        _INSERT, {"id": id, "job": job, "kind": spec.kind, "metric": effective_metric(spec), **names, **columns}
    )
    connection.execute(_INSERT_DOCUMENTS, {"experiment": id, "spec": spec.model_dump_json()})
    if gpus := workers.gpus_needed(spec.hyperparameters.device):
        jobs.require_gpus(connection, job, gpus)
    if used := set(spec.data.references.values()):
        connection.execute(insert(dataset_uses), [{"experiment": id, "dataset": dataset} for dataset in used])
    return id


def score_columns(metrics: Metrics) -> dict[str, Any]:
    """The figures that a list of experiments shows, by column."""
    verdict = metrics.verdict
    return {
        **metrics.model_dump(include={"model_score", "baseline_score", "model_accuracy", "baseline_accuracy"}),
        "gain": verdict and verdict.gain,
        "outcome": verdict and verdict.outcome,
        "never_predicted_count": len(metrics.never_predicted or []),
    }


def _read_row(store: Store, id: str, *columns: ColumnElement[Any]) -> Row[*tuple[Any, ...]]:
    query = select(*columns).select_from(experiments.join(documents).join(tables.jobs)).where(_HAS_ID)
    with store.database.read() as connection:
        row = connection.execute(query, {"id": id}).first()
    if row is None:
        raise NotFoundError(f"no experiment {id!r}")
    return row


def get(store: Store, id: str) -> ExperimentRecord:
    stored = [documents.c.spec, documents.c.chosen, documents.c.versions]
    row = _read_row(store, id, *_SUMMARY, *stored, tables.jobs.c.attempt.label("attempts"))._asdict()
    return ExperimentRecord(**row | {column.name: json.loads(row[column.name] or "null") for column in stored})


def metrics_json(store: Store, id: str) -> tuple[bool, str]:
    """Whether the experiment has ended, and its metrics document."""
    status, error, stored = _read_row(store, id, experiments.c.status, experiments.c.error, documents.c.metrics)
    return status not in UNFINISHED, _metrics(stored, status, error)


def _metrics(stored: str | None, status: Status, error: str | None) -> str:
    return stored or Metrics(status=status, error=error).model_dump_json()


def history_json(store: Store, id: str) -> str:
    status, epochs = _read_row(store, id, experiments.c.status, documents.c.history)
    return f'{{"status":"{status}","epochs":{epochs}}}'


def exhibits_json(store: Store, id: str) -> str:
    return _read_row(store, id, documents.c.exhibits).exhibits or "{}"


def run_json(store: Store, id: str) -> bytes:
    """The spec, metrics, history and exhibits as one JSON document. One query reads them, so they are consistent."""
    stored = [documents.c.spec, documents.c.history, documents.c.exhibits, documents.c.metrics]
    spec, history, exhibits, *outcome = _read_row(store, id, *stored, experiments.c.status, experiments.c.error)
    return (
        f'{{"spec":{spec},"history":{history},"exhibits":{exhibits or "{}"},"metrics":{_metrics(*outcome)}}}'.encode()
    )


def progress(store: Store, id: str) -> Progress:
    status, done = _read_row(store, id, experiments.c.status, experiments.c.progress)
    return Progress(status=status, progress=done)


def page(store: Store, request: ExperimentQuery) -> Page[ExperimentSummary]:
    equal = request.model_dump(include=set(_FIELDS), exclude_none=True)
    field = request.sort.removeprefix("-")
    by = None if field == "created_at" else experiments.c[field]
    outcome, query = equal.pop("outcome", None), _LISTING.filter_by(**equal)
    if outcome:
        # An audit that found an effect counts for more than the experiment's own verdict.
        found = func.nullif(experiments.c.audit_outcome, "inconclusive")
        query = query.where(func.coalesce(found, experiments.c.outcome) == outcome)
    if request.search:
        query = query.where(experiments.c.folded_name.contains(request.search.casefold(), autoescape=True))
    if request.dataset:
        using_dataset = select(dataset_uses.c.experiment).where(dataset_uses.c.dataset == request.dataset)
        query = query.where(experiments.c.id.in_(using_dataset))
    with store.database.read() as connection:
        rows, next_cursor = paging.page(
            connection, query, by=by, descending=field != request.sort, limit=request.limit, cursor=request.cursor
        )
    items: list[dict[str, Any]] = [dict(zip(_FIELDS, row, strict=False)) for row in rows]
    return Page[ExperimentSummary].model_validate({"items": items, "next": next_cursor})


def set_decision(store: Store, id: str, spec: Experiment, metrics: Metrics) -> None:
    """Replace the spec and the metrics of an experiment that has succeeded with those of another decision."""
    columns = score_columns(metrics) | {
        "changed_decision": to_json(metrics.decision).decode(),
        "decision_changes": func.coalesce(experiments.c.decision_changes, 0) + 1,
        "audit_outcome": None,
    }
    with store.database.write() as connection:
        jobs.lock_for_member(connection, experiments, id)
        connection.execute(update(experiments).where(experiments.c.id == id).values(columns))
        connection.execute(update(tables.audits).filter_by(experiment=id).values(checks_verdict=False))
        changed = {"spec": spec.model_dump_json(), "metrics": metrics.model_dump_json()}
        connection.execute(update(documents).where(documents.c.experiment == id).values(changed))


def decision_changes(store: Store, **equal: str) -> int:
    """How often the decision was changed after training, over the experiments with these values in their columns."""
    query = select(func.sum(experiments.c.decision_changes)).select_from(experiments).filter_by(**equal)
    with store.database.read() as connection:
        return connection.scalar(query) or 0


def cancel(store: Store, id: str) -> Accepted:
    return jobs.cancel_member(store.database, experiments, id)


def remove(store: Store, id: str) -> None:
    with datasets.releasing_snapshots(store, experiments.c.id == id):
        jobs.remove_member(store, experiments, id)
