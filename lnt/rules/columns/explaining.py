"""Explaining predictions: which rules fire on each row, and whether they agree with the model."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl

from lnt import limits
from lnt.data.classes import Classes
from lnt.data.label_cells import NO_CLASS
from lnt.data.label_sets import encode_label_sets
from lnt.errors import InputError
from lnt.rules.columns.firings import Firings
from lnt.spec.prediction import FiredRule


def fired_rules(firings: Firings, classes: Sequence[str], labels: Sequence[str | None]) -> list[list[FiredRule]]:
    """For each row, the rules that do not abstain on it, in the order in which they were given."""
    if (count := sum(np.count_nonzero(applies) for *_, applies in firings.sides())) > limits.EXPLAINED_FIRINGS:
        raise InputError(
            f"rules fire {count:,} times on these rows, and the limit is {limits.EXPLAINED_FIRINGS:,}; give fewer"
        )
    space, written = firings.space, pl.Series(labels, dtype=pl.String)
    if space.multi_label:
        codes, sets = encode_label_sets(written.fill_null(NO_CLASS), Classes(classes))
        outcomes, answers = [*(f"not {name}" for name in classes), *classes], space.one_hot(sets[codes].T)
    else:
        outcomes, answers = list(classes), space.one_hot(Classes(classes).encode(written))
    by_row: list[list[FiredRule]] = [[] for _ in labels]
    for index, conclusion, applies in firings.sides():
        rows = [row for row in applies.nonzero()[0].tolist() if labels[row] is not None]
        name, favoured = firings.rules[index].name, list(compress(outcomes, conclusion.favoured)) if rows else []
        agrees = space.compatible(conclusion.favoured[None], answers[rows])[0].tolist()
        for row, agree in zip(rows, agrees, strict=True):
            by_row[row].append({"name": name, "classes": favoured, "agrees": agree})
    return by_row
