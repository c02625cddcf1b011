"""Training one stack of students with the fixed teacher, and extracting the trained models."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from lnt.data.splits import Rows
from lnt.evaluation.metrics import stack_scores
from lnt.evaluation.predictions import LogProbs, Outputs
from lnt.methods.distillation import teacher
from lnt.methods.distillation.fixed.setup import LABELED_ORDER, UNLABELED_ORDER, CohortSetup, TrialRows
from lnt.methods.distillation.shared import Candidate, DistilledFit
from lnt.methods.interface import Fit
from lnt.models.network import NetworkModel, from_torch
from lnt.spec.metric_info import METRIC_INFO, Metric
from lnt.training.inputs import gather
from lnt.training.loop import Batch, BestEpoch, Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Stack, initial_layers

_GATHERED_CELLS = 1 << 20
_UNUSED_PRIOR = "The fixed teacher does not use data.class_prior. The automatic one does."


class StackTrainer:
    """One stack in training: every arm, for some trials whose batches have the same shape."""

    def __init__(self, setup: CohortSetup, splits: Sequence[TrialRows], metric: Metric) -> None:
        self.setup, self.splits, self._metric = setup, splits, metric
        layers = [initial_layers(setup.sizes, split.trial.seed) for split in splits]
        self.stack = Stack.of(layers, len(setup.arms), setup.device)
        self._trainer = Trainer(self.stack, setup.settings.weight_decay)
        self._best = BestEpoch(self.stack)
        self._steps, self._labeled, self._unlabeled = splits[0].batching(setup.settings)
        self._streams = [
            (
                Shuffler(split.labeled, split.trial.random(LABELED_ORDER)),
                Shuffler(split.unlabeled, split.trial.random(UNLABELED_ORDER)),
            )
            for split in splits
        ]
        self._validation_rows = np.stack([split.validation for split in splits])
        self._validation_labels = setup.encoded.data.labels[self._validation_rows].repeat(len(setup.arms), axis=0)

    def train_epoch(self, epoch: int) -> Tensor:
        """Supervised loss, distillation loss, validation accuracy and validation score, in shape (4, trials, arms)."""
        rows = np.stack([
            np.hstack([labeled.take(self._steps, self._labeled), unlabeled.take(self._steps, self._unlabeled)])
            for labeled, unlabeled in self._streams
        ], axis=1)  # fmt: skip
        weight = self.setup.tensor(self.setup.distill_weights(epoch)).view(-1, 1, 1)
        cells = rows.size * (min(self.setup.features.width, 256) + self.stack.arms * self.stack.sizes[-1])
        parts = np.array_split(rows, min(math.ceil(cells / _GATHERED_CELLS), self._steps))
        losses = torch.stack([self._train_on(part, weight) for part in parts]).sum(0) / self._steps
        log_probs = self.stack.predict(self.setup.features, self._validation_rows).flatten(0, 1).cpu()
        labels, predicted = self._validation_labels, log_probs.max(dim=1).indices.numpy()
        scores = stack_scores(self._metric, labels, predicted, log_probs.numpy())
        figures = self.setup.tensor(np.array([(predicted == labels).mean(axis=1), scores]))
        self._best.offer(epoch, METRIC_INFO[self._metric].sign * figures[1])
        return torch.cat([losses, figures.view_as(losses)])

    def _train_on(self, rows: Rows, weight: Tensor) -> Tensor:
        """Take a step for each entry of `rows`, of shape (steps, trials, rows), and add up both losses."""
        labels = gather(self.setup.one_hot, rows[..., : self._labeled]).unsqueeze(2)
        students, teachers = [], []

        def targets(evidence: Tensor, labels: Tensor, log_probs: Tensor) -> Tensor:
            students.append(log_probs.view_as(evidence))
            teachers.append(teacher.teacher_log_probs(students[-1], evidence, self.setup.strengths))
            return teacher.loss_targets(teachers[-1], labels, weight).view_as(log_probs)

        steps = zip(self.setup.features.batches(rows), self.setup.evidence(rows), labels, strict=True)
        batches = (Batch(inputs, partial(targets, *step)) for inputs, *step in steps)
        self._trainer.train(batches, self.setup.settings.learning_rate)
        seen = torch.stack(students)
        losses = teacher.supervised_loss(seen, labels), teacher.distill_loss(seen, torch.stack(teachers))
        return torch.stack(losses).sum(dim=1)

    def trained(self) -> Iterator["TrainedArms"]:
        """The models of each trial, each at its best epoch."""
        self._best.restore()
        epochs = self._best.epochs.view(len(self.splits), -1).tolist()
        for index, split in enumerate(self.splits):
            yield TrainedArms(self.setup, split, self.stack.only(index), epochs[index])


class TrainedArms:
    """One trial's models. All arms predict in one pass, which the experiments of the cohort share."""

    def __init__(self, setup: CohortSetup, split: TrialRows, stack: Stack, epochs: list[int]) -> None:
        self._setup, self._split, self._stack, self._epochs = setup, split, stack, epochs
        self._rows = np.concatenate([split.trial.labeled, split.trial.validation, split.trial.unlabeled])
        self._predicted: dict[bytes, tuple[LogProbs, LogProbs]] = {}

    def fit(self, candidate: Candidate, guided: int, baseline: int) -> Fit[DistilledFit]:
        """`guided` and `baseline` are the positions of the experiment's two arms."""
        encoded, trial, rule_classes = self._setup.encoded, self._split.trial, self._setup.rule_classes[guided]

        def predict(rows: Rows) -> Outputs:
            students, teachers = self._predict(rows)
            return candidate.outputs(rows, students[guided], students[baseline], teachers[guided], rule_classes[rows])

        if not trial.is_final:
            return Fit(trial, predict, None, candidate.position)
        final = DistilledFit(
            model=self._model(guided),
            baseline=self._model(baseline) if encoded.is_drawn(trial) else None,
            chosen={"epoch": self._epochs[guided], "baseline_epoch": self._epochs[baseline]},
            validation=(self._split.validation, predict(self._split.validation)),
            rows=self._rows,
            log_probs=self._non_test_log_probs[guided],
            rule_classes=rule_classes,
            warnings=[_UNUSED_PRIOR] if encoded.data.schema.class_prior else [],
        )
        return Fit(trial, predict, final, candidate.position)

    def _predict(self, rows: Rows) -> tuple[LogProbs, LogProbs]:
        """The students' and the teachers' log-probabilities, each in shape (arms, classes, rows)."""
        if (key := rows.tobytes()) not in self._predicted:
            students = self._stack.predict(self._setup.features, rows[None])[0]
            teachers = teacher.teacher_log_probs(students, self._setup.evidence(rows), self._setup.strengths)
            self._predicted[key] = students.cpu().numpy(), teachers.cpu().numpy()
        return self._predicted[key]

    @cached_property
    def _non_test_log_probs(self) -> LogProbs:
        return self._stack.predict(self._setup.features, self._rows[None])[0].cpu().numpy()

    def _model(self, arm: int) -> NetworkModel:
        encoded = self._setup.encoded
        return NetworkModel(
            encoded.data.schema.classes.names, encoded.featurizer, from_torch(self._stack.layers(0, arm))
        )
