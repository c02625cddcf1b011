"""Each rule's coverage, overlap, conflict, accuracy, lift and flags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # Submodules then load on first use, and scipy.sparse.csgraph is slow to load.
from numpy.typing import NDArray

from lnt.evaluation.intervals import share_interval
from lnt.evaluation.lift import SURE_OF_HARM, Lifts, Rate, true_shares
from lnt.rules.class_rules import ClassFormula
from lnt.rules.columns.firings import Firings, Floats
from lnt.spec.metrics import Flag, RuleFigures

_NEARLY, _SPARSE = 0.9, 0.05
_COMPARED_ROWS, _INDEPENDENT_ROWS = 20_000, 5_000
_WORTH_OF_A_PRIOR = 1e9
"""The shares that the user gives are taken as exact, as if they had been counted on this many labels."""


def followed(firings: Firings, classes: Floats) -> Floats:
    """For each rule, the sum of `classes`, of shape (classes, rows), over the classes and rows that it votes for.

    With several labels a row, a rule that names several classes gets the mean over them.
    """
    votes = firings.take(slice(0)).votes
    totals = np.sum([part.votes.applies @ classes[:, rows].T for rows, part in firings.parts()], axis=0)
    return votes.by_rule((totals * firings.space.per_group(votes.favoured)).sum(axis=1))


def _counts(firings: Firings, labels: NDArray[np.int64], label_count: int) -> Floats:
    """For each conclusion, its rows: all, those shared with another rule, contested ones, and those of each class."""
    votes = firings.votes
    places = [np.ones(len(labels)), votes.applies.sum(axis=0) > 1]
    labeled = np.flatnonzero(labels >= 0)
    classes = scipy.sparse.eye_array(label_count, format="csr")[labels[labeled]]
    fired, overlap = (votes.applies @ where.astype(np.float64) for where in places)
    return np.column_stack([fired, overlap, _conflicts(firings), (votes.applies[:, labeled] @ classes).toarray()])


def rule_table(
    firings: Firings,
    labels: NDArray[np.int64],
    class_prior: Sequence[float] | None = None,
    label_sets: NDArray[np.bool_] | None = None,
) -> list[RuleFigures]:
    """The statistics that need no model. `firings` and `labels` must hold no test rows.

    With several labels a row, `labels` are positions in `label_sets`, and each of those sets is treated as a class.
    """
    rows, votes, space = len(labels), firings.take(slice(0)).votes, firings.space
    favoured = votes.favoured if label_sets is None else space.compatible(votes.favoured, space.one_hot(label_sets.T))
    counts = np.sum([_counts(part, labels[span], favoured.shape[1]) for span, part in firings.parts()], axis=0)
    fired, overlap, conflict = map(votes.by_rule, counts[:, :3].T)
    by_class = counts[:, 3:]
    support, right = votes.by_rule(by_class.sum(axis=1)), votes.by_rule((by_class * favoured).sum(axis=1))
    labeled = np.bincount(labels[labels >= 0], minlength=favoured.shape[1]).astype(np.float64)
    given = (np.array(class_prior), _WORTH_OF_A_PRIOR) if class_prior else None
    if label_sets is not None:
        # There are too many sets to estimate a share for each, so the labels are taken as typical.
        given = labeled / max(labeled.sum(), 1), labeled.sum()
    shares, worth = given or true_shares(labeled, by_class, counts[:, 0] / rows)
    named, others = (Rate.within(mask, by_class, labeled, shares) for mask in (favoured, ~favoured))
    lifts = Lifts(named, others, Rate((favoured @ shares).clip(max=1), worth), votes.rules)
    similar = _similarity(firings)
    flags: dict[Flag, NDArray[np.bool_]] = {
        "never_fires": fired == 0,
        "untested": (fired > 0) & (support == 0),
        "unreliable": lifts.worse_than_chance(),
        "duplicate": (similar >= _NEARLY).sum(axis=1) > 1,
        "opposed": (similar <= -_NEARLY).sum(axis=1) > 0,
    }
    lift_figures = dict(enumerate(lifts.figures()))
    return [
        _formula_figures(rule.name, rule.formula, label_sets, labeled)
        if rule.formula and label_sets is not None
        else RuleFigures(
            name=rule.name,
            coverage=fired[index] / rows,
            overlap=overlap[index] / rows if fired[index] else None,
            conflict=conflict[index] / rows if fired[index] else None,
            **rule_accuracy(right[index], support[index]),
            **lift_figures.get(index, {}),
            flags=[flag for flag, raised in flags.items() if raised[index]],
        )
        for index, rule in enumerate(firings.rules)
    ]


def _formula_figures(name: str, formula: ClassFormula, label_sets: NDArray[np.bool_], counts: Floats) -> RuleFigures:
    """A rule between classes covers every row. `counts` has the labeled rows of each set.

    Its base rate is how often it would hold if the classes were independent.
    """
    right, support = counts[formula.holds(label_sets.T.astype(np.int64))].sum(), counts.sum()
    figures = RuleFigures(name=name, hard=formula.hard, coverage=1, **rule_accuracy(right, support))
    if not support:
        return figures.model_copy(update={"flags": ["untested"]})
    figures.base_rate = _chance_to_hold(formula, (counts @ label_sets / support)[:, None])
    if right < support and scipy.special.betainc(right + 0.5, support - right + 0.5, figures.base_rate) > SURE_OF_HARM:
        figures.flags = ["unreliable"]
    return figures


def _chance_to_hold(formula: ClassFormula, shares: Floats) -> float:
    """For independent classes with shares of shape (classes, 1). It is sampled if there are too many sets to list."""
    if 2 ** len(shares) > _INDEPENDENT_ROWS:
        drawn = np.random.default_rng(0).random((len(shares), _INDEPENDENT_ROWS)) < shares
        return float(formula.holds(drawn.astype(np.int64)).mean())
    sets = np.indices([2] * len(shares), np.int64).reshape(len(shares), -1)
    return float(np.average(formula.holds(sets), weights=np.where(sets, shares, 1 - shares).prod(axis=0)))


def rule_accuracy(right: float, support: float) -> dict[str, Any]:
    """The fields of `RuleFigures` for a rule that is right on so many of the labeled rows where it fires."""
    if not support:
        return {"support": 0}
    low, high = vars(share_interval(right, support)).values()
    return {"support": round(support), "accuracy": right / support, "accuracy_low": low, "accuracy_high": high}


def _similarity(firings: Firings) -> Floats:
    """For each pair of rules, of the rows where either fires: the share where both say the same.

    It is negative, by the same measure, where they say the exact opposite.
    """
    rows = firings.truth.shape[1]
    votes = (firings.take(np.arange(0, rows, rows // _COMPARED_ROWS + 1)) if rows > _COMPARED_ROWS else firings).votes
    # A sparse product costs the square of the density, and is the quicker one only while that is low.
    applies = votes.applies if votes.applies.nnz < _SPARSE * np.prod(votes.applies.shape) else votes.applies.toarray()
    signs = votes.favoured.astype(np.float64) - firings.space.opposite(votes.favoured)
    lengths = np.abs(signs).sum(axis=1)
    relation = np.trunc(signs @ signs.T / np.maximum(lengths, lengths[:, None]))
    owns = (votes.rules == np.arange(len(firings.rules))[:, None]).astype(np.float64)
    together = applies @ applies.T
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
        opposed = ~firings.space.compatible(votes.favoured, favoured[None])[:, 0]
        alike = (votes.favoured == favoured).all(axis=1)
        conflicts[alike] = (votes.applies @ (opposed @ votes.applies > 0).astype(np.float64))[alike]
    return conflicts
