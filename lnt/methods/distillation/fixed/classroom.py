"""Training one stack, and reading its models out."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from lnt.data.splits import Rows
from lnt.evaluation.predictions import LogProbs, Outputs
from lnt.methods.distillation import teacher
from lnt.methods.distillation.fixed.course import LABELED_ORDER, UNLABELED_ORDER, Course, Plan
from lnt.methods.distillation.study import Candidate, DistilledFit
from lnt.methods.interface import Fit
from lnt.models.network import NetworkModel
from lnt.training.inputs import gather
from lnt.training.loop import Batch, BestEpoch, Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Stack, initial_layers

_GATHERED_CELLS = 1 << 20
_UNUSED_PRIOR = "The fixed teacher does not use data.class_prior. The automatic one does."


class Classroom:
    """One stack in training: every arm, for some trials whose batches have the same shape."""

    def __init__(self, course: Course, plans: Sequence[Plan]) -> None:
        self.course, self.plans = course, plans
        layers = [initial_layers(course.sizes, plan.trial.seed) for plan in plans]
        self.stack = Stack.of(layers, len(course.arms), course.device)
        self._trainer = Trainer(self.stack, course.recipe.weight_decay)
        self._best = BestEpoch(self.stack)
        self._steps, self._labeled, self._unlabeled = plans[0].batching(course.recipe)
        self._streams = [
            (
                Shuffler(plan.labeled, plan.trial.random(LABELED_ORDER)),
                Shuffler(plan.unlabeled, plan.trial.random(UNLABELED_ORDER)),
            )
            for plan in plans
        ]
        self._choosing = np.stack([plan.choosing for plan in plans])
        self._answers = torch.as_tensor(course.study.data.labels[self._choosing], device=course.device)

    def train_epoch(self, epoch: int) -> Tensor:
        """Supervised loss, distillation loss and validation accuracy, in shape (3, trials, arms)."""
        rows = np.stack([
            np.hstack([labeled.take(self._steps, self._labeled), unlabeled.take(self._steps, self._unlabeled)])
            for labeled, unlabeled in self._streams
        ], axis=1)  # fmt: skip
        weight = self.course.tensor(self.course.distill_weights(epoch)).view(-1, 1, 1)
        cells = rows.size * (min(self.course.features.width, 256) + self.stack.arms * self.stack.sizes[-1])
        parts = np.array_split(rows, min(math.ceil(cells / _GATHERED_CELLS), self._steps))
        losses = torch.stack([self._train_on(part, weight) for part in parts]).sum(0) / self._steps
        predicted = self.stack.predict(self.course.features, self._choosing).max(dim=2).indices
        accuracy = (predicted == self._answers[:, None]).float().mean(dim=2)
        self._best.offer(epoch, accuracy.flatten())
        return torch.cat([losses, accuracy[None]])

    def _train_on(self, rows: Rows, weight: Tensor) -> Tensor:
        """Take a step for each entry of `rows`, of shape (steps, trials, rows), and add up both losses."""
        labels = gather(self.course.one_hot, rows[..., : self._labeled]).unsqueeze(2)
        students, teachers = [], []

        def targets(evidence: Tensor, labels: Tensor, log_probs: Tensor) -> Tensor:
            students.append(log_probs.view_as(evidence))
            teachers.append(teacher.teacher_log_probs(students[-1], evidence, self.course.strengths))
            return teacher.loss_targets(teachers[-1], labels, weight).view_as(log_probs)

        steps = zip(self.course.features.batches(rows), self.course.evidence(rows), labels, strict=True)
        batches = (Batch(inputs, partial(targets, *step)) for inputs, *step in steps)
        self._trainer.train(batches, self.course.recipe.learning_rate)
        seen = torch.stack(students)
        losses = teacher.supervised_loss(seen, labels), teacher.distill_loss(seen, torch.stack(teachers))
        return torch.stack(losses).sum(dim=1)

    def trained(self) -> Iterator["TrainedArms"]:
        """The models of each trial, each at its best epoch."""
        self._best.restore()
        epochs = self._best.epochs.view(len(self.plans), -1).tolist()
        for index, plan in enumerate(self.plans):
            yield TrainedArms(self.course, plan, self.stack.only(index), epochs[index])


class TrainedArms:
    """One trial's models. All arms predict in one pass, which the experiments of the cohort share."""

    def __init__(self, course: Course, plan: Plan, stack: Stack, epochs: list[int]) -> None:
        self._course, self._plan, self._stack, self._epochs = course, plan, stack, epochs
        self._rows = np.concatenate([plan.trial.labeled, plan.trial.validation, plan.trial.unlabeled])
        self._predicted: dict[bytes, tuple[LogProbs, LogProbs]] = {}

    def fit(self, candidate: Candidate, guided: int, baseline: int) -> Fit[DistilledFit]:
        """`guided` and `baseline` are the positions of the experiment's two arms."""
        study, trial, rule_classes = self._course.study, self._plan.trial, self._course.rule_classes[guided]

        def predict(rows: Rows) -> Outputs:
            students, teachers = self._predict(rows)
            return candidate.outputs(rows, students[guided], students[baseline], teachers[guided], rule_classes[rows])

        if not trial.is_final:
            return Fit(trial, predict, None, candidate.position)
        final = DistilledFit(
            model=self._model(guided),
            baseline=self._model(baseline) if study.is_drawn(trial) else None,
            chosen={"epoch": self._epochs[guided], "baseline_epoch": self._epochs[baseline]},
            validation=(self._plan.choosing, predict(self._plan.choosing)),
            rows=self._rows,
            log_probs=self._non_test_log_probs[guided],
            rule_classes=rule_classes,
            warnings=[_UNUSED_PRIOR] if study.data.schema.class_prior else [],
        )
        return Fit(trial, predict, final, candidate.position)

    def _predict(self, rows: Rows) -> tuple[LogProbs, LogProbs]:
        """The students' and the teachers' log-probabilities, each in shape (arms, classes, rows)."""
        if (key := rows.tobytes()) not in self._predicted:
            students = self._stack.predict(self._course.features, rows[None])[0]
            teachers = teacher.teacher_log_probs(students, self._course.evidence(rows), self._course.strengths)
            self._predicted[key] = students.cpu().numpy(), teachers.cpu().numpy()
        return self._predicted[key]

    @cached_property
    def _non_test_log_probs(self) -> LogProbs:
        return self._stack.predict(self._course.features, self._rows[None])[0].cpu().numpy()

    def _model(self, arm: int) -> NetworkModel:
        study = self._course.study
        return NetworkModel(study.data.schema.classes.names, study.featurizer, self._stack.layers(0, arm))
