"""What every task type provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from lnt.data.splits import Observations, Rows, Trial
from lnt.evaluation.decisions import DecisionRules
from lnt.evaluation.metrics import mean_of, scores
from lnt.evaluation.predictions import Outputs, Predictions
from lnt.evaluation.summary_statistics import FigureValues, agreement
from lnt.spec.metric_info import Metric


class Task(ABC):
    reported_metrics: Sequence[Metric]
    hard_formulas: Sequence[str] = ()
    """The rules between classes that the model's answers obey."""

    def __init__(self, classes: Sequence[str], metric: Metric) -> None:
        """`classes` names the codes of the labels. `metric` decides the verdict, rule effects and comparisons."""
        self.classes, self.metric = classes, metric
        self.predicted_classes = classes
        """The classes that a model can predict."""

    def decision_rules(self, trial: Trial, predict: Callable[[Rows], Outputs]) -> DecisionRules:
        """How the trial's predictors should choose a class. Any that is left out keeps its method's choice."""
        return {}

    def predictions(self, data: Observations, rows: Rows, outputs: Outputs) -> Predictions:
        return Predictions(self.classes, rows, data.answers(rows), data.units[rows], outputs)

    def figures(self, predictions: Predictions) -> FigureValues:
        """The flat figures of one seed."""
        outputs, labels = predictions.outputs, predictions.labels
        figures = {f"{name}_accuracy": agreement(output.predicted, labels) for name, output in outputs.items()}
        for name in outputs:
            if name in ("model", "baseline") and (found := scores(self.metric, predictions, name)).is_defined:
                figures[f"{name}_score"] = mean_of(self.metric, [found])
        return figures

    @abstractmethod
    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        """The fields of the metrics document that are pooled over seeds, such as the confusion matrix."""
