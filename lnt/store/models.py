"""Finding which attempt's folder holds an experiment's trained models."""

from sqlalchemy import bindparam, select

from lnt.errors import ConflictError, NotFoundError
from lnt.store import Store
from lnt.store.tables import UNFINISHED, experiments, jobs

_STATUS_AND_ATTEMPT = select(experiments.c.status, jobs.c.attempt).join(jobs).where(experiments.c.id == bindparam("id"))


def successful_attempt(store: Store, id: str) -> int:
    """The number of the attempt that succeeded. Raises a ConflictError, with the reason, if there is none."""
    with store.database.read() as connection:
        row = connection.execute(_STATUS_AND_ATTEMPT, {"id": id}).first()
    if row is None:
        raise NotFoundError(f"no experiment {id!r}")
    if row.status in UNFINISHED:
        raise ConflictError(f"the experiment is {row.status} and has no model yet; wait for it to succeed")
    if row.status != "succeeded":
        raise ConflictError(f"the experiment has no model, since its status is {row.status!r}; run it again")
    return int(row.attempt)
