"""Choosing a class from probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from lnt.data.classes import Classes
from lnt.errors import InputError, unknown
from lnt.evaluation.class_counts import ClassCounts, f1_terms, from_counts
from lnt.evaluation.metrics import METRICS
from lnt.evaluation.precision_recall import fit_threshold
from lnt.evaluation.predictions import Codes, LogProbs, Output, Outputs, PredictorName
from lnt.spec.decision import Decision
from lnt.spec.metric_info import Metric

_EXPONENTS = np.linspace(0, 1, 11)
_LEAST_SHARE = 1e-4


class DecisionRule(BaseModel):
    """How a model chooses a class from its probabilities. With no field set, it takes the likeliest class."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    class_weights: list[Annotated[float, Field(gt=0, le=1e30)]] | None = None
    """By default, the class with the largest product of probability and weight is chosen."""
    decision: Decision | None = None
    """The user's threshold or costs, which take the place of the weights."""
    classes: list[str] = []
    """The classes that `decision` refers to, in order."""

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        if self.decision and (self.decision.needs_labels or resolved(self.decision, self.classes) != self.decision):
            raise ValueError("the decision has no threshold, or does not fit the classes")
        return self

    def with_decision(
        self, decision: Decision | None, classes: Sequence[str], labeled: tuple[LogProbs, Codes] | None = None
    ) -> tuple[Self, str | None]:
        """The rule with a user's decision or with none, and a warning if its precision or recall cannot be met.

        A least precision or recall is turned into a threshold on the `labeled` rows' log-probabilities and labels.
        """
        decision, warning = decision and resolved(decision, classes), None
        if decision and decision.needs_labels:
            decision, warning = fitted(decision, labeled, classes.index(str(decision.positive_class)))
        named = list(classes) if decision else []
        return type(self)(class_weights=self.class_weights, decision=decision, classes=named), warning

    def weighted(self, probabilities: NDArray[Any]) -> NDArray[Any]:
        """`probabilities` has shape (classes, rows), here and in `choose`."""
        return probabilities * np.array(self.class_weights or [1], np.float32)[:, None]

    def choose(self, probabilities: NDArray[Any]) -> Codes:
        if self.decision is None:
            return self.weighted(probabilities).argmax(axis=0)
        if self.decision.costs:
            cheapest: Codes = (cost_matrix(self.decision, self.classes).T @ probabilities).argmin(axis=0)
            return cheapest
        code = self.classes.index(str(self.decision.positive_class))
        return flag(probabilities, code, probabilities[code] >= np.float32(self.decision.threshold))

    def output(self, log_probs: LogProbs) -> Output:
        return Output(self.choose(np.exp(log_probs)), log_probs)

    def apply(self, output: Output) -> Output:
        """The output with the classes that this rule chooses, if it has probabilities to choose from."""
        return output if output.log_probs is None else replace(output, predicted=self.choose(np.exp(output.log_probs)))


class Chooser(Protocol):
    """A `DecisionRule`, or its counterpart for several labels a row."""

    def apply(self, output: Output) -> Output: ...


DecisionRules = Mapping[PredictorName, Chooser]


def fitted(decision: Decision, labeled: tuple[LogProbs, Codes] | None, code: int) -> tuple[Decision, str | None]:
    """The threshold that meets a least precision or recall of the class `code`, and a warning if none does."""
    if labeled is None:
        raise InputError("a least precision or recall needs labeled rows to fit a threshold on; give some")
    threshold, warning = fit_threshold(decision, *labeled, code)
    return Decision(positive_class=decision.positive_class, threshold=threshold), warning


def flag(probabilities: NDArray[Any], code: int, is_flagged: NDArray[np.bool_]) -> Codes:
    """The class `code` for the flagged rows, and the likeliest other class for the rest."""
    others = probabilities.copy()
    others[code] = -1
    return np.where(is_flagged, code, others.argmax(axis=0))


def with_decisions(outputs: Outputs, rules: DecisionRules) -> Outputs:
    """The outputs, in which each predictor that has a rule chooses its classes by that rule."""
    return {name: rules[name].apply(output) if name in rules else output for name, output in outputs.items()}


def resolved(decision: Decision, names: Sequence[str], multi_label: bool = False) -> Decision:
    """The decision with its classes spelled as in `names`. Raises an InputError if it does not fit them."""
    classes = Classes(names)

    def spelled(name: str, field: str) -> str:
        if name not in classes:
            raise InputError(f"{field}: {unknown('class', name, names)}", (field,))
        return name if name in names else classes.names[classes.index(name)]

    def respelled(given: Mapping[str, Any], field: str = "costs") -> dict[str, Any]:
        found = {spelled(name, field): respelled(c) if isinstance(c, dict) else c for name, c in given.items()}
        if len(found) < len(given):
            raise InputError(f"{field}: a class is given twice; keep one", (field,))
        return found

    if decision.thresholds and not multi_label:
        raise InputError("thresholds are for several labels a row; give positive_class and threshold", ("thresholds",))
    if decision.costs and multi_label:
        advice = "give thresholds, such as 1 / (1 + n) for a class where a miss costs n false alarms"
        raise InputError(f"costs are for one label a row; {advice}", ("costs",))
    if decision.thresholds:
        return decision.model_copy(update={"thresholds": respelled(decision.thresholds, "thresholds")})
    if not decision.costs:
        return decision.model_copy(update={"positive_class": spelled(str(decision.positive_class), "positive_class")})
    decision = decision.model_copy(update={"costs": respelled(decision.costs)})
    matrix = cost_matrix(decision, names)
    if not (matrix > matrix.diagonal()[:, None]).any():
        raise InputError(
            "costs: no mistake costs more than the right answer, so there is nothing to choose", ("costs",)
        )
    return decision


def cost_matrix(decision: Decision, classes: Sequence[str]) -> NDArray[np.float32]:
    """It has a row for each true class and a column for each predicted class."""
    codes = {name: code for code, name in enumerate(classes)}
    matrix = 1 - np.eye(len(classes), dtype=np.float32)
    for true, costs in (decision.costs or {}).items():
        if isinstance(costs, dict):
            matrix[codes[true], [codes[name] for name in costs]] = list(costs.values())
        else:
            matrix[codes[true]] *= costs
    return matrix


def rule_for_metric(metric: Metric, log_probs: LogProbs) -> DecisionRule:
    """The class weights that give the best expected metric, if the probabilities of these rows are right.

    It needs no labels. Each class is weighted by its expected share to the power -g, and g is tried from 0 to 1.
    A metric of the probabilities themselves does not depend on the choice of class, so macro-F1 stands in for it.
    """
    # With the classes of a row side by side in memory, finding the largest is several times quicker.
    probabilities = np.exp(log_probs, order="F")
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
