"""Drawing, labeling and reading stored audits. This runs in a process pool, since it works on many rows' results."""

from collections.abc import Sequence
from functools import lru_cache, partial

from lnt import limits
from lnt.data.table import Table
from lnt.errors import ConflictError, InputError, NotFoundError, located
from lnt.evaluation.audits.sampling import Sample
from lnt.experiment import audit_file, predictions_file
from lnt.experiment.audit import audit_verdict, available_rows, checked_labels, draw_sample, next_round, shown_order
from lnt.experiment.audited_run import AuditedRun, require_auditable
from lnt.spec.audits import AuditLabels, AuditRecord, AuditRequest, AuditRow, AuditSummary
from lnt.spec.experiment import Experiment
from lnt.spec.metrics import Outcome
from lnt.spec.reading import NO_OPTIONS
from lnt.store import Store, audits, experiments, models, project_labels, projects
from lnt.store.files import predictions_path
from lnt_service.stored_models import not_found_if_missing
from lnt_service.uploads import read_table


def create(store: Store, experiment: str, request: AuditRequest, created_by: str | None) -> AuditRecord:
    run, other = _audited_run(store, experiment), None
    if len(audits.of_experiment(store, experiment)) >= limits.AUDITS:
        raise ConflictError(f"an experiment has at most {limits.AUDITS} audits; extend one of them")
    if request.against:
        with located("against", subject="against"):
            if request.against == experiment:
                raise InputError("name another experiment, or leave it out to compare with the baseline")
            try:
                other = _audited_run(store, request.against)
            except NotFoundError as error:
                raise InputError(str(error)) from None
            except ConflictError as error:
                raise ConflictError(f"against: {error}") from None
    if project := projects.of_experiment(store, experiment):
        current_name = partial(projects.class_name, store, project)
        run, other = run.with_class_names(current_name), other and other.with_class_names(current_name)
    sample = draw_sample(run, other, request)
    rows = next_round(sample, run.table, run.hidden_beside(other), [], request.count)
    checks_verdict = other is None and sample.metric == run.metric
    id = audits.add(store, experiment, request.against, checks_verdict, audit_file.to_parquet(sample), rows, created_by)
    return read(store, id)


def _audited_run(store: Store, id: str) -> AuditedRun:
    spec = experiments.get(store, id).spec
    require_auditable(spec)
    with not_found_if_missing("file of predictions"):
        content = store.files.read(predictions_path(id, models.successful_attempt(store, id).number))
    held_out = predictions_file.from_parquet(content) if predictions_file.has_predictions(content) else None
    return AuditedRun.of(spec, _training_table(store, spec), held_out)


def _training_table(store: Store, spec: Experiment) -> Table:
    return read_table(store, require_auditable(spec).dataset, NO_OPTIONS)


def extend(store: Store, id: str, count: int | None) -> AuditRecord:
    audit = audits.get(store, id)
    spec = experiments.get(store, audit.experiment).spec
    table = _training_table(store, spec)
    # The other experiment may have been deleted, so the first round tells which columns may be shown.
    hidden = set(table.profile.columns).difference(*(row.cells for row in audit.rows[:1]))
    added = next_round(_sample(store, audit.experiment, id), table, hidden, audit.rows, count)
    audits.extend(store, id, len(audit.rows), added)
    return read(store, id)


def label(store: Store, id: str, request: AuditLabels, labeled_by: str | None) -> AuditRecord:
    audit = audits.get(store, id)
    sample = _sample(store, audit.experiment, id)
    labels = checked_labels(request.labels, audit.rows, sample.pair)
    # The project goes first, since it may refuse a class that only the other experiment has.
    if project := projects.of_experiment(store, audit.experiment):
        project_labels.save_audited(store, project, labeled_by, labels)
    audits.set_labels(store, id, labels, labeled_by, partial(_outcome, sample))
    return read(store, id)


def _outcome(sample: Sample, rows: Sequence[AuditRow]) -> Outcome | None:
    """None until the first round is finished."""
    has_verdict = all(row.is_answered for row in rows if row.round == 1)
    return audit_verdict(sample, rows, of_two_runs=False).outcome if has_verdict else None


def read(store: Store, id: str) -> AuditRecord:
    audit = audits.get(store, id)
    sample = _sample(store, audit.experiment, id)
    return AuditRecord(
        **vars(audit) | {"rows": shown_order(audit.rows)},
        metric=sample.metric,
        classes=list(sample.pair.classes),
        multi_label=sample.pair.multi_label,
        count=len(audit.rows),
        remaining=sum(not row.is_answered for row in audit.rows),
        available=available_rows(sample, audit.rows),
        verdict=audit_verdict(sample, audit.rows, of_two_runs=audit.against is not None),
    )


def summaries(store: Store, experiment: str) -> list[AuditSummary]:
    experiments.progress(store, experiment)
    return [AuditSummary(**vars(read(store, id))) for id in audits.of_experiment(store, experiment)]


@lru_cache(maxsize=8)
def _sample(store: Store, experiment: str, id: str) -> Sample:
    with not_found_if_missing("audit"):
        return audit_file.from_parquet(store.files.read(audits.sample_path(experiment, id)))
