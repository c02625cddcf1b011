"""Training one stack, and reading its models out."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lnt.data.experiment_data import Rows
from lnt.evaluation.figures import Predictions
from lnt.methods.distillation import teacher
from lnt.methods.distillation.fixed.course import LABELED_ORDER, UNLABELED_ORDER, Course, Plan
from lnt.methods.distillation.study import Fit, Keepsake
from lnt.models.classifier import Model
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

    def graduate(self, pairs: Sequence[tuple[int, int]]) -> Iterator[list[Fit]]:
        """For each trial, a fit for each (guided, baseline) pair of arms, at each model's best epoch."""
        self._best.restore()
        course, study = self.course, self.course.study
        epochs = self._best.epochs.view(len(self.plans), -1).tolist()
        final = self.plans[0].trial.fold is None
        judged = self._predictions(np.stack([plan.trial.judged_on for plan in self.plans]))
        if final:
            validation = self._predictions(self._choosing)
            own = np.stack(
                [np.concatenate([p.trial.labeled, p.trial.validation, p.trial.unlabeled]) for p in self.plans]
            )
            log_probs = self.stack.predict(course.features, own).cpu().numpy()

        def model(trial: int, arm: int) -> Model:
            return Model(study.data.schema.classes.names, study.featurizer, self.stack.layers(trial, arm))

        def keepsake(trial: int, guided: int, baseline: int) -> Keepsake:
            return Keepsake(
                model=model(trial, guided),
                baseline=model(trial, baseline) if study.is_drawn(self.plans[trial].trial) else None,
                chosen={"epoch": epochs[trial][guided], "baseline_epoch": epochs[trial][baseline]},
                validation=validation(trial, guided, baseline),
                validation_rows=self._choosing[trial],
                rows=own[trial],
                log_probs=log_probs[trial, guided],
                rule_classes=course.rule_classes[guided],
                warnings=[_UNUSED_PRIOR] if study.data.schema.class_prior else [],
            )

        for index, plan in enumerate(self.plans):
            yield [
                Fit(
                    plan.trial,
                    judged(index, *pair) if len(plan.trial.judged_on) else None,
                    keepsake(index, *pair) if final else None,
                )
                for pair in pairs
            ]

    def _predictions(self, rows: Rows) -> Callable[[int, int, int], Predictions]:
        course, data = self.course, self.course.study.data
        log_probs = self.stack.predict(course.features, rows)
        students = log_probs.cpu().numpy()
        teachers = teacher.teacher_log_probs(log_probs, course.evidence(rows), course.strengths).cpu().numpy()
        return lambda trial, guided, baseline: Predictions(
            labels=data.labels[rows[trial]],
            groups=data.groups[rows[trial]],
            model=students[trial, guided],
            baseline=students[trial, baseline],
            teacher=teachers[trial, guided],
            rules=course.rule_classes[guided][rows[trial]],
        )
