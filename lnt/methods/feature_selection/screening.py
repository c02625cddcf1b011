"""Score tests for the columns that a selection may have missed, alone or in a product with another column."""

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Rows
from lnt.methods.feature_selection.setup import SelectionSetup

_MOST_ROWS, _MOST_FEATURES, _MOST_CLASSES, _MOST_FOUND = 3_000, 600, 4, 3
_FEWEST_TESTS = 100
"""Corrected for only a few tests, the threshold would be so low that noise often passed it."""
_WIDEST_COLUMN = 20
"""A column with more features, such as text, would add many tests and take power from the others."""


def promising_columns(setup: SelectionSetup, rows: Rows, selected: NDArray[np.bool_]) -> list[tuple[int, ...]]:
    """The best few unselected columns, or pairs of them, that explain what the selected columns do not.

    Each feature and each product of two gets a score test. Single features, products with a selected column and other
    products differ greatly in number, so each of the three families has its own Bonferroni correction.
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
    scores = np.max([_product_scores(features, residual) for residual in residuals.T], axis=0)

    new = ~selected[columns]
    distinct, both_new = np.less.outer(columns, columns), np.logical_and.outer(new, new)
    found = []
    for family in (np.diag(new), distinct & np.logical_xor.outer(new, new), distinct & both_new):
        evidence = scores - np.log(max(family.sum() * len(commonest), _FEWEST_TESTS))
        found += [(evidence[a, b], columns[[a, b]]) for a, b in np.argwhere(family & (evidence > 0))]
    best_first = (np.unique(pair[~selected[pair]]) for _, pair in sorted(found, key=lambda one: -one[0]))
    return list(dict.fromkeys(tuple(missed.tolist()) for missed in best_first))[:_MOST_FOUND]


def _residuals(features: NDArray[np.float32], targets: NDArray[np.bool_]) -> NDArray[np.float32]:
    """What a ridge regression on centred features leaves of the targets."""
    centred = targets - targets.mean(axis=0)
    weights = np.linalg.solve(features.T @ features + np.eye(features.shape[1]), features.T @ centred)
    return np.asarray(centred - features @ weights, np.float32)


def _product_scores(features: NDArray[np.float32], residual: NDArray[np.float32]) -> NDArray[np.float32]:
    """Half the squared z-score of the mean of residual * a * b, or on the diagonal, of residual * a."""
    weighted = features * residual[:, None]
    sums, squares = weighted.T @ features, (weighted**2).T @ features**2
    np.fill_diagonal(sums, weighted.sum(axis=0))
    np.fill_diagonal(squares, (weighted**2).sum(axis=0))
    return sums**2 / (2 * squares + np.float32(1e-12))
