"""Dividing labeled rows into folds."""

import numpy as np
from numpy.typing import NDArray

from lnt.data.experiment_data import ExperimentData, Rows
from lnt.errors import InputError


def folds(data: ExperimentData, rows: Rows, count: int, random: np.random.Generator) -> list[Rows]:
    """Up to `count` folds that keep each group whole and spread each class evenly.

    scikit-learn's splitters refuse a class with fewer rows than folds, which is common with few labels.
    """
    _, first, member, sizes = np.unique(data.groups[rows], return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("the labeled rows belong to too few groups to hold any out; label rows of more groups")
    count = min(count, len(sizes))
    # Dealing the groups round the folds by class, largest first, evens out both class mix and size.
    order = np.lexsort((random.random(len(sizes)), -sizes, data.labels[rows[first]]))
    fold_of: NDArray[np.int64] = np.empty_like(order)
    fold_of[order] = (np.arange(len(order)) + random.integers(count)) % count
    return [rows[fold_of[member] == fold] for fold in range(count)]


def apart_from(data: ExperimentData, rows: Rows, held_out: Rows) -> Rows:
    """The rows that share no group with any held-out row."""
    return rows[~np.isin(data.groups[rows], data.groups[held_out])]
