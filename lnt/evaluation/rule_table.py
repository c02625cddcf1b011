"""Each rule's coverage, overlap, conflict, accuracy and flags."""

from typing import Any

import numpy as np
import scipy  # Submodules then load on first use, and scipy.sparse.csgraph is slow to load.
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from lnt.evaluation.intervals import share_interval
from lnt.rules.columns.firings import Firings, Floats
from lnt.spec.metrics import Flag, RuleFigures

_NEARLY, _SPARSE = 0.9, 0.05
_COMPARED_ROWS = 20_000


def followed(firings: Firings, classes: Floats) -> Floats:
    """For each rule, the sum of `classes`, of shape (classes, rows), over the classes and rows that it votes for."""
    parts = ((part.votes, classes[:, rows]) for rows, part in firings.parts())
    return np.sum(
        [votes.by_rule(((votes.drawn @ part.T) * votes.favoured).sum(axis=1)) for votes, part in parts], axis=0
    )


def _counts(firings: Firings, labels: NDArray[np.int64], shares: Floats) -> list[Floats]:
    """For each rule, its rows: all, labeled, shared with another rule, contested, right, and right by chance."""
    votes, rows = firings.votes, len(labels)
    places = np.ones(rows), labels >= 0, votes.drawn.sum(axis=0) > 1
    fired, support, overlap = (votes.drawn @ where.astype(np.float64) for where in places)
    right = followed(firings, (labels == np.arange(firings.class_count)[:, None]).astype(np.float64))
    # What a rule would get right if it named the same classes on rows drawn at random.
    by_chance = votes.by_rule(support * (votes.favoured @ shares))
    return [*map(votes.by_rule, (fired, support, overlap, _conflicts(firings))), right, by_chance]


def rule_table(firings: Firings, labels: NDArray[np.int64]) -> list[RuleFigures]:
    """The statistics that need no model. `firings` and `labels` must hold no test rows."""
    rows, shares = len(labels), np.bincount(labels[labels >= 0], minlength=firings.class_count) / (labels >= 0).sum()
    counts = [_counts(part, labels[span], shares) for span, part in firings.parts()]
    fired, support, overlap, conflict, right, by_chance = np.sum(counts, axis=0)
    chance = by_chance / np.maximum(support, 1)
    similar = _similarity(firings)
    flags: dict[Flag, NDArray[np.bool_]] = {
        "never_fires": fired == 0,
        "untested": (fired > 0) & (support == 0),
        "unreliable": unreliable(right, support, chance),
        "duplicate": (similar >= _NEARLY).sum(axis=1) > 1,
        "opposed": (similar <= -_NEARLY).sum(axis=1) > 0,
    }
    return [
        RuleFigures(
            name=rule.name,
            coverage=fired[index] / rows,
            overlap=overlap[index] / rows if fired[index] else None,
            conflict=conflict[index] / rows if fired[index] else None,
            **rule_accuracy(right[index], support[index]),
            flags=[flag for flag, raised in flags.items() if raised[index]],
        )
        for index, rule in enumerate(firings.rules)
    ]


def rule_accuracy(right: float, support: float) -> dict[str, Any]:
    """The fields of `RuleFigures` for a rule that is right on so many of the labeled rows where it fires."""
    if not support:
        return {"support": 0}
    low, high = vars(share_interval(right, support)).values()
    return {"support": round(support), "accuracy": right / support, "accuracy_low": low, "accuracy_high": high}


def unreliable(right: Floats, support: Floats, chance: Floats) -> NDArray[np.bool_]:
    """Which rules are wrong too often to be 90% accurate, and are also not clearly better than chance."""
    right, support = right.round().astype(np.int64), support.round().astype(np.int64)
    return (support > 0) & (bdtr(right, support, 0.9) < 0.095) & (bdtrc(right - 1, support, chance.clip(0, 1)) > 0.2)


def _similarity(firings: Firings) -> Floats:
    """For each pair of rules, of the rows where either fires: the share where both say the same.

    It is negative, by the same measure, where they say the exact opposite.
    """
    rows = firings.truth.shape[1]
    votes = (firings.take(np.arange(0, rows, rows // _COMPARED_ROWS + 1)) if rows > _COMPARED_ROWS else firings).votes
    # A sparse product costs the square of the density, and is the quicker one only while that is low.
    drawn = votes.drawn if votes.drawn.nnz < _SPARSE * np.prod(votes.drawn.shape) else votes.drawn.toarray()
    signs = np.where(votes.favoured, 1, -1)
    relation = np.trunc(signs @ signs.T / firings.class_count)
    owns = (votes.rules == np.arange(len(firings.rules))[:, None]).astype(np.float64)
    together = drawn @ drawn.T
    both = owns @ together @ owns.T
    return owns @ (together * relation) @ owns.T / np.maximum(both.diagonal() + both.diagonal()[:, None] - both, 1)


def near_duplicates(firings: Firings) -> list[list[int]]:
    """The rules' positions, in groups that say nearly the same on nearly the same rows."""
    count, group = scipy.sparse.csgraph.connected_components(_similarity(firings) >= _NEARLY, directed=False)
    return [np.flatnonzero(group == number).tolist() for number in range(count)]


def _conflicts(firings: Firings) -> Floats:
    """For each conclusion (a `then` or an `else`), the number of rows where another one excludes all its classes."""
    votes = firings.votes
    conflicts = np.zeros(len(votes.rules))
    for favoured in np.unique(votes.favoured, axis=0):
        opposed = ~(votes.favoured & favoured).any(axis=1)
        alike = (votes.favoured == favoured).all(axis=1)
        conflicts[alike] = (votes.drawn @ (opposed @ votes.drawn > 0).astype(np.float64))[alike]
    return conflicts
