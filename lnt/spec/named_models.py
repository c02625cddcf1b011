"""Publishing a model under a name, and the record of that name's versions."""

import re
from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from lnt.spec.base import Name, Request
from lnt.spec.comparison import Comparison
from lnt.spec.decision import Decision
from lnt.spec.metric_info import Metric

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}"
"""A name has only characters that need no quoting in a URL, a header or a command."""


def is_experiment_id(model: str) -> bool:
    """Wherever a model is asked for, 16 hexadecimal digits are an experiment's id, and anything else is a name."""
    return bool(re.fullmatch("[0-9a-f]{16}", model))


VersionNumber = Annotated[int, Field(ge=1, lt=1_000_000_000)]


class Candidate(Request):
    """What would become a name's next version."""

    experiment: Name | None = Field(None, description="The id of an experiment that has succeeded.")
    seed: int | None = Field(None, description="The seed whose model is used. Defaults to the first.")
    version: VersionNumber | None = Field(None, description="An earlier version to go back to, in place of those.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.experiment is None) == (self.version is None):
            raise ValueError("give either 'experiment', or a 'version' to go back to")
        if self.version and self.seed is not None:
            raise ValueError("a version has only one seed; leave 'seed' out")
        return self


class Publication(Candidate):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    note: str | None = Field(None, max_length=1_000, pattern=r"^[^\x00]*$", description="Why, for the history.")
    accept_changes: bool = Field(False, description="Publish even if the columns or the classes change.")
    base_version: int | None = Field(
        None, description="Refuse unless this is still the latest version. 0 stands for a name that is not in use."
    )


class Signature(BaseModel):
    """What a model's callers depend on."""

    columns: dict[str, str] = Field(description="The columns that it reads, with their types.")
    classes: list[str]
    multi_label: bool = Field(False, description="Whether it can give a row several labels.")

    def changes_from(self, old: "Signature") -> list[str]:
        """The order of the columns and of the classes does not count, since callers get both by name."""
        before, after = old.columns, self.columns
        answer = "several labels instead of one" if self.multi_label else "one label instead of several"
        return [
            *[f"it gives a row {answer}"] * (self.multi_label != old.multi_label),
            *(f"it needs the new column {name!r}" for name in after if name not in before),
            *(f"it no longer reads the column {name!r}" for name in before if name not in after),
            *(
                f"it reads the column {name!r} as {type} instead of {before[name]}"
                for name, type in after.items()
                if before.get(name, type) != type
            ),
            *(f"it has the new class {name!r}" for name in self.classes if name not in old.classes),
            *(f"it no longer has the class {name!r}" for name in old.classes if name not in self.classes),
        ]


class Replacement(BaseModel):
    """How a model differs from the version that it replaces."""

    replaces: int | None = Field(description="Null for a name's first version.")
    changes: list[str] = Field([], description="Each difference in the columns, the classes or the labels a row.")
    comparison: Comparison | None = Field(None, description="The replaced version is `first`.")


class ModelVersion(BaseModel):
    name: str
    version: int
    published_at: datetime
    published_by: str | None = Field(description="The name of the token that published it.")
    note: str | None
    restores: int | None = Field(description="The earlier version that this one went back to.")
    experiment: str = Field(description="The id of the experiment that trained it, which may have been deleted since.")
    experiment_name: str | None
    seed: int
    metric: Metric
    model_score: float | None = Field(description="The experiment's score, which is a mean over its seeds.")
    summary: str | None = Field(description="How it compares with the version before, in a sentence.")

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"


class ModelRecord(Replacement, Signature, ModelVersion):
    decision: Decision | None = Field(description="The experiment's decision when it was published.")
    versions: list[ModelVersion] = Field(description="All versions of the name, newest first.")
