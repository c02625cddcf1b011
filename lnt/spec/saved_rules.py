"""The rules that a rule set or a file may hold. They belong to no kind of experiment until one uses them."""

from typing import Annotated, Any

from pydantic import AfterValidator, Discriminator, Field, Tag, TypeAdapter

from lnt import limits
from lnt.spec.base import Formula
from lnt.spec.logic_layer import LayerRho, LayerRule, Predicates
from lnt.spec.rules import FormulaRule, NamedRule, Rule, named


class SavedFormula(FormulaRule):
    """A rule between classes, one of a logic layer or of feature selection, or a constraint of a solver layer."""

    hard: bool = Field(False, description="For a rule between classes.", exclude_if=lambda hard: not hard)
    when: Formula | None = Field(None, description="For feature selection.", exclude_if=lambda when: when is None)
    rho: LayerRho | None = Field(None, description="For a logic layer.", exclude_if=lambda rho: rho is None)
    predicates: Predicates = Field({})


def _form(rule: Any) -> str:
    fields = rule if isinstance(rule, dict) else vars(rule) if isinstance(rule, NamedRule) else ()
    return "<any formula>" if "formula" in fields else "<with rho>" if "rho" in fields else "<plain>"


SavedRule = Annotated[
    Annotated[Rule, Tag("<plain>")]
    | Annotated[SavedFormula, Tag("<any formula>")]
    | Annotated[LayerRule, Tag("<with rho>")],
    Discriminator(_form),
    # A rule without a rho fits two of the branches, which `oneOf` forbids.
    Field(json_schema_extra=lambda schema: schema.update(anyOf=schema.pop("oneOf"))),
]
SavedRules = Annotated[list[SavedRule], Field(max_length=limits.RULES), AfterValidator(named)]
SAVED_RULES: TypeAdapter[list[SavedRule]] = TypeAdapter(SavedRules)
