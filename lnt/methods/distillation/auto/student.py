"""The student: its features, its settings, and the training of several copies of it as one stack.

The student reads each row with some features dropped, so it must find the teacher's answer in whatever else the row
holds. On text, that teaches it the many words that appear in no labeled row and in no rule.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from lnt.data.splits import Rows
from lnt.methods.distillation import teacher as formulas
from lnt.methods.distillation.auto.ensemble import Folds
from lnt.methods.distillation.auto.kernels import Dense, total_variance
from lnt.methods.distillation.auto.student_features import StudentFeatures
from lnt.methods.distillation.auto.teacher import Teacher, mean_of_folds
from lnt.methods.distillation.epoch_length import auto_steps
from lnt.spec.distill import Hyperparameters, auto_defaults
from lnt.training.inputs import Dropout, Features, Inputs
from lnt.training.links import Sigmoids, Softmax
from lnt.training.loop import Batch, Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Stack, initial_layers

_TEACHER_AS_LABELS = 5_000
"""In the loss, the teacher weighs as much as this many labels."""
_STEPS_AT_ONCE, _ROWS_AT_ONCE = 10, 10_000
_LEARNING_RATE = 0.04
"""For rows of unit length."""
_TEXT_DROPOUT, _TABLE_DROPOUT, _NARROW = 0.5, 0.1, 30
"""A table with fewer features than `_NARROW` has none to spare, and gets no dropout."""
_TEACHER_POWER = 0.5
"""In self-training, the power of the teacher's probabilities in their product with the student's."""
_BALANCE = 0.5
"""A class's weight in the loss is its share to the power of minus this."""


@dataclass(frozen=True, eq=False)
class Student:
    features: StudentFeatures
    settings: dict[str, Any]

    @classmethod
    def of(cls, features: StudentFeatures, split: Folds, given: Hyperparameters) -> Self:
        has_text, labels = "text" in features.featurizer.types.values(), len(split.labeled)
        settings = auto_defaults(has_text, len(split.sample.encoded.data.schema.classes))
        settings |= given.model_dump(
            exclude={"teacher", "device", "rule_strength", "rule_temperature"}, exclude_none=True
        )
        length = max(math.sqrt(total_variance(features.of_rows(split.sample.rows[:1_000]))), 1)
        rate = _LEARNING_RATE / length
        defaults = {
            "learning_rate": float(f"{rate:.2g}"),
            "max_distill_weight": round(_TEACHER_AS_LABELS / (_TEACHER_AS_LABELS + labels), 2),
            "dropout": _TEXT_DROPOUT if has_text else _TABLE_DROPOUT * (features.featurizer.width >= _NARROW),
            # Self-training gains from classes that compete for a row.
            "self_training": has_text and not split.space.multi_label,
            "steps_per_epoch": auto_steps(labels, settings["batch_size_labeled"]),
        }
        return cls(features, defaults | settings)

    def described(self) -> dict[str, Any]:
        kind = "mlp" if self.settings["hidden_dim"] else "linear"
        return {
            "student": kind,
            "features": list(dict.fromkeys(e.encoding for e in self.features.featurizer.encoders)),
            "conditions": len(self.features.conditions),
            **self.settings,
        }


