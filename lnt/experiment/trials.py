"""Deciding which rows each model is trained on, and which rows it is evaluated on."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lnt.data.splits import FEWEST_TO_EVALUATE, OUTER_FOLDS, Fold, Observations, Rows, Split, Trial, held_out_folds
from lnt.methods.interface import FoldPolicy

_MOST_HELD_OUT = 50_000
"""Once this many rows are held out, another fold would repeat all the training and add almost no precision."""


def plan_trials(data: Observations, policy: FoldPolicy) -> list[Trial]:
    """A trial on all labels for each seed, and then the outer folds that stand in for a missing table."""
    has_test, has_validation = bool(len(data.first_split.test)), bool(len(data.first_split.validation))
    nothing = data.first_split.test[:0]

    def trial(seed: int, split: Split, number: int | None = None, fold: Fold | None = None) -> Trial:
        parts = (split.labeled, split.validation, split.unlabeled)
        labeled, validation, unlabeled = map(fold.training, parts) if fold else parts
        held_out = fold.held_out if fold else nothing
        is_final = fold is None
        if policy.validates_itself:
            validated_on = nothing
        elif has_validation:
            validated_on = validation if is_final else nothing
        else:
            validated_on = held_out
        is_evaluated = has_test == (fold is None)
        return Trial(seed, number, labeled, validation, unlabeled, held_out, validated_on, is_evaluated, is_final)

    trials = [trial(seed, split) for seed, split in data.splits.items()]
    if has_test and (has_validation or not policy.for_validation):
        return trials
    evaluable = data.can_evaluate(data.first_split.labeled).sum()
    if policy.validates_itself and evaluable < (2 if has_validation else FEWEST_TO_EVALUATE):
        return trials
    divided = {seed: _outer_folds(data, split, policy.stratified) for seed, split in data.splits.items()}
    held_out = [fold.held_out for fold in next(iter(divided.values()))[1]]
    for seed, number in _assign_folds(list(divided), held_out, policy, has_test):
        split, folds = divided[seed]
        trials.append(trial(seed, split, number, folds[number]))
    return trials


def evaluation_rows(data: Observations, trial: Trial) -> Rows:
    """The rows on which a trial counts for the verdict."""
    return data.splits[trial.seed].test if trial.fold is None else trial.held_out


def _outer_folds(data: Observations, split: Split, stratified: bool) -> tuple[Split, list[Fold]]:
    """The split to train from, and the folds of its labeled rows."""
    # The random stream ignores the seed, so that seeds with the same labels can share what is chosen on a fold.
    random = np.random.default_rng(0)
    if stratified:
        folds = held_out_folds(data, split.labeled[data.can_evaluate(split.labeled)], OUTER_FOLDS, random)
        return split, folds[: np.searchsorted(np.cumsum([len(fold.held_out) for fold in folds]), _MOST_HELD_OUT) + 1]
    # The groups are shuffled and cut into equal runs.
    groups, member = np.unique(data.groups[split.labeled], return_inverse=True)
    ranks = np.argsort(random.permutation(len(groups)))[member]
    order = np.argsort(ranks, kind="stable")
    starts = [part[0] for part in np.array_split(np.arange(len(groups)), min(OUTER_FOLDS, len(groups)))]
    shuffled = split.labeled[order]
    parts = np.split(shuffled, np.searchsorted(ranks[order], starts[1:]))
    return replace(split, labeled=shuffled), [Fold(data, part) for part in parts]


def _assign_folds(seeds: Sequence[int], parts: list[Rows], policy: FoldPolicy, has_test: bool) -> list[tuple[int, int]]:
    """The pairs of a seed and a fold to run."""
    assignment = policy.for_validation if has_test else policy.for_test
    if assignment == "one":
        return [(seed, seed % len(parts)) for seed in seeds]
    needed = policy.fold_count(parts, for_validation=has_test)
    per_seed = needed if assignment == "all" else math.ceil(needed / len(seeds))
    # The verdict needs figures from every seed, whereas validation figures may come from only some.
    total = needed if has_test else per_seed * len(seeds)
    return [(seeds[turn // per_seed], turn % len(parts)) for turn in range(total)]
