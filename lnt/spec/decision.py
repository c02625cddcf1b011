"""A user's own way to choose a class from a model's probabilities."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, TypeAdapter, model_validator

from lnt import limits
from lnt.spec.base import ClassName, Request

Cost = Annotated[float, Field(ge=0, le=1e12)]
_FORMS = ("threshold", "min_precision", "min_recall", "costs", "thresholds")


def _cost_form(value: Any) -> str:
    return "<by class>" if isinstance(value, dict) else "<any>"


CostsOfClass = Annotated[
    Annotated[Cost, Tag("<any>")]
    | Annotated[dict[ClassName, Cost], Field(max_length=limits.CLASSES), Tag("<by class>")],
    Discriminator(_cost_form),
]


class Decision(Request):
    """Give one of `threshold`, `min_precision` and `min_recall` with `positive_class`, or `costs`, or `thresholds`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"positive_class": "1", "threshold": 0.3}]})

    positive_class: ClassName | None = Field(
        None, description="The class to flag. A row that is not flagged gets the likeliest of the other classes."
    )
    threshold: float | None = Field(None, ge=0, le=1, description="Flag a row if its probability is at least this.")
    min_precision: float | None = Field(
        None, gt=0, le=1, description="Use the threshold with the best recall at this precision on validation rows."
    )
    min_recall: float | None = Field(
        None, gt=0, le=1, description="Use the highest threshold that has this recall on validation rows."
    )
    costs: dict[ClassName, CostsOfClass] | None = Field(
        None,
        min_length=1,
        max_length=limits.CLASSES,
        description="By true class: the cost of any mistake on it, or the cost of each predicted class. "
        "A mistake that is not listed costs 1. The class with the lowest expected cost is chosen.",
        examples=[{"fraud": 20}, {"fraud": {"honest": 20}, "honest": {"fraud": 1}}],
    )

    thresholds: dict[ClassName, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None,
        min_length=1,
        max_length=limits.CLASSES,
        description="With several labels a row: the thresholds of some classes. The others keep their own.",
        exclude_if=lambda thresholds: thresholds is None,
    )

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = [name for name in _FORMS if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError("give exactly one of threshold, min_precision, min_recall, costs and thresholds")
        if not (self.costs or self.thresholds) and self.positive_class is None:
            raise ValueError(f"{given[0]} needs positive_class, the class to flag")
        if (self.costs or self.thresholds) and self.positive_class is not None:
            raise ValueError(f"{given[0]} name their own classes; leave positive_class out")
        return self

    @property
    def needs_labels(self) -> bool:
        """Whether a threshold must be fitted on labeled rows before the decision can be used."""
        return self.min_precision is not None or self.min_recall is not None

    @property
    def by_class(self) -> dict[str, float]:
        """The thresholds that it sets."""
        return self.thresholds or ({} if self.threshold is None else {str(self.positive_class): self.threshold})


DECISION = TypeAdapter(Decision)
