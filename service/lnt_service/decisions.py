"""Changing the decision of a finished experiment. This runs in a process pool, since it reads every row's results."""

from lnt.errors import ConflictError
from lnt.experiment.deciding import rescored
from lnt.experiment.predictions_file import from_parquet, has_predictions
from lnt.spec.decision import Decision
from lnt.spec.experiment import require_classifier
from lnt.spec.metrics import Metrics
from lnt.store import Store, experiments, models
from lnt.store.files import predictions_path
from lnt_service.stored_models import not_found_if_missing


def change_decision(store: Store, id: str, decision: Decision | None) -> str:
    """Store the decision with the metrics that it gives, and return their JSON. None restores the default decision."""
    attempt, spec = models.successful_attempt(store, id), experiments.get(store, id).spec
    require_classifier(spec)
    with not_found_if_missing("file of predictions"):
        content = store.files.read(predictions_path(id, attempt.number))
    if not has_predictions(content):
        raise ConflictError("an earlier lnt ran this experiment and kept no probabilities; rerun it with the decision")
    trained = Metrics.model_validate_json(experiments.metrics_json(store, id)[1])
    metrics = rescored(trained, from_parquet(content), decision)
    experiments.set_decision(store, id, spec.model_copy(update={"decision": decision}), metrics)
    return metrics.model_dump_json()
