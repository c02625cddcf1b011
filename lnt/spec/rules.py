"""Linear and conditional rules as users write them, and the rule sets that ship with lnt."""

import json
from collections import Counter
from functools import cache
from importlib import resources
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Discriminator, Field, Tag, TypeAdapter, model_validator

from lnt import limits
from lnt.spec.base import ClassName, ColumnName, Formula, Name, Request

DEFAULT_CONFIDENCE = 0.9

ClassNames = Annotated[
    Annotated[ClassName, Tag("<one>")] | Annotated[list[ClassName], Field(min_length=1), Tag("<many>")],
    Discriminator(lambda value: "<many>" if isinstance(value, list) else "<one>"),
]


class NamedRule(Request):
    name: Name | None = Field(None, description="Defaults to the rule's position, as in `rule_3`.")
    description: str | None = Field(None, max_length=10_000)
    weight: float = Field(1.0, ge=0, le=1_000)


R = TypeVar("R", bound=NamedRule)


class BaseRule(NamedRule):
    temperature_scale: float = Field(1.0, gt=0, le=1e9)


class LinearRule(BaseRule):
    """`positive_class` gets sigmoid(temperature * (coefficients . x + bias)). The others share the rest."""

    coefficients: Annotated[
        Annotated[list[float], Tag("<in order>")] | Annotated[dict[ColumnName, float], Tag("<by column>")],
        Discriminator(lambda value: "<by column>" if isinstance(value, dict) else "<in order>"),
        Field(min_length=1, description="On raw values: a list in feature order, or a mapping by column."),
    ]
    bias: float = 0.0
    positive_class: ClassName


class ConditionalRule(BaseRule):
    """Where `when` holds, the named classes share `confidence`. Elsewhere it abstains, or follows `else`."""

    model_config = ConfigDict(serialize_by_alias=True)

    when: Formula
    then: ClassNames | None = None
    then_not: ClassNames | None = None
    otherwise: ClassNames | None = Field(None, alias="else")
    confidence: float = Field(DEFAULT_CONFIDENCE, gt=0, le=1)
    soft: bool = Field(False, description="Numeric comparisons fade in with distance from the threshold.")

    @model_validator(mode="before")
    @classmethod
    def _is_no_formula(cls, given: Any) -> Any:
        if isinstance(given, dict) and "formula" in given and "when" not in given:
            raise ValueError(
                "a formula goes only in the rules of an experiment whose kind is 'logic_layer' or "
                "'feature_selection'; here, give 'when' and 'then'"
            )
        return given

    @model_validator(mode="after")
    def _has_one_conclusion(self) -> Self:
        if (self.then is None) == (self.then_not is None):
            raise ValueError("give either 'then' or 'then_not'")
        return self


def form(rule: Any) -> str:
    linear = isinstance(rule, LinearRule) or (
        isinstance(rule, dict) and ("coefficients" in rule or "positive_class" in rule)
    )
    return "<linear>" if linear else "<conditional>"


Rule = Annotated[
    Annotated[LinearRule, Tag("<linear>")] | Annotated[ConditionalRule, Tag("<conditional>")],
    Discriminator(form),
]


def named(rules: list[R]) -> list[R]:
    """The rules with default names filled in. Two rules may not have the same name."""
    rules = [
        rule if rule.name else rule.model_copy(update={"name": f"rule_{position}"})
        for position, rule in enumerate(rules, start=1)
    ]
    for name, count in Counter(rule.name for rule in rules).items():
        if count > 1:
            raise ValueError(f"{count} rules are named {name!r}; give each its own name")
    return rules


Rules = Annotated[list[Rule], Field(max_length=limits.RULES), AfterValidator(named)]
RulesOrName = Annotated[
    Annotated[Rules, Tag("<list>")] | Annotated[Name, Tag("<name>")],
    Discriminator(lambda value: "<name>" if isinstance(value, str) else "<list>"),
]
RULES: TypeAdapter[list[Rule]] = TypeAdapter(Rules)


@cache
def builtin_rule_sets() -> dict[str, list[Rule]]:
    """The five rule sets of the toy task, by name."""
    text = resources.files(__package__).joinpath("toy_rule_sets.json").read_text()
    return {name: RULES.validate_python(rules) for name, rules in json.loads(text).items()}
