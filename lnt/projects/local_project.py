"""`lnt.Project`: a project on this machine, with no service."""

import getpass
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from lnt.client.base_project import BaseProject, T, request
from lnt.client.local_files import LocalFiles, document_and_folder, open_table
from lnt.data.loading import table_from_file
from lnt.errors import LntError
from lnt.experiment.result import Result
from lnt.experiment.runner import Watcher, run_experiments, unwatched
from lnt.projects import operations
from lnt.projects.snapshots import snapshot
from lnt.projects.state import State
from lnt.settings import Settings
from lnt.spec.projects import ProjectRequest, ProjectSummary, RunRequest
from lnt.spec.reading import ReadOptions, log_notices
from lnt.store import Store, datasets, project_labels, projects
from lnt.store.dataset_files import table_files
from lnt.store.migrations import migrate
from lnt.store.tables import new_id

Home = str | PathLike[str] | Store | None


class Project(BaseProject):
    """Opens a project by its id or its name.

    It is kept in the folder `home`, which defaults to LNT_HOME, so `lnt serve` shows it too. `labeler` is the name
    under which labels are stored, and defaults to that of the user who is logged in.
    """

    def __init__(self, name: str, home: Home = None, labeler: str | None = None) -> None:
        self._store = _open(home)
        self._operations = operations.Operations(self._store, projects.find(self._store, name), labeler or _user())
        super().__init__(self._operations.read(), None)

    @classmethod
    def create(cls, spec: Any, home: Home = None, labeler: str | None = None) -> Self:
        """`spec` has `name`, `data`, `rules` and `metric`. As in `lnt.run`, it may name files or hold frames."""
        store, (document, folder) = _open(home), document_and_folder(spec)
        with _stored_files(store, folder, keep=True) as files:
            checked = request(ProjectRequest, **files.resolve(document))
            checked.data = checked.data.without_read_options()
            return cls(operations.create(store, checked, labeler or _user()).id, store, labeler)

    @staticmethod
    def all(home: Home = None) -> Iterator[ProjectSummary]:
        """Newest first."""
        store, cursor = _open(home), None
        while True:
            page = projects.page(store, 1_000, cursor)
            yield from page.items
            if not (cursor := page.next):
                return

    def run(self, watch: Watcher = unwatched, **settings: Any) -> Result:
        """Train here on the labels and rules as they stand, as `lnt.run` would. It takes `seeds` and the like."""
        taken = snapshot(self._store, State.load(self._store, self.id), request(RunRequest, **settings))
        (outcome,) = run_experiments([taken.spec], taken.tables, watch)
        if isinstance(outcome, LntError):
            raise outcome
        save = partial(project_labels.save_audited, self._store, self.id, self._operations.caller)
        return replace(
            outcome, save_audited=save, current_class_name=partial(projects.class_name, self._store, self.id)
        )

    def delete(self) -> None:
        self._operations.delete()

    def _call(self, operation: str, answer: type[T], *request: BaseModel) -> T:
        result: T = getattr(self._operations, operation)(*request)
        return result

    @contextmanager
    def _uploading(self, keep: bool) -> Iterator[LocalFiles]:
        with _stored_files(self._store, Path(), keep) as files:
            yield files


def _open(home: Home) -> Store:
    if isinstance(home, Store):
        return home
    store = Store.open(Settings() if home is None else Settings(home=Path(home), database_url=None, storage_url=None))
    weakref.finalize(store, store.database.close)
    migrate(store.database)
    return store


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "local"


@contextmanager
def _stored_files(store: Store, folder: Path, keep: bool) -> Iterator[LocalFiles]:
    def upload(source: Any, options: ReadOptions) -> str:
        with open_table(source) as file:
            id, name = new_id(), Path(file.name).name
            table = table_from_file(file.read(), name, options)
        log_notices(name, table.profile.notices)
        return datasets.add(store, id, name, table.profile, table_files(id, table)).id

    files, is_kept = LocalFiles(upload, folder), False
    try:
        yield files
        is_kept = keep
    finally:
        for id in () if is_kept else files.uploaded.values():
            with suppress(LntError):
                datasets.remove(store, id)
