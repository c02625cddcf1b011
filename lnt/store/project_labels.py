"""A project's labels, as a log of edits, and the rows that it has handed out for labeling.

A row's label is that of its latest edit that was not undone. Every write locks the project's record, so the edits of
one request are stored together or not at all, and two people are never handed the same row.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, delete, func, insert, select, update

from lnt.errors import ConflictError, located
from lnt.spec.audits import AuditLabel
from lnt.spec.projects import Batch, EditRecord, LabelEdit, Picked
from lnt.spec.records import Page
from lnt.store import Store, paging, projects
from lnt.store.database import Now
from lnt.store.tables import project_edits as edits
from lnt.store.tables import project_handouts as handouts

RESERVED_SECONDS, SKIPPED_SECONDS = 15 * 60, 24 * 3600
ANONYMOUS, SKIPPED = "", "/"
"""The holders of the rows that were handed to someone without a name, and of those that someone skipped."""
_ROWS_IN_A_QUERY = 5_000


class Reservation(NamedTuple):
    holder: str
    picked: Picked


def save(
    store: Store, id: str, labels: Sequence[LabelEdit], created_by: str | None, picked: Picked = "manual"
) -> Batch:
    """Store all of these edits, or raise an InputError and store none.

    `picked` is how their rows were picked, unless the project knows better because it handed a row out or has
    labeled it before. A label may use a name that its class had earlier. An audit's rows always count as picked
    by the audit, and its labels replace none that were given in another way.
    """
    with store.database.write() as connection:
        definition, codes = projects.read(connection, id, lock=True).definition, {}
        with located("labels"):
            definition.check_rows([edit.row for edit in labels])
            for index, edit in enumerate(labels):
                with located(index, "label", subject=f"row {edit.row}"):
                    codes[edit.row] = None if edit.label is None else definition.classes.code(edit.label)
        if picked == "audit":
            taken = _labeled_in_other_ways(connection, id, list(codes))
            codes = {row: code for row, code in codes.items() if row not in taken}
        if not (rows := list(codes)):
            return Batch(batch=None, rows=[])
        handed = dict(_of_rows(connection, select(handouts.c.row, handouts.c.picked).filter_by(project=id), rows))
        earlier = select(edits.c.row, edits.c.picked).filter_by(project=id, undone_at=None).order_by(edits.c.number)
        # Where several of these know how a row was picked, the later one is right.
        known = (
            handed
            | {edit.row: edit.picked for edit in labels if edit.picked}
            | dict(_of_rows(connection, earlier, rows))
            | {row: how for row, how in handed.items() if how != "search"}
        )
        known = {} if picked == "audit" else known
        batch = (connection.scalar(select(func.max(edits.c.batch)).where(edits.c.project == id)) or 0) + 1
        common = {"project": id, "batch": batch, "created_by": created_by, "created_at": _now(connection)}
        connection.execute(
            insert(edits),
            [common | {"row": row, "label": codes[row], "picked": known.get(row, picked)} for row in rows],
        )
    return Batch(batch=batch, rows=rows)


def save_audited(store: Store, id: str, created_by: str | None, labels: Sequence[AuditLabel]) -> None:
    save(store, id, [LabelEdit(row=given.row, label=given.label) for given in labels], created_by, "audit")


def _labeled_in_other_ways(connection: Connection, id: str, rows: Sequence[int]) -> set[int]:
    is_other = edits.c.label.is_not(None) & (edits.c.picked != "audit")
    standing = select(edits.c.row, is_other).where(edits.c.project == id, edits.c.undone_at.is_(None))
    return {row for row, other in dict(_of_rows(connection, standing.order_by(edits.c.number), rows)).items() if other}


def undo(store: Store, id: str, caller: str | None, batch: int | None) -> Batch:
    """Take back a batch, which by default is the caller's latest. Later edits to the same rows stay."""
    standing = (edits.c.project == id) & edits.c.undone_at.is_(None)
    with store.database.write() as connection:
        projects.read(connection, id, lock=True)
        batch = batch or connection.scalar(
            select(func.max(edits.c.batch)).where(standing, edits.c.created_by == caller)
        )
        undone = update(edits).where(standing, edits.c.batch == batch).values(undone_at=Now())
        rows = sorted(connection.scalars(undone.returning(edits.c.row)))
    if not rows:
        raise ConflictError("there is nothing to undo")
    return Batch(batch=batch, rows=rows)


