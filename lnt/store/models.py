"""Finding the file of a trained model."""

from sqlalchemy import bindparam, select

from lnt.errors import ConflictError, NotFoundError
from lnt.store import Store
from lnt.store.tables import UNFINISHED, experiments, jobs

_ENDING = select(experiments.c.status, jobs.c.attempt).join(jobs).where(experiments.c.id == bindparam("id"))


def winning_attempt(store: Store, id: str) -> int:
    """The attempt whose folder holds the models of an experiment that has succeeded."""
    with store.database.read() as connection:
        row = connection.execute(_ENDING, {"id": id}).first()
    if row is None:
        raise NotFoundError(f"no experiment {id!r}")
    if row.status in UNFINISHED:
        raise ConflictError(f"the experiment is {row.status} and has no model yet; wait for it to succeed")
    if row.status != "succeeded":
        raise ConflictError(f"the experiment has no model, since its status is {row.status!r}; run it again")
    return int(row.attempt)
