"""`lnt.Client`, which has a typed method for each route of the service."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self, TypeVar
from warnings import warn

from pydantic import BaseModel
from pydantic_core import from_json

from lnt import limits
from lnt.client.findings import Findings
from lnt.client.local_files import LocalFiles, document_and_folder, open_table
from lnt.client.remote_project import RemoteProject
from lnt.client.row_bodies import row_bodies
from lnt.client.transport import Transport
from lnt.errors import InputError, LntError
from lnt.report.documents import ComparisonDocuments, Documents, ExperimentDocuments
from lnt.spec.audits import AuditLabels, AuditRecord, AuditSummary
from lnt.spec.batches import BatchRecord
from lnt.spec.comparison import Comparison
from lnt.spec.decision import Decision
from lnt.spec.experiment import Experiment
from lnt.spec.explanation import EXPLAINED_AT_ONCE
from lnt.spec.files import read_rules
from lnt.spec.findings import InputWarning, warn_or_refuse
from lnt.spec.metrics import Metrics
from lnt.spec.named_models import ModelRecord, ModelVersion, Replacement, is_experiment_id
from lnt.spec.output_files import replacing
from lnt.spec.plot_data import PlotData
from lnt.spec.prediction import JSON
from lnt.spec.projects import ProjectRecord, ProjectSummary, id_of
from lnt.spec.reading import log_notices, read_options, with_read_options
from lnt.spec.records import Accepted, DatasetRecord, ExperimentRecord, ExperimentSummary, History, Page
from lnt.spec.rule_sets import RuleCheckResult, RuleSetDiff, RuleSetRecord, RuleSetSummary
from lnt.spec.sweeps import SweepRecord, SweepSummary

if TYPE_CHECKING:
    from lnt.report.report import Report

T = TypeVar("T", bound=BaseModel)
Spec = Mapping[str, Any] | Experiment | str | PathLike[str]
Rules = Sequence[Any] | str | PathLike[str]
OnProgress = Callable[[float], object]

_UNFINISHED = ("queued", "running")
_LONG_POLL_SECONDS = 20.0
_PROGRESS_SECONDS = 0.5


class UnsuccessfulError(LntError):
    """The experiment or batch that was waited for failed, or was cancelled."""


class Client:
    """`url` and `token` default to LNT_URL and LNT_TOKEN. `timeout` is for each request, in seconds."""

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
            if metrics.status not in _UNFINISHED:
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

    def audit(self, id: str, count: int = 40, against: str | None = None, **options: Any) -> AuditRecord:
        """Draw rows whose labels will show whether an experiment beats its baseline, or the experiment `against`.

        The options are `metric`, which defaults to the experiment's, and the `seed` of the draw.
        """
        body = {"count": count, "against": against, **options}
        return AuditRecord.model_validate_json(self._send("POST", "experiments", id, "audits", body=body))

    def audit_record(self, id: str) -> AuditRecord:
        return self._read(AuditRecord, "audits", id)

    def audits(self, experiment: str) -> list[AuditSummary]:
        """Newest first."""
        return self._read(Page[AuditSummary], "experiments", experiment, "audits").items

    def label_audit(self, id: str, labels: Mapping[int, Any] | None = None, skip: Iterable[int] = ()) -> AuditRecord:
        """Set the classes of some rows, where None clears one, and skip those that cannot be labeled."""
        answer = self._send("PUT", "audits", id, "labels", body=AuditLabels.of(labels, skip).model_dump())
        return AuditRecord.model_validate_json(answer)

    def extend_audit(self, id: str, count: int | None = None) -> AuditRecord:
        """Draw more rows, by default as many again."""
        return AuditRecord.model_validate_json(self._send("POST", "audits", id, "extend", body={"count": count}))

    def report(self, id: str) -> "Report":
        """An experiment's plots, to draw or save on this machine."""
        # The metrics come first: once they say that it has ended, the other documents are final.
        metrics, exhibits = self.metrics(id), self._read(PlotData, "experiments", id, "exhibits")
        return _report(
            ExperimentDocuments(
                spec=self.experiment(id).spec, metrics=metrics, history=self.history(id).epochs, exhibits=exhibits
            )
        )

    def comparison_report(self, first: str, second: str) -> "Report":
        comparison = self.compare(first, second)
        return _report(
            ComparisonDocuments(
                comparison=comparison, histories=(self.history(first).epochs, self.history(second).epochs)
            )
        )

    def cancel(self, id: str) -> Accepted:
        return Accepted.model_validate_json(self._send("POST", "experiments", id, "cancel"))

    def delete(self, id: str) -> None:
        self._send("DELETE", "experiments", id)

    def predict(
        self,
        id: str,
        rows: Any,
        seed: int | None = None,
        explain: bool = False,
        check: Findings | None = None,
        **options: Any,
    ) -> list[Any]:
        """An answer for each row of a frame, a list, a file, a SQL query, or the dataset that `upload` returned.

        `id` is an experiment's, or the name of a published model. `options` say how to read a file or a dataset.
        What the input checks find is added to `check`, or else raised as Python warnings.
        """
        findings = check or Findings()
        if isinstance(rows, str | PathLike):
            predictions = self._predict_file(id, rows, seed, explain, findings, options)
        else:
            predictions = self._predict_rows(id, rows, seed, explain, findings, options, is_part=bool(check))
        for message in [] if check else findings.warnings:
            warn(message, InputWarning, stacklevel=2)
        return predictions

    def _predict_rows(
        self, id: str, rows: Any, seed: int | None, explain: bool, findings: Findings, options: Any, is_part: bool
    ) -> list[Any]:
        query: dict[str, Any] = {"seed": seed, "explain": explain} | read_options(options).as_text()
        at_once = EXPLAINED_AT_ONCE if explain else limits.PREDICTED_ROWS
        media_type, parts = (
            (JSON, [{"dataset": rows.id}]) if isinstance(rows, DatasetRecord) else row_bodies(rows, at_once)
        )
        if options and not isinstance(rows, DatasetRecord):
            raise InputError("reading options apply to a file or a dataset, and these rows are neither")
        bodies, predictions = list(parts), list[Any]()
        query["counts"] = is_part or len(bodies) > 1 or None
        for body in bodies:
            try:
                content = self._send("POST", *_model_route(id), "predict", body=body, media_type=media_type, **query)
            except InputError as error:
                # The service counts the rows of each request from 0.
                location = (part + len(predictions) if isinstance(part, int) else part for part in error.location)
                raise InputError(str(error), tuple(location)) from None
            answer = from_json(content)
            predictions += answer["predictions"]
            findings.add(answer)
            # If a new version is published meanwhile, the remaining rows still go to the one that answered.
            id = f"{id.partition('@')[0]}@{answer['version']}" if "version" in answer else id
        return predictions

    def _predict_file(
        self, id: str, source: Any, seed: int | None, explain: bool, findings: Findings, options: Any
    ) -> list[Any]:
        from lnt.data.parts import read_parts, source_name

        id, predictions = self.pinned(id), []
        for part in read_parts(source, read_options(options)):
            log_notices(source_name(source), part.table.profile.notices)
            with part.errors_with_lines():
                predictions += self._predict_rows(id, part.to_predict({}), seed, explain, findings, {}, is_part=True)
        return predictions

    def download(self, id: str, path: str | PathLike[str], seed: int | None = None) -> Path:
        """Save an experiment's model, or a published one, where `lnt.load` can open it."""
        with replacing(Path(path)) as file:
            self._transport.download(file, *_model_route(id), "model", seed=seed)
        return Path(path)

    def publish(
        self,
        name: str,
        experiment: str | None = None,
        *,
        seed: int | None = None,
        version: int | None = None,
        note: str | None = None,
        accept_changes: bool = False,
        base_version: int | None = None,
    ) -> ModelRecord:
        """Make an experiment's model, or an earlier `version`, the next version of a name.

        Raises a ConflictError if its columns or classes differ from the latest version's, unless `accept_changes`.
        """
        body = {"experiment": experiment, "seed": seed, "version": version, "note": note}
        conditions = {"accept_changes": accept_changes, "base_version": base_version}
        return ModelRecord.model_validate_json(self._send("PUT", "models", name, body=body | conditions))

    def preview_model(
        self, name: str, experiment: str | None = None, *, seed: int | None = None, version: int | None = None
    ) -> Replacement:
        """What `publish` would change."""
        return self._read(Replacement, "models", name, "preview", experiment=experiment, seed=seed, version=version)

    def model(self, reference: str) -> ModelRecord:
        """A published model, by `name` or `name@version`, with the name's history."""
        return self._read(ModelRecord, "models", reference)

    def pinned(self, model: str) -> str:
        """`name@version` for the version that a name now stands for. An experiment's id comes back as it is."""
        return model if is_experiment_id(model) else self.model(model).reference

    def models(self) -> Iterator[ModelVersion]:
        """The latest version of each name."""
        return self._listing(Page[ModelVersion], "models", {})

    def delete_model(self, name: str) -> None:
        self._send("DELETE", "models", name)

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
            if batch.status not in _UNFINISHED:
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
            if sweep.status not in _UNFINISHED:
                break
            if on_progress:
                on_progress(sweep.progress)
        return self.sweep_results(id)

    def sweep_results(self, id: str, wait: float = 0, limit: int | None = None) -> SweepRecord:
        """Progress and the ranked table so far, or only its best `limit` rows."""
        return self._read(SweepRecord, "sweeps", id, wait=wait, limit=limit)

    def sweep_report(self, id: str) -> "Report":
        return _report(self.sweep_results(id))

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

    def check_rules(self, data: Mapping[str, Any], rules: Rules, **fields: Any) -> RuleCheckResult:
        """Each rule's statistics, without training. The arguments, such as `kind`, are as in a spec."""
        with self._local_files(Path()) as local:
            answer = self._send("POST", "rules", "check", body=local.resolve({"data": data, "rules": rules} | fields))
        self._discard(local)
        return RuleCheckResult.model_validate_json(answer)

    def save_rule_set(
        self, name: str, rules: Rules, description: str | None = None, base_version: int | None = None
    ) -> RuleSetRecord:
        """Save a list of rules, or those in a file, as the next version under a name.

        With `base_version`, nothing is saved if someone has saved a later version than that one.
        """
        draft = {"rules": read_rules(Path(rules)) if isinstance(rules, str | PathLike) else rules}
        answer = self._send(
            "PUT", "rule-sets", name, body=draft | {"description": description, "base_version": base_version}
        )
        return RuleSetRecord.model_validate_json(answer)

    def rule_set(self, reference: str) -> RuleSetRecord:
        """By `name`, or by `name@version`."""
        return self._read(RuleSetRecord, "rule-sets", reference)

    def rule_set_versions(self, name: str) -> list[RuleSetSummary]:
        """Newest first, each with its author and date."""
        return self._read(Page[RuleSetSummary], "rule-sets", name, "versions").items

    def rule_set_diff(self, reference: str, against: str | None = None) -> RuleSetDiff:
        """What changed since the version before, or since `against`: a version's number, or another rule set."""
        return self._read(RuleSetDiff, "rule-sets", reference, "diff", against=against)

    def rule_sets(self) -> Iterator[RuleSetSummary]:
        return self._listing(Page[RuleSetSummary], "rule-sets", {})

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


def _model_route(model: str) -> tuple[str, str]:
    return "experiments" if is_experiment_id(model) else "models", model


def _report(subject: Documents) -> "Report":
    """The import is deferred, since it is slow and most commands draw nothing."""
    from lnt.report.report import Report

    return Report(subject)
