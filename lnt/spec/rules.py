"""Rules as users write them, and the rule sets that ship with lnt."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Discriminator, Field, Tag, TypeAdapter, model_validator

from lnt import limits
from lnt.spec.base import ClassName, ColumnName, Formula, Name, Request

DEFAULT_CONFIDENCE = 0.9
BETWEEN_CLASSES = "a formula between classes, which needs an experiment of the kind 'distill' with data.multi_label"
MISPLACED_FORMULA = (
    "a formula goes in an experiment whose kind is 'logic_layer', 'feature_selection' or 'solver_layer', or relates "
    "classes where data.multi_label is true; name that kind, or here, give 'when' and 'then'"
)

ClassNames = Annotated[
    Annotated[ClassName, Tag("<one>")] | Annotated[list[ClassName], Field(min_length=1), Tag("<many>")],
    Discriminator(lambda value: "<many>" if isinstance(value, list) else "<one>"),
]


class NamedRule(Request):
    name: Name | None = Field(None, description="Defaults to its position, as in `rule_3`, or the next free one.")
    description: str | None = Field(None, max_length=10_000)
    weight: float = Field(1.0, ge=0, le=1_000)

    @model_validator(mode="before")
    @classmethod
    def _is_hard_only_between_classes(cls, given: Any) -> Any:
        if isinstance(given, dict) and "hard" in given and "hard" not in cls.model_fields:
            raise ValueError(f"'hard' is for {BETWEEN_CLASSES}; leave it out, or in a logic layer, set rho to 'hard'")
        return given


R = TypeVar("R", bound=NamedRule)


class FormulaRule(NamedRule):
    formula: Formula = Field(
        examples=["forall t: pos[t] in ('NN', 'NNS') -> label[t] in ('B-NP', 'I-NP')", "age < 21 -> label != '>50K'"],
    )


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

    @model_validator(mode="after")
    def _has_one_conclusion(self) -> Self:
        if (self.then is None) == (self.then_not is None):
            raise ValueError("give either 'then' or 'then_not'")
        return self


def _not_blank(term: str) -> str:
    if not term.strip():
        raise ValueError("a term is blank; remove it")
    return term


Terms = Annotated[list[Annotated[ClassName, AfterValidator(_not_blank)]], Field(min_length=1, max_length=limits.TERMS)]


class TermRule(ConditionalRule):
    """A conditional rule that also needs one of its terms to be in the text, as whole words."""

    when: Formula = Field("true", description="A further condition.")
    terms: Terms
    column: ColumnName | None = Field(None, description="Where to look. Defaults to the table's only text column.")
    match_case: bool = False


class GuessRule(BaseRule):
    """On each row it names the class that a column names, such as the answer of another model."""

    guess: ColumnName
    confidence: Annotated[
        Annotated[float, Field(gt=0, le=1), Tag("<number>")] | Annotated[ColumnName, Tag("<column>")],
        Discriminator(lambda value: "<column>" if isinstance(value, str) else "<number>"),
    ] = Field(DEFAULT_CONFIDENCE, description="A number, or the column that holds each guess's probability.")


class ProbabilityRule(BaseRule):
    """Columns hold another model's probabilities of some classes. The other classes share the rest."""

    probabilities: dict[ClassName, ColumnName] = Field(
        min_length=1, max_length=limits.CLASSES, description="For each class, the column of its probability."
    )


class ClassRule(FormulaRule):
    """With several labels a row, a formula over the names of the classes that says which of them go together."""

    formula: Formula = Field(examples=["fraud -> card", "not (joy and anger)", "count(labels) <= 2"])
    hard: bool = Field(False, description="Whether it must hold in every prediction.")

    @model_validator(mode="before")
    @classmethod
    def _is_not_of_another_kind(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.keys() & {"rho", "predicates", "when"}:
            raise ValueError(MISPLACED_FORMULA)
        return given


_FORMS = {
    "coefficients": "<linear>",
    "guess": "<guess>",
    "probabilities": "<probabilities>",
    "terms": "<terms>",
    "positive_class": "<linear>",
    "formula": "<between classes>",
}


def form(rule: Any) -> str:
    """A rule's form is told by a field that only that form has."""
    fields = rule if isinstance(rule, dict) else vars(rule) if isinstance(rule, NamedRule) else ()
    return next((tag for field, tag in _FORMS.items() if field in fields), "<conditional>")


Rule = Annotated[
    Annotated[LinearRule, Tag("<linear>")]
    | Annotated[ConditionalRule, Tag("<conditional>")]
    | Annotated[TermRule, Tag("<terms>")]
    | Annotated[GuessRule, Tag("<guess>")]
    | Annotated[ProbabilityRule, Tag("<probabilities>")]
    | Annotated[ClassRule, Tag("<between classes>")],
    Discriminator(form),
]


def refuse_distillation_forms(rule: Any) -> Any:
    """For the rules of the other kinds of experiment."""
    if (field := form(rule).strip("<>")) in ("terms", "guess", "probabilities"):
        raise ValueError(f"a rule with {field!r} goes only in an experiment of the kind 'distill'; write a formula")
    return rule


def hard_formulas(rules: Sequence[Rule] | str) -> tuple[str, ...]:
    return tuple(rule.formula for rule in rules if isinstance(rule, ClassRule) and rule.hard and rule.weight)


def guess_columns(rules: Sequence[Rule] | str) -> frozenset[str]:
    """The columns in which rules find the output of another model."""
    guesses = [rule for rule in rules if isinstance(rule, GuessRule)]
    return frozenset([
        *(name for rule in guesses for name in (rule.guess, rule.confidence) if isinstance(name, str)),
        *(name for rule in rules if isinstance(rule, ProbabilityRule) for name in rule.probabilities.values()),
    ])  # fmt: skip


_CLASS_FIELDS = "then", "otherwise", "then_not", "positive_class", "probabilities"


def named_classes(rules: Sequence[Rule] | str) -> list[str]:
    """The classes that the rules name, in order of appearance."""
    names: list[str] = []
    for rule in rules:
        for field in _CLASS_FIELDS:
            value = getattr(rule, field, None) or []
            names += [value] if isinstance(value, str) else value
    return list(dict.fromkeys(names))


def with_defaults(names: Sequence[str | None]) -> list[str]:
    """Replace each missing name by the rule's position, as in `rule_3`, or by the next number that no rule has."""
    taken = set(names)
    defaults = []
    for number, name in enumerate(names, start=1):
        while not name and f"rule_{number}" in taken:
            number += 1
        defaults.append(name or f"rule_{number}")
        taken.add(defaults[-1])
    return defaults


def with_class_names(rules: Sequence[Rule], new_names: Mapping[str, str]) -> list[Rule]:
    """The rules, with these classes renamed."""

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {renamed(name): column for name, column in value.items()}
        return list(map(renamed, value)) if isinstance(value, list) else new_names.get(value, value)

    return [
        rule.model_copy(update={field: renamed(value) for field, value in rule if field in _CLASS_FIELDS and value})
        for rule in rules
    ]


def named(rules: list[R]) -> list[R]:
    """The rules with default names filled in. Two rules may not have the same name."""
    rules = [
        rule if rule.name else rule.model_copy(update={"name": name})
        for rule, name in zip(rules, with_defaults([rule.name for rule in rules]), strict=True)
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
