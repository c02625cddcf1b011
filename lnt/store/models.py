"""Finding which attempt's folder holds an experiment's trained models."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from lnt.errors import ConflictError, NotFoundError
from lnt.store import Store
from lnt.store.tables import UNFINISHED, experiments, jobs

_COLUMNS = experiments.c.status, jobs.c.attempt, experiments.c.changed_decision
_STATUS_AND_ATTEMPT = select(*_COLUMNS).join(jobs).where(experiments.c.id == bindparam("id"))


class Attempt(NamedTuple):
    number: int
    changed_decision: str | None
    """The JSON of a decision that was set after training, and replaces that of the attempt's model files."""


def successful_attempt(store: Store, id: str) -> Attempt:
    """The attempt that succeeded. Raises a ConflictError, with the reason, if there is none."""
    with store.database.read() as connection:
        row = connection.execute(_STATUS_AND_ATTEMPT, {"id": id}).first()
    if row is None:
        raise NotFoundError(f"no experiment {id!r}")
    if row.status in UNFINISHED:
        raise ConflictError(f"the experiment is {row.status} and has no model yet; wait for it to succeed")
    if row.status != "succeeded":
        raise ConflictError(f"the experiment has no model, since its status is {row.status!r}; run it again")
    return Attempt(row.attempt, row.changed_decision)
