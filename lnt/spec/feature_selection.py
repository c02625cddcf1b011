"""A request to select columns with the help of rules."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from lnt import limits
from lnt.spec.base import ColumnName, Device, Formula, Name, Request
from lnt.spec.common import BaseExperiment
from lnt.spec.data import TableData
from lnt.spec.rules import NamedRule, named, refuse_distillation_forms


class SelectionRule(NamedRule):
    """Says which columns should be selected, or which way the prediction should move with one."""

    formula: Formula = Field(examples=["selected(x1) <-> selected(x2)", "count(selected) <= 6", "increasing(age)"])
    when: Formula | None = Field(None, description="The rows that the rule applies to. By default, all.")

    _is_a_formula = model_validator(mode="before")(refuse_distillation_forms)


class SelectionHyperparameters(Request):
    """Hyperparameters that are left out are derived from the size of the table."""

    selector: Literal["bernoulli", "group", "top_k", "concrete"] = "bernoulli"
    per_row: bool = Field(False, description="Select separately for each row.")
    k: int | None = Field(None, ge=1, le=limits.TOP_K, description="How many columns `top_k` selects.")
    rule_strength: float = Field(1.0, ge=0, le=1_000)
    column_cost: float | None = Field(
        None, gt=0, le=10, description="How much a column must lower the mean loss, in nats."
    )
    epochs: int | None = Field(None, ge=1, le=limits.EPOCHS, description="For the selector, and again the predictor.")
    learning_rate: float = Field(0.01, gt=0)
    hidden_dim: int = Field(32, ge=0, le=limits.HIDDEN_DIM, description="0 makes the networks linear.")
    batch_size: int | None = Field(None, ge=1, le=limits.BATCH_SIZE)
    device: Device = "cpu"

    @model_validator(mode="after")
    def _k_has_a_use(self) -> Self:
        if self.k and self.selector != "top_k":
            raise ValueError("only the selector 'top_k' takes k; for another, add the rule 'count(selected) <= k'")
        return self


class FeatureSelectionExperiment(BaseExperiment):
    kind: Literal["feature_selection"] = "feature_selection"
    data: TableData
    groups: dict[Name, list[ColumnName]] = Field(
        {}, max_length=limits.COLUMNS, description="Named lists of columns, for formulas and the `group` selector."
    )
    rules: Annotated[
        Annotated[list[SelectionRule], Field(max_length=limits.RULES), AfterValidator(named), Tag("<list>")]
        | Annotated[Name, Tag("<name>")],
        Discriminator(lambda value: "<name>" if isinstance(value, str) else "<list>"),
    ] = Field([], description="A list of rules, or the name of a rule set.")
    hyperparameters: SelectionHyperparameters = Field(default_factory=SelectionHyperparameters)
