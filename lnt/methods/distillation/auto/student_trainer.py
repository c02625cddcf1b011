"""Training one student in several arms: each with its own rules, strength and held-out fold.

The teacher reads clean rows and the student reads them with features dropped, so the student has to find the
teacher's answer in whatever else the row holds. That is how it gets past the rules.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from lnt.data.splits import Rows
from lnt.methods.distillation import teacher
from lnt.methods.distillation.auto.guidance import Advice, Guidance, TrainingData
from lnt.methods.distillation.auto.students import Student
from lnt.training.inputs import Dropout, Features, Inputs
from lnt.training.loop import Batch, Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Stack, initial_layers

_UNCOVERED_WEIGHT = 0.5
"""Of a row that no rule speaks of, where the student only confirms itself."""
_ALIGNMENT_RATE = 0.5
_GATHERED_CELLS = 1 << 21


@dataclass(frozen=True)
class Guide:
    """Rules at a strength."""

    guidance: Guidance
    strength: float


@dataclass(frozen=True)
class Arm:
    guide: Guide
    fold: int

    @property
    def advice(self) -> Advice:
        return self.guide.guidance.advice(self.fold)


class StudentTrainer:
    def __init__(
        self, training: TrainingData, student: Student, arms: Sequence[Arm], seed: int, device: torch.device
    ) -> None:
        self.student, self.arms, self._training = student, list(arms), training
        self.featurizer, matrix = training.encoded.features_for(student.view)
        self._features = Features(matrix, device)
        sizes = [self._features.width, *[student.hidden_dim] * (2 if student.hidden_dim else 0), training.classes]
        self.stack = Stack.of([initial_layers(sizes, seed)], len(arms), device)
        if not student.hidden_dim:
            # A linear model has no symmetry to break, and a feature that it never meets should count for nothing.
            self.stack.parameters.zero_()
        self._trainer = Trainer(self.stack, student.weight_decay, student.epsilon)
        labeled_order, row_order, noise = np.random.default_rng(seed).spawn(3)
        self._labeled = Shuffler(training.labeled, labeled_order)
        self._rows = Shuffler(training.rows, row_order)
        self._dropout = Dropout(student.dropout, noise) if student.dropout else None
        self._folds = np.array([arm.fold for arm in arms])[:, None]
        self._strengths = self._tensor([arm.guide.strength for arm in arms]).view(-1, 1, 1)
        self._log_shares = self._tensor(np.log([arm.advice.shares for arm in arms])).unsqueeze(2)
        weights = [training.label_weights(arm.advice.shares, arm.fold) for arm in arms]
        self._class_weights = np.array(weights, np.float32)[:, :, None]
        self._shift = torch.zeros_like(self._log_shares)

    def _tensor(self, values: ArrayLike) -> Tensor:
        return torch.as_tensor(np.asarray(values, np.float32), device=self._features.device)

    def epochs(self) -> Iterator[tuple[float, Tensor]]:
        """Train. After each epoch, yield the teacher's weight and both mean losses, in shape (2, arms)."""
        student, steps = self.student, self.student.steps_per_epoch
        labeled_size = min(student.batch_size_labeled, len(self._training.labeled))
        size = min(student.batch_size_unlabeled, len(self._training.rows))
        cells = steps * (labeled_size + size) * (min(self._features.width, 512) + self._log_shares.numel())
        parts = min(math.ceil(cells / _GATHERED_CELLS), steps)
        for epoch in range(1, student.epochs + 1):
            weight = teacher.distill_weight(epoch, student.max_distill_weight, student.ramp_up_epochs)
            rate = student.learning_rate * min(1, 2 * (1 - (epoch - 0.5) / student.epochs))
            labeled = np.array_split(self._labeled.take(steps, labeled_size), parts)
            rows = np.array_split(self._rows.take(steps, size), parts)
            losses = [self._train_on(*part, weight, rate) for part in zip(labeled, rows, strict=True)]
            yield weight, torch.stack(losses).sum(dim=0) / steps

    def _train_on(self, labeled: Rows, rows: Rows, weight: float, rate: float) -> Tensor:
        """Take a step for each line of `labeled` and `rows`, and add up both losses."""
        training = self._training
        one_hot = training.encoded.data.labels[labeled][:, None, None] == np.arange(training.classes)[:, None]
        labels = self._tensor(one_hot * self._class_weights * self._in_training(labeled))
        evidence = self._evidence(rows)
        covered = evidence.max(axis=2, keepdims=True) > 0.3
        attention = np.where(covered, 1, _UNCOVERED_WEIGHT) * self._in_training(rows)
        attention = weight * attention / np.maximum(attention.sum(axis=3, keepdims=True), 1)
        students, teachers = [], []

        def targets(clean: Inputs, labels: Tensor, evidence: Tensor, attention: Tensor, log_probs: Tensor) -> Tensor:
            students.append(log_probs)
            teachers.append(self._teach(clean, evidence))
            taught = teachers[-1].exp()
            confidence = taught.amax(dim=1, keepdim=True).square_()
            if self.student.eager:
                # A teacher with no rules only repeats the student, and unless it is sharpened has little to teach.
                taught.square_().div_(taught.sum(dim=1, keepdim=True))
            return torch.cat([labels, taught.mul_(confidence.mul_(attention))], dim=2)

        noisy = self._features.batches(np.hstack([labeled, rows])[:, None], self._dropout)
        per_step = zip(
            self._features.batches(rows[:, None]),
            labels * ((1 - weight) / labeled.shape[1]),
            self._tensor(evidence),
            self._tensor(attention),
            strict=True,
        )
        self._trainer.train((Batch(x, partial(targets, *own)) for x, own in zip(noisy, per_step, strict=True)), rate)
        seen = torch.stack(students)
        distill = teacher.distill_loss(seen[..., labeled.shape[1] :], torch.stack(teachers))
        return torch.stack([teacher.supervised_loss(seen, labels), distill]).sum(dim=1)

    def _in_training(self, rows: Rows) -> NDArray[np.bool_]:
        """Shape (steps, arms, 1, rows)."""
        return (self._training.fold_of[rows][:, None] != self._folds)[:, :, None]

    def _evidence(self, rows: Rows) -> NDArray[np.float32]:
        """Shape (steps, arms, classes, rows). Arms with the same rules share the work of applying them."""
        evidence = np.zeros((len(self.arms), self._training.classes, rows.size), np.float32)
        activations: dict[Guidance, NDArray[np.float32]] = {}
        for index, arm in enumerate(self.arms):
            if trust := arm.advice.trust:
                if arm.guide.guidance not in activations:
                    activations = {arm.guide.guidance: trust.claims.activations(rows.ravel())}
                evidence[index] = trust.experts @ activations[arm.guide.guidance]
        return np.ascontiguousarray(evidence.reshape(*evidence.shape[:2], *rows.shape).transpose(2, 0, 1, 3))

    def _teach(self, clean: Inputs, evidence: Tensor) -> Tensor:
        """Student x rules, shifted towards the population's mix of classes.

        The shift follows the gap between that mix and the teacher's own. It leaks, as the mix is only an estimate.
        """
        taught = teacher.teacher_log_probs(self.stack.forward(clean)[-1].add_(self._shift), evidence, self._strengths)
        gap = (self._log_shares - taught.exp().mean(dim=2, keepdim=True).log_()).clamp_(-1, 1)
        self._shift.mul_(1 - self.student.leak).add_(gap, alpha=_ALIGNMENT_RATE)
        return taught

    def predict(self, rows: Rows) -> NDArray[np.float32]:
        """Log-probabilities of shape (arms, classes, rows)."""
        return self.stack.predict(self._features, rows[None])[0].cpu().numpy()
