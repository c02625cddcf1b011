"""The client's methods for starting and opening projects."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lnt.client.local_files import LocalFiles, document_and_folder
from lnt.client.remote_project import RemoteProject
from lnt.client.resources.base import BaseClient, Spec
from lnt.spec.projects import ProjectRecord, ProjectSummary, id_of
from lnt.spec.records import Page


class Projects(BaseClient):
    def create_project(self, spec: Spec, labeler: str | None = None) -> RemoteProject:
        """Start a project. `spec` has `name`, `data`, `rules` and `metric`, and may name files as in `submit`."""
        document, folder = document_and_folder(spec)
        with self._local_files(folder) as local:
            record = ProjectRecord.model_validate_json(self._send("POST", "projects", body=local.resolve(document)))
        return RemoteProject(record, labeler, self._transport, self._project_files)

    def project(self, name: str, labeler: str | None = None) -> RemoteProject:
        """By its id or its name. `labeler` tells apart people who have no token, or share one."""
        record = self._read(ProjectRecord, "projects", id_of(name, list(self.projects())))
        return RemoteProject(record, labeler, self._transport, self._project_files)

    def projects(self) -> Iterator[ProjectSummary]:
        """Newest first."""
        return self._listing(Page[ProjectSummary], "projects", {})

    @contextmanager
    def _project_files(self, keep: bool) -> Iterator[LocalFiles]:
        with self._local_files(Path()) as local:
            yield local
        if not keep:
            self._discard(local)
