"""Small forests, which find the thresholds and interactions that a kernel blurs."""

import warnings

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from lnt.data.features.matrices import Matrix, stack_columns
from lnt.methods.distillation.auto.inputs import Inputs, Training
from lnt.methods.distillation.auto.kernels import Dense

_TREES = 12
"""For each fold. The teacher averages the forests of all folds."""


class Forests:
    """A forest for each fold. Half of its trees are those of a random forest, and half are extremely randomised.

    They read the table's columns and the votes of the claims in `is_used`, which has shape (folds, claims).
    """

    def __init__(self, training: Training, favoured: Dense, is_used: NDArray[np.bool_]) -> None:
        self._favoured, self._is_used, random = favoured, is_used, np.random.RandomState(0)
        # With few labels, scikit-learn's own forests and its checks would take most of the time.
        with sklearn.config_context(skip_parameter_validation=True, assume_finite=True), warnings.catch_warnings():
            # It takes many classes with few labels each for a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            self._forests = [
                _grow(self._features(inputs, fold), labels, random) for fold, (inputs, labels) in enumerate(training)
            ]

    def _features(self, inputs: Inputs, fold: int) -> Matrix:
        assert inputs.table is not None
        votes, favoured = inputs.votes[:, self._is_used[fold]], self._favoured[self._is_used[fold]]
        return (
            stack_columns([inputs.table, votes, votes @ favoured, inputs.rule_scores])
            if len(favoured)
            else inputs.table
        )

    def probabilities(self, inputs: Inputs) -> Dense:
        """Shape (folds, rows, classes)."""
        found = np.zeros((len(self._forests), *inputs.rule_scores.shape), np.float32)
        for fold, trees in enumerate(self._forests):
            features = self._features(inputs, fold)
            found[fold][:, trees[0].classes_] = sum(tree.predict_proba(features, check_input=False) for tree in trees)
        return found / np.float32(_TREES)


def _grow(features: Matrix, labels: NDArray[np.int64], random: np.random.RandomState) -> list[DecisionTreeClassifier]:
    trees = []
    for splitter in ("best", "random") * (_TREES // 2):
        bootstrap = (
            random.multinomial(len(labels), np.full(len(labels), 1 / len(labels))) if splitter == "best" else None
        )
        tree = DecisionTreeClassifier(splitter=splitter, max_features="sqrt", random_state=random)
        trees.append(tree.fit(features, labels, bootstrap, check_input=not isinstance(features, np.ndarray)))
    return trees
