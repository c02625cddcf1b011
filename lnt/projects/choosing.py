"""Choosing the rows to label next, and the labels to look at again."""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lnt.data.label_cells import joined
from lnt.evaluation.predictions import LogProbs
from lnt.evaluation.thresholds import choose_labels
from lnt.projects.quick_model import QuickModel
from lnt.projects.random_order import RANDOM_SHARE, random_order
from lnt.projects.state import State
from lnt.rules.class_rules import hard_rules
from lnt.spec.projects import Label, Picked
from lnt.spec.rules import hard_formulas

_FIRST_EVALUATED = 20
"""Until this many labels can evaluate a model, half of the rows are random."""
_SHORTLIST, _LONGEST_SHORTLIST = 15, 600
"""The model chooses among this many times as many rows as it needs, up to a limit."""
_DOUBTED = 0.25
"""A label is doubted if it has less than this share of the likeliest class's probability."""
_MOST_REVIEWED = 3_000

_RANDOM_REASON = "picked at random, to measure the model"


class Pick(NamedTuple):
    position: int
    picked: Picked
    reason: str


def next_rows(state: State, count: int, taken: Mapping[int, Picked]) -> list[Pick]:
    """Up to `count` unlabeled rows. `taken` has the rows that others are labeling, by number."""
    taken = dict(zip(state.table.positions(list(taken)).tolist(), taken.values(), strict=True))
    is_free = state.codes < 0
    waiting = [how for position, how in taken.items() if is_free[position]]
    is_free[list(taken)] = False
    order, is_reserved = random_order(len(is_free))
    # Only so many rows can be labeled or taken, so the rest of a long order need not be read.
    order = order[: len(state.labeled) + len(taken) + count]
    order = order[is_free[order]]
    random = order[is_reserved[order]][: _random_count(state, count, waiting)]
    chosen = _chosen(state, count - len(random), is_free & ~is_reserved)
    others = order[~np.isin(order, [pick.position for pick in chosen])][: count - len(chosen)]
    is_fair = not chosen and "model" not in {*waiting, *state.labels["picked"].unique()}
    picks = chosen + [
        Pick(position, "random", _RANDOM_REASON)
        if is_fair or is_reserved[position]
        else Pick(position, "model", "few are left")
        for position in others.tolist()
    ]
    # Someone who stops half way must have labeled rows of both kinds.
    turns = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in (len(chosen), len(others))])
    return [picks[index] for index in np.argsort(turns, kind="stable")]


def _random_count(state: State, count: int, waiting: list[Picked]) -> int:
    """How many of the next rows must be random to keep up their share of all that were handed out."""
    picked = state.labels["picked"]
    random, model = (int((picked == how).sum()) + waiting.count(how) for how in ("random", "model"))
    missing = _FIRST_EVALUATED - int((~state.is_chosen).sum()) - waiting.count("random")
    handed = random + model + count
    due = max(RANDOM_SHARE * handed - random, min(handed / 2 - random, missing), count // 10)
    return min(round(due), count)


def _chosen(state: State, count: int, is_candidate: NDArray[np.bool_]) -> list[Pick]:
    """Rows on which the two likeliest outcomes of some group are close, and that are unlike each other."""
    if not count or len(state.definition.classes.names) < 2:
        return []
    has_classes = state.labels["code"].n_unique() > 1
    if not (has_classes or state.definition.rules or state.schema.text_features):
        return []
    model = QuickModel(state)
    teacher, rows = model.teacher, model.teacher.rows
    if not (has_classes or teacher.knows_without_labels):
        return []
    probabilities = _balanced(model.predict(state.labeled))
    runner_up, best = np.partition(probabilities, -2, axis=0)[-2:]
    margins = np.atleast_2d(best - runner_up).min(axis=0)
    candidates, length = np.flatnonzero(is_candidate[rows]), min(_SHORTLIST * count, _LONGEST_SHORTLIST)
    candidates = candidates[np.argsort(margins[candidates], kind="stable")][: 4 * length]
    # A copy of a labeled row, or of a better candidate, would teach nothing new.
    known = state.labeled[-_MOST_REVIEWED:]
    firsts = np.unique(model.copy_keys(np.append(known, rows[candidates])), return_index=True)[1] - len(known)
    shortlist = candidates[np.sort(firsts[firsts >= 0])][:length]
    chosen, names = shortlist[_spread(teacher.coordinates(shortlist), count)], state.definition.classes.names
    return [Pick(int(rows[at]), "model", _doubt(probabilities[..., at], names)) for at in chosen]


def _doubt(probabilities: LogProbs, names: list[str]) -> str:
    """What the model is unsure of on one row."""
    if probabilities.ndim == 2:
        return f"the model is unsure whether {names[np.abs(probabilities[1] - 0.5).argmin()]!r} applies"
    first, second = sorted(np.argsort(probabilities)[-2:])
    return f"the model is unsure between {names[first]!r} and {names[second]!r}"


def _balanced(log_probs: LogProbs) -> LogProbs:
    """Probabilities divided by the square root of the class shares, so that rare classes get their turn."""
    probabilities = np.exp(log_probs)
    probabilities /= np.sqrt(probabilities.mean(axis=-1, keepdims=True))
    return probabilities / probabilities.sum(axis=0)


def _spread(points: NDArray[np.float32], count: int) -> list[int]:
    """Up to `count` points such that every other is close to one of them (greedy k-medoids)."""
    squares = (points**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    nearest, chosen = np.full(len(points), np.inf, np.float32), list[int]()
    for _ in range(min(count, len(points))):
        totals = np.minimum(distances, nearest).sum(axis=1)
        totals[chosen] = np.inf
        chosen.append(int(totals.argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return chosen


def doubted_labels(state: State, count: int) -> dict[int, Label]:
    """The positions of the labels that are most likely wrong, each with a likelier one."""
    rows = state.labeled[~state.labels["reviewed"].to_numpy()][-_MOST_REVIEWED:]
    if state.labels["code"].n_unique() < 2 or not len(rows):
        return {}
    log_probs = QuickModel(state).cross_predict(state.labeled, rows)[1]
    given, names = state.observations.answers(rows), state.definition.classes.names
    odds = np.exp(np.take_along_axis(log_probs, given[None], axis=0)[0] - log_probs.max(axis=0))
    likelier = np.where(odds < _DOUBTED, log_probs.argmax(axis=0), given)
    if formulas := hard_formulas(state.definition.rules):
        # These thresholds change the same classes, and also those that the hard rules then ask for.
        thresholds = np.where(given, _DOUBTED, 1) / (1 + _DOUBTED)
        likelier = choose_labels(np.exp(log_probs[1]), thresholds, formulas, names)
        odds[:, ~hard_rules(formulas, tuple(names)).hold(given)] = 0
    order = np.argsort(np.atleast_2d(odds).min(axis=0), kind="stable")
    worst = order[np.atleast_2d(likelier != given)[:, order].any(axis=0)][:count]
    members = state.schema.space.one_hot(likelier[..., worst])[:, -len(names) :]
    return {int(row): joined(compress(names, has)) for row, has in zip(rows[worst], members, strict=True)}
