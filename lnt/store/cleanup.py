"""Removing the files that no row refers to, even if a process is killed or the storage is down at the wrong moment.

Before new files are written, and when their rows are deleted, their paths go into `pending_removals`. The transaction
that adds their rows takes them out again, and whatever stays there is removed a minute later. A file is never removed
just because the database does not know it, so pointing lnt at the wrong database loses nothing.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress

from sqlalchemy import Connection, delete, exists, insert, select, update

from lnt.errors import UnavailableError
from lnt.store import Store, deadlines
from lnt.store.database import Now, advisory_lock
from lnt.store.files import PROBE_PATH
from lnt.store.tables import experiments, model_versions, pending_removals

DELAY_SECONDS = 60
"""By then a worker has stopped writing for an experiment that was deleted."""

_AT_ONCE = 500
_PENDING = pending_removals.c
_ENCODERS_MAY_BE_NEEDED = select(
    exists(experiments.select()) | exists(model_versions.select()) | exists().where(_PENDING.being_written)
)


def begin_writing(store: Store, paths: Iterable[str], size: int) -> None:
    """Announce new files or folders of about this total size. They are removed unless `keep` follows in time."""
    with store.database.write() as connection:
        advisory_lock(connection, "queue")
        _insert(connection, paths, DELAY_SECONDS + deadlines.transfer_seconds(size), being_written=True)


def keep(connection: Connection, paths: Collection[str]) -> None:
    """Call this in the transaction that adds the rows for the paths that were given to `begin_writing`."""
    announced = delete(pending_removals).where(_PENDING.path.in_(paths), _PENDING.being_written)
    if connection.execute(announced).rowcount < len(paths):
        raise UnavailableError("storing the files took too long", ", ".join(paths))


def schedule(connection: Connection, paths: Iterable[str]) -> None:
    """Call this in the transaction after which no row can ever need these files or folders."""
    _insert(connection, paths, DELAY_SECONDS, being_written=False)


def _insert(connection: Connection, paths: Iterable[str], seconds: float, being_written: bool) -> None:
    if rows := [{"path": path, "being_written": being_written} for path in paths]:
        connection.execute(insert(pending_removals).values(due_at=Now() + seconds), rows)


def remove_now(store: Store, paths: Iterable[str]) -> None:
    """Free the space of scheduled or announced paths at once. During an outage this is left to `remove_due`."""
    with suppress(UnavailableError):
        _remove(store, paths)


def remove_due(store: Store) -> None:
    """Remove whatever has waited long enough. Any number of processes may call this at once."""
    due = select(_PENDING.number).where(_PENDING.due_at < Now()).limit(_AT_ONCE)
    while True:
        with store.database.read() as connection:
            if not (numbers := connection.scalars(due).all()):
                return
        chosen = _PENDING.number.in_(due.where(_PENDING.number.in_(numbers)).with_for_update(skip_locked=True))
        # Once this commits, `keep` fails for these paths.
        with store.database.write() as connection:
            given_up = update(pending_removals).where(chosen).values(being_written=False)
            paths = connection.scalars(given_up.returning(_PENDING.path)).all()
        _remove(store, [*paths, PROBE_PATH])
        with store.database.write() as connection:
            connection.execute(delete(pending_removals).where(chosen, _PENDING.path.in_(paths)))
        if len(paths) < _AT_ONCE:
            return


def _remove(store: Store, paths: Iterable[str]) -> None:
    for path in paths:
        store.files.remove(path)
    _remove_encoders_if_unused(store)


def _remove_encoders_if_unused(store: Store) -> None:
    """Models share their text encoders, so those go with the last model."""
    with store.database.read() as connection:
        if connection.scalar(_ENCODERS_MAY_BE_NEEDED):
            return
    files = store.files
    # If the storage holds models all the same, they may belong to another database.
    if files.under("encoders") and not (files.under("experiments") or files.under("models")):
        with store.database.write() as connection:
            # Nothing can be submitted or announced while this lock is held.
            advisory_lock(connection, "queue")
            if not connection.scalar(_ENCODERS_MAY_BE_NEEDED):
                files.remove("encoders")
