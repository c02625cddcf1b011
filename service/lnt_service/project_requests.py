"""What the service adds to a project's operations: reading uploads with other options, and writing CSV."""

from lnt.projects import operations
from lnt.projects.operations import Operations
from lnt.report.labels_csv import labels_csv
from lnt.spec.projects import ProjectChanges, ProjectRecord, ProjectRequest
from lnt.store import Store
from lnt_service.uploads import apply_read_options


def create(store: Store, request: ProjectRequest, caller: str | None) -> ProjectRecord:
    return operations.create(store, apply_read_options(store, request), caller)


def change(project: Operations, changes: ProjectChanges) -> ProjectRecord:
    return project.change(apply_read_options(project.store, changes))


def export(project: Operations) -> str:
    return labels_csv(project.labels().labels)
