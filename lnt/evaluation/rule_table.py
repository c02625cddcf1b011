"""Each rule's coverage, overlap, conflict and accuracy."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from lnt.rules.firings import Firings, Floats
from lnt.spec.metrics import RuleFigures


def followed(firings: Firings, classes: Floats) -> Floats:
    """For each rule, the weight in `classes`, of shape (classes, rows), that falls where and as it says."""
    votes = firings.votes
    by_side = ((votes.drawn @ classes.T) * votes.favoured).sum(axis=1)
    return votes.by_rule(by_side)


def rule_table(firings: Firings, labels: NDArray[np.int64]) -> list[RuleFigures]:
    """The statistics that need no model. `firings` and `labels` must hold no test rows."""
    votes, rows = firings.votes, len(labels)

    def per_rule(where: NDArray[np.bool_]) -> Floats:
        return votes.by_rule(votes.drawn @ where.astype(np.float64))

    spoken, support = per_rule(np.ones(rows, bool)), per_rule(labels >= 0)
    overlap = per_rule(votes.drawn.sum(axis=0) > 1)
    right = followed(firings, (labels == np.arange(firings.class_count)[:, None]).astype(np.float64))
    conflict = votes.by_rule(_conflicts(firings))
    table = []
    for index, rule in enumerate(firings.rules):
        low, high = _interval(right[index], support[index])
        table.append(
            RuleFigures(
                name=rule.name,
                coverage=spoken[index] / rows,
                overlap=overlap[index] / rows if spoken[index] else None,
                conflict=conflict[index] / rows if spoken[index] else None,
                accuracy=right[index] / support[index] if support[index] else None,
                accuracy_low=low,
                accuracy_high=high,
                support=int(support[index]),
                flags=[] if spoken[index] else ["never_fires"],
            )
        )
    return table


def _conflicts(firings: Firings) -> Floats:
    """For each side, the number of its rows where another side favours none of the same classes."""
    votes = firings.votes
    conflicts = np.zeros(len(votes.rules))
    for favoured in np.unique(votes.favoured, axis=0):
        opposed = ~(votes.favoured & favoured).any(axis=1)
        alike = (votes.favoured == favoured).all(axis=1)
        conflicts[alike] = (votes.drawn @ (opposed @ votes.drawn > 0).astype(np.float64))[alike]
    return conflicts


def _interval(right: float, total: float) -> tuple[float | None, float | None]:
    """Jeffreys's 95% interval for a share."""
    if not total:
        return None, None
    low, high = betaincinv(right + 0.5, total - right + 0.5, [0.025, 0.975])
    return (low if right else 0.0), (high if right < total else 1.0)
