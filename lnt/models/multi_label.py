"""A student that gives a row any number of classes."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.features.matrices import Matrix
from lnt.data.label_cells import joined
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.predictions import Codes, LogProbs
from lnt.evaluation.thresholds import ThresholdRule, log_odds
from lnt.models.archive import Archive, damaged
from lnt.models.explanation.explainer import Explainer, own_logit
from lnt.models.network import NetworkModel, logits
from lnt.rules.class_rules import hard_rules
from lnt.spec.explanation import Explanation, Reasons
from lnt.spec.prediction import Prediction


@dataclass(frozen=True, eq=False, repr=False)
class MultiLabelModel(NetworkModel):
    """`predict` gives a list of classes for each row, and `predict_proba` the probability that each class applies."""

    @property
    def thresholds(self) -> dict[str, float]:
        """The probability from which each class is given, unless a hard rule between classes forbids or demands it."""
        return {name: round(value, 6) for name, value in zip(self.classes, self._rule.thresholds.tolist(), strict=True)}

    @property
    def _rule(self) -> ThresholdRule:
        assert isinstance(self.decision_rule, ThresholdRule), "the runner and the loader both set the thresholds"
        return self.decision_rule

    def with_decision_rule(self, rule: DecisionRule | ThresholdRule) -> Self:
        if not isinstance(rule, ThresholdRule) or rule.classes != self.classes:
            raise damaged("its thresholds do not fit its classes")
        try:
            hard_rules(rule.hard_formulas, tuple(self.classes))
        except InputError as error:
            raise damaged(f"a hard rule does not fit its classes ({error})") from None
        return self._with(decision_rule=rule)

    def _probabilities(self, blocks: list[Matrix]) -> NDArray[np.float32]:
        return np.exp(-np.logaddexp(0, -logits(self.layers, *blocks)))

    def _labels(self, probabilities: NDArray[np.float32], empty: list[int]) -> list[Any]:
        labels: list[Any] = [list(compress(self.classes, row)) for row in self._rule.choose(probabilities.T).T.tolist()]
        for row in empty:
            labels[row] = None
        return labels

    def _answer(self, label: Any, probabilities: dict[str, float]) -> Prediction:
        return {"label": None if label is None else joined(label), "labels": label, "probabilities": probabilities}

    def _labeled(self, rows: Any, labels: Sequence[Any]) -> tuple[LogProbs, Codes]:
        # This imports the readers of files, which predicting does not need.
        from lnt.data.label_matrix import read_label_matrix

        probabilities = self.predict_proba(rows)
        matrix = read_label_matrix(labels, self.classes).of_classes(self.classes)
        if len(matrix.values) != len(probabilities):
            raise InputError(f"there are {len(probabilities):,} rows and {len(labels):,} labels; give one for each row")
        if not (matrix.values > 0).any():
            raise InputError(f"no label is one of the model's classes, which are {reprlib.repr(self.classes)}")
        applies = probabilities[matrix.labeled].T
        return np.log(np.clip([1 - applies, applies], 1e-30, 1)), matrix.values[matrix.labeled].T

    def _explanations(self, frame: pl.DataFrame, probabilities: NDArray[np.float32]) -> Iterable[Explanation]:
        """The flat fields are those of the class that is furthest above its threshold, or else nearest to it."""
        given = self._rule.choose(probabilities.T).T > 0
        margins = log_odds(probabilities) - log_odds(self._rule.thresholds)
        first = np.where(given | ~given.any(axis=1, keepdims=True), margins, -np.inf).argmax(axis=1)
        given[np.arange(len(first)), first] = True
        rows, codes = np.nonzero(given)
        reasons: list[dict[str, Reasons]] = [{} for _ in first]
        for row, code, explained in zip(rows, codes, self._kept_explainer.explain(frame[rows], codes), strict=True):
            reasons[row][self.classes[code]] = explained.as_reasons()
        return _with_first(reasons, [self.classes[code] for code in first])

    def _explainer(self) -> Explainer:
        return replace(super()._explainer(), score=own_logit)

    def to_archive(self) -> Archive:
        return super().to_archive().with_fields(kind="multi_label")


def _with_first(reasons: Sequence[dict[str, Reasons]], names: Sequence[str]) -> Iterator[Explanation]:
    for by_class, name in zip(reasons, names, strict=True):
        yield {"explained_class": name, **by_class[name], "by_class": by_class}
