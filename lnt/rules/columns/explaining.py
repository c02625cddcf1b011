"""Explaining predictions: which rules fire on each row, and whether they agree with the model."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from lnt import limits
from lnt.errors import InputError
from lnt.rules.columns.firings import Firings
from lnt.spec.prediction import FiredRule


def fired_rules(firings: Firings, classes: Sequence[str], labels: Sequence[str | None]) -> list[list[FiredRule]]:
    """For each row, the rules that do not abstain on it, in the order in which they were given."""
    if (count := sum(np.count_nonzero(applies) for *_, applies in firings.sides())) > limits.EXPLAINED_FIRINGS:
        raise InputError(
            f"rules fire {count:,} times on these rows, and the limit is {limits.EXPLAINED_FIRINGS:,}; give fewer"
        )
    by_row: list[list[FiredRule]] = [[] for _ in labels]
    for index, conclusion, applies in firings.sides():
        rows = [row for row in applies.nonzero()[0].tolist() if labels[row] is not None]
        name, favoured = firings.rules[index].name, list(compress(classes, conclusion.favoured)) if rows else []
        for row in rows:
            by_row[row].append({"name": name, "classes": favoured, "agrees": labels[row] in favoured})
    return by_row
