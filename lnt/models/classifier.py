"""What every classifier of table rows shares, whatever kind of student it holds."""

import reprlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from warnings import warn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.checks.input_check import InputCheck
from lnt.data.checks.statistics import TrainingStatistics
from lnt.data.classes import UNLABELED, Classes
from lnt.data.columns.cells import to_text
from lnt.data.features.encoders import Scaled
from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix
from lnt.data.rows import empty_rows
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.predictions import Codes, LogProbs
from lnt.evaluation.thresholds import ThresholdRule
from lnt.models.archive import Archive, damaged
from lnt.models.explanation.explainer import Explainer
from lnt.models.loading import Predictor
from lnt.models.training_summary import TrainingSummary
from lnt.spec.base import validate
from lnt.spec.data import ColumnType
from lnt.spec.decision import DECISION, Decision
from lnt.spec.explanation import Explanation, Reasons
from lnt.spec.findings import InputWarning
from lnt.spec.prediction import Prediction

_ROWS_AT_ONCE = 20_000
_ROWS_TO_RANK, _FEWEST_ROWS_TO_RANK, _CELLS_TO_RANK = 200, 20, 20_000


class Classifier(Predictor):
    """Wherever a method takes `rows`, give a Polars or pandas frame, a mapping of columns or a list of rows."""

    classes: list[str]
    decision_rule: DecisionRule | ThresholdRule = DecisionRule()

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

    def with_decision_rule(self, rule: DecisionRule | ThresholdRule) -> Self:
        if isinstance(rule, ThresholdRule):
            raise damaged("it gives one label a row, but has thresholds for several")
        weights_fit = not rule.class_weights or len(rule.class_weights) == len(self.classes)
        if not weights_fit or rule.classes not in ([], self.classes):
            raise damaged("its decision rule does not fit its classes")
        return self._with(decision_rule=rule)

    def file_contents(self) -> Archive:
        return self.to_archive().with_fields(decision_rule=self.decision_rule, training=self.training)

    def _answers(self, probabilities: NDArray[np.float32], empty: list[int]) -> list[Prediction]:
        if probabilities.size > limits.PROBABILITIES:
            raise InputError(
                f"the answer would hold {probabilities.size:,} probabilities, and the limit is "
                f"{limits.PROBABILITIES:,}; give fewer rows, or call the model's predict_proba"
            )
        return [
            self._answer(label, {} if label is None else dict(zip(self.classes, shares, strict=True)))
            for label, shares in zip(self._labels(probabilities, empty), probabilities.tolist(), strict=True)
        ]

    def _answer(self, label: Any, probabilities: dict[str, float]) -> Prediction:
        return {"label": label, "probabilities": probabilities}

    def _labels(self, probabilities: NDArray[np.float32], empty: list[int]) -> list[Any]:
        labels = np.array(self.classes, object)[self.decision_rule.choose(probabilities.T)]
        labels[empty] = None
        return labels.tolist()


