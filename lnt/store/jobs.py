"""The job queue. A job may be executed twice, but only one attempt commits its result.

A job is one or more experiments that train together, or one batch of rows to predict. Those are its members. A worker
claims the job, which increments `attempt` and starts a lease, and renews that lease while it works. Each of the
worker's writes first updates the job's row, on the condition that its attempt is still the current one and still
running. So a worker that was taken for dead, and wakes up after another has taken over, changes nothing. Any
transaction that changes a job's members locks the job's row first, which rules out deadlock.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Select, Table, bindparam, delete, exists, func, insert, select, update

from lnt.errors import NotFoundError
from lnt.spec.records import Accepted
from lnt.store import Store, cleanup, statistics
from lnt.store.database import Database, Now
from lnt.store.files import batch_folder, batch_input_folder, experiment_folder
from lnt.store.tables import UNFINISHED, batches, documents, experiments, jobs

MAX_FAILURES = 3

_FOLDERS = {experiments: experiment_folder, batches: batch_folder}
_MEMBERS = tuple(_FOLDERS)
_INSERT = insert(jobs).returning(jobs.c.id)


@dataclass(frozen=True)
class Claim:
    """A worker's hold on a job, for one attempt."""

    job: int
    attempt: int
    specs: dict[str, str]
    """Each experiment's spec as JSON, by id. Cancelled ones are included, so that a retry gives the same numbers."""
    is_batch: bool = False
    """Then `specs` has the one batch's order."""

    @property
    def table(self) -> Table:
        return batches if self.is_batch else experiments

    def folder(self, id: str, attempt: int) -> str:
        """Where an attempt writes the files of this member."""
        return _FOLDERS[self.table](id, attempt)


@dataclass(frozen=True)
class Completion:
    """How one member ended: with an error, or with values for its row and, for an experiment, its `documents`."""

    error: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)


def add(connection: Connection, rank: int = 0) -> int:
    """Queue an empty job and return its id. Workers take jobs of a lower rank first."""
    job: int = connection.execute(_INSERT, {"status": "queued", "rank": rank}).scalar_one()
    return job


def require_gpus(connection: Connection, job: int, count: int) -> None:
    """Leave this job to the workers that have at least this many GPUs."""
    connection.execute(update(jobs).where(jobs.c.id == job, jobs.c.gpus < count).values(gpus=count))


def _queued(gpus: int) -> Select[Any]:
    return select(jobs.c.id).where(jobs.c.status == "queued", jobs.c.gpus <= gpus)


def count_queued(database: Database, at_most: int) -> int:
    """Of the jobs that any worker can take."""
    queued = _queued(gpus=0).limit(at_most).subquery()
    with database.read() as connection:
        return connection.execute(select(func.count()).select_from(queued)).scalar_one()


def claim(database: Database, lease_seconds: float, gpus: int = 0) -> Claim | None:
    """Of the queued jobs that a worker with this many GPUs can run, take the oldest of the lowest rank, if any."""
    oldest = _queued(gpus).order_by(jobs.c.rank, jobs.c.id).limit(1)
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
        _update_unfinished(connection, taken.id, status="running", started_at=Now())
        members = select(experiments.c.id, documents.c.spec).join(documents).where(experiments.c.job == taken.id)
        specs = {row.id: row.spec for row in connection.execute(members.order_by(experiments.c.number))}
        if specs:
            return Claim(taken.id, taken.attempt, specs)
        id, order = connection.execute(select(batches.c.id, batches.c.spec).where(batches.c.job == taken.id)).one()
        return Claim(taken.id, taken.attempt, {id: order}, is_batch=True)


def renew(
    database: Database, claim: Claim, lease_seconds: float, progress: float, histories: Mapping[str, str]
) -> bool:
    """Extend the lease and record progress. Returns False if the job was cancelled or given to another worker."""
    with database.write() as connection:
        if not _update_if_current(connection, claim, lease_expires_at=Now() + lease_seconds):
            return False
        running = _update_unfinished(connection, claim.job, progress=progress)
        _write_documents(connection, {id: {"history": histories[id]} for id in running if id in histories})
        return True


def finish(database: Database, claim: Claim, completions: Mapping[str, Completion]) -> None:
    """Store the results of the job's unfinished members, unless this attempt has lost the job."""
    with database.write() as connection:
        if not _update_if_current(connection, claim, status="finished", lease_expires_at=None):
            return
        unfinished = _update_unfinished(connection, claim.job, finished_at=Now())
        for id in unfinished:
            completion = completions[id]
            # An error may quote the user's data, and Postgres cannot store a NUL character.
            error = completion.error and completion.error.replace("\0", "\ufffd")
            values = {"status": "failed", "error": error} if error else {"status": "succeeded", "progress": 1}
            connection.execute(update(claim.table).where(claim.table.c.id == id), values | completion.columns)
        _write_documents(connection, {id: completions[id].documents for id in unfinished if completions[id].documents})
        if claim.is_batch:
            cleanup.schedule(connection, map(batch_input_folder, unfinished))


def succeeded_members(database: Database, claim: Claim) -> set[str]:
    """The ids of the members that succeeded in this attempt, and so need the files that it wrote."""
    of_attempt = select(claim.table.c.id).join(jobs).where(jobs.c.id == claim.job, jobs.c.attempt == claim.attempt)
    with database.read() as connection:
        return set(connection.scalars(of_attempt.where(claim.table.c.status == "succeeded")))


