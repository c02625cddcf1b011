"""The state of the whole service in a few figures, for monitoring."""

from dataclasses import dataclass
from typing import get_args

from sqlalchemy import func, select

from lnt.spec.metrics import Status
from lnt.store import workers
from lnt.store.database import Database, Now
from lnt.store.tables import experiments, jobs


@dataclass(frozen=True)
class Census:
    experiments: dict[str, int]
    """By status."""
    longest_wait: float
    """Seconds since the oldest experiment that is queued was submitted."""
    failed_attempts: int
    workers: int


def take_census(database: Database) -> Census:
    by_status = select(experiments.c.status, func.count()).group_by(experiments.c.status)
    waits = select(Now() - experiments.c.created_at).where(experiments.c.status == "queued")
    with database.read() as connection:
        counts = dict(connection.execute(by_status).all())
        longest_wait = connection.scalar(waits.order_by(experiments.c.number).limit(1))
        failed_attempts = connection.scalar(select(func.sum(jobs.c.failures)))
    return Census(
        dict.fromkeys(get_args(Status), 0) | counts, longest_wait or 0, failed_attempts or 0, workers.alive(database)
    )
