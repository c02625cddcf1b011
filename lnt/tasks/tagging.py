"""One tag for each word of a sentence, scored by F1 over spans."""

from collections.abc import Sequence
from typing import Any

from lnt.evaluation.predictions import Predictions, PredictorName
from lnt.evaluation.spans import SpanCounts, Tagset
from lnt.evaluation.summary_statistics import FigureValues
from lnt.tasks.classification import Classification
from lnt.tasks.task import Task


class Tagging(Task):
    """Each word is a row, so the figures of a classification are given too."""

    reported_metrics = ("span_f1", *Classification.reported_metrics)

    def __init__(self, tags: Sequence[str], trained_tags: Sequence[str]) -> None:
        """`tags` begins with `trained_tags`, and goes on with any that only the test file has."""
        super().__init__(tags, "span_f1")
        self.predicted_classes = trained_tags
        self._tagset, self._words = Tagset(tags), Classification(trained_tags, "span_f1")

    def figures(self, predictions: Predictions) -> FigureValues:
        f1 = {f"{name}_f1": self._spans(predictions, name).f1 for name in predictions.outputs}
        return self._words.figures(predictions) | f1

    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        spans = self._tagset.figures([self._spans(seed, "model") for seed in seeds])
        return self._words.tables(seeds) | {"spans": spans}

    def _spans(self, predictions: Predictions, name: PredictorName) -> SpanCounts:
        return self._tagset.count(predictions.labels, predictions.outputs[name].predicted, predictions.groups)
