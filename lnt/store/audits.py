"""Audits and their rows. An audit belongs to its experiment, and is deleted with it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, bindparam, func, insert, select, update

from lnt.errors import ConflictError, NotFoundError, UnavailableError
from lnt.spec.audits import AuditLabel, AuditRow
from lnt.spec.metrics import Outcome
from lnt.store import Store, cleanup
from lnt.store.database import Now
from lnt.store.files import experiment_folder
from lnt.store.tables import audit_rows, audits, experiments, new_id


class StoredAudit(BaseModel):
    id: str
    experiment: str
    against: str | None
    created_at: datetime
    created_by: str | None
    rows: list[AuditRow]
    """In the order of the draw."""


def sample_path(experiment: str, audit: str) -> str:
    return f"{experiment_folder(experiment)}/audits/{audit}.parquet"


def add(
    store: Store,
    experiment: str,
    against: str | None,
    checks_verdict: bool,
    sample: bytes,
    rows: Sequence[AuditRow],
    created_by: str | None,
) -> str:
    """`checks_verdict` says that the audit compares the same models in the same metric as the experiment's verdict."""
    path = sample_path(experiment, id := new_id())
    cleanup.begin_writing(store, [path], len(sample))
    try:
        store.files.write({path: sample})
    except UnavailableError:
        # The write also fails if the experiment is deleted meanwhile, since that removes its folder.
        with store.database.write() as connection:
            _require_experiment(connection, experiment)
        raise
    with store.database.write() as connection:
        _require_experiment(connection, experiment)
        cleanup.keep(connection, [path])
        audit = {"id": id, "experiment": experiment, "against": against, "created_by": created_by}
        connection.execute(insert(audits).values(**audit, checks_verdict=checks_verdict, created_at=Now()))
        _insert_rows(connection, id, 0, rows)
    return id


def _require_experiment(connection: Connection, id: str) -> None:
    """The experiment then cannot be deleted until the transaction ends."""
    if not connection.scalar(select(experiments.c.id).filter_by(id=id).with_for_update(read=True)):
        raise NotFoundError(f"no experiment {id!r}")


def extend(store: Store, id: str, before: int, rows: Sequence[AuditRow]) -> None:
    """Add a round to an audit that had `before` rows when the round was drawn."""
    with store.database.write() as connection:
        _lock(connection, id)
        if connection.scalar(select(func.count()).where(audit_rows.c.audit == id)) != before:
            raise ConflictError("someone else extended the audit at the same moment; read it again")
        _insert_rows(connection, id, before, rows)


def _insert_rows(connection: Connection, id: str, start: int, rows: Sequence[AuditRow]) -> None:
    values = [
        {"audit": id, "row": row.row, "position": at, "round": row.round, "cells": to_json(row.cells).decode()}
        for at, row in enumerate(rows, start)
    ]
    if values:
        connection.execute(insert(audit_rows).values(skipped=False), values)


def set_labels(
    store: Store,
    id: str,
    labels: Sequence[AuditLabel],
    labeled_by: str | None,
    outcome_of: Callable[[Sequence[AuditRow]], Outcome | None],
) -> None:
    """Store all of these checked labels or none, and with them the outcome that lists of experiments show.

    That is the outcome of the first audit that has one. Taking the best of several would make the interval invalid.
    """
    is_the_row = (audit_rows.c.audit == id) & (audit_rows.c.row == bindparam("number"))
    statement = update(audit_rows).where(is_the_row).values(labeled_by=labeled_by, labeled_at=Now())
    with store.database.write() as connection:
        # The experiment is locked before its audit, as it is by a deletion and by a change of its decision.
        experiment = connection.scalar(select(audits.c.experiment).filter_by(id=id))
        connection.execute(select(experiments.c.id).filter_by(id=experiment).with_for_update(key_share=True))
        _lock(connection, id)
        if labels:
            connection.execute(statement, [{"number": e.row, "label": e.label, "skipped": e.skip} for e in labels])
        if connection.scalar(select(audits.c.checks_verdict).filter_by(id=id)):
            connection.execute(update(audits).filter_by(id=id).values(outcome=outcome_of(_read(connection, id).rows)))
            finished = (
                select(audits.c.outcome)
                .filter_by(experiment=experiment, checks_verdict=True)
                .where(audits.c.outcome.is_not(None))
            )
            first = connection.scalar(finished.order_by(audits.c.number).limit(1))
            connection.execute(update(experiments).filter_by(id=experiment).values(audit_outcome=first))


def get(store: Store, id: str) -> StoredAudit:
    with store.database.read() as connection:
        return _read(connection, id)


def _read(connection: Connection, id: str) -> StoredAudit:
    query = select(audit_rows).filter_by(audit=id).order_by(audit_rows.c.position)
    # The rows are read first, so that an audit which is deleted meanwhile is not taken for an empty one.
    rows: list[Any] = [row._asdict() | {"cells": from_json(row.cells)} for row in connection.execute(query)]
    audit = connection.execute(select(audits).filter_by(id=id)).first()
    if audit is None:
        raise NotFoundError(f"no audit {id!r}")
    return StoredAudit(**audit._asdict(), rows=rows)


def of_experiment(store: Store, experiment: str) -> list[str]:
    """The ids of an experiment's audits, newest first."""
    query = select(audits.c.id).filter_by(experiment=experiment).order_by(audits.c.number.desc())
    with store.database.read() as connection:
        return list(connection.scalars(query))


def _lock(connection: Connection, id: str) -> None:
    if connection.scalar(select(audits.c.id).filter_by(id=id).with_for_update()) is None:
        raise NotFoundError(f"no audit {id!r}")
