"""The result documents that a report is made from: those of an experiment, a comparison or a sweep."""

from typing import TypeAlias

from pydantic import BaseModel

from lnt.spec.comparison import Comparison
from lnt.spec.experiment import Experiment, effective_metric
from lnt.spec.metric_info import MetricInfo, metric_infos
from lnt.spec.metrics import Epoch, Metrics
from lnt.spec.plot_data import PlotData
from lnt.spec.rules import NamedRule
from lnt.spec.sweeps import SweepRecord


class ExperimentDocuments(BaseModel):
    """The documents of one experiment, whatever its status."""

    spec: Experiment
    metrics: Metrics
    history: list[Epoch]
    exhibits: PlotData

    @property
    def evaluation_rows(self) -> str:
        return "test rows" if self.metrics.evaluated_on == "test" else "out-of-fold rows"

    @property
    def rules(self) -> dict[str | None, NamedRule]:
        """The experiment's rules, by name."""
        return {rule.name: rule for rule in getattr(self.spec, "rules", [])}

    @property
    def multi_label(self) -> bool:
        """It is read from the spec, since an experiment that is still training has no figures."""
        return bool(getattr(self.spec.data, "multi_label", False))

    @property
    def metric(self) -> MetricInfo:
        return metric_infos(self.multi_label)[effective_metric(self.spec)]

    @property
    def accuracy(self) -> MetricInfo:
        return metric_infos(self.multi_label)["accuracy"]


class ComparisonDocuments(BaseModel):
    """The comparison of two experiments, and the training history of each."""

    comparison: Comparison
    histories: tuple[list[Epoch], list[Epoch]]


Documents: TypeAlias = ExperimentDocuments | ComparisonDocuments | SweepRecord
