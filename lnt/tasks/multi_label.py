"""Any number of classes for each row. Each class is a problem of two outcomes, with a threshold of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.predictions import LogProbs, Output, Predictions, PredictorName
from lnt.evaluation.summary_statistics import calibration, class_figures
from lnt.evaluation.thresholds import ThresholdRule, thresholds_for_metric, with_thresholds
from lnt.spec.decision import Decision
from lnt.spec.metric_info import Metric
from lnt.tasks.classification import Classification

_OBEY_THE_RULES = ("model", "teacher")


class MultiLabel(Classification):
    def __init__(self, classes: Sequence[str], metric: Metric, hard_formulas: Sequence[str] = ()) -> None:
        super().__init__(classes, metric)
        self.hard_formulas = hard_formulas

    @property
    def needs_decision_rules(self) -> bool:
        return True

    def _decision_rule(self, predictor: PredictorName, log_probs: LogProbs) -> ThresholdRule:
        thresholds = thresholds_for_metric(self.metric, np.exp(log_probs[1]))
        formulas = self._formulas(predictor)
        return ThresholdRule(classes=list(self.classes), default_thresholds=thresholds, hard_formulas=formulas)

    def decided(self, predictor: PredictorName, output: Output, decision: Decision) -> Output:
        given = {list(self.classes).index(name): threshold for name, threshold in decision.by_class.items()}
        return with_thresholds(output, given, self._formulas(predictor), self.classes)

    def flagged(self, predictor: PredictorName, output: Output, code: int, thresholds: NDArray[np.float32]) -> Output:
        return with_thresholds(output, {code: thresholds}, self._formulas(predictor), self.classes)

    def _formulas(self, predictor: PredictorName) -> tuple[str, ...]:
        """The baseline has no rules, so it need not obey the hard ones."""
        return tuple(self.hard_formulas) if predictor in _OBEY_THE_RULES else ()

    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        thresholds = np.hstack([seed.model.thresholds for seed in seeds if seed.model.thresholds is not None])
        classes = []
        for code, threshold in enumerate(thresholds.mean(axis=1, dtype=np.float64).round(4).tolist()):
            binary = [seed.of_class(code) for seed in seeds]
            (_, applies), _ = class_figures(binary, binary[0].classes)
            classes.append(applies.model_copy(update={"threshold": threshold}))
        return {"classes": classes, "calibration": calibration(seeds)}
