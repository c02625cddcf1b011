"""Preparing the fixed teacher's training: hyperparameters, validation rows, features and the rules' evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from lnt.data.experiment_data import ExperimentData
from lnt.data.splits import Rows, Trial, held_out_folds
from lnt.methods.distillation import teacher
from lnt.methods.distillation.epoch_length import fixed_batching
from lnt.methods.distillation.shared import AppliedRules, Candidate, EncodedData
from lnt.rules.columns.firings import Floats
from lnt.spec.distill import Hyperparameters
from lnt.training.devices import pick_device
from lnt.training.inputs import Features, gather

HOLD_OUT, LABELED_ORDER, UNLABELED_ORDER = range(3)
"""The numbers of a trial's independent random streams."""


@dataclass(frozen=True)
class StackSettings:
    """The hyperparameters that all models of a stack must share."""

    epochs: int
    learning_rate: float
    weight_decay: float
    hidden_dim: int
    batch_size_labeled: int
    batch_size_unlabeled: int
    device: str

    @classmethod
    def of(cls, given: Hyperparameters) -> Self:
        return cls(**given.model_dump(include=set(cls.__dataclass_fields__)))


@dataclass(frozen=True)
class Arm:
    """The hyperparameters that may differ between the models of a stack. An arm without rules is a baseline."""

    max_distill_weight: float
    ramp_up_epochs: int
    rules: AppliedRules | None = None
    rule_temperature: float = 0.0
    rule_strength: float = 0.0

    @classmethod
    def pair(cls, candidate: Candidate) -> tuple[Self, Self]:
        """The guided arm and its baseline."""
        given: dict[str, Any] = vars(candidate.spec.hyperparameters)
        schedule = given["max_distill_weight"], given["ramp_up_epochs"]
        guided = cls(*schedule, candidate.rules, given["rule_temperature"], given["rule_strength"])
        return guided, cls(*schedule)


@dataclass(frozen=True)
class TrialRows:
    """A trial's rows, with validation rows on which the best epoch is chosen."""

    trial: Trial
    labeled: Rows
    unlabeled: Rows
    validation: Rows

    @classmethod
    def of(cls, trial: Trial, data: ExperimentData) -> Self:
        if len(trial.validation):
            return cls(trial, trial.labeled, trial.unlabeled, trial.validation)
        fifths = held_out_folds(data, trial.labeled, 5, trial.random(HOLD_OUT))
        # Holding out the only label of a class would leave the model ignorant of that class.
        fifth = max(fifths, key=lambda fold: len(np.unique(data.labels[fold.training(trial.labeled)])))
        return cls(trial, fifth.training(trial.labeled), fifth.training(trial.unlabeled), fifth.held_out)

    def batching(self, settings: StackSettings) -> tuple[int, int, int]:
        return fixed_batching(
            len(self.labeled), len(self.unlabeled), settings.batch_size_labeled, settings.batch_size_unlabeled
        )


class CohortSetup:
    """The tensors that all stacks of a cohort (experiments that train together) read: features, labels and evidence."""

    def __init__(self, encoded: EncodedData, settings: StackSettings, arms: Sequence[Arm]) -> None:
        self.encoded, self.settings, self.arms = encoded, settings, list(arms)
        self.device = pick_device(settings.device)
        self.features = Features(encoded.matrix, self.device)
        classes = len(encoded.data.schema.classes)
        self.sizes = [self.features.width, *[settings.hidden_dim] * (2 if settings.hidden_dim else 0), classes]
        self.one_hot = self.tensor(encoded.data.labels[:, None] == np.arange(classes))
        self.strengths = self.tensor([arm.rule_strength for arm in arms]).view(-1, 1, 1)

        @cache
        def evidence(rules: AppliedRules | None, temperature: float) -> Floats:
            return rules.firings.evidence(temperature) if rules else np.zeros((classes, len(self.one_hot)))

        by_arm = [evidence(arm.rules, arm.rule_temperature) for arm in arms]
        self.rule_classes = {
            index: arm.rules.firings.favoured_classes(by_arm[index]) for index, arm in enumerate(arms) if arm.rules
        }
        self._evidence = self.tensor(np.concatenate(by_arm, dtype=np.float32).T).contiguous()

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def evidence(self, rows: Rows) -> Tensor:
        """Shape (*leading axes of `rows`, arms, classes, rows)."""
        return gather(self._evidence, rows).unflatten(-2, (len(self.arms), -1))

    def distill_weights(self, epoch: int) -> list[float]:
        return [teacher.distill_weight(epoch, arm.max_distill_weight, arm.ramp_up_epochs) for arm in self.arms]
