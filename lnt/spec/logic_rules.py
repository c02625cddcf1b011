"""A logic-layer rule: a formula, and the strength with which it changes a network's logits."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag

from lnt import limits
from lnt.spec.rules import NamedRule, named

Rho = Annotated[
    Annotated[float, Field(ge=0, le=1_000), Tag("<given>")] | Annotated[Literal["auto", "learned"], Tag("<found>")],
    Discriminator(lambda value: "<found>" if isinstance(value, str) else "<given>"),
]


class LogicRule(NamedRule):
    """Where its condition holds, it adds `weight` times `rho` to the logits of its conclusion."""

    formula: str = Field(
        min_length=1,
        max_length=limits.RULE_LENGTH,
        examples=["forall t: pos[t] in ('NN', 'NNS') -> label[t] in ('B-NP', 'I-NP')", "age < 21 -> label != '>50K'"],
    )
    rho: Rho = Field("auto", description="A number, `auto` to choose it on validation data, or `learned`.")


LogicRules = Annotated[list[LogicRule], Field(max_length=limits.RULES), AfterValidator(named)]
