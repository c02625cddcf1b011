"""Choosing a class from probabilities."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from lnt.evaluation.class_counts import ClassCounts, f1_terms, from_counts
from lnt.evaluation.metrics import METRICS
from lnt.evaluation.predictions import Codes, LogProbs, Output, Outputs, PredictorName
from lnt.spec.metric_info import Metric

_EXPONENTS = np.linspace(0, 1, 11)
_LEAST_SHARE = 1e-4


class DecisionRule(BaseModel):
    """How a model chooses a class from its probabilities. With no field set, it takes the likeliest class."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    class_weights: list[Annotated[float, Field(gt=0, le=1e30)]] | None = None
    """The class with the largest product of probability and weight is chosen."""

    def weighted(self, probabilities: NDArray[Any]) -> NDArray[Any]:
        """`probabilities` has shape (classes, rows), here and in `choose`."""
        return probabilities * np.array(self.class_weights or [1], np.float32)[:, None]

    def choose(self, probabilities: NDArray[Any]) -> Codes:
        return self.weighted(probabilities).argmax(axis=0)

    def output(self, log_probs: LogProbs) -> Output:
        return Output(self.choose(np.exp(log_probs)), log_probs)


DecisionRules = Mapping[PredictorName, DecisionRule]


def rule_for_metric(metric: Metric, log_probs: LogProbs) -> DecisionRule:
    """The class weights that give the best expected metric, if the probabilities of these rows are right.

    It needs no labels. Each class is weighted by its expected share to the power -g, and g is tried from 0 to 1.
    A metric of the probabilities themselves does not depend on the choice of class, so macro-F1 stands in for it.
    """
    probabilities = np.exp(log_probs)
    true = probabilities.sum(axis=1, dtype=np.float64)
    shares = np.maximum(true / true.sum(), _LEAST_SHARE)
    rules = [DecisionRule(), *(DecisionRule(class_weights=(shares**-g).tolist()) for g in _EXPONENTS[1:])]
    rows, right, predicted = np.arange(log_probs.shape[1]), [], []
    for rule in rules:
        chosen = rule.choose(probabilities)
        right.append(np.bincount(chosen, probabilities[chosen, rows], len(true)))
        predicted.append(np.bincount(chosen, minlength=len(true)))
    expected = from_counts(METRICS[metric].terms or f1_terms, ClassCounts(np.array(right), np.array(predicted), true))
    return rules[expected.argmax()]


def with_decisions(outputs: Outputs, rules: DecisionRules) -> Outputs:
    """The outputs, in which each predictor that has a rule chooses its classes by that rule."""
    return {
        name: rules[name].output(output.log_probs) if name in rules and output.log_probs is not None else output
        for name, output in outputs.items()
    }
