"""Finding pairs of columns whose product predicts the label, which neither column may do alone."""

import math

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Rows
from lnt.methods.feature_selection.setup import SelectionSetup

_MOST_ROWS, _MOST_FEATURES, _MOST_CLASSES, _MOST_PAIRS = 3_000, 600, 4, 3
_WIDEST_COLUMN = 20
"""A column with more features, such as text, would add many tests and take power from the others."""


def interacting_pairs(setup: SelectionSetup, rows: Rows, selected: NDArray[np.bool_]) -> list[tuple[int, ...]]:
    """The best few pairs of columns, not both selected, whose product explains what the selected columns do not.

    Each product of two features gets a score test, with a Bonferroni correction. Products with a selected column are
    far fewer than the rest, so they are corrected separately and need less evidence.
    """
    rows, columns = rows[:_MOST_ROWS], np.asarray(setup.featurizer.source_columns)
    narrow = np.flatnonzero(np.bincount(columns)[columns] <= _WIDEST_COLUMN)
    kept = narrow[np.argsort(~selected[columns[narrow]], kind="stable")[:_MOST_FEATURES]]
    matrix, columns = setup.matrix[rows][:, kept], columns[kept]
    features = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    features = features - features.mean(axis=0)
    labels = setup.data.labels[rows]
    commonest = np.argsort(-np.bincount(labels))[: min(setup.compiled.class_count - 1, _MOST_CLASSES)]
    residuals = _residuals(features[:, selected[columns]], labels[:, None] == commonest)
    evidence = np.max([_product_scores(features, residual) for residual in residuals.T], axis=0)

    unselected = (~selected[columns]).astype(np.int64)
    new_columns = np.add.outer(unselected, unselected) * np.less.outer(columns, columns)
    tests = np.bincount(new_columns.ravel(), minlength=3) * len(commonest)
    evidence -= np.array([math.inf, *np.log1p(tests[1:])])[new_columns]
    significant = np.argwhere(evidence > 0)
    best_first = significant[np.argsort(-evidence[evidence > 0])]
    return list(dict.fromkeys(map(tuple, columns[best_first].tolist())))[:_MOST_PAIRS]


def _residuals(features: NDArray[np.float32], targets: NDArray[np.bool_]) -> NDArray[np.float32]:
    """What a ridge regression on centred features leaves of the targets."""
    centred = targets - targets.mean(axis=0)
    weights = np.linalg.solve(features.T @ features + np.eye(features.shape[1]), features.T @ centred)
    return np.asarray(centred - features @ weights, np.float32)


def _product_scores(features: NDArray[np.float32], residual: NDArray[np.float32]) -> NDArray[np.float32]:
    """Half the squared z-score of the mean of residual * a * b, for all features a and b."""
    weighted = features * residual[:, None]
    return (weighted.T @ features) ** 2 / (2 * (weighted**2).T @ features**2 + np.float32(1e-12))
