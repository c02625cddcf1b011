"""Choosing several labels from probabilities: a threshold for each class, and then the hard rules between classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from lnt import limits
from lnt.errors import InputError
from lnt.evaluation.class_counts import ClassCounts, f1_terms
from lnt.evaluation.decisions import fitted, resolved
from lnt.evaluation.predictions import Codes, LogProbs, Output
from lnt.spec.base import Formula
from lnt.spec.decision import Decision
from lnt.spec.metric_info import Metric

if TYPE_CHECKING:
    from lnt.rules.class_rules import HardRules

SUREST = 1e-7
"""In log-odds, probabilities and thresholds stay this far from 0 and 1."""
TIE_BREAK = 1e-9
"""It moves a margin towards what the threshold alone says, so that labels which obey the hard rules are the best."""
_LOWEST_THRESHOLD = 0.01


class ThresholdRule(BaseModel):
    """How a model chooses its labels."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    classes: list[str]
    default_thresholds: list[Annotated[float, Field(ge=0, le=1)]]
    hard_formulas: tuple[Formula, ...] = Field((), max_length=limits.RULES)
    decision: Decision | None = None
    """The user's thresholds, which take the place of the default ones for their classes."""

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        if len(self.default_thresholds) != len(self.classes):
            raise ValueError("each class needs one threshold")
        if (given := self.decision) and (
            given.needs_labels or resolved(given, self.classes, multi_label=True) != given
        ):
            raise ValueError("the decision has no threshold, or does not fit the classes")
        return self

    @property
    def thresholds(self) -> NDArray[np.float32]:
        given = self.decision.by_class if self.decision else {}
        return np.array(list(map(given.get, self.classes, self.default_thresholds)), np.float32)

    @property
    def hard_rules(self) -> "HardRules":
        return _hard_rules(self.hard_formulas, self.classes)

    def with_decision(
        self, decision: Decision | None, classes: Sequence[str], labeled: tuple[LogProbs, Codes] | None = None
    ) -> tuple[Self, str | None]:
        """As that of `DecisionRule`."""
        decision, warning = decision and resolved(decision, classes, multi_label=True), None
        if decision and decision.needs_labels:
            code = classes.index(str(decision.positive_class))
            if labeled:
                output = self.model_copy(update={"decision": None}).output(labeled[0])
                labeled = deciding_log_probs(output, self.hard_formulas, classes)[:, code], labeled[1][code]
            decision, warning = fitted(decision, labeled, 1)
        return self.model_copy(update={"decision": decision}), warning

    def choose(self, probabilities: NDArray[Any]) -> Codes:
        """From the probability that each class applies to 0 or 1, both in shape (classes, rows)."""
        return choose_labels(probabilities, self.thresholds[:, None], self.hard_formulas, self.classes)

    def output(self, log_probs: LogProbs) -> Output:
        thresholds = np.broadcast_to(self.thresholds[:, None], log_probs.shape[1:])
        return Output(self.choose(np.exp(log_probs[1])), log_probs, thresholds=thresholds)

    def apply(self, output: Output) -> Output:
        return output if output.log_probs is None else self.output(output.log_probs)


def choose_labels(
    probabilities: NDArray[Any], thresholds: NDArray[Any], formulas: Sequence[str], classes: Sequence[str]
) -> Codes:
    """The classes that reach their thresholds, in shape (classes, rows).

    Where those break a hard formula, it takes the set that obeys all and goes least against the thresholds in log-odds.
    """
    labels = (probabilities >= thresholds).astype(np.int64)
    if formulas and not (obeys := (rules := _hard_rules(formulas, classes)).hold(labels)).all():
        labels[:, ~obeys] = rules.best(_margins(probabilities, thresholds)[:, ~obeys])
    return labels


def deciding_log_probs(output: Output, formulas: Sequence[str], classes: Sequence[str]) -> LogProbs:
    """Log-probabilities of shape (2, classes, rows), such that a class is given where these reach its threshold.

    They are the class's own, less what the hard rules make the other classes lose if it is given. A threshold that
    was fitted on its own probabilities would miss its goal wherever a hard rule overrules it.
    """
    assert output.log_probs is not None
    assert output.thresholds is not None
    if not formulas:
        return output.log_probs
    probabilities = np.exp(output.log_probs[1])
    margins = _margins(probabilities, output.thresholds)
    odds = log_odds(probabilities) + _hard_rules(formulas, classes).best.gains(margins) - margins
    return -np.logaddexp(0, [odds, -odds]).astype(np.float32)


def _margins(probabilities: NDArray[Any], thresholds: NDArray[Any]) -> NDArray[np.float64]:
    margins = log_odds(probabilities) - log_odds(thresholds)
    return margins + np.where(probabilities >= thresholds, TIE_BREAK, -TIE_BREAK)


def _hard_rules(formulas: Sequence[str], classes: Sequence[str]) -> "HardRules":
    # Every model imports this file, and only one with hard rules needs the code that counts.
    from lnt.rules.class_rules import hard_rules

    return hard_rules(tuple(formulas), tuple(classes))


def log_odds(probabilities: NDArray[Any]) -> NDArray[np.float64]:
    bounded = probabilities.astype(np.float64).clip(SUREST, 1 - SUREST)
    return np.log(bounded / (1 - bounded))


def with_thresholds(output: Output, given: dict[int, Any], formulas: Sequence[str], classes: Sequence[str]) -> Output:
    """The output with other thresholds for some classes: a number, or one for each row."""
    if output.log_probs is None or output.thresholds is None:
        raise InputError("these predictions have no thresholds to change")
    thresholds = output.thresholds.copy()
    for code, threshold in given.items():
        thresholds[code] = threshold
    predicted = choose_labels(np.exp(output.log_probs[1]), thresholds, formulas, classes)
    return replace(output, predicted=predicted, thresholds=thresholds)


def thresholds_for_metric(metric: Metric, probabilities: NDArray[Any]) -> list[float]:
    """For each class, the threshold with the best expected metric, if the probabilities of these rows are right.

    It needs no labels. A metric of the probabilities themselves does not depend on it, so F1 stands in for that.
    """
    if metric == "accuracy":
        return [0.5] * len(probabilities)
    if metric == "balanced_accuracy":
        return probabilities.mean(axis=1).round(4).tolist()
    found = np.sort(probabilities, axis=1)[:, ::-1].cumsum(axis=1, dtype=np.float64)
    expected, _ = f1_terms(ClassCounts(found, np.arange(1.0, found.shape[1] + 1), found[:, -1:]))
    # The best threshold for F1 is half of the best F1 (Lipton, Elkan and Naryanaswamy 2014).
    return np.maximum(expected.max(axis=1) / 2, _LOWEST_THRESHOLD).round(4).tolist()
