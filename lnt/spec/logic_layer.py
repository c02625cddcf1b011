"""A request to put rules inside a network, for a table or for tagging."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from lnt import limits
from lnt.spec.base import ColumnName, Device, Formula, Name, Request
from lnt.spec.common import BaseExperiment
from lnt.spec.data import TableData, TaggingData, ToyData, source
from lnt.spec.rules import (
    BaseRule,
    ConditionalRule,
    FormulaRule,
    LinearRule,
    NamedRule,
    TermRule,
    Terms,
    form,
    named,
    refuse_distillation_forms,
)

HARD_RHO = 1_000.0
"""The rho that `hard` stands for. It is also the largest, and no network's logits differ by as much."""

_NUMBER = Annotated[float, Field(ge=0, le=HARD_RHO), Tag("<given>")]
_WORD_OR_NUMBER = Discriminator(lambda value: "<word>" if isinstance(value, str) else "<given>")
Rho = Annotated[_NUMBER | Annotated[Literal["auto", "learned"], Tag("<word>")], _WORD_OR_NUMBER]
LayerRho = Annotated[_NUMBER | Annotated[Literal["auto", "learned", "hard"], Tag("<word>")], _WORD_OR_NUMBER]


class LogicRule(FormulaRule):
    """A rule for a user's own network."""

    rho: Rho = "auto"


LogicRules = Annotated[list[LogicRule], Field(max_length=limits.RULES), AfterValidator(named)]


class WordPredicate(Request):
    """True on the words that belong to one of the `terms`, or that match the `pattern` as a whole."""

    terms: Terms | None = None
    pattern: Formula | None = None
    column: ColumnName | None = Field(None, description="Where to look. Defaults to the column of words.")
    match_case: bool = False

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if (self.terms is None) == (self.pattern is None):
            raise ValueError("give either 'terms' or 'pattern'")
        return self


Predicates = Annotated[
    dict[Name, WordPredicate],
    Field(
        max_length=limits.RULES,
        description="For tagging: word lists and patterns, which any of the formulas may read as in `city[t]`.",
        exclude_if=lambda predicates: not predicates,
    ),
]


class FormulaLayerRule(FormulaRule):
    """Where its condition holds, it adds `weight` times `rho` to the logits of its conclusion."""

    rho: LayerRho = Field("auto", description="A number, `auto` to choose it on held-out labels, `learned` or `hard`.")
    predicates: Predicates = Field({})


class TermLayerRule(TermRule):
    """For tagging. It fires on each word of its terms."""

    rho: LayerRho = "auto"


class ConditionalLayerRule(ConditionalRule):
    """Stands for the formula `when -> label in then`."""

    rho: LayerRho = "auto"


class LinearLayerRule(LinearRule):
    """Concludes `positive_class` on one side of its line, and any other class on the other."""

    rho: LayerRho = "auto"


def _form(rule: Any) -> str:
    if form(rule) == "<between classes>":
        return "<formula>"
    has_other_form = isinstance(rule, BaseRule) or (isinstance(rule, dict) and rule.keys() & {"when", "coefficients"})
    return form(rule) if has_other_form or form(rule) == "<terms>" else "<formula>"


def _refuse_guesses(rule: Any) -> Any:
    return rule if form(rule) == "<terms>" else refuse_distillation_forms(rule)


LayerRule = Annotated[
    Annotated[FormulaLayerRule, Tag("<formula>")]
    | Annotated[ConditionalLayerRule, Tag("<conditional>")]
    | Annotated[TermLayerRule, Tag("<terms>")]
    | Annotated[LinearLayerRule, Tag("<linear>")],
    Discriminator(_form),
    # The rules of a saved set have no rho yet.
    BeforeValidator(lambda rule: rule.model_dump() if isinstance(rule, NamedRule) else rule),
    BeforeValidator(_refuse_guesses),
]


def _source(data: Any) -> str:
    return (
        "<conll>" if isinstance(data, TaggingData) or (isinstance(data, dict) and "columns" in data) else source(data)
    )


class LogicHyperparameters(Request):
    """Hyperparameters that are left out are derived from the kind and the amount of data."""

    epochs: int | None = Field(None, ge=1, le=limits.EPOCHS)
    batch_size: int | None = Field(None, ge=1, le=limits.BATCH_SIZE, description="In rows, or in sentences.")
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float | None = Field(None, ge=0)
    hidden_dim: int = Field(64, ge=1, le=limits.HIDDEN_DIM, description="For a tagger, the size of each LSTM.")
    dropout: float = Field(0.3, ge=0, lt=1)
    device: Device = "cpu"


class LogicLayerExperiment(BaseExperiment):
    kind: Literal["logic_layer"] = "logic_layer"
    data: Annotated[
        Annotated[ToyData, Tag("<toy>")]
        | Annotated[TableData, Tag("<table>")]
        | Annotated[TaggingData, Tag("<conll>")],
        Discriminator(_source),
    ] = Field(default_factory=ToyData)
    rules: Annotated[
        Annotated[list[LayerRule], Field(max_length=limits.RULES), AfterValidator(named), Tag("<list>")]
        | Annotated[Name, Tag("<name>")],
        Discriminator(lambda value: "<name>" if isinstance(value, str) else "<list>"),
    ] = Field([], description="A list of rules, or the name of a rule set.")
    hyperparameters: LogicHyperparameters = Field(default_factory=LogicHyperparameters)
    diagnostics: list[Literal["ablation", "shares"]] = Field(
        [], max_length=2, description="`ablation` measures every rule's effect. `shares` trains on fewer labels."
    )
