"""Distilling one teacher into its students, and calibrating them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch

from lnt.data.splits import Rows, at_most
from lnt.errors import DivergedError
from lnt.evaluation.predictions import LogProbs
from lnt.evaluation.summary_statistics import agreement
from lnt.methods.distillation.auto.calibration import Calibration
from lnt.methods.distillation.auto.ensemble import Folds
from lnt.methods.distillation.auto.student import Student, StudentTrainer
from lnt.methods.distillation.auto.teacher import Teacher
from lnt.models.multi_label import MultiLabelModel
from lnt.models.network import NetworkModel, from_torch
from lnt.spec.metrics import Epoch

_VALIDATED_LABELS = 4_000
"""In each fold. More would add little precision."""
_HISTORY_LABELS = 2_000
_CALIBRATION_ROWS, _CALIBRATION_WEIGHT = 1_000, 300
"""In calibration, the teacher's answers on so many rows weigh as much as so many held-out labels."""


class Distilled:
    """The folds' students give the validation figures, and each seed's student is a model for the user."""

    def __init__(
        self, split: Folds, teacher: Teacher, student: Student, seeds: Sequence[int], device: torch.device
    ) -> None:
        self.teacher, self.student, self._split = teacher, student, split
        self._trainer = StudentTrainer(split, student, teacher, seeds, device)
        self.validation_rows = np.concatenate([rows[:_VALIDATED_LABELS] for rows in split.held_out])
        self._labels = split.sample.encoded.data.answers(self.validation_rows)
        self.history: list[Epoch] = []
        # Every seed is asked about the same rows.
        self._taught = lru_cache(2)(
            lambda rows: split.space.grouped(teacher.predict(np.frombuffer(rows, np.int64)).T, 0)
        )
        self._unseen = lru_cache(1)(lambda rows: self.calibration(self._out_of_fold(np.frombuffer(rows, np.int64))))

    @property
    def has_nothing_to_learn(self) -> bool:
        """Whether there are no labels, and the teacher gives every row the same answer."""
        return not len(self._split.labeled) and np.ptp(self.teacher.on_sample, axis=1).max() < 1e-4

    def train(self, with_accuracy: bool) -> Iterator[Epoch]:
        """Yield a point of the history after each epoch, and calibrate at the end."""
        typical = np.flatnonzero(self._split.sample.encoded.data.can_evaluate(self.validation_rows))
        some = at_most(_HISTORY_LABELS, typical)
        for epoch, (weight, supervised, distill) in enumerate(self._trainer.epochs(), start=1):
            self._check_finite(np.array(supervised + distill))
            accuracy = None
            if with_accuracy and len(some):
                predicted = self._split.space.grouped(self._out_of_fold(self.validation_rows[some]), 0).argmax(axis=0)
                accuracy = agreement(predicted, self._labels[..., some])
            point = Epoch(
                epoch=epoch,
                distill_weight=weight,
                supervised_loss=supervised,
                distill_loss=distill,
                model_accuracy=accuracy,
                baseline_accuracy=accuracy,
            )
            self.history.append(point)
            yield point
        self._calibrate()

    def _calibrate(self) -> None:
        split = self._split
        positions = np.concatenate([split.sample_unlabeled, split.sample_labeled])[:_CALIBRATION_ROWS]
        rows = np.concatenate([self.validation_rows, split.sample.rows[positions]])
        predicted = self._out_of_fold(rows)
        taught = np.exp(self.teacher.on_sample[self._fold_for(split.sample.rows[positions]), positions].T)
        known = (split.space.one_hot(self._labels) * self.teacher.label_weights).T
        targets = np.hstack([known, taught * (_CALIBRATION_WEIGHT / len(positions))])
        self.calibration = Calibration.fit(split.space, predicted, targets)
        if self.has_nothing_to_learn:
            # Otherwise the initial weights would choose the class.
            self.calibration = Calibration(split.space, 0.0, np.log(self.teacher.shares).astype(np.float32))
        self.validation = self.calibration(predicted[:, : len(self.validation_rows)])

    def _fold_for(self, rows: Rows) -> Rows:
        """The fold whose student never saw the row. If they all did, the row has no label, and any will do."""
        folds = self._split.hidden_from[rows]
        return np.where(folds < 0, rows % len(self._split), folds)

    def _out_of_fold(self, rows: Rows) -> LogProbs:
        return self._check_finite(self._trainer.predict(rows)[self._fold_for(rows), :, np.arange(len(rows))].T)

    def _check_finite(self, values: LogProbs) -> LogProbs:
        if not np.isfinite(values).all():
            rate, decay = self.student.settings["learning_rate"], self.student.settings["weight_decay"]
            raise DivergedError(
                "training diverged: the model's predictions are not finite; lower learning_rate "
                f"(now {rate:g}) or weight_decay (now {decay:g})"
            )
        return values

    def predict(self, seed: int, rows: Rows) -> LogProbs:
        return self.calibration(self._check_finite(self._trainer.predict(rows, seed)[0]))

    def predict_unseen(self, rows: Rows) -> LogProbs:
        return self._unseen(rows.astype(np.int64).tobytes())

    def predict_teacher(self, rows: Rows) -> LogProbs:
        return self._taught(rows.astype(np.int64).tobytes())

    def model(self, seed: int) -> NetworkModel:
        *hidden, last = self._trainer.stack.layers(0, self._trainer.arm_of[seed])
        classes, features = self._split.sample.encoded.data.schema.classes.names, self.student.features
        layers = from_torch([*hidden, self.calibration.folded_into(last)])
        kind = MultiLabelModel if self._split.space.multi_label else NetworkModel
        return kind(classes, features.featurizer, layers, conditions=features.conditions or None)
