"""What every classifier of table rows shares, whatever kind of student it holds."""

import reprlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self
from warnings import warn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.classes import UNLABELED, Classes
from lnt.data.columns.cells import to_text
from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix
from lnt.data.rows import empty_rows, read_rows
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.predictions import Codes, LogProbs
from lnt.models.archive import Archive, damaged
from lnt.models.loading import Predictor
from lnt.spec.base import validate
from lnt.spec.data import ColumnType
from lnt.spec.decision import DECISION, Decision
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

    def with_decision(
        self, decision: Decision | Mapping[str, Any] | None, rows: Any = None, labels: Sequence[Any] | None = None
    ) -> Self:
        """A copy that chooses its class by a threshold or by costs, or in its default way for None.

        A least precision or recall is fitted on `rows` and their `labels`, which the model must not have trained on.
        """
        checked = None if decision is None else validate(DECISION, decision)
        labeled = None if rows is None or labels is None else self._labeled(rows, labels)
        rule, warning = self.decision_rule.with_decision(checked, self.classes, labeled)
        if warning:
            warn(warning, stacklevel=2)
        return self.with_decision_rule(rule)

    def _labeled(self, rows: Any, labels: Sequence[Any]) -> tuple[LogProbs, Codes]:
        """The log-probabilities and the labels of the rows that have a label."""
        probabilities = self.predict_proba(rows)
        codes = Classes(self.classes).encode(pl.Series([to_text(label) for label in labels], dtype=pl.String))
        if len(codes) != len(probabilities):
            raise InputError(f"there are {len(probabilities):,} rows and {len(codes):,} labels; give one for each row")
        if not (codes >= 0).any():
            raise InputError(f"no label is one of the model's classes, which are {reprlib.repr(self.classes)}")
        return np.log(probabilities[codes != UNLABELED].T.clip(min=1e-30)), codes[codes != UNLABELED]

    def with_decision_rule(self, rule: DecisionRule) -> Self:
        weights_fit = not rule.class_weights or len(rule.class_weights) == len(self.classes)
        if not weights_fit or rule.classes not in ([], self.classes):
            raise damaged("its decision rule does not fit its classes")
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
            probabilities[start : start + part.height] = self._probabilities(self._encode(part))
        return probabilities

    def _encode(self, frame: pl.DataFrame) -> Matrix:
        return self.featurizer.encode(frame)

    @abstractmethod
    def _probabilities(self, matrix: Matrix) -> NDArray[np.float32]:
        """From features of shape (rows, features) to probabilities of shape (rows, classes)."""
