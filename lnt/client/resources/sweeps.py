"""The client's methods for sweeps."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lnt.client.local_files import document_and_folder
from lnt.client.resources.base import UNFINISHED, BaseClient, OnProgress, Spec, report_of
from lnt.errors import InputError
from lnt.spec.reading import with_read_options
from lnt.spec.records import Accepted, Page
from lnt.spec.sweeps import SweepRecord, SweepSummary

if TYPE_CHECKING:
    from lnt.report.report import Report


class Sweeps(BaseClient):
    def sweep(
        self,
        spec: Spec,
        grid: Mapping[str, Iterable[Any]] | None = None,
        name: str | None = None,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> str:
        """Queue a sweep and return its id. `spec` is its base, or a whole sweep to whose grid `grid` is added."""
        document, folder = document_and_folder(spec)
        request = document if document.keys() & {"base", "grid"} else {"base": document}
        if not isinstance(spec_grid := request.get("grid", {}), Mapping):
            raise InputError('grid: give a list of values for each path, as in {"data.labeled": [16, 64]}', ("grid",))
        with self._local_files(folder, idempotency_key) as local:
            request["base"] = local.resolve(with_read_options(request.get("base", {}), options))
            request["grid"] = {
                path: local.resolve_each(values, path) for path, values in {**spec_grid, **(grid or {})}.items()
            }
            return self._queue("sweeps", body=request | ({"name": name} if name else {}), key=idempotency_key)

    def wait_for_sweep(
        self, id: str, timeout: float | None = None, on_progress: OnProgress | None = None
    ) -> SweepRecord:
        """The ranked table once every point has ended, however it did."""
        for seconds in self._poll_times(id, timeout, on_progress):
            sweep = self.sweep_results(id, wait=seconds, limit=0)
            if sweep.status not in UNFINISHED:
                break
            if on_progress:
                on_progress(sweep.progress)
        return self.sweep_results(id)

    def sweep_results(self, id: str, wait: float = 0, limit: int | None = None) -> SweepRecord:
        """Progress and the ranked table so far, or only its best `limit` rows."""
        return self._read(SweepRecord, "sweeps", id, wait=wait, limit=limit)

    def sweep_report(self, id: str) -> "Report":
        return report_of(self.sweep_results(id))

    def sweep_csv(self, id: str) -> str:
        return self._send("GET", "sweeps", id, "results.csv").decode()

    def sweeps(self) -> Iterator[SweepSummary]:
        """Newest first."""
        return self._listing(Page[SweepSummary], "sweeps", {})

    def cancel_sweep(self, id: str) -> Accepted:
        return Accepted.model_validate_json(self._send("POST", "sweeps", id, "cancel"))

    def delete_sweep(self, id: str) -> None:
        """Remove a sweep with all its experiments."""
        self._send("DELETE", "sweeps", id)
