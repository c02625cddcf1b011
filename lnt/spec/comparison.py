"""How two experiments differ."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from lnt.spec.changes import leaves
from lnt.spec.experiment import Experiment
from lnt.spec.metric_info import Measure, Metric
from lnt.spec.metrics import Bounds, Figures, Outcome, Score, Status


class Side(Figures):
    id: str
    name: str | None
    status: Status
    evaluated_on: str | None
    metric: Metric | None
    scores: dict[Metric, Score] | None
    never_predicted: list[str] | None
    intervals: dict[str, Bounds] | None
    validation: Figures | None


class Difference(BaseModel):
    path: str
    first: Any
    second: Any


class RuleChange(BaseModel):
    """Rules are matched by name."""

    name: str
    change: Literal["added", "removed", "changed"]
    fields: list[Difference]


class Paired(BaseModel):
    metric: Metric
    measure: Measure
    gain: float = Field(description="How much better the second model is than the first, on the same rows.")
    low: float = Field(description="The lower end of a 95% interval over rows and seeds.")
    high: float
    rows: int = Field(description="The test or out-of-fold rows of each seed, or its sentences.")
    first_score: float = Field(description="The first model's score on those rows.")
    second_score: float
    seeds: list[tuple[int, int]] = Field(description="Which seed of the first was set against which of the second.")

    @property
    def outcome(self) -> Outcome:
        """Of going from the first to the second."""
        return "helped" if self.low > 0 else "hurt" if self.high < 0 else "inconclusive"

    @property
    def finding(self) -> str:
        clear = {"helped": "The second is better", "hurt": "The first is better"}
        return clear.get(self.outcome, "Neither is clearly better")


class Comparison(BaseModel):
    first: Side
    second: Side
    spec: list[Difference] = Field(description="Everything that differs but the rules.")
    rules: list[RuleChange]
    paired: Paired | None = Field(description="Null unless both have succeeded and share evaluation rows.")
    same_rows: bool = Field(description="False if the figures in `first` and `second` are of different rows.")
    summary: str = Field(description="The interval in a sentence, or why there is none.")


def spec_differences(first: Experiment, second: Experiment) -> list[Difference]:
    return _differences(*(spec.model_dump(mode="json", exclude={"rules"}) for spec in (first, second)))


def rule_changes(first: Sequence[BaseModel], second: Sequence[BaseModel]) -> list[RuleChange]:
    before, after = _by_name(first), _by_name(second)
    return [
        RuleChange(
            name=name,
            change="added" if name not in before else "removed" if name not in after else "changed",
            fields=_differences(*_without_shared_terms(before.get(name, {}), after.get(name, {}))),
        )
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _without_shared_terms(first: dict[str, Any], second: dict[str, Any]) -> list[dict[str, Any]]:
    """Of two lists of hundreds of terms, a reader needs only those that were removed or added."""
    shared = set(first.get("terms", ())) & set(second.get("terms", ()))
    return [
        rule | {"terms": [term for term in rule["terms"] if term not in shared]} if shared else rule
        for rule in (first, second)
    ]


def _by_name(rules: Sequence[BaseModel]) -> dict[str, dict[str, Any]]:
    return {fields.pop("name"): fields for fields in (rule.model_dump(mode="json") for rule in rules)}


def _differences(first: dict[str, Any], second: dict[str, Any]) -> list[Difference]:
    before, after = dict(leaves(first)), dict(leaves(second))
    return [
        Difference(path=path, first=before.get(path), second=after.get(path))
        for path in before | after
        if before.get(path) != after.get(path)
    ]
