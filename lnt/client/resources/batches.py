"""The client's methods for the jobs that predict for a whole file."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from os import PathLike
from pathlib import Path
from typing import IO, Any

from lnt.client.local_files import open_table
from lnt.client.resources.base import UNFINISHED, BaseClient, OnProgress, UnsuccessfulError
from lnt.spec.batches import BatchRecord
from lnt.spec.findings import warn_or_refuse
from lnt.spec.output_files import replacing
from lnt.spec.reading import read_options
from lnt.spec.records import Accepted, DatasetRecord, Page


class Batches(BaseClient):
    def submit_batch(
        self,
        model: str,
        table: Any,
        seed: int | None = None,
        explain: bool = False,
        keep: Sequence[str] = (),
        **options: Any,
    ) -> str:
        """Queue a job that predicts for a file, a query, a frame or a dataset, and return the job's id.

        `model` is a name or an experiment's id. `keep` names columns to copy beside the answers.
        """
        given = {"model": model, "seed": seed, "explain": explain} | read_options(options).as_text()
        fields: list[tuple[str, Any]] = [
            (name, (None, str(value))) for name, value in given.items() if value is not None
        ]
        fields += [("keep", (None, name)) for name in ([keep] if isinstance(keep, str) else keep)]
        with ExitStack() as files:
            if isinstance(table, DatasetRecord):
                fields.append(("dataset", (None, table.id)))
            else:
                file = files.enter_context(open_table(table))
                fields.append(("file", (Path(file.name).name, file)))
            return Accepted.model_validate_json(self._send("POST", "batches", files=fields)).id

    def batch(self, id: str, wait: float = 0) -> BatchRecord:
        return self._read(BatchRecord, "batches", id, wait=wait)

    def batches(self) -> Iterator[BatchRecord]:
        """Newest first."""
        return self._listing(Page[BatchRecord], "batches", {})

    def wait_for_batch(
        self, id: str, timeout: float | None = None, on_progress: OnProgress | None = None
    ) -> BatchRecord:
        """The job's record once it has succeeded. Raises UnsuccessfulError or TimeoutError otherwise."""
        for seconds in self._poll_times(id, timeout, on_progress):
            batch = self.batch(id, wait=seconds)
            if batch.status not in UNFINISHED:
                break
            if on_progress:
                on_progress(batch.progress)
        if batch.status != "succeeded":
            raise UnsuccessfulError(f"batch {id} " + (f"failed: {batch.error}" if batch.error else "was cancelled"))
        return batch

    def download_batch(self, id: str, path: str | PathLike[str] | IO[bytes], allow_broken: bool = False) -> None:
        """Save the job's predictions as CSV, to a path or to an open file.

        A column that is plainly unlike that of training raises an InputError, unless `allow_broken` is set.
        """
        batch = self.batch(id)
        warn_or_refuse(batch.warnings, batch.broken_columns, allow_broken)
        with replacing(Path(path)) if isinstance(path, str | PathLike) else nullcontext(path) as file:
            self._transport.download(file, "batches", id, "predictions.csv")

    def cancel_batch(self, id: str) -> Accepted:
        return Accepted.model_validate_json(self._send("POST", "batches", id, "cancel"))

    def delete_batch(self, id: str) -> None:
        self._send("DELETE", "batches", id)
