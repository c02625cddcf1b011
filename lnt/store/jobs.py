"""Claims and leases: a job may execute twice, but it commits once.

A job owns one or more experiments that train together. A worker claims it, which raises `attempt` and
starts a lease, and renews that lease while it works. Each of its writes first updates the job's row on
the condition that the attempt is still its own and still running. So a worker that was thought dead, and
wakes after another has taken over, changes nothing. Whoever changes a job's experiments locks the job's
row first, which rules out deadlock.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, exists, func, insert, select, update

from lnt.store.database import Database, Now
from lnt.store.tables import UNFINISHED, documents, experiments, jobs

MOST_FAILURES = 3

_INSERT = insert(jobs).returning(jobs.c.id)


@dataclass(frozen=True)
class Claim:
    job: int
    attempt: int
    specs: dict[str, str]
    """The JSON spec of each member, by id. Cancelled members stay, so that a retry gives the same figures."""


@dataclass(frozen=True)
class Ending:
    """How one experiment ended: with an error, or with figures for its row and documents in JSON."""

    error: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)


def add(connection: Connection, rank: int = 0) -> int:
    job: int = connection.execute(_INSERT, {"status": "queued", "rank": rank}).scalar_one()
    return job


def count_queued(database: Database, at_most: int) -> int:
    queued = select(jobs.c.id).where(jobs.c.status == "queued").limit(at_most).subquery()
    with database.read() as connection:
        return connection.execute(select(func.count()).select_from(queued)).scalar_one()


def claim(database: Database, lease_seconds: float) -> Claim | None:
    """Take the oldest queued job of the lowest rank, if there is one."""
    oldest = select(jobs.c.id).where(jobs.c.status == "queued").order_by(jobs.c.rank, jobs.c.id).limit(1)
    with database.read() as connection:
        if connection.scalar(oldest) is None:
            return None
    with database.write() as connection:
        taken = connection.execute(
            update(jobs)
            .where(jobs.c.id == oldest.with_for_update(skip_locked=True).scalar_subquery())
            .values(status="running", attempt=jobs.c.attempt + 1, lease_expires_at=Now() + lease_seconds)
            .returning(jobs.c.id, jobs.c.attempt)
        ).first()
        if taken is None:
            return None
        _update_members(connection, taken.id, status="running", started_at=Now())
        members = select(experiments.c.id, documents.c.spec).join(documents).where(experiments.c.job == taken.id)
        specs = {row.id: row.spec for row in connection.execute(members.order_by(experiments.c.number))}
        return Claim(taken.id, taken.attempt, specs)


def renew(
    database: Database, claim: Claim, lease_seconds: float, progress: float, histories: Mapping[str, str]
) -> bool:
    """Extend the lease and record progress. False means that the job is no longer this worker's to do."""
    with database.write() as connection:
        if not _update_own(connection, claim, lease_expires_at=Now() + lease_seconds):
            return False
        running = _update_members(connection, claim.job, progress=progress)
        _write_documents(connection, {id: {"history": histories[id]} for id in running if id in histories})
        return True


def finish(database: Database, claim: Claim, endings: Mapping[str, Ending]) -> None:
    """Commit how each member ended, for those that still await this attempt's result."""
    with database.write() as connection:
        if not _update_own(connection, claim, status="finished", lease_expires_at=None):
            return
        awaited = _update_members(connection, claim.job, finished_at=Now())
        for id in awaited:
            ending = endings[id]
            # An error may quote the user's data, and Postgres stores no NUL.
            error = ending.error and ending.error.replace("\0", "\ufffd")
            values = {"status": "failed", "error": error} if error else {"status": "succeeded", "progress": 1}
            connection.execute(update(experiments).where(experiments.c.id == id), values | ending.figures)
        _write_documents(connection, {id: endings[id].documents for id in awaited if endings[id].documents})


def successes(database: Database, claim: Claim) -> set[str]:
    """The members whose result is this attempt's, and who therefore need its files."""
    mine = select(experiments.c.id).join(jobs).where(jobs.c.id == claim.job, jobs.c.attempt == claim.attempt)
    with database.read() as connection:
        return set(connection.scalars(mine.where(experiments.c.status == "succeeded")))


def release(database: Database, claim: Claim, failure: str | None = None) -> None:
    """Hand a job back. A `failure` counts against it, while a worker that is shutting down gives none."""
    with database.write() as connection:
        if _update_own(connection, claim, lease_expires_at=None):
            _requeue(connection, claim.job, failure)


def requeue_expired(database: Database) -> int:
    """Hand back the jobs whose workers have gone silent, and return how many there were."""
    expired = select(jobs.c.id).where(jobs.c.status == "running", jobs.c.lease_expires_at < Now())
    with database.read() as connection:
        if connection.scalar(expired) is None:
            return 0
    with database.write() as connection:
        abandoned = connection.scalars(expired.with_for_update(skip_locked=True)).all()
        for job in abandoned:
            _requeue(connection, job, "its worker stopped answering")
        return len(abandoned)


def close_if_empty(connection: Connection, job: int) -> None:
    """End a job that no experiment is waiting for. The caller holds the lock on its row."""
    waiting = exists().where(experiments.c.job == job, experiments.c.status.in_(UNFINISHED))
    connection.execute(update(jobs).where(jobs.c.id == job, ~waiting).values(status="finished"))


def _requeue(connection: Connection, job: int, failure: str | None) -> None:
    """It has waited its turn once, so it takes the lowest rank, where its age puts it at the front."""
    failures = jobs.c.failures + (1 if failure else 0)
    counted = update(jobs).where(jobs.c.id == job).values(status="queued", rank=0, failures=failures)
    if connection.execute(counted.returning(jobs.c.failures)).scalar_one() < MOST_FAILURES:
        waiting = _update_members(connection, job, status="queued", progress=0, started_at=None)
        _write_documents(connection, {id: {"history": "[]"} for id in waiting})
    else:
        error = f"gave up after {MOST_FAILURES} attempts; in the last, {failure}"
        _update_members(connection, job, status="failed", error=error, finished_at=Now())
    close_if_empty(connection, job)


def _update_own(connection: Connection, claim: Claim, **values: Any) -> bool:
    own = update(jobs).where(jobs.c.id == claim.job, jobs.c.attempt == claim.attempt, jobs.c.status == "running")
    return connection.execute(own.values(values)).rowcount == 1


def _update_members(connection: Connection, job: int, **values: Any) -> list[str]:
    """Update the members that have not ended, and return their ids."""
    members = update(experiments).where(experiments.c.job == job, experiments.c.status.in_(UNFINISHED))
    return list(connection.scalars(members.values(values).returning(experiments.c.id)))


def _write_documents(connection: Connection, by_experiment: Mapping[str, Mapping[str, str]]) -> None:
    if by_experiment:
        rows = [{"id": id, **values} for id, values in by_experiment.items()]
        connection.execute(update(documents).where(documents.c.experiment == bindparam("id")), rows)
