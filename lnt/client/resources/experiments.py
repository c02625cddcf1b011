"""The client's methods for experiments."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lnt.client.local_files import document_and_folder
from lnt.client.resources.base import UNFINISHED, BaseClient, OnProgress, Spec, UnsuccessfulError, report_of
from lnt.report.documents import ComparisonDocuments, ExperimentDocuments
from lnt.spec.comparison import Comparison
from lnt.spec.decision import Decision
from lnt.spec.metrics import Metrics
from lnt.spec.plot_data import PlotData
from lnt.spec.reading import with_read_options
from lnt.spec.records import Accepted, ExperimentRecord, ExperimentSummary, History, Page

if TYPE_CHECKING:
    from lnt.report.report import Report


class Experiments(BaseClient):
    def submit(self, spec: Spec, idempotency_key: str | None = None, **options: Any) -> str:
        """Queue an experiment and return its id. As in `lnt.run`, tables may be files or frames, and rules a file."""
        document, folder = document_and_folder(spec)
        with self._local_files(folder, idempotency_key) as local:
            body = local.resolve(with_read_options(document, options))
            return self._queue("experiments", body=body, key=idempotency_key)

    def rerun(self, id: str, changes: Mapping[str, Any] | None = None) -> str:
        """Queue a copy of an experiment with new values at dotted paths, and return the copy's id."""
        with self._local_files(Path()) as local:
            return self._queue("experiments", id, "rerun", body={"changes": local.resolve(changes or {})})

    def wait(self, id: str, timeout: float | None = None, on_progress: OnProgress | None = None) -> Metrics:
        """The metrics once the experiment has succeeded. Raises UnsuccessfulError or TimeoutError otherwise."""
        for seconds in self._poll_times(id, timeout, on_progress):
            metrics = self.metrics(id, wait=seconds)
            if metrics.status not in UNFINISHED:
                break
            if on_progress:
                on_progress(self.experiment(id).progress)
        if metrics.status != "succeeded":
            raise UnsuccessfulError(
                f"experiment {id} " + (f"failed: {metrics.error}" if metrics.error else "was cancelled")
            )
        return metrics

    def metrics(self, id: str, wait: float = 0) -> Metrics:
        """The metrics document, whatever the status."""
        return self._read(Metrics, "experiments", id, "metrics", wait=wait)

    def experiment(self, id: str) -> ExperimentRecord:
        return self._read(ExperimentRecord, "experiments", id)

    def experiments(self, **filters: Any) -> Iterator[ExperimentSummary]:
        """Newest first, fetched as they are needed. It takes the filters and `sort` of `GET /experiments`."""
        return self._listing(Page[ExperimentSummary], "experiments", filters)

    def history(self, id: str) -> History:
        return self._read(History, "experiments", id, "history")

    def set_decision(self, id: str, decision: Mapping[str, Any] | Decision | None) -> Metrics:
        """Change how an experiment's models choose a class, and return its new metrics. None restores the default."""
        method = "DELETE" if decision is None else "PUT"
        return Metrics.model_validate_json(self._send(method, "experiments", id, "decision", body=decision))

    def compare(self, first: str, second: str) -> Comparison:
        return self._read(Comparison, "experiments", first, "compare", second)

    def report(self, id: str) -> "Report":
        """An experiment's plots, to draw or save on this machine."""
        # The metrics come first: once they say that it has ended, the other documents are final.
        metrics, exhibits = self.metrics(id), self._read(PlotData, "experiments", id, "exhibits")
        return report_of(
            ExperimentDocuments(
                spec=self.experiment(id).spec, metrics=metrics, history=self.history(id).epochs, exhibits=exhibits
            )
        )

    def comparison_report(self, first: str, second: str) -> "Report":
        comparison = self.compare(first, second)
        return report_of(
            ComparisonDocuments(
                comparison=comparison, histories=(self.history(first).epochs, self.history(second).epochs)
            )
        )

    def cancel(self, id: str) -> Accepted:
        return Accepted.model_validate_json(self._send("POST", "experiments", id, "cancel"))

    def delete(self, id: str) -> None:
        self._send("DELETE", "experiments", id)
