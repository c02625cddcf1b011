"""An experiment's spec and results, read from the experiment itself or from the copy that a published model keeps."""

from pydantic import BaseModel, Field

from lnt.spec.data import SENTENCE, Profile, TableData, TaggingData
from lnt.spec.experiment import Experiment
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import Metrics
from lnt.store import Store, datasets, experiments
from lnt.store.files import predictions_path
from lnt.store.named_models import Version, version_paths
from lnt_service.stored_models import StoredModel, not_found_if_missing


class Run(BaseModel):
    id: str
    spec: Experiment
    metric: Metric
    metrics: Metrics
    predictions: str | None = Field(None, exclude=True)
    """The path of its file of predictions, if it has succeeded."""


class PublishedRun(Run):
    profiles: dict[str, Profile]
    """Those of its datasets, by id. Rules need them to run on new rows, and the datasets may have been deleted."""


def experiment_run(store: Store, id: str) -> Run:
    # The metrics come first: once they say that it has succeeded, the number of attempts is final.
    metrics = Metrics.model_validate_json(experiments.metrics_json(store, id)[1])
    record = experiments.get(store, id)
    predictions = predictions_path(id, record.attempts) if metrics.status == "succeeded" else None
    return Run(id=id, spec=record.spec, metric=record.metric, metrics=metrics, predictions=predictions)


def published_run(store: Store, version: Version) -> PublishedRun:
    paths = version_paths(version.files)
    with not_found_if_missing("model"):
        run = PublishedRun.model_validate_json(store.files.read(paths.run))
    return run.model_copy(update={"predictions": paths.predictions})


def training_record(store: Store, origin: str | Version) -> tuple[Experiment, dict[str, Profile]]:
    """The spec of an experiment or of a published version, and the profiles of its datasets."""
    if isinstance(origin, Version):
        run = published_run(store, origin)
        return run.spec, run.profiles
    spec = experiments.get(store, origin).spec
    return spec, datasets.profiles(store, spec.data.references)


def identifying_columns(store: Store, model: StoredModel) -> list[str]:
    """Those of the training table, since a few new rows may not show which column identifies them."""
    spec, profiles = training_record(store, model.origin)
    if isinstance(spec.data, TaggingData):
        return [SENTENCE, spec.data.columns[0]]
    identifier = profiles[spec.data.dataset].identifier if isinstance(spec.data, TableData) else None
    return [identifier] if identifier else []
