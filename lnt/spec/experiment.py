"""The union of the requests for all kinds of experiment, told apart by their `kind`."""

from typing import Annotated, Any, TypeAlias

from pydantic import Discriminator, Tag, TypeAdapter

from lnt.errors import InputError
from lnt.spec.data import TableData, TaggingData, ToyData
from lnt.spec.distill import DistillExperiment
from lnt.spec.feature_selection import FeatureSelectionExperiment
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.spec.metric_info import Metric
from lnt.spec.solver_layer import SolverLayerExperiment


def _kind(spec: Any) -> str:
    kind = spec.get("kind", "distill") if isinstance(spec, dict) else getattr(spec, "kind", "distill")
    return f"<{kind}>"


Experiment: TypeAlias = Annotated[
    Annotated[DistillExperiment, Tag("<distill>")]
    | Annotated[FeatureSelectionExperiment, Tag("<feature_selection>")]
    | Annotated[LogicLayerExperiment, Tag("<logic_layer>")]
    | Annotated[SolverLayerExperiment, Tag("<solver_layer>")],
    Discriminator(
        _kind,
        custom_error_type="unknown_kind",
        custom_error_message="kind must be 'distill', 'feature_selection', 'logic_layer' or 'solver_layer'",
    ),
]
EXPERIMENT: TypeAdapter[Experiment] = TypeAdapter(Experiment)


def effective_metric(spec: Experiment) -> Metric:
    """The metric of the verdict. The accuracy of a solver layer is the share of rows that match exactly."""
    if isinstance(spec.data, TaggingData):
        return "span_f1"
    return "accuracy" if isinstance(spec, SolverLayerExperiment) else spec.metric


def require_classifier(spec: Experiment) -> TableData | ToyData:
    """The experiment's data. Raises an InputError unless it predicts one class for each row of a table."""
    if isinstance(spec.data, TaggingData) or not isinstance(spec.data, TableData | ToyData):
        raise InputError("a decision chooses a class for a row of a table, so a tagger or a solver layer takes none")
    return spec.data