class TableClassifier(Classifier):
    """It checks new rows against its training rows, and can explain its predictions."""

    featurizer: Featurizer

    @property
    def importances(self) -> dict[str, float]:
        """`rank_columns` of a sample of the training rows. It is empty for a file of format 1 or 2."""
        return self.training.importances

    def input_check(self) -> InputCheck:
        encoders = [] if self.training.statistics.columns else self.featurizer.encoders
        return InputCheck(self.training.statistics, [each for each in encoders if isinstance(each, Scaled)])

    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        with self._check_that_warns() as check:
            return self._probabilities_of(self._read_rows(rows, check))

    def predict(self, rows: Any) -> list[Any]:
        with self._check_that_warns() as check:
            return self._labels(self._probabilities_of(self._read_rows(rows, check)), empty_rows(rows))

    def predictions(self, rows: Any, explain: bool = False) -> list[Prediction]:
        """With `explain`, each answer has a `score`, which is its `base_score` plus its `contributions`."""
        with self._check_that_warns() as check:
            return self.checked_predictions(rows, check, explain)

    def checked_predictions(self, rows: Any, check: InputCheck, explain: bool = False) -> list[Prediction]:
        frame = self._read_rows(rows, check)
        probabilities = self._probabilities_of(frame)
        answers = self._answers(probabilities, empty_rows(rows))
        self._add_details(frame, answers)
        if explain:
            for answer, explanation in zip(answers, self._explanations(frame, probabilities), strict=True):
                if answer["label"] is not None:
                    answer.update(explanation)  # type: ignore[typeddict-item]
        return answers

    def _explanations(self, frame: pl.DataFrame, probabilities: NDArray[np.float32]) -> Iterable[Explanation | Reasons]:
        explained = self._kept_explainer.explain(frame, self.decision_rule.choose(probabilities.T))
        return (each.as_reasons() for each in explained)

    def rank_columns(self, rows: Any) -> dict[str, float]:
        """Each column's share of the absolute contributions on these rows, from the largest to the smallest."""
        return self._ranked(self._read_rows(rows, self.input_check()))

    def summarising(self, statistics: TrainingStatistics, sample: pl.DataFrame) -> Self:
        """A copy with a summary of its training rows, from their statistics and a random sample of them."""
        own = TrainingStatistics(columns={name: statistics.columns[name] for name in self.columns})
        summary = TrainingSummary(statistics=own, average_features=self._explainer().averages(sample))
        rows = min(_ROWS_TO_RANK, max(_CELLS_TO_RANK // max(len(self.columns), 1), _FEWEST_ROWS_TO_RANK))
        importances = self.with_training(summary)._ranked(sample.head(rows))
        return self.with_training(summary.model_copy(update={"importances": importances}))

    def with_training(self, training: TrainingSummary) -> Self:
        types = {name: column.type for name, column in training.statistics.columns.items()}
        width = self._explainer().average_count
        if types not in ({}, self.columns) or len(training.average_features) not in (0, width):
            raise damaged("its summary of the training rows does not fit its columns")
        changed = self._with(training=training)
        vars(changed).pop("_kept_explainer", None)
        return changed

    @cached_property
    def _kept_explainer(self) -> Explainer:
        return self._explainer()

    def _ranked(self, frame: pl.DataFrame) -> dict[str, float]:
        if len(self.columns) < 2 or frame.is_empty():
            return dict.fromkeys(self.columns, float(not frame.is_empty()))
        # The likeliest class is explained, so that the ranking does not depend on the decision.
        return self._explainer().importances(frame, self._probabilities_of(frame).argmax(axis=1), self.columns)

    def _read_rows(self, rows: Any, check: InputCheck) -> pl.DataFrame:
        return check.read(rows, self.columns, self.featurizer.notation)

    @contextmanager
    def _check_that_warns(self) -> Iterator[InputCheck]:
        yield (check := self.input_check())
        for message in check.warnings:
            warn(message, InputWarning, stacklevel=4)

    def _add_details(self, frame: pl.DataFrame, answers: list[Prediction]) -> None:
        """Add whatever else this kind of model says of each row."""

    @abstractmethod
    def _probabilities_of(self, frame: pl.DataFrame) -> NDArray[np.float32]: ...

    @abstractmethod
    def _explainer(self) -> Explainer: ...


@dataclass(frozen=True, eq=False, repr=False)
class Model(TableClassifier):
    """A trained student with its preprocessing. Each kind of student is a subclass that is named in `loading.KINDS`."""

    classes: list[str]
    featurizer: Featurizer

    def __repr__(self) -> str:
        return f"<lnt.Model classes={self.classes} columns={reprlib.repr(list(self.columns))}>"

    @property
    def columns(self) -> Mapping[str, ColumnType]:
        """The columns that it reads. Any others are ignored."""
        return self.featurizer.types

    def _probabilities_of(self, frame: pl.DataFrame) -> NDArray[np.float32]:
        probabilities = np.empty((frame.height, len(self.classes)), np.float32)
        for start in range(0, frame.height, _ROWS_AT_ONCE):
            part = frame.slice(start, _ROWS_AT_ONCE)
            probabilities[start : start + part.height] = self._probabilities(self._encode(part))
        return probabilities

    def _encode(self, frame: pl.DataFrame) -> list[Matrix]:
        return self.featurizer.blocks(frame)

    @abstractmethod
    def _probabilities(self, blocks: list[Matrix]) -> NDArray[np.float32]:
        """From the features, in blocks of columns, to probabilities of shape (rows, classes)."""
