"""Cross-validation in scikit-learn for a `y` that has unlabeled rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_consistent_length

from lnt.data.columns.cells import to_text
from lnt.data.label_matrix import has_several_in_a_row, read_label_matrix
from lnt.data.splits import Rows
from lnt.data.targets import as_targets, is_labeled, labeled_rows, marks_that_are_classes
from lnt.models.multi_label import MultiLabelModel


class LabeledKFold(BaseCrossValidator):  # type: ignore[misc]
    """Stratified folds of the labeled rows. Every unlabeled row is in each training set, and in no test set.

    If `groups` is given, the labeled rows of a group share a fold. `classes` is needed only if -1 is a class.
    Rows with several labels are stratified by their rarest class. `multi_label` is needed only for `a|b`.
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        random_state: int | np.random.RandomState | None = None,
        classes: Sequence[Any] | None = None,
        multi_label: bool | None = None,
    ) -> None:
        self.n_splits, self.shuffle, self.random_state, self.classes = n_splits, shuffle, random_state, classes
        self.multi_label = multi_label

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:  # noqa: N803
        """Yield the positions of the training rows and of the test rows, for each fold."""
        is_known, strata = self._strata(y)
        check_consistent_length(X, is_known, groups)
        labeled = np.flatnonzero(is_known)
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        folds = splitter(self.n_splits, shuffle=self.shuffle, random_state=self.random_state)
        for _, test in folds.split(labeled, strata, None if groups is None else np.asarray(groups)[labeled]):
            yield np.delete(np.arange(len(is_known)), labeled[test]), labeled[test]

    def _strata(self, y: Any) -> tuple[NDArray[np.bool_], Any]:
        """Which rows are labeled, and the stratum of each of those."""
        if self.multi_label or has_several_in_a_row(y):
            matrix = read_label_matrix(y, self.classes)
            applies = matrix.values[is_known := labeled_rows(matrix)]
            # A class with fewer rows than there are folds cannot be in each, so it makes no stratum.
            applies = applies[:, applies.sum(axis=0) >= self.n_splits]
            rarest_first = np.c_[applies[:, applies.sum(axis=0).argsort(kind="stable")], np.ones(len(applies))]
            strata = rarest_first.argmax(axis=1)
            sizes = np.bincount(strata)
            return is_known, np.where(sizes[strata] < self.n_splits, sizes.argmax(), strata)
        targets = as_targets(y, self)
        is_known = is_labeled(targets, marks_that_are_classes(targets, self.classes))
        return is_known, [to_text(target) for target in targets[is_known]]


def labeled_scorer(scoring: str | Callable[..., float] = "accuracy") -> Callable[..., float]:
    """A scorer that skips unlabeled rows, from the name of one of scikit-learn's or the result of `make_scorer`."""
    return _LabeledScorer(get_scorer(scoring))


@dataclass(frozen=True)
class _LabeledScorer:
    """A class, and not a closure, so that a fitted search that holds it can be saved."""

    scorer: Callable[..., float]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        is_known, labels = _labels_to_score(estimator, y)
        check_consistent_length(X, is_known, sample_weight)
        labeled = np.flatnonzero(is_known)
        weights = {} if sample_weight is None else {"sample_weight": np.asarray(sample_weight)[labeled]}
        scored = _TwoLabels(estimator) if labels.shape[1:] == (2,) else estimator
        return self.scorer(scored, _safe_indexing(X, labeled), labels, **weights)


class _TwoLabels:
    """With two `classes_`, scikit-learn's scorers assume one label a row, and would keep only one probability."""

    classes_ = np.array([[0, 1], [0, 1]])

    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator

    def __getattr__(self, name: str) -> Any:
        return getattr(self._estimator, name)


def _labels_to_score(estimator: Any, y: Any) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which rows are labeled, and their labels in the form of the estimator's predictions."""
    if has_several_in_a_row(y) or _gives_several_labels(estimator):
        matrix = read_label_matrix(y, classes := list(estimator.classes_))
        # Other estimators number the columns of a frame, so only their order counts.
        if _gives_several_labels(estimator) or not matrix.has_columns:
            matrix = matrix.of_classes(classes)
        return labeled_rows(matrix), matrix.values[matrix.labeled]
    targets, by_name = as_targets(y, estimator), {to_text(each): each for each in estimator.classes_}
    is_known = is_labeled(targets, by_name)
    # Beside missing values, labels may have become objects or floats, which scikit-learn's metrics can refuse.
    return is_known, np.array([by_name.get(to_text(target), target) for target in targets[is_known]])


def _gives_several_labels(estimator: Any) -> bool:
    """Whether it is a `RuleClassifier` that was fitted on several labels a row, or a pipeline or a search of one."""
    if hasattr(estimator, "best_estimator_"):
        return _gives_several_labels(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return _gives_several_labels(estimator[-1])
    return isinstance(getattr(estimator, "model_", None), MultiLabelModel)
