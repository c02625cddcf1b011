"""A request to put rules inside a network, for a table or for tagging."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from lnt import limits
from lnt.spec.base import Device, Formula, Name, Request
from lnt.spec.common import BaseExperiment
from lnt.spec.data import TableData, TaggingData, ToyData, source
from lnt.spec.rules import BaseRule, ConditionalRule, LinearRule, NamedRule, form, named, refuse_distillation_forms

Rho = Annotated[
    Annotated[float, Field(ge=0, le=1_000), Tag("<given>")] | Annotated[Literal["auto", "learned"], Tag("<found>")],
    Discriminator(lambda value: "<found>" if isinstance(value, str) else "<given>"),
]


class LogicRule(NamedRule):
    """Where its condition holds, it adds `weight` times `rho` to the logits of its conclusion."""

    formula: Formula = Field(
        examples=["forall t: pos[t] in ('NN', 'NNS') -> label[t] in ('B-NP', 'I-NP')", "age < 21 -> label != '>50K'"],
    )
    rho: Rho = Field("auto", description="A number, `auto` to choose it on validation data, or `learned`.")


LogicRules = Annotated[list[LogicRule], Field(max_length=limits.RULES), AfterValidator(named)]


class ConditionalLayerRule(ConditionalRule):
    """Stands for the formula `when -> label in then`."""

    rho: Rho = "auto"


class LinearLayerRule(LinearRule):
    """Concludes `positive_class` on one side of its line, and any other class on the other."""

    rho: Rho = "auto"


def _form(rule: Any) -> str:
    formula = not rule.keys() & {"when", "coefficients"} if isinstance(rule, dict) else isinstance(rule, LogicRule)
    return "<formula>" if formula else form(rule)


LayerRule = Annotated[
    Annotated[LogicRule, Tag("<formula>")]
    | Annotated[ConditionalLayerRule, Tag("<conditional>")]
    | Annotated[LinearLayerRule, Tag("<linear>")],
    Discriminator(_form),
    # The rules of a saved set have no rho yet.
    BeforeValidator(lambda rule: rule.model_dump() if isinstance(rule, BaseRule) else rule),
    BeforeValidator(refuse_distillation_forms),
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
