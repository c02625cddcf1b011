"""Named models. Publishing adds a version, no version ever changes, and a name stands for its latest.

A version has its own copies of an experiment's files, which are written before its row. So a reader that finds the row
can use the model at once, and deleting the experiment does not affect it.
"""

from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import Row, Select, bindparam, delete, func, insert, select

from lnt.errors import InputError, NotFoundError, unknown
from lnt.spec.named_models import ModelRecord, ModelVersion, is_experiment_id
from lnt.store import Store, cleanup
from lnt.store.database import Now, advisory_lock
from lnt.store.tables import model_versions

_SUMMARY = select(*(model_versions.c[field] for field in ModelVersion.model_fields))
_DETAILS = ModelRecord.model_fields.keys() - ModelVersion.model_fields.keys() - {"versions"}


class Version(NamedTuple):
    name: str
    version: int
    seed: int
    files: str
    """The id of the folder with its files. A version that goes back to another shares that one's folder."""

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"


class VersionPaths(NamedTuple):
    model: str
    predictions: str
    run: str


def version_folder(files: str) -> str:
    return f"models/{files}"


def version_paths(files: str) -> VersionPaths:
    return VersionPaths(
        *(f"{version_folder(files)}/{name}" for name in ("model.zip", "predictions.parquet", "run.json"))
    )


class _Queries(NamedTuple):
    """They are built once, since every prediction by name runs one."""

    latest: Select[Any]
    pinned: Select[Any]


def _latest_and_pinned(query: Select[Any]) -> _Queries:
    of_name = query.where(model_versions.c.name == bindparam("name"))
    latest = of_name.order_by(model_versions.c.version.desc()).limit(1)
    return _Queries(latest, of_name.where(model_versions.c.version == bindparam("version")))


_FIND = _latest_and_pinned(select(*(model_versions.c[field] for field in Version._fields)))
_GET = _latest_and_pinned(select(model_versions))


def find(store: Store, reference: str) -> Version:
    """By `name`, `name@latest` or `name@2`. Nothing is cached, so all processes see a new version at once."""
    return Version._make(_read_row(store, reference, _FIND))


def get(store: Store, reference: str) -> ModelRecord:
    row = _read_row(store, reference, _GET)
    return ModelRecord(**row._asdict(), **from_json(row.details), versions=versions(store, row.name))


def _read_row(store: Store, reference: str, queries: _Queries) -> Row[Any]:
    name, pinned, version = reference.partition("@")
    number = int(version) if version.isdecimal() and len(version) < 10 else 0
    query = queries.pinned if pinned and version != "latest" else queries.latest
    with store.database.read() as connection:
        row = connection.execute(query, {"name": name, "version": number}).first()
    if row is None:
        raise _not_found(store, name, version)
    return row


def _not_found(store: Store, name: str, version: str = "") -> NotFoundError:
    known = {latest.name: latest.version for latest in latest_versions(store)}
    if name in known:
        return NotFoundError(f"the model {name!r} has no version {version!r}; its latest is {known[name]}")
    if is_experiment_id(name):
        return NotFoundError(f"no model {name!r}; to use an experiment's id, call /experiments/{name}, or publish it")
    return NotFoundError(unknown("model", name, known))


def versions(store: Store, name: str) -> list[ModelVersion]:
    """Newest first. A name that is not in use has none."""
    return _listed(store, _SUMMARY.where(model_versions.c.name == name).order_by(model_versions.c.version.desc()))


def latest_versions(store: Store) -> list[ModelVersion]:
    """The latest version of each name, in order of name."""
    newest = select(model_versions.c.name, func.max(model_versions.c.version).label("version")).group_by("name").alias()
    same = (newest.c.name == model_versions.c.name) & (newest.c.version == model_versions.c.version)
    return _listed(store, _SUMMARY.join(newest, same).order_by(model_versions.c.name))


def _listed(store: Store, query: Select[Any]) -> list[ModelVersion]:
    with store.database.read() as connection:
        return [ModelVersion(**row._asdict()) for row in connection.execute(query)]


def add(store: Store, record: ModelRecord, files: str, replaced: Version | None) -> bool:
    """Add the version at the database's time. Returns False instead if `replaced` is no longer the latest."""
    columns = record.model_dump(include=ModelVersion.model_fields.keys() - {"published_at"})
    details = record.model_dump_json(include=_DETAILS)
    with store.database.write() as connection:
        advisory_lock(connection, f"model {record.name}")
        latest = connection.execute(_FIND.latest, {"name": record.name}).first()
        if latest != replaced:
            return False
        if record.restores is None:
            cleanup.keep(connection, [version_folder(files)])
        connection.execute(insert(model_versions).values(**columns, published_at=Now(), files=files, details=details))
        return True


def remove(store: Store, name: str) -> None:
    """Delete a name with all its versions."""
    if "@" in name:
        raise InputError("a single version cannot be deleted; publish another, or delete the whole name")
    with store.database.write() as connection:
        advisory_lock(connection, f"model {name}")
        of_name = delete(model_versions).where(model_versions.c.name == name)
        folders = set(map(version_folder, connection.scalars(of_name.returning(model_versions.c.files))))
        cleanup.schedule(connection, folders)
    if not folders:
        raise _not_found(store, name)
    cleanup.remove_now(store, folders)
