"""Counts of experiments, workers and failures across the whole service, for monitoring."""

from dataclasses import dataclass
from typing import get_args

from sqlalchemy import Connection, func, insert, select, update

from lnt.spec.metrics import Status
from lnt.store import workers
from lnt.store.database import Database, Now, advisory_lock
from lnt.store.tables import counters, experiments

_FAILED_ATTEMPTS = "failed attempts"


@dataclass(frozen=True)
class Statistics:
    experiments: dict[str, int]
    """The number of experiments with each status."""
    longest_wait: float
    """How many seconds the oldest queued experiment has waited."""
    failed_attempts: int
    workers: int


def count_failed_attempt(connection: Connection) -> None:
    advisory_lock(connection, _FAILED_ATTEMPTS)
    one_more = update(counters).where(counters.c.name == _FAILED_ATTEMPTS).values(value=counters.c.value + 1)
    if not connection.execute(one_more).rowcount:
        connection.execute(insert(counters).values(name=_FAILED_ATTEMPTS, value=1))


def read_statistics(database: Database) -> Statistics:
    by_status = select(experiments.c.status, func.count()).group_by(experiments.c.status)
    waits = select(Now() - experiments.c.created_at).where(experiments.c.status == "queued")
    with database.read() as connection:
        counts = dict(connection.execute(by_status).all())
        longest_wait = connection.scalar(waits.order_by(experiments.c.number).limit(1))
        failed_attempts = connection.scalar(select(counters.c.value).where(counters.c.name == _FAILED_ATTEMPTS))
    return Statistics(
        dict.fromkeys(get_args(Status), 0) | counts,
        longest_wait or 0,
        failed_attempts or 0,
        workers.count_alive(database),
    )
