"""Asking a trained model about new rows, and its answers."""

from typing import Any, NotRequired, Self

from pydantic import BaseModel, Field, InstanceOf, model_validator
from typing_extensions import TypedDict

from lnt import limits
from lnt.spec.base import Request
from lnt.spec.data import Reference
from lnt.spec.explanation import Explanation

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
"""The media types in which rows may be sent."""


class PredictionRequest(Request):
    # A plain `dict` would have every row copied.
    rows: list[InstanceOf[dict[str, Any]]] | None = Field(
        None, max_length=limits.PREDICTED_ROWS, description="A null, or a key that a row lacks, is a missing cell."
    )
    dataset: Reference | None = Field(None, description="The id of an uploaded dataset, in place of `rows`.")
    explain: bool = Field(False, description="Also give each row's contributions, and the rules that fire on it.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.rows is None) == (self.dataset is None):
            raise ValueError("give either 'rows' or 'dataset'")
        return self


class FiredRule(TypedDict):
    """A rule that fires on a row, the classes that it favours there, and whether the label is one of them."""

    name: str
    classes: list[str]
    agrees: bool


class Prediction(Explanation):
    """An empty row has no label and no probabilities. A per-row selector adds the columns that it selected.

    A solver layer adds its outputs, the symbols that it read, and its confidence that all of those are right.
    A model of several labels a row adds `labels`, and its `label` spells them as a table does: `a|b`, or `[]` for none.
    """

    label: str | None
    labels: NotRequired[list[str] | None]
    probabilities: dict[str, float]
    rules: NotRequired[list[FiredRule]]
    selected: NotRequired[list[str]]
    outputs: NotRequired[dict[str, Any]]
    satisfiable: NotRequired[bool]
    symbols: NotRequired[dict[str, Any]]
    confidence: NotRequired[float]


class SentencePrediction(TypedDict):
    """A tagger's answer for a row that is a whole sentence: an entry for each word."""

    words: NotRequired[list[str]]
    """Only where the sentence was given as plain text."""
    label: list[str | None]
    probabilities: list[dict[str, float]]


class Predictions(BaseModel):
    seed: int = Field(description="The seed whose model answered.")
    predictions: list[Prediction | SentencePrediction] = Field(description="One for each row, in order.")
    warnings: list[str] = Field([], description="How the rows differ from the training rows. Each names a column.")
    broken_columns: list[str] = Field(
        [], description="The columns that are so unlike those of training that the predictions should not be used."
    )
    counts: dict[str, Any] = Field(
        {}, description="Only with `?counts=true`. The client adds these up, to check several requests as one table."
    )
    notices: list[str] = Field(
        [], description="What was skipped or reinterpreted in a CSV body. Left out if nothing was."
    )
