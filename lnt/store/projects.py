"""The records of projects, and which datasets and experiments belong to each. `project_labels` has their labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from lnt.errors import ConflictError, NotFoundError
from lnt.spec.projects import ProjectRun, ProjectSummary, id_of
from lnt.spec.records import ExperimentSummary, Page
from lnt.store import Store, datasets, paging, rule_sets
from lnt.store.database import Now
from lnt.store.project_definition import Definition
from lnt.store.tables import dataset_uses, experiments, new_id, project_datasets, project_snapshots, projects

_LISTING = select(*(projects.c[field] for field in ProjectSummary.model_fields), projects.c.number)
_USES_SNAPSHOT = dataset_uses.c.dataset == project_snapshots.c.dataset


@dataclass(frozen=True)
class StoredProject:
    summary: ProjectSummary
    definition: Definition
    version: int
    """It grows with every change to the definition."""


def add(store: Store, definition: Definition, created_by: str | None) -> str:
    id, values = new_id(), {"name": definition.name, "definition": definition.model_dump_json()}
    with _writing_datasets(store) as connection:
        connection.execute(insert(projects).values(id=id, created_at=Now(), created_by=created_by, version=1, **values))
        _hold_datasets(connection, id, definition)
        rule_sets.add_to_project(connection, id, definition.rules_version, definition.rules, created_by)
    return id


def find(store: Store, name: str) -> str:
    """The id of the project that has this id or name."""
    with store.database.read() as connection:
        return id_of(name, [ProjectSummary(**row._asdict()) for row in connection.execute(_LISTING)])


def get(store: Store, id: str) -> StoredProject:
    with store.database.read() as connection:
        return read(connection, id)


def read(connection: Connection, id: str, lock: bool = False) -> StoredProject:
    """With `lock`, nobody else changes the project or its labels until the transaction ends."""
    query = select(projects).where(projects.c.id == id)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFoundError(f"no project {id!r}")
    return StoredProject(ProjectSummary(**row._asdict()), Definition.model_validate_json(row.definition), row.version)


def class_name(store: Store, id: str, name: str) -> str:
    """The present name of a class that may have been renamed. A name that the project does not know stays as it is."""
    return get(store, id).definition.classes.current(name)


def replace(store: Store, before: StoredProject, definition: Definition, changed_by: str | None) -> bool:
    """Store a new definition, unless the project has changed since `before` was read. Returns whether it did."""
    id, values = before.summary.id, {"name": definition.name, "definition": definition.model_dump_json()}
    unchanged = update(projects).where(projects.c.id == id, projects.c.version == before.version)
    with _writing_datasets(store) as connection:
        if not connection.execute(unchanged.values(version=before.version + 1, **values)).rowcount:
            return False
        connection.execute(delete(project_datasets).where(project_datasets.c.project == id))
        _hold_datasets(connection, id, definition)
        if definition.rules_version != before.definition.rules_version:
            rule_sets.add_to_project(connection, id, definition.rules_version, definition.rules, changed_by)
    return True


@contextmanager
def _writing_datasets(store: Store) -> Iterator[Connection]:
    try:
        with store.database.write() as connection:
            yield connection
    except IntegrityError:
        raise ConflictError("a dataset was deleted while the project was being saved") from None


def _hold_datasets(connection: Connection, id: str, definition: Definition) -> None:
    connection.execute(insert(project_datasets), [{"project": id, "dataset": one} for one in definition.datasets])


def page(store: Store, limit: int, cursor: str | None) -> Page[ProjectSummary]:
    with store.database.read() as connection:
        rows, next_cursor = paging.page(connection, _LISTING, limit=limit, cursor=cursor)
    return Page(items=[ProjectSummary(**row._asdict()) for row in rows], next=next_cursor)


def on_dataset(store: Store, dataset: str) -> list[ProjectSummary]:
    """The projects that use an uploaded table, newest first."""
    query = _LISTING.join(project_datasets).where(project_datasets.c.dataset == dataset)
    with store.database.read() as connection:
        return [ProjectSummary(**row._asdict()) for row in connection.execute(query.order_by(projects.c.number.desc()))]


def remove(store: Store, id: str) -> None:
    """Remove a project with its labels. Its uploads stay, and so do its experiments with the labels that they saw."""
    with store.database.write() as connection:
        read(connection, id, lock=True)
        snapshots = connection.scalars(select(project_snapshots.c.dataset).filter_by(project=id)).all()
        connection.execute(delete(projects).where(projects.c.id == id))
        rule_sets.remove_of_project(connection, id)
    datasets.remove_unused(store, snapshots)


def add_snapshot(store: Store, id: str, dataset: str, labeled: int, evaluation_rows: str) -> None:
    """Record that a dataset is the project's table with its labels at some time. A repeat changes nothing."""
    values = {"project": id, "dataset": dataset, "labeled": labeled, "evaluation_rows": evaluation_rows}
    with _writing_datasets(store) as connection:
        read(connection, id, lock=True)
        connection.execute(delete(project_snapshots).filter_by(dataset=dataset))
        connection.execute(insert(project_snapshots).values(values))


def of_experiment(store: Store, experiment: str) -> str | None:
    """The id of the project on whose labels an experiment trained. The two number their rows alike."""
    query = select(project_snapshots.c.project).join(dataset_uses, _USES_SNAPSHOT)
    with store.database.read() as connection:
        return connection.scalar(query.where(dataset_uses.c.experiment == experiment))


def runs(store: Store, id: str, limit: int, cursor: str | None) -> Page[ProjectRun]:
    """The experiments on the project's labels, newest first. Reruns and sweeps of those count too."""
    summary = (experiments.c[field] for field in (*ExperimentSummary.model_fields, "number"))
    query = select(*summary, project_snapshots.c.labeled, project_snapshots.c.evaluation_rows).select_from(
        experiments.join(dataset_uses).join(project_snapshots, _USES_SNAPSHOT)
    )
    with store.database.read() as connection:
        read(connection, id)
        of_project = query.where(project_snapshots.c.project == id)
        rows, next_cursor = paging.page(connection, of_project, limit=limit, cursor=cursor)
    return Page(items=[ProjectRun(**row._asdict()) for row in rows], next=next_cursor)