def is_unfinished(database: Database, job: int) -> bool:
    with database.read() as connection:
        return connection.scalar(select(jobs.c.status).where(jobs.c.id == job)) in UNFINISHED


def release(database: Database, claim: Claim, failure: str | None = None) -> None:
    """Requeue a claimed job. A `failure` counts towards MAX_FAILURES; a worker that is shutting down passes none."""
    with database.write() as connection:
        if _update_if_current(connection, claim, lease_expires_at=None):
            _requeue(connection, claim.job, failure)


def requeue_expired(database: Database, except_job: int | None = None) -> int:
    """Requeue the jobs whose leases have expired, and return how many there were.

    A worker leaves out the job that it is running, whose lease can expire while the database is slow to answer.
    """
    expired = select(jobs.c.id).where(
        jobs.c.status == "running", jobs.c.lease_expires_at < Now(), jobs.c.id != except_job
    )
    with database.read() as connection:
        if connection.scalar(expired) is None:
            return 0
    with database.write() as connection:
        abandoned = connection.scalars(expired.with_for_update(skip_locked=True)).all()
        for job in abandoned:
            _requeue(connection, job, "its worker stopped answering")
            for table, folder in _FOLDERS.items():
                members = select(table.c.id, jobs.c.attempt).join(jobs).where(jobs.c.id == job)
                cleanup.schedule(connection, (folder(*row) for row in connection.execute(members)))
        return len(abandoned)


def lock_for_member(connection: Connection, table: Table, id: str) -> int:
    """Lock the job of this experiment or batch, and return its id."""
    job: int | None = connection.scalar(select(jobs.c.id).join(table).where(table.c.id == id).with_for_update(of=jobs))
    # The member may have been deleted by the transaction whose lock this one waited for.
    if job is None or connection.scalar(select(table.c.id).where(table.c.id == id)) is None:
        raise NotFoundError(f"no {'batch' if table is batches else 'experiment'} {id!r}")
    return job


def cancel_member(database: Database, table: Table, id: str) -> Accepted:
    """Stop an experiment or a batch, if it has not ended. Its worker notices at the next renewal of its lease."""
    with database.write() as connection:
        job = lock_for_member(connection, table, id)
        unfinished = update(table).where(table.c.id == id, table.c.status.in_(UNFINISHED))
        if connection.execute(unfinished.values(status="cancelled", finished_at=Now())).rowcount:
            cleanup.schedule(connection, [_FOLDERS[table](id)])
        close_if_empty(connection, job)
        return Accepted(id=id, status=connection.scalar(select(table.c.status).where(table.c.id == id)))


def remove_member(store: Store, table: Table, id: str) -> None:
    """Delete an experiment or a batch with its files."""
    folders = [_FOLDERS[table](id)]
    with store.database.write() as connection:
        job = lock_for_member(connection, table, id)
        connection.execute(delete(table).where(table.c.id == id))
        close_if_empty(connection, job)
        cleanup.schedule(connection, folders)
    cleanup.remove_now(store, folders)


def close_if_empty(connection: Connection, job: int) -> None:
    """Finish a job whose members have all ended, and delete one that has none. The caller must lock its row."""
    members = [exists().where(table.c.job == job) for table in _MEMBERS]
    connection.execute(delete(jobs).where(jobs.c.id == job, *(~each for each in members)))
    waiting = [each.where(table.c.status.in_(UNFINISHED)) for each, table in zip(members, _MEMBERS, strict=True)]
    connection.execute(update(jobs).where(jobs.c.id == job, *(~each for each in waiting)).values(status="finished"))


def _requeue(connection: Connection, job: int, failure: str | None) -> None:
    """The job has already waited once, so it gets rank 0, where its low id puts it at the front of the queue."""
    if failure:
        statistics.count_failed_attempt(connection)
    failures = jobs.c.failures + (1 if failure else 0)
    counted = update(jobs).where(jobs.c.id == job).values(status="queued", rank=0, failures=failures)
    if connection.execute(counted.returning(jobs.c.failures)).scalar_one() < MAX_FAILURES:
        waiting = _update_unfinished(connection, job, status="queued", progress=0, started_at=None)
        _write_documents(connection, {id: {"history": "[]"} for id in waiting})
    else:
        error = f"gave up after {MAX_FAILURES} attempts; in the last, {failure}"
        _update_unfinished(connection, job, status="failed", error=error, finished_at=Now())
        cleanup.schedule(connection, map(batch_folder, connection.scalars(select(batches.c.id).filter_by(job=job))))
    close_if_empty(connection, job)


def _update_if_current(connection: Connection, claim: Claim, **values: Any) -> bool:
    """Update and lock the job's row, and return True, only if this claim is still the running attempt."""
    current = update(jobs).where(jobs.c.id == claim.job, jobs.c.attempt == claim.attempt, jobs.c.status == "running")
    return connection.execute(current.values(values)).rowcount == 1


def _update_unfinished(connection: Connection, job: int, **values: Any) -> list[str]:
    """Update the job's members that have not ended, and return their ids. They are all in one of the tables."""
    for table in _MEMBERS:
        members = update(table).where(table.c.job == job, table.c.status.in_(UNFINISHED))
        if ids := list(connection.scalars(members.values(values).returning(table.c.id))):
            return ids
    return []


def _write_documents(connection: Connection, by_experiment: Mapping[str, Mapping[str, str]]) -> None:
    if by_experiment:
        rows = [{"id": id, **values} for id, values in by_experiment.items()]
        connection.execute(update(documents).where(documents.c.experiment == bindparam("id")), rows)
