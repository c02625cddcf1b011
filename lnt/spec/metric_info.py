"""The names of the metrics, and how to show their values. `lnt.evaluation.metrics` computes them."""

from dataclasses import dataclass
from typing import Literal

RequestedMetric = Literal["macro_f1", "accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss"]
Metric = Literal[RequestedMetric, "span_f1"]


@dataclass(frozen=True)
class MetricInfo:
    title: str
    """The name as it is written inside a sentence."""
    is_loss: bool = False
    """A loss is in nats, and lower is better. Any other metric is a fraction of 1, and higher is better."""

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def sign(self) -> int:
        """A score times this is higher for a better model."""
        return -1 if self.is_loss else 1

    @property
    def gain_unit(self) -> str:
        return "nats" if self.is_loss else "points"

    def format(self, score: float | None) -> str | None:
        return None if score is None else f"{score:.3f}" if self.is_loss else f"{score:.1%}"

    def format_gain(self, gain: float | None) -> str | None:
        return None if gain is None else f"{gain:+z.3f}" if self.is_loss else f"{100 * gain:+z.1f}"

    def describe_gain(self, gain: float, low: float, high: float, against: str, verb: str = "changed") -> str:
        """A clause such as "accuracy changed by +1.2 points against no rules (95% interval +0.3 to +2.1)"."""
        change, lowest, highest = map(self.format_gain, (gain, low, high))
        subject = f"the gain in {self.title} is" if self.is_loss else f"{self.title} {verb} by"
        return f"{subject} {change} {self.gain_unit} {against} (95% interval {lowest} to {highest})"


METRIC_INFO: dict[Metric, MetricInfo] = {
    "macro_f1": MetricInfo("macro-F1"),
    "accuracy": MetricInfo("accuracy"),
    "balanced_accuracy": MetricInfo("balanced accuracy"),
    "roc_auc": MetricInfo("ROC AUC"),
    "average_precision": MetricInfo("average precision"),
    "log_loss": MetricInfo("log loss", is_loss=True),
    "span_f1": MetricInfo("F1"),
}


def metric_infos(multi_label: bool) -> dict[Metric, MetricInfo]:
    """With several labels a row, accuracy counts a row only if all its labels are right, and has the name of that."""
    return METRIC_INFO | {"accuracy": MetricInfo("exact match")} if multi_label else METRIC_INFO


Measure = Literal[RequestedMetric, "F1"]


def measure_of(metric: Metric) -> Measure:
    """The metric's name in a verdict or a comparison, where span F1 is called `F1`."""
    return "F1" if metric == "span_f1" else metric
