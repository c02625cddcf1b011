"""Adding, reading, cancelling and deleting the jobs that predict for a whole file. Workers use `jobs`.

A batch has its own copy of the model, so publishing or deleting something while it waits does not change its answers.
That copy and the user's file are removed when the job ends. The predictions stay until the batch is deleted.
"""

from typing import IO, Any

from pydantic_core import from_json
from sqlalchemy import Connection, Row, Select, insert, select

from lnt.errors import ConflictError, NotFoundError
from lnt.spec.batches import BatchOrder, BatchRecord, BatchResult
from lnt.spec.records import Accepted, Page
from lnt.store import Store, cleanup, jobs, paging, tables
from lnt.store.database import Now
from lnt.store.enqueue import require_room
from lnt.store.files import batch_folder, batch_input_folder, batch_input_paths, batch_output_path
from lnt.store.tables import UNFINISHED, batches, new_id

_FIELDS = [field for field in BatchRecord.model_fields if field not in BatchResult.model_fields]
_LISTING = select(*(batches.c[field] for field in _FIELDS), batches.c.result, batches.c.number)


def add(store: Store, order: BatchOrder, model_file: bytes, rows: IO[bytes] | None, **columns: Any) -> Accepted:
    """Queue a batch as a job of its own. `rows` is the user's file, unless the order names a dataset."""
    folder, (rows_path, model_path) = batch_folder(id := new_id()), batch_input_paths(id)
    with store.database.write() as connection:
        require_room(connection, 1, store.settings.queue_limit)
    cleanup.begin_writing(store, [folder], len(model_file) + (rows.seek(0, 2) if rows else 0))
    store.files.write({model_path: model_file})
    if rows:
        store.files.write_from(rows_path, rows)
    with store.database.write() as connection:
        require_room(connection, 1, store.settings.queue_limit)
        cleanup.keep(connection, [folder])
        columns |= {
            "id": id,
            "job": jobs.add(connection),
            "file_name": order.file_name,
            "spec": order.model_dump_json(),
        }
        connection.execute(insert(batches).values(**columns, status="queued", created_at=Now()))
    return Accepted(id=id, status="queued")


def get(store: Store, id: str) -> BatchRecord:
    with store.database.read() as connection:
        return _record(_read_row(connection, id, _LISTING))


def page(store: Store, limit: int, cursor: str | None) -> Page[BatchRecord]:
    with store.database.read() as connection:
        rows, next_cursor = paging.page(connection, _LISTING, limit=limit, cursor=cursor)
    return Page(items=list(map(_record, rows)), next=next_cursor)


def output_path(store: Store, id: str) -> str:
    """Raises a ConflictError, with the reason, unless the batch has succeeded."""
    with store.database.read() as connection:
        status, attempt = _read_row(connection, id, select(batches.c.status, tables.jobs.c.attempt).join(tables.jobs))
    if status != "succeeded":
        advice = "wait for it to succeed" if status in UNFINISHED else "submit it again"
        raise ConflictError(f"the batch has no predictions, since its status is {status!r}; {advice}")
    return batch_output_path(id, attempt)


def cancel(store: Store, id: str) -> Accepted:
    accepted = jobs.cancel_member(store.database, batches, id)
    cleanup.remove_now(store, [batch_input_folder(id)])
    return accepted


def remove(store: Store, id: str) -> None:
    jobs.remove_member(store, batches, id)


def _read_row(connection: Connection, id: str, query: Select[*tuple[Any, ...]]) -> Row[*tuple[Any, ...]]:
    if (row := connection.execute(query.where(batches.c.id == id)).first()) is None:
        raise NotFoundError(f"no batch {id!r}")
    return row


def _record(row: Row[Any]) -> BatchRecord:
    return BatchRecord(**row._asdict(), **from_json(row.result or "{}"))
