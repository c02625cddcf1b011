"""What every classifier of table rows shares, whatever kind of student it holds."""

import reprlib
from abc import abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lnt import limits
from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix
from lnt.data.rows import empty_rows, read_rows
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.models.archive import Archive, damaged
from lnt.models.loading import Predictor
from lnt.spec.data import ColumnType
from lnt.spec.prediction import Prediction

_ROWS_AT_ONCE = 20_000


class Classifier(Predictor):
    """Wherever a method takes `rows`, give a Polars or pandas frame, a mapping of columns or a list of rows."""

    classes: list[str]
    decision_rule = DecisionRule()

    @abstractmethod
    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        """Shape (rows, classes), in the order of `classes`."""

    def predict(self, rows: Any) -> list[Any]:
        """The class that `decision_rule` chooses for each row, or None for an empty row."""
        return self._labels(self.predict_proba(rows), empty_rows(rows))

    def predictions(self, rows: Any) -> list[Prediction]:
        return self._answers(self.predict_proba(rows), empty_rows(rows))

    def with_decision_rule(self, rule: DecisionRule) -> Self:
        if rule.class_weights and len(rule.class_weights) != len(self.classes):
            raise damaged("its class weights do not fit its classes")
        changed = copy(self)
        # Some subclasses are frozen, and refuse a plain assignment.
        vars(changed)["decision_rule"] = rule
        return changed

    def file_contents(self) -> Archive:
        return self.to_archive().with_decision_rule(self.decision_rule)

    def _answers(self, probabilities: NDArray[np.float32], empty: list[int]) -> list[Prediction]:
        if probabilities.size > limits.PROBABILITIES:
            raise InputError(
                f"the answer would hold {probabilities.size:,} probabilities, and the limit is "
                f"{limits.PROBABILITIES:,}; give fewer rows, or call the model's predict_proba"
            )
        return [
            {"label": label, "probabilities": {} if label is None else dict(zip(self.classes, shares, strict=True))}
            for label, shares in zip(self._labels(probabilities, empty), probabilities.tolist(), strict=True)
        ]

    def _labels(self, probabilities: NDArray[np.float32], empty: list[int]) -> list[str | None]:
        labels = np.array(self.classes, object)[self.decision_rule.choose(probabilities.T)]
        labels[empty] = None
        return labels.tolist()


@dataclass(frozen=True, eq=False, repr=False)
class Model(Classifier):
    """A trained student with its preprocessing. Each kind of student is a subclass that is named in `loading.KINDS`."""

    classes: list[str]
    featurizer: Featurizer

    def __repr__(self) -> str:
        return f"<lnt.Model classes={self.classes} columns={reprlib.repr(list(self.columns))}>"

    @property
    def columns(self) -> Mapping[str, ColumnType]:
        """The columns that it reads. Any others are ignored."""
        return self.featurizer.types

    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        frame = read_rows(rows, self.columns, self.featurizer.notation)
        probabilities = np.empty((frame.height, len(self.classes)), np.float32)
        for start in range(0, frame.height, _ROWS_AT_ONCE):
            part = frame.slice(start, _ROWS_AT_ONCE)
            probabilities[start : start + part.height] = self._probabilities(self.featurizer.encode(part))
        return probabilities

    @abstractmethod
    def _probabilities(self, matrix: Matrix) -> NDArray[np.float32]:
        """From features of shape (rows, features) to probabilities of shape (rows, classes)."""
