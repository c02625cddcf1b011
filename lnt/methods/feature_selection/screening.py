"""Score tests for the columns that a selection may have missed: alone, in a product, or on only some of the rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lnt.data.features.matrices import Matrix
from lnt.data.splits import Rows
from lnt.methods.feature_selection.setup import SelectionSetup

Floats = NDArray[np.float32]

_MOST_ROWS, _MOST_FEATURES, _MOST_CLASSES, _MOST_FOUND, _MOST_ON_A_SIDE = 3_000, 600, 4, 3, 8
_FEWEST_TESTS = 100
"""Corrected for only a few tests, the threshold would be so low that noise often passed it."""
_SPLIT_MARGIN = 3
"""With shuffled labels, the best split passes its threshold by this much about one time in ten."""
_WIDEST_COLUMN = 20
"""A column with more features, such as text, would add many tests and take power from the others."""


class Split(NamedTuple):
    """Two sides of the rows, on which different columns matter."""

    column: int
    side: NDArray[np.bool_]
    """For every row of the data, whether a feature of that column is above its mean."""
    columns: list[int]
    """The splitting column, and those that matter on either side."""


def promising_columns(setup: SelectionSetup, rows: Rows, selected: NDArray[np.bool_]) -> list[tuple[int, ...]]:
    """The best few unselected columns, or pairs of them, that explain what the selected columns do not.

    Each feature and each product of two gets a score test. Single features, products with a selected column and other
    products differ greatly in number, so each of the three families has its own Bonferroni correction.
    """
    kept, features, targets = _sample(setup, rows, selected)
    columns = np.asarray(setup.featurizer.source_columns)[kept]
    residuals = _residuals(features[:, selected[columns]], targets)
    scores = np.max([_scores(features * residual[:, None], features) for residual in residuals.T], axis=0)
    np.fill_diagonal(scores, _scores(residuals, features).max(axis=0))

    new = ~selected[columns]
    distinct, both_new = np.less.outer(columns, columns), np.logical_and.outer(new, new)
    found = []
    for family in (np.diag(new), distinct & np.logical_xor.outer(new, new), distinct & both_new):
        evidence = scores - _threshold(family.sum() * targets.shape[1])
        found += [(evidence[a, b], columns[[a, b]]) for a, b in np.argwhere(family & (evidence > 0))]
    best_first = (np.unique(pair[~selected[pair]]) for _, pair in sorted(found, key=lambda one: -one[0]))
    return list(dict.fromkeys(tuple(missed.tolist()) for missed in best_first))[:_MOST_FOUND]


def best_split(setup: SelectionSetup, rows: Rows, selected: NDArray[np.bool_]) -> Split | None:
    """The split that most raises the evidence for the other columns, if it does so by more than chance would.

    A column that acts on one side is diluted by the other, and the splitting column may have no effect of its own.
    Pooling the evidence of all features finds the split even where no single product would pass its test.
    """
    kept, features, targets = _sample(setup, rows, selected)
    columns = np.asarray(setup.featurizer.source_columns)[kept]
    if not len(columns):
        return None
    threshold, above = _threshold(len(columns) * targets.shape[1]), features > 0

    def evidence(sides: NDArray[np.bool_]) -> Floats:
        """For each set of rows, about the log of the odds that some features matter there."""
        shares = targets.T.astype(np.float32) @ sides / np.maximum(sides.sum(axis=0, dtype=np.float32), 1)
        residuals = (sides * (target[:, None] - share) for target, share in zip(targets.T, shares, strict=True))
        scores = np.max([_scores(residual, features) for residual in residuals], axis=0)
        return np.asarray(np.logaddexp(0, scores - threshold).sum(axis=1))

    gains = evidence(above) + evidence(~above) - evidence(np.ones((len(above), 1), bool))
    if gains.max() < threshold + _SPLIT_MARGIN:
        return None
    split = int(gains.argmax())
    sides = above[:, split], ~above[:, split]
    found = [feature for side in sides for feature in _stepwise(features[side], targets[side], threshold)]
    values = _dense(setup.matrix[:, kept[[split]]]).ravel()
    side = values > values[rows[:_MOST_ROWS]].mean()
    return Split(int(columns[split]), side, sorted(set(columns[[split, *found]].tolist())))


def _sample(
    setup: SelectionSetup, rows: Rows, selected: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], Floats, NDArray[np.bool_]]:
    """The positions of the features to test, their centred values, and indicators of the commonest classes."""
    rows, columns = rows[:_MOST_ROWS], np.asarray(setup.featurizer.source_columns)
    narrow = np.flatnonzero(np.bincount(columns)[columns] <= _WIDEST_COLUMN)
    kept = narrow[np.argsort(~selected[columns[narrow]], kind="stable")[:_MOST_FEATURES]]
    features, labels = _dense(setup.matrix[rows][:, kept]), setup.data.labels[rows]
    commonest = np.argsort(-np.bincount(labels))[: min(setup.compiled.class_count - 1, _MOST_CLASSES)]
    return kept, features - features.mean(axis=0), labels[:, None] == commonest


def _dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _stepwise(features: Floats, targets: NDArray[np.bool_], threshold: float) -> list[int]:
    """Add the feature that best explains what the earlier ones leave, while one passes its test."""
    features, found = features - features.mean(axis=0), list[int]()
    for _ in range(_MOST_ON_A_SIDE):
        scores = _scores(_residuals(features[:, found], targets), features).max(axis=0)
        if scores.max() < threshold:
            break
        found.append(int(scores.argmax()))
    return found


def _threshold(tests: int) -> float:
    return float(np.log(max(tests, _FEWEST_TESTS)))


def _residuals(features: Floats, targets: NDArray[np.bool_]) -> Floats:
    """What a ridge regression on centred features leaves of the targets."""
    centred = targets - targets.mean(axis=0)
    weights = np.linalg.solve(features.T @ features + np.eye(features.shape[1]), features.T @ centred)
    return np.asarray(centred - features @ weights, np.float32)


def _scores(residuals: Floats, features: Floats) -> Floats:
    """Half the squared z-score of the mean of residual * feature, in shape (residuals, features)."""
    sums, squares = residuals.T @ features, (residuals**2).T @ features**2
    return np.asarray(sums**2 / (2 * squares + np.float32(1e-12)))
