"""One class for each row, predicted with probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Rows, Trial
from lnt.evaluation.decisions import Chooser, DecisionRule, DecisionRules, flag, rule_for_metric
from lnt.evaluation.predictions import LogProbs, Output, Outputs, Predictions, PredictorName, compared
from lnt.evaluation.summary_statistics import (
    FigureValues,
    agreement,
    calibration,
    calibration_error,
    class_figures,
    entropy,
    share,
)
from lnt.spec.decision import Decision
from lnt.spec.metric_info import RequestedMetric
from lnt.tasks.task import Task

_FEW_UNLABELED, _MOST_ROWS = 200, 5_000


def capped(rows: Rows) -> Rows:
    """A sample of the rows, if there are many. Runs with different labels on one table get nearly the same sample."""
    if len(rows) <= _MOST_ROWS:
        return rows
    keys = np.random.default_rng(0).random(rows.max() + 1)[rows]
    return np.sort(rows[np.argpartition(keys, _MOST_ROWS)[:_MOST_ROWS]])


class Classification(Task):
    reported_metrics = get_args(RequestedMetric)

    @property
    def needs_decision_rules(self) -> bool:
        """The likeliest class gives the best accuracy."""
        return self.metric != "accuracy"

    def decision_rules(self, trial: Trial, predict: Callable[[Rows], Outputs]) -> DecisionRules:
        """The rules that suit the metric. They are fitted on the trial's unlabeled rows, and use no label."""
        if not self.needs_decision_rules:
            return {}
        rows = trial.unlabeled
        if len(rows) < _FEW_UNLABELED:
            rows = np.concatenate([rows, trial.validation, trial.labeled])
        log_probs = {name: output.log_probs for name, output in predict(capped(rows)).items()}
        return {name: self._decision_rule(name, found) for name, found in log_probs.items() if found is not None}

    def _decision_rule(self, predictor: PredictorName, log_probs: LogProbs) -> Chooser:
        return rule_for_metric(self.metric, log_probs)

    def decided(self, predictor: PredictorName, output: Output, decision: Decision) -> Output:
        """The output under a user's decision that needs no labels."""
        return DecisionRule(decision=decision, classes=list(self.classes)).apply(output)

    def flagged(self, predictor: PredictorName, output: Output, code: int, thresholds: NDArray[np.float32]) -> Output:
        """The output that gives a class to the rows whose probability of it reaches their own threshold."""
        assert output.log_probs is not None
        probabilities = np.exp(output.log_probs)
        return replace(output, predicted=flag(probabilities, code, probabilities[code] >= thresholds))

    def figures(self, predictions: Predictions) -> FigureValues:
        figures = super().figures(predictions) | {"calibration_error": calibration_error(predictions)}
        for name, output in predictions.outputs.items():
            if name in ("model", "teacher") and output.log_probs is not None:
                figures[f"{name}_entropy"] = entropy(output.log_probs)
        if rules := predictions.outputs.get("rule"):
            figures["rule_coverage"] = share(compared(rules.predicted, predictions.labels)[0])
            figures["agreement"] = agreement(rules.predicted, predictions.model.predicted)
        return figures

    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        classes, confusion = class_figures(seeds, self.classes)
        return {"classes": classes, "confusion": confusion, "calibration": calibration(seeds)}
