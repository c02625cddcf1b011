"""A project on a service. `lnt.Client.project` gives one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from pydantic import BaseModel

from lnt.client.base_project import BaseProject, T, request
from lnt.client.local_files import LocalFiles
from lnt.client.transport import Transport
from lnt.spec.projects import ProjectRecord, ProjectRun, RunRequest
from lnt.spec.records import Accepted, Page

_ROUTES = {
    "read": "GET",
    "change": "PATCH",
    "set_rules": "PUT rules",
    "check_rules": "POST rules feedback",
    "change_classes": "PATCH classes",
    "append": "POST rows",
    "search": "GET rows",
    "next": "GET next",
    "review": "GET review",
    "curve": "GET curve",
    "label": "PUT labels",
    "labels": "GET labels",
    "import_labels": "POST labels import",
    "undo": "POST labels undo",
    "edits": "GET edits",
    "submit": "POST experiments",
}


class RemoteProject(BaseProject):
    def __init__(
        self,
        record: ProjectRecord,
        labeler: str | None,
        transport: Transport,
        uploading: Callable[[bool], AbstractContextManager[LocalFiles]],
    ) -> None:
        super().__init__(record, labeler)
        self._send, self._uploads = transport.send, uploading

    def _call(self, operation: str, answer: type[T], *request: BaseModel) -> T:
        method, *route = _ROUTES[operation].split()
        fields = request[0].model_dump(mode="json") if request else {}
        sent = fields if method == "GET" else {"body": fields}
        return answer.model_validate_json(self._send(method, "projects", self.id, *route, **sent))

    def _uploading(self, keep: bool) -> AbstractContextManager[LocalFiles]:
        return self._uploads(keep)

    def delete(self) -> None:
        self._send("DELETE", "projects", self.id)

    def submit(self, **settings: Any) -> str:
        """Queue an experiment on the current labels and rules, and return its id. It takes `seeds` and the like."""
        return self._call("submit", Accepted, request(RunRequest, **settings)).id

    def experiments(self) -> Iterator[ProjectRun]:
        """Newest first."""
        cursor = None
        while True:
            answer = self._send("GET", "projects", self.id, "experiments", cursor=cursor)
            page = Page[ProjectRun].model_validate_json(answer)
            yield from page.items
            if not (cursor := page.next):
                return
