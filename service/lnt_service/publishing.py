"""Publishing a model under a name. This runs in a process pool, since it loads the model and compares two runs."""

from dataclasses import dataclass
from datetime import UTC, datetime

from lnt.errors import ConflictError, InputError, NotFoundError
from lnt.models.archive import Archive
from lnt.models.loading import model_from
from lnt.models.multi_label import MultiLabelModel
from lnt.spec.named_models import Candidate, ModelRecord, Publication, Replacement, Signature, is_experiment_id
from lnt.spec.solver_layer import SolverLayerExperiment
from lnt.store import Store, cleanup, datasets, named_models
from lnt.store.model_files import store_encoders_apart
from lnt.store.named_models import Version, version_folder, version_paths
from lnt.store.tables import new_id
from lnt_service.comparison import compare_runs
from lnt_service.runs import PublishedRun, Run, experiment_run, published_run
from lnt_service.stored_models import find_model, not_found_if_missing, with_scores

_MOST_CHANGES_SHOWN = 10


@dataclass(frozen=True)
class _Model:
    """A model that is about to be published."""

    run: Run
    seed: int
    signature: Signature
    source: Archive | Version
    """An experiment's model, or the earlier version to go back to."""


def preview(store: Store, name: str, candidate: Candidate) -> Replacement:
    return _replacement(store, _find(store, name, candidate), _latest(store, name))


def publish(store: Store, name: str, request: Publication, published_by: str | None) -> ModelRecord:
    """If someone else publishes meanwhile, the model is checked against their version and follows it."""
    if is_experiment_id(name):
        raise InputError(f"{name!r} has the form of an experiment's id; choose a name such as 'loans'")
    while True:
        latest = _latest(store, name)
        model = _find(store, name, request)
        replacement = _replacement(store, model, latest)
        _require_consent(name, request, replacement)
        record = _record(name, model, request, replacement, published_by)
        files = model.source.files if isinstance(model.source, Version) else _copy_files(store, model)
        if named_models.add(store, record, files, latest):
            return named_models.get(store, record.reference)
        if not isinstance(model.source, Version):
            cleanup.remove_now(store, [version_folder(files)])


def _latest(store: Store, name: str) -> Version | None:
    try:
        return named_models.find(store, name)
    except NotFoundError:
        return None


def _find(store: Store, name: str, candidate: Candidate) -> _Model:
    if candidate.experiment is None:
        reference = f"{name}@{candidate.version}"
        version = named_models.find(store, reference)
        return _Model(published_run(store, version), version.seed, named_models.get(store, reference), version)
    # The run is read before and after the model, so that its scores are those of the model's decision.
    while True:
        run = experiment_run(store, candidate.experiment)
        stored = find_model(store, candidate.experiment, candidate.seed)
        if run == experiment_run(store, candidate.experiment):
            break
    _, archive = stored.read()
    return _Model(run, stored.seed, _signature(archive, run), with_scores(archive, run.metrics))


def _signature(archive: Archive, run: Run) -> Signature:
    model = model_from(archive)
    columns: dict[str, str] = dict(model.columns)
    if isinstance(run.spec, SolverLayerExperiment):
        columns = {name: f"an array for {domain}" for name, domain in run.spec.theory.inputs.items()}
    return Signature(
        columns=columns, classes=getattr(model, "classes", []), multi_label=isinstance(model, MultiLabelModel)
    )


def _replacement(store: Store, model: _Model, latest: Version | None) -> Replacement:
    if latest is None:
        return Replacement(replaces=None)
    return Replacement(
        replaces=latest.version,
        changes=model.signature.changes_from(named_models.get(store, latest.reference)),
        comparison=compare_runs(store.files, published_run(store, latest), model.run),
    )


def _require_consent(name: str, request: Publication, replacement: Replacement) -> None:
    latest, changes = replacement.replaces or 0, replacement.changes
    if request.base_version not in (None, latest):
        raise ConflictError(f"the latest version of {name!r} is {latest}, not {request.base_version}; look at it first")
    if changes and not request.accept_changes:
        more = [f"{len(changes) - _MOST_CHANGES_SHOWN:,} more changes"] * (len(changes) > _MOST_CHANGES_SHOWN)
        listed = "; ".join(changes[:_MOST_CHANGES_SHOWN] + more)
        raise ConflictError(
            f"this model could break the callers of {name}@{latest}: {listed}. "
            "To publish it all the same, set accept_changes (--accept-changes)"
        )


def _copy_files(store: Store, model: _Model) -> str:
    """Copy the model with its present decision, its predictions and its documents. Returns the new folder's id."""
    assert isinstance(model.source, Archive)
    assert model.run.predictions
    paths = version_paths(files := new_id())
    with not_found_if_missing("file of predictions"):
        predictions = store.files.read(model.run.predictions)
    run = PublishedRun(**dict(model.run), profiles=datasets.profiles(store, model.run.spec.data.references))
    cleanup.begin_writing(store, [version_folder(files)], len(model.source.to_bytes()) + len(predictions))
    content = store_encoders_apart(store.files, model.source, paths.model)
    store.files.write({paths.model: content, paths.predictions: predictions, paths.run: run.model_dump_json().encode()})
    return files


def _record(
    name: str, model: _Model, request: Publication, replacement: Replacement, published_by: str | None
) -> ModelRecord:
    run = model.run
    return ModelRecord(
        **dict(replacement),
        name=name,
        version=(replacement.replaces or 0) + 1,
        published_at=datetime.now(UTC),
        published_by=published_by,
        note=request.note,
        restores=request.version,
        experiment=run.id,
        experiment_name=run.spec.name,
        seed=model.seed,
        metric=run.metric,
        model_score=run.metrics.model_score,
        summary=replacement.comparison and replacement.comparison.summary,
        columns=model.signature.columns,
        classes=model.signature.classes,
        multi_label=model.signature.multi_label,
        decision=run.metrics.decision,
        versions=[],
    )
