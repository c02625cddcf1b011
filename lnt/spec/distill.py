"""A request to distil rules into a model."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from lnt import limits
from lnt.spec.base import Device, Request
from lnt.spec.common import BaseExperiment
from lnt.spec.data import Data, TableData, ToyData
from lnt.spec.rules import RulesOrName

FIXED_DEFAULTS = {
    "rule_strength": 1.25,
    "rule_temperature": 2.0,
    "max_distill_weight": 0.65,
    "ramp_up_epochs": 40,
    "epochs": 140,
    "learning_rate": 0.01,
    "weight_decay": 1e-4,
    "hidden_dim": 32,
    "batch_size_labeled": 32,
    "batch_size_unlabeled": 64,
}
_MAY_DIFFER_IN_A_STACK = {
    "fixed": {"rule_strength", "rule_temperature", "max_distill_weight", "ramp_up_epochs"},
    "auto": {"rule_strength", "rule_temperature"},
}


def auto_defaults(has_text: bool, classes: int) -> dict[str, Any]:
    """Those defaults of the automatic teacher that can be known before the data is read."""
    return {
        "ramp_up_epochs": 5,
        "epochs": 20,
        "weight_decay": 0.0,
        "hidden_dim": 0 if has_text else min(max(32, classes), 128),
        "batch_size_labeled": 32,
        "batch_size_unlabeled": 128,
    }


class Hyperparameters(Request):
    """The `auto` teacher chooses any hyperparameter that is left out on the data. `fixed` uses defaults."""

    teacher: Literal["auto", "fixed"] = "auto"
    rule_strength: float | None = Field(None, ge=0, le=1_000)
    rule_temperature: float | None = Field(None, gt=0, le=1e9)
    max_distill_weight: float | None = Field(None, ge=0, le=1)
    ramp_up_epochs: int | None = Field(None, ge=0, le=limits.EPOCHS)
    epochs: int | None = Field(None, ge=1, le=limits.EPOCHS)
    learning_rate: float | None = Field(None, gt=0)
    weight_decay: float | None = Field(None, ge=0)
    hidden_dim: int | None = Field(None, ge=0, le=limits.HIDDEN_DIM, description="0 is a linear student.")
    batch_size_labeled: int | None = Field(None, ge=1, le=limits.BATCH_SIZE)
    batch_size_unlabeled: int | None = Field(None, ge=1, le=limits.BATCH_SIZE)
    device: Device = "cpu"

    @model_validator(mode="after")
    def _fill_fixed_defaults(self) -> Self:
        if self.teacher == "fixed":
            for name, default in FIXED_DEFAULTS.items():
                if getattr(self, name) is None:
                    setattr(self, name, default)
        return self

    @property
    def cohort(self) -> str:
        """Experiments on the same rows can train together if this is the same for them."""
        return self.model_dump_json(exclude=_MAY_DIFFER_IN_A_STACK[self.teacher])


class DistillExperiment(BaseExperiment):
    kind: Literal["distill"] = "distill"
    data: Data = Field(default_factory=ToyData)
    rules: RulesOrName = Field([], description="A list of rules, or the name of a rule set.")
    hyperparameters: Hyperparameters = Field(default_factory=Hyperparameters)
    diagnostics: list[Literal["ablation", "sensitivity"]] = Field(
        [], max_length=2, description="`ablation` measures each rule's effect. `sensitivity` varies and corrupts them."
    )

    @property
    def chooses_encoder(self) -> bool:
        """Whether the text columns, if there are any, get the default encoder."""
        is_open = isinstance(self.data, TableData) and self.data.encoder == "auto"
        return is_open and self.hyperparameters.teacher == "auto"
