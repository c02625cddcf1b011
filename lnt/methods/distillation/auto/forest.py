"""Small forests, which find the thresholds and interactions that a kernel blurs."""

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeRegressor

from lnt.data.features.matrices import Matrix, stack_columns
from lnt.methods.distillation.auto.claims import Claims
from lnt.methods.distillation.auto.inputs import Inputs, Training
from lnt.methods.distillation.auto.kernels import Dense

_TREES = 12
"""For each fold. The teacher averages the forests of all folds."""


class Forests:
    """A forest for each fold. Half of its trees are those of a random forest, and half are extremely randomised.

    They read the table's columns and the votes of the claims in `is_used`, which has shape (folds, claims).
    They are regression trees on one-hot labels, which is the same as splitting by Gini impurity.
    """

    def __init__(self, training: Training, claims: Claims, is_used: NDArray[np.bool_]) -> None:
        self._favoured, self._space, self._is_used = claims.favoured, claims.space, is_used
        random, classes = np.random.RandomState(0), claims.space.classes
        # With few labels, scikit-learn's own forests and its checks would take most of the time.
        with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
            self._forests = [
                _grow(self._features(inputs, fold), labels[:, -classes:], random)
                for fold, (inputs, labels) in enumerate(training)
            ]

    def _features(self, inputs: Inputs, fold: int) -> Matrix:
        assert inputs.table is not None
        votes, favoured = inputs.votes[:, self._is_used[fold]], self._favoured[self._is_used[fold]]
        return (
            stack_columns([inputs.table, votes, self._space.logits(votes @ favoured), inputs.rule_scores])
            if len(favoured)
            else inputs.table
        )

    def probabilities(self, inputs: Inputs) -> Dense:
        """Shape (folds, rows, outcomes)."""
        found = np.zeros((len(self._forests), *inputs.rule_scores.shape), np.float32)
        for fold, trees in enumerate(self._forests):
            features = self._features(inputs, fold)
            found[fold] = sum(tree.predict(features, check_input=False) for tree in trees) / _TREES
        return self._space.completed(found)


def _grow(features: Matrix, labels: Dense, random: np.random.RandomState) -> list[DecisionTreeRegressor]:
    trees = []
    for splitter in ("best", "random") * (_TREES // 2):
        bootstrap = (
            random.multinomial(len(labels), np.full(len(labels), 1 / len(labels))) if splitter == "best" else None
        )
        tree = DecisionTreeRegressor(splitter=splitter, max_features="sqrt", random_state=random)
        trees.append(tree.fit(features, labels, bootstrap, check_input=not isinstance(features, np.ndarray)))
    return trees
