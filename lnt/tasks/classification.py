"""One class for each row, predicted with probabilities."""

from collections.abc import Sequence
from typing import Any

from lnt.evaluation.figures import (
    FigureValues,
    agreement,
    calibration,
    calibration_error,
    class_figures,
    entropy,
    share,
)
from lnt.evaluation.predictions import Predictions
from lnt.rules.columns.firings import ABSTAINS
from lnt.spec.metrics import Measure
from lnt.tasks.task import Task


class Classification(Task):
    def __init__(self, classes: Sequence[str], metric: Measure = "accuracy") -> None:
        super().__init__(classes, metric)

    def figures(self, predictions: Predictions) -> FigureValues:
        figures = super().figures(predictions) | {"calibration_error": calibration_error(predictions)}
        for name, output in predictions.outputs.items():
            if name in ("model", "teacher") and output.log_probs is not None:
                figures[f"{name}_entropy"] = entropy(output.log_probs)
        if rules := predictions.outputs.get("rule"):
            figures["rule_coverage"] = share(rules.predicted != ABSTAINS)
            figures["agreement"] = agreement(rules.predicted, predictions.model.predicted)
        return figures

    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        classes, confusion = class_figures(seeds, self.classes)
        return {"classes": classes, "confusion": confusion, "calibration": calibration(seeds)}
