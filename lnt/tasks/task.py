"""What every task type provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from lnt.data.splits import Observations, Rows
from lnt.evaluation.figures import FigureValues, agreement
from lnt.evaluation.predictions import Outputs, Predictions
from lnt.spec.metrics import Measure


class Task(ABC):
    def __init__(self, classes: Sequence[str], metric: Measure) -> None:
        """`classes` names the codes of the labels. `metric` decides the verdict, rule effects and comparisons."""
        self.classes, self.metric = classes, metric

    def predictions(self, data: Observations, rows: Rows, outputs: Outputs) -> Predictions:
        return Predictions(self.classes, rows, data.labels[rows], data.units[rows], outputs)

    def figures(self, predictions: Predictions) -> FigureValues:
        """The flat figures of one seed."""
        outputs, labels = predictions.outputs, predictions.labels
        return {f"{name}_accuracy": agreement(output.predicted, labels) for name, output in outputs.items()}

    @abstractmethod
    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        """The fields of the metrics document that are pooled over seeds, such as the confusion matrix."""
