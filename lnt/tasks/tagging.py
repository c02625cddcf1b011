"""One tag for each word of a sentence, judged by F1 over spans."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.data.sentences import Corpus
from lnt.data.splits import Observations
from lnt.evaluation.figures import FigureValues
from lnt.evaluation.predictions import Predictions, PredictorName
from lnt.evaluation.spans import SpanCounts, Tagset
from lnt.tasks.classification import Classification
from lnt.tasks.task import Task


class Tagging(Task):
    """Each word is a row, so the figures of a classification are given too."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus.tags, "F1")
        self._sentences, self._tagset = corpus.sentences, Tagset(corpus.tags)
        self._words = Classification(corpus.schema.classes.names)

    def units(self, data: Observations) -> NDArray[np.int64]:
        return self._sentences

    def figures(self, predictions: Predictions) -> FigureValues:
        f1 = {f"{name}_f1": self._spans(predictions, name).f1 for name in predictions.outputs}
        return self._words.figures(predictions) | f1

    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        spans = self._tagset.figures([self._spans(seed, "model") for seed in seeds])
        return self._words.tables(seeds) | {"spans": spans}

    def _spans(self, predictions: Predictions, name: PredictorName) -> SpanCounts:
        return self._tagset.count(predictions.labels, predictions.outputs[name].predicted, predictions.groups)
