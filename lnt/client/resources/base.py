"""What the client's resources share: the connection, uploads, paging and polling."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import BaseModel

from lnt.client.local_files import LocalFiles, open_table
from lnt.client.transport import Transport
from lnt.errors import LntError
from lnt.report.documents import Documents
from lnt.spec.experiment import Experiment
from lnt.spec.reading import log_notices, read_options
from lnt.spec.records import Accepted, DatasetRecord, Page

if TYPE_CHECKING:
    from lnt.report.report import Report

T = TypeVar("T", bound=BaseModel)
Spec = Mapping[str, Any] | Experiment | str | PathLike[str]
Rules = Sequence[Any] | str | PathLike[str]
OnProgress = Callable[[float], object]

UNFINISHED = ("queued", "running")
_LONG_POLL_SECONDS = 20.0
_PROGRESS_SECONDS = 0.5


class UnsuccessfulError(LntError):
    """The experiment or batch that was waited for failed, or was cancelled."""


class BaseClient:
    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 600) -> None:
        self._transport = Transport(url, token, timeout)
        self._send = self._transport.send
        self._long_poll = min(_LONG_POLL_SECONDS, timeout / 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def upload(self, table: Any, idempotency_key: str | None = None, **options: Any) -> DatasetRecord:
        """Store a file, the rows of a SQL query, a Polars or pandas frame, or a mapping of arrays such as images.

        `options` say how to read it, as in `sheet="Loans"`. Its notices are logged, and are in the record too.
        """
        fields = {name: (None, text) for name, text in read_options(options).as_text().items()}
        with open_table(table) as file:
            files = fields | {"file": (Path(file.name).name, file)}
            record = DatasetRecord.model_validate_json(self._send("POST", "datasets", files=files, key=idempotency_key))
        log_notices(record.name, record.notices)
        return record

    def _read(self, model: type[T], *route: str, **query: Any) -> T:
        return model.model_validate_json(self._send("GET", *route, **query))

    def _queue(self, *route: str, body: Any, key: str | None = None) -> str:
        return Accepted.model_validate_json(self._send("POST", *route, body=body, key=key)).id

    def _listing(self, model: type[Page[T]], route: str, query: Mapping[str, Any]) -> Iterator[T]:
        page = self._read(model, route, **query)
        yield from page.items
        while page.next:
            page = self._read(model, route, **query, cursor=page.next)
            yield from page.items

    def _poll_times(self, id: str, timeout: float | None, on_progress: OnProgress | None) -> Iterator[float]:
        """How long each successive poll may wait. Raises a TimeoutError when `timeout` has passed."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            yield max(0, min(_PROGRESS_SECONDS if on_progress else self._long_poll, deadline - time.monotonic()))
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{id} has not ended after {timeout:g} s; it goes on in the service")

    @contextmanager
    def _local_files(self, folder: Path, key: str | None = None) -> Iterator[LocalFiles]:
        """If the request is refused, the tables that were uploaded for it are deleted."""
        local = LocalFiles(lambda table, options: self.upload(table, key, **options.given()).id, folder)
        try:
            yield local
        except LntError:
            self._discard(local)
            raise

    def _discard(self, local: LocalFiles) -> None:
        for dataset in local.uploaded.values():
            with suppress(LntError):
                self._send("DELETE", "datasets", dataset)


def report_of(subject: Documents) -> "Report":
    """The import is deferred, since it is slow and most commands draw nothing."""
    from lnt.report.report import Report

    return Report(subject)
