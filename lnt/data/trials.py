"""The runs of a recipe that an experiment needs, and the rows that judge each."""

from dataclasses import dataclass

import numpy as np

from lnt.data.experiment_data import ExperimentData, Rows
from lnt.data.folds import apart_from, folds

OUTER_FOLDS = 5
_ENOUGH_JUDGES = 50_000
"""Once this many rows are judged, another fold would repeat all the training and tell next to nothing."""


@dataclass(frozen=True)
class Trial:
    """One run of the whole recipe, and the rows that judge it."""

    seed: int
    fold: int | None
    """None for the run on all labels, whose model the user gets."""
    labeled: Rows
    validation: Rows
    unlabeled: Rows
    judged_on: Rows

    def random(self, purpose: int) -> np.random.Generator:
        """A stream that depends on nothing else in the stack."""
        return np.random.default_rng([self.seed, 0 if self.fold is None else self.fold + 1, purpose, 1])


def trials_of(data: ExperimentData, judged: bool = True) -> list[Trial]:
    """A trial for each seed and, where there are no test rows, one more for each fold of its labels."""
    trials = []
    for seed, split in data.splits.items():
        trials.append(Trial(seed, None, split.labeled, split.validation, split.unlabeled, split.test))
        if judged and not len(split.test):
            trials += fold_trials(data, seed)
    return trials


def fold_trials(data: ExperimentData, seed: int) -> list[Trial]:
    """Every seed has the same folds, so that what is chosen on a fold's labels need be chosen only once."""
    split, trials = data.splits[seed], []
    for fold, held_out in enumerate(folds(data, split.labeled, OUTER_FOLDS, np.random.default_rng(0))):
        rows = (split.labeled, split.validation, split.unlabeled)
        labeled, validation, unlabeled = (apart_from(data, part, held_out) for part in rows)
        trials.append(Trial(seed, fold, labeled, validation, unlabeled, held_out))
        if sum(len(trial.judged_on) for trial in trials) >= _ENOUGH_JUDGES:
            break
    return trials
