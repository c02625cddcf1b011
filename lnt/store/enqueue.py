"""Adding an experiment or a sweep to the queue, if there is room and its idempotency key is new."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, Table, func, insert, select
from sqlalchemy.exc import IntegrityError

from lnt.errors import ConflictError, QueueFullError
from lnt.store import Store
from lnt.store.database import advisory_lock
from lnt.store.tables import batches, experiments, new_id, workers

_QUEUED = [select(func.count()).where(table.c.status == "queued").scalar_subquery() for table in (experiments, batches)]
_COUNT_QUEUED = select(_QUEUED[0] + _QUEUED[1])


@dataclass(frozen=True)
class Idempotency:
    """A client's key for a request, and a digest of the request's content."""

    key: str
    digest: str

    @classmethod
    def of(cls, key: str | None, request_json: Callable[[], str]) -> Self | None:
        """None if the client sent no key, in which case the request is not serialised."""
        return cls(key, hashlib.sha256(request_json().encode()).hexdigest()) if key else None


def enqueue(
    store: Store,
    table: Table,
    count: int,
    idempotency: Idempotency | None,
    write: Callable[[Connection, dict[str, str]], object],
) -> tuple[str, bool]:
    """Store a request as a row of `table`. Returns the row's id, and False if an earlier, equal request created it.

    `write` must insert that row, including the column values that it is passed, and queue `count` experiments.
    """
    identity = {"id": new_id()}
    if idempotency:
        identity |= {"idempotency_key": idempotency.key, "request_digest": idempotency.digest}
    try:
        with store.database.write() as connection:
            require_room(connection, count, store.settings.queue_limit)
            write(connection, identity)
    except (IntegrityError, QueueFullError) as error:
        # A repeated key breaks a unique constraint, and a dataset that has gone breaks a foreign key.
        if earlier := find_earlier(store, table, idempotency):
            return earlier, False
        if isinstance(error, QueueFullError):
            raise
        raise ConflictError("a dataset was deleted while this request was being submitted") from None
    return identity["id"], True


def probe_queue(store: Store) -> None:
    """Raise the error that a submission would get from the database now, and change nothing."""
    with store.database.write() as connection:
        require_room(connection, 1, store.settings.queue_limit)
        connection.execute(insert(workers).values(id=new_id(), host="", alive_until=0))
        connection.rollback()


def require_room(connection: Connection, count: int, limit: int) -> None:
    """A batch counts as one experiment."""
    advisory_lock(connection, "queue")
    waiting = connection.execute(_COUNT_QUEUED).scalar_one()
    if waiting + count > limit:
        raise QueueFullError(
            f"the queue holds {waiting:,} of at most {limit:,} experiments, so it has no room for "
            f"{count:,} more; try again later, cancel some, or raise LNT_QUEUE_LIMIT"
        )


def find_earlier(store: Store, table: Table, request: Idempotency | None) -> str | None:
    """The id of the row that an earlier, equal request created."""
    if request is None:
        return None
    query = select(table.c.id, table.c.request_digest).where(table.c.idempotency_key == request.key)
    with store.database.read() as connection:
        row = connection.execute(query).first()
    if row and row.request_digest != request.digest:
        raise ConflictError("this Idempotency-Key was already used for a different request; send a new key")
    return row.id if row else None
