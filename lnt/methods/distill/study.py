"""What experiments on the same data share, and what any teacher hands back for each of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.data.features import Featurizer, Matrix
from lnt.data.folds import apart_from, folds
from lnt.data.task import Rows, Task
from lnt.evaluation.figures import Predictions
from lnt.evaluation.rule_table import rule_table
from lnt.model import Model
from lnt.rules.binding import RuleSet
from lnt.rules.firings import Firings
from lnt.spec.distill import DistillExperiment
from lnt.spec.metrics import Epoch, RuleFigures

OUTER_FOLDS = 5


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


@dataclass(frozen=True)
class Study:
    """Rows, features and trials: computed once, however many experiments use them."""

    task: Task

    @cached_property
    def featurizer(self) -> Featurizer:
        schema = self.task.schema
        return Featurizer.fit(self.task.reference, {name: schema.types[name] for name in schema.features})

    @cached_property
    def matrix(self) -> Matrix:
        return self.featurizer.encode(self.task.frame)

    @cached_property
    def trials(self) -> list[Trial]:
        """A trial for each seed and, where there are no test rows, one more for each fold of its labels."""
        trials = []
        for seed, split in self.task.splits.items():
            trials.append(Trial(seed, None, split.labeled, split.validation, split.unlabeled, split.test))
            if not len(split.test):
                parts = folds(self.task, split.labeled, OUTER_FOLDS, np.random.default_rng(seed))
                for fold, held_out in enumerate(parts):
                    rows = (split.labeled, split.validation, split.unlabeled)
                    labeled, validation, unlabeled = (apart_from(self.task, part, held_out) for part in rows)
                    trials.append(Trial(seed, fold, labeled, validation, unlabeled, held_out))
        return trials


@dataclass(eq=False)
class AppliedRules:
    """A rule set on a task's rows, shared by the experiments that use it."""

    rules: RuleSet
    task: Task

    @cached_property
    def firings(self) -> Firings:
        return self.rules.apply(self.task.frame)

    @cached_property
    def open_firings(self) -> Firings:
        return self.firings.take(self.task.open_rows)

    @cached_property
    def table(self) -> list[RuleFigures]:
        return rule_table(self.open_firings, self.task.labels[self.task.open_rows])


@dataclass(frozen=True)
class Candidate:
    """An experiment that is ready to train. Its curves grow in `history` as it does."""

    spec: DistillExperiment
    rules: AppliedRules
    history: list[Epoch] = field(default_factory=list)


@dataclass(frozen=True)
class Keepsake:
    """What only a trial on all labels leaves."""

    model: Model
    chosen: dict[str, Any]
    validation: Predictions
    rows: Rows
    """The trial's training and validation rows."""
    classes: NDArray[np.int64]
    """What the model predicts for them."""


@dataclass(frozen=True)
class Fit:
    """One experiment's outcome in one trial."""

    trial: Trial
    judged: Predictions | None
    kept: Keepsake | None


Fits = Sequence[Fit]