def standing_edits(store: Store, id: str) -> list[tuple[Any, ...]]:
    """The row, label, picked, author and time of each edit that was not undone, oldest first."""
    query = select(edits.c.row, edits.c.label, edits.c.picked, edits.c.created_by, edits.c.created_at)
    with store.database.read() as connection:
        found = connection.execute(query.filter_by(project=id, undone_at=None).order_by(edits.c.number))
        return list(map(tuple, found))


def history(store: Store, id: str, row: int | None, limit: int, cursor: str | None) -> Page[EditRecord]:
    """The edits, newest first."""
    query = select(edits).filter_by(project=id, **({} if row is None else {"row": row}))
    with store.database.read() as connection:
        found, next_cursor = paging.page(connection, query, limit=limit, cursor=cursor)
        classes = projects.read(connection, id).definition.classes
    records = (edit._asdict() | {"label": None if edit.label is None else classes.label(edit.label)} for edit in found)
    return Page(items=[EditRecord(**record) for record in records], next=next_cursor)


def reservations(store: Store, id: str) -> dict[int, Reservation]:
    """By row: who was handed it a short while ago."""
    with store.database.read() as connection:
        return _reservations(connection, id)


def hand_out(store: Store, id: str, holder: str, rows: Mapping[int, Picked], seen: Mapping[int, Reservation]) -> bool:
    """Reserve rows, in place of those that a named holder had. `seen` has the reservations that the choice knew of.

    Returns False, and reserves nothing, if someone else has taken one of the rows since.
    """
    with store.database.write() as connection:
        projects.read(connection, id, lock=True)
        current = _reservations(connection, id)
        if any(row in current and current[row] != seen.get(row) for row in rows):
            return False
        if holder != ANONYMOUS:
            connection.execute(update(handouts).filter_by(project=id, holder=holder).values(expires_at=0))
        connection.execute(delete(handouts).where(handouts.c.project == id, handouts.c.row.in_(rows)))
        _add_handouts(connection, id, rows, holder, _now(connection) + RESERVED_SECONDS)
    return True


def skip(store: Store, id: str, rows: Sequence[int]) -> None:
    """Keep rows that were handed out from being handed out again for a while."""
    skipped = update(handouts).where(handouts.c.project == id, handouts.c.row.in_(rows))
    with store.database.write() as connection:
        projects.read(connection, id, lock=True)
        connection.execute(skipped.values(holder=SKIPPED, expires_at=Now() + SKIPPED_SECONDS))


def note_found(store: Store, id: str, rows: Sequence[int]) -> None:
    """Remember that a search showed these rows, in case someone labels them because of it."""
    with store.database.write() as connection:
        projects.read(connection, id, lock=True)
        known = dict(_of_rows(connection, select(handouts.c.row, handouts.c.picked).filter_by(project=id), rows))
        _add_handouts(connection, id, {row: "search" for row in rows if row not in known}, ANONYMOUS, 0)


def _add_handouts(connection: Connection, id: str, rows: Mapping[int, Picked], holder: str, expires_at: float) -> None:
    common = {"project": id, "holder": holder, "expires_at": expires_at}
    if rows:
        connection.execute(insert(handouts), [common | {"row": row, "picked": how} for row, how in rows.items()])


def _reservations(connection: Connection, id: str) -> dict[int, Reservation]:
    query = select(handouts.c.row, handouts.c.holder, handouts.c.picked).filter_by(project=id)
    found = connection.execute(query.where(handouts.c.expires_at > _now(connection)))
    return {row: Reservation(holder, picked) for row, holder, picked in found}


def _now(connection: Connection) -> float:
    return connection.execute(select(Now())).scalar_one()


def _of_rows(connection: Connection, query: Select[int, Any], rows: Sequence[int]) -> Iterator[Row[int, Any]]:
    """A query's results for these rows. A statement can hold only so many numbers."""
    for start in range(0, len(rows), _ROWS_IN_A_QUERY):
        yield from connection.execute(
            query.where(query.selected_columns.row.in_(rows[start : start + _ROWS_IN_A_QUERY]))
        )