class StudentTrainer:
    """One student for each fold, followed by one on all labels for each seed. They all read the same batches.

    A seed sets the initial weights. A linear student starts from zero, so all seeds share one.
    """

    def __init__(
        self, split: Folds, student: Student, teacher: Teacher, seeds: Sequence[int], device: torch.device
    ) -> None:
        self._split, self._settings, self._features = split, student.settings, student.features
        self._device, self._link = device, Sigmoids() if split.space.multi_label else Softmax()
        hidden, classes = student.settings["hidden_dim"], split.space.classes
        self.arm_of = {seed: len(split) + (index if hidden else 0) for index, seed in enumerate(seeds)}
        finals = len(seeds) if hidden else 1
        sizes = [self._features.width, *[hidden] * (2 if hidden else 0), classes]
        self.stack = Stack(sizes, 1, len(split) + finals, device)
        for arm, seed in enumerate([*range(len(split)), *seeds] if hidden else []):
            self.stack.set_layers(0, arm, initial_layers(sizes, seed))
        if split.space.multi_label:
            # The few steps of training could not move a rare class's bias this far.
            self.stack.last_biases.copy_(self._tensor(split.space.logits(np.log(teacher.shares)))[:, None])
        self._trainer = Trainer(self.stack, student.settings["weight_decay"], epsilon=1e-4, link=self._link)
        labeled_order, row_order, noise = np.random.default_rng(0).spawn(3)
        self._positions = np.concatenate([split.sample_labeled, split.sample_unlabeled])
        self._labeled, self._taught = Shuffler(split.labeled, labeled_order), Shuffler(self._positions, row_order)
        self._dropout = Dropout(student.settings["dropout"], noise) if student.settings["dropout"] else None
        self._folds = np.array([*range(len(split)), *[len(split)] * finals])[:, None]
        self._targets = (
            self._tensor([*teacher.on_sample, mean_of_folds(teacher.on_sample)]).transpose(0, 1).contiguous()
        )
        self._label_weights = teacher.label_weights[:, None]
        self._log_shares = self._tensor(np.log(teacher.shares))[:, None]
        self._shift = self._tensor(np.zeros((self.stack.arms, classes, 1)))
        # A rare class gets more weight so that it is not neglected, and calibration later undoes the bias.
        self._balance = 1.0 if student.settings["self_training"] else (-_BALANCE * self._log_shares).exp()

    def _tensor(self, values: ArrayLike) -> Tensor:
        return torch.as_tensor(np.asarray(values, np.float32), device=self._device)

    def epochs(self) -> Iterator[tuple[float, float, float]]:
        """Train. After each epoch, yield the teacher's weight, the supervised loss and the distillation loss."""
        settings, steps = self._settings, self._settings["steps_per_epoch"]
        labeled_size = min(settings["batch_size_labeled"], len(self._split.labeled))
        size = min(settings["batch_size_unlabeled"], len(self._positions))
        for epoch in range(1, settings["epochs"] + 1):
            weight = formulas.distill_weight(epoch, settings["max_distill_weight"], settings["ramp_up_epochs"])
            rate = settings["learning_rate"] * min(1, 2 * (1 - (epoch - 0.5) / settings["epochs"]))
            parts = math.ceil(steps / _STEPS_AT_ONCE)
            labeled = np.array_split(self._labeled.take(steps, labeled_size), parts)
            positions = np.array_split(self._taught.take(steps, size), parts)
            losses = [self._train_on(*part, weight, rate) for part in zip(labeled, positions, strict=True)]
            supervised, distill = (torch.stack(losses).sum(dim=0) / steps).tolist()
            yield weight, supervised if labeled_size else 0.0, max(distill, 0.0)

    def _train_on(self, labeled: Rows, positions: Rows, weight: float, rate: float) -> Tensor:
        """Take a step for each line of `labeled` rows and of `positions` in the sample, and add up both losses."""
        data, rows = self._split.sample.encoded.data, self._split.sample.rows[positions]
        one_hot = data.targets(labeled.ravel()).reshape(len(labeled), 1, -1, len(self._label_weights)).swapaxes(2, 3)
        labels = self._tensor(one_hot * self._label_weights * self._in_training(labeled))
        taught = self._targets[positions][:, :, self._folds[:, 0]].permute(0, 2, 3, 1).contiguous()
        batches = np.hstack([labeled, rows])
        features = Features(self._features.of_rows(batches.ravel()), self._device)
        places, predicted = np.arange(batches.size).reshape(len(batches), 1, -1), []

        def targets(step: int, known: Tensor, included: Tensor, log_probs: Tensor) -> Tensor:
            predicted.append(log_probs)
            if self._settings["self_training"]:
                soft = self._self_trained(taught[step], features.batch(places[step, :, labeled.shape[1] :]))
            else:
                soft = taught[step].exp()
            return torch.cat([known, soft.mul_(included)], dim=2).mul_(self._balance)

        per_step = zip(
            features.batches(places, self._dropout),
            labels * ((1 - weight) / max(labeled.shape[1], 1)),
            self._tensor(self._in_training(rows) * (weight / rows.shape[1])),
            strict=True,
        )
        self._trainer.train((Batch(x, partial(targets, i, *rest)) for i, (x, *rest) in enumerate(per_step)), rate)
        finals = slice(len(self._split), None)
        seen = torch.stack(predicted)[:, finals]
        distill = formulas.distill_loss(seen[..., labeled.shape[1] :], taught[:, finals])
        return torch.stack([formulas.supervised_loss(seen, labels[:, finals]), distill]).mean(dim=2).sum(dim=1)

    def _self_trained(self, taught: Tensor, whole_rows: Inputs) -> Tensor:
        """The teacher's answer combined with the student's own on the whole row, weighted by its confidence.

        A running shift keeps the classes at the teacher's shares, since the commonest would otherwise take over.
        """
        student = self.stack.forward(whole_rows)[-1]
        soft = (student + _TEACHER_POWER * taught + self._shift).softmax(dim=1)
        gap = (self._log_shares - soft.mean(dim=2, keepdim=True).log()).clamp_(-1, 1)
        self._shift.mul_(0.9).add_(gap, alpha=0.5)
        confidence = soft.amax(dim=1, keepdim=True).square_()
        return soft.mul_(confidence / confidence.mean(dim=2, keepdim=True))

    def _in_training(self, rows: Rows) -> NDArray[np.bool_]:
        """Shape (steps, arms, 1, rows)."""
        return (self._split.hidden_from[rows][:, None] != self._folds)[:, :, None]

    def predict(self, rows: Rows, seed: int | None = None) -> Dense:
        """Log-probabilities of shape (arms, outcomes, rows). Given a seed, the only arm is that seed's student."""
        stack = self.stack if seed is None else Stack.of([self.stack.layers(0, self.arm_of[seed])], 1, self._device)
        found = []
        for part in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
            features = Features(self._features.of_rows(part), self._device)
            found.append(stack.predict(features, np.arange(len(part))[None], self._link)[0].cpu().numpy())
        return np.concatenate(found, axis=2)
