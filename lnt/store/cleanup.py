"""Removing the files that no row refers to, even if a process is killed or the storage is down at the wrong moment.

Before new files are written, and when their rows are deleted, their paths go into `pending_removals`. The transaction
that adds their rows takes them out again, and whatever stays there is removed a minute later. A file is never removed
just because the database does not know it, so pointing lnt at the wrong database loses nothing.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from sqlalchemy import Connection, delete, exists, insert, select, update

from lnt.errors import UnavailableError
from lnt.store import Store, deadlines
from lnt.store.database import Now, advisory_lock
from lnt.store.files import PROBE_PATH
from lnt.store.tables import experiments, model_versions, pending_removals

DELAY_SECONDS = 60
"""By then a worker has stopped writing for an experiment that was deleted."""

_AT_ONCE = 500
_MOST_PARAMETERS = 10_000
"""SQLite and Postgres refuse a statement with a few times as many."""
_PENDING = pending_removals.c
_ENCODERS_MAY_BE_NEEDED = select(
    exists(experiments.select()) | exists(model_versions.select()) | exists().where(_PENDING.being_written)
)


def begin_writing(store: Store, paths: Iterable[str], size: int) -> None:
    """Announce new files or folders of about this total size. They are removed unless `keep` follows in time."""
    with store.database.write() as connection:
        advisory_lock(connection, "queue")
        _insert(connection, paths, DELAY_SECONDS + deadlines.transfer_seconds(size), being_written=True)


def keep(connection: Connection, paths: Iterable[str]) -> None:
    """Call this in the transaction that adds the rows for the paths that were given to `begin_writing`."""
    remaining = iter(paths)
    while some := list(islice(remaining, _MOST_PARAMETERS)):
        announced = delete(pending_removals).where(_PENDING.path.in_(some), _PENDING.being_written)
        if connection.execute(announced).rowcount < len(some):
            raise UnavailableError("storing the files took too long", ", ".join(some[:3]))


def schedule(connection: Connection, paths: Iterable[str]) -> None:
    """Call this in the transaction after which no row can ever need these files or folders."""
    _insert(connection, paths, DELAY_SECONDS, being_written=False)


def _insert(connection: Connection, paths: Iterable[str], seconds: float, being_written: bool) -> None:
    if rows := [{"path": path, "being_written": being_written} for path in paths]:
        connection.execute(insert(pending_removals).values(due_at=Now() + seconds), rows)


def remove_now(store: Store, paths: Iterable[str]) -> None:
    """Free the space of scheduled or announced paths at once. What cannot be removed is left to `remove_due`."""
    with suppress(UnavailableError):
        for path in paths:
            store.files.remove(path)
        _remove_encoders_if_unused(store)


def remove_due(store: Store) -> None:
    """Remove whatever has waited long enough. Any number of processes may call this at once.

    A path that cannot be removed waits for another turn, and its error is raised once the others are gone.
    """
    due = select(_PENDING.number).where(_PENDING.due_at < Now()).order_by(_PENDING.due_at).limit(_AT_ONCE)
    failure = None
    while True:
        with store.database.read() as connection:
            if not (numbers := connection.scalars(due).all()):
                break
        chosen = _PENDING.number.in_(due.where(_PENDING.number.in_(numbers)).with_for_update(skip_locked=True))
        # Once this commits, `keep` fails for these paths.
        with store.database.write() as connection:
            given_up = update(pending_removals).where(chosen).values(being_written=False)
            paths = connection.scalars(given_up.returning(_PENDING.path)).all()
        errors = _remove_each(store, paths)
        with store.database.write() as connection:
            connection.execute(delete(pending_removals).where(chosen, _PENDING.path.in_(paths)))
            schedule(connection, errors)
        failure = next(iter(errors.values()), failure)
        if len(paths) < _AT_ONCE:
            break
    if failure:
        raise failure


def remove_pending(store: Store) -> None:
    """Remove what is scheduled or announced without waiting for it to be due. Nothing else may be using the store."""
    with store.database.write() as connection:
        connection.execute(update(pending_removals).values(due_at=0))
    remove_due(store)


def _remove_each(store: Store, paths: Sequence[str]) -> dict[str, UnavailableError]:
    """Returns the paths to try again, with their errors. Raises an UnavailableError if the whole storage is down."""
    errors = {}
    for path in [*paths, PROBE_PATH]:
        try:
            store.files.remove(path)
        except UnavailableError as error:
            # In an outage this fails too, which saves waiting for the deadline of every other path.
            store.files.remove(PROBE_PATH)
            errors[path] = error
    try:
        _remove_encoders_if_unused(store)
    except UnavailableError as error:
        # The encoders themselves are never scheduled, since a new model may need them. Any path brings another try.
        errors[PROBE_PATH] = error
    return errors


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
