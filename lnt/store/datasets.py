"""The database records of uploaded tables. `dataset_files` reads and writes their cells."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Row, Select, delete, insert, select
from sqlalchemy.exc import IntegrityError

from lnt.errors import ConflictError, InputError, NotFoundError
from lnt.spec.data import Column, Profile
from lnt.spec.records import DatasetRecord, DatasetSummary, Page
from lnt.store import Store, cleanup, paging
from lnt.store.database import Now
from lnt.store.files import dataset_path, upload_path
from lnt.store.tables import dataset_uses, datasets, experiments, project_snapshots

HOW_TO_UPLOAD = "upload the file to POST /datasets and give the id that it returns"
_LISTING = select(*(datasets.c[field] for field in DatasetSummary.model_fields), datasets.c.number)


class _ShownProfile(BaseModel):
    """The part of a stored profile that is shown in a dataset's record."""

    columns: dict[str, Column]
    notices: list[str] = []
    used: dict[str, Any] = {}


def add(
    store: Store, id: str, name: str, profile: Profile, contents: Mapping[str, bytes], request_digest: str | None = None
) -> DatasetRecord:
    """Store a table, given its `dataset_files.table_files`. If the same request was stored first, return that one."""
    values = {"id": id, "name": name, "created_at": Now(), "profile": profile.model_dump_json()}
    size = {"rows": profile.rows, "column_count": len(profile.columns)}
    statement = insert(datasets).values(request_digest=request_digest, **values, **size).returning(datasets)
    cleanup.begin_writing(store, contents, sum(map(len, contents.values())))
    store.files.write(contents)
    try:
        with store.database.write() as connection:
            cleanup.keep(connection, contents)
            return _record(connection.execute(statement).one())
    except IntegrityError:
        cleanup.remove_now(store, contents)
        if request_digest and (earlier := find_by_digest(store, request_digest)):
            return earlier
        raise


def find_by_digest(store: Store, request_digest: str) -> DatasetRecord | None:
    with store.database.read() as connection:
        row = connection.execute(select(datasets).where(datasets.c.request_digest == request_digest)).first()
    return _record(row) if row else None


def get(store: Store, id: str) -> DatasetRecord:
    return _record(_read_row(store, id, select(datasets)))


def summary(store: Store, id: str) -> DatasetSummary:
    """Unlike `get`, this does not read the profile, which is many megabytes for a wide table."""
    return DatasetSummary(**_read_row(store, id, _LISTING)._asdict())


def _read_row(store: Store, id: str, query: Select[Any]) -> Row[Any]:
    with store.database.read() as connection:
        row = connection.execute(query.where(datasets.c.id == id)).first()
    if row is None:
        raise NotFoundError(f"no dataset {id!r}")
    return row


def page(store: Store, limit: int, cursor: str | None) -> Page[DatasetSummary]:
    """It leaves out the copies of a project's table that hold the labels which its runs saw."""
    query = _LISTING.where(datasets.c.id.not_in(select(project_snapshots.c.dataset)))
    with store.database.read() as connection:
        rows, next_cursor = paging.page(connection, query, limit=limit, cursor=cursor)
    return Page(items=[DatasetSummary(**row._asdict()) for row in rows], next=next_cursor)


def require(store: Store, references: Mapping[str, str]) -> None:
    """Raise an InputError unless all these datasets exist. `references` maps fields of a request's `data` to ids."""
    _read_column(store, references, datasets.c.id)


def profiles(store: Store, references: Mapping[str, str]) -> dict[str, Profile]:
    """The profiles of these datasets, by id. Raises an InputError if one does not exist."""
    found = _read_column(store, references, datasets.c.profile)
    return {id: Profile.model_validate_json(profile) for id, profile in found.items()}


def _read_column(store: Store, references: Mapping[str, str], column: ColumnElement[str]) -> dict[str, str]:
    if not references:
        return {}
    query = select(datasets.c.id, column).where(datasets.c.id.in_(references.values()))
    with store.database.read() as connection:
        found = dict(connection.execute(query).all())
    for field, id in references.items():
        if id not in found:
            raise InputError(f"data.{field}: no dataset {id!r}; {HOW_TO_UPLOAD}", ("data", field))
    return found


def remove(store: Store, id: str) -> None:
    paths = [dataset_path(id), upload_path(id)]
    try:
        with store.database.write() as connection:
            if not connection.execute(delete(datasets).where(datasets.c.id == id)).rowcount:
                raise NotFoundError(f"no dataset {id!r}")
            cleanup.schedule(connection, paths)
    except IntegrityError:
        advice = f"delete the project, or the experiments at /experiments?dataset={id}, first"
        raise ConflictError(f"a project or experiments use this dataset; {advice}") from None
    cleanup.remove_now(store, paths)


def remove_unused(store: Store, ids: Iterable[str]) -> None:
    for id in ids:
        with suppress(ConflictError, NotFoundError):
            remove(store, id)


@contextmanager
def releasing_snapshots(store: Store, deleted: ColumnElement[bool]) -> Iterator[None]:
    """Delete the experiments that meet the condition in this block. A project's snapshot goes with its last one."""
    uses = experiments.join(dataset_uses).join(project_snapshots, project_snapshots.c.dataset == dataset_uses.c.dataset)
    with store.database.read() as connection:
        snapshots = set(connection.scalars(select(dataset_uses.c.dataset).select_from(uses).where(deleted)))
    yield
    remove_unused(store, snapshots)


def _record(row: Row[Any]) -> DatasetRecord:
    shown = _ShownProfile.model_validate_json(row.profile)
    summary = DatasetSummary(**row._asdict())
    return DatasetRecord(**dict(summary), **shown.used, notices=shown.notices, columns=list(shown.columns.values()))
