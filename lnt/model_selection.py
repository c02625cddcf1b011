"""Cross-validation in scikit-learn for a `y` that has unlabeled rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import _safe_indexing, check_consistent_length

from lnt.data.columns.cells import to_text
from lnt.data.splits import Rows
from lnt.data.targets import as_targets, is_labeled, marks_that_are_classes


class LabeledKFold(BaseCrossValidator):  # type: ignore[misc]
    """Stratified folds of the labeled rows. Every unlabeled row is in each training set, and in no test set.

    If `groups` is given, the labeled rows of a group share a fold. `classes` is needed only if -1 is a class.
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        random_state: int | np.random.RandomState | None = None,
        classes: Sequence[Any] | None = None,
    ) -> None:
        self.n_splits, self.shuffle, self.random_state, self.classes = n_splits, shuffle, random_state, classes

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:  # noqa: N803
        """Yield the positions of the training rows and of the test rows, for each fold."""
        targets = as_targets(y, self)
        check_consistent_length(X, targets, groups)
        labeled = np.flatnonzero(is_labeled(targets, marks_that_are_classes(targets, self.classes)))
        names = [to_text(target) for target in targets[labeled]]
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        folds = splitter(self.n_splits, shuffle=self.shuffle, random_state=self.random_state)
        for _, test in folds.split(labeled, names, None if groups is None else np.asarray(groups)[labeled]):
            yield np.delete(np.arange(len(targets)), labeled[test]), labeled[test]


def labeled_scorer(scoring: str | Callable[..., float] = "accuracy") -> Callable[..., float]:
    """A scorer that skips unlabeled rows, from the name of one of scikit-learn's or the result of `make_scorer`."""
    return _LabeledScorer(get_scorer(scoring))


@dataclass(frozen=True)
class _LabeledScorer:
    """A class, and not a closure, so that a fitted search that holds it can be saved."""

    scorer: Callable[..., float]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        targets, classes = as_targets(y, estimator), {to_text(each): each for each in estimator.classes_}
        check_consistent_length(X, targets, sample_weight)
        labeled = np.flatnonzero(is_labeled(targets, classes))
        # Beside missing values, labels may have become objects or floats, which scikit-learn's metrics can refuse.
        labels = np.array([classes.get(to_text(target), target) for target in targets[labeled]])
        weights = {} if sample_weight is None else {"sample_weight": np.asarray(sample_weight)[labeled]}
        return self.scorer(estimator, _safe_indexing(X, labeled), labels, **weights)
