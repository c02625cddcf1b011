"""The fixed teacher: rules at the user's own weights, multiplied into the student at every step."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from lnt.data.folds import apart_from, folds
from lnt.data.task import Rows, Task
from lnt.data.trials import Trial
from lnt.errors import DivergedError
from lnt.evaluation.figures import Predictions
from lnt.methods.distill import teacher
from lnt.methods.distill.pace import fixed_pace
from lnt.methods.distill.study import AppliedRules, Candidate, Fit, Fits, Keepsake, Report, Study
from lnt.model import Model
from lnt.rules.firings import Floats
from lnt.spec.distill import Hyperparameters
from lnt.spec.metrics import Epoch
from lnt.training.devices import pick_device
from lnt.training.inputs import Features, gather
from lnt.training.loop import Batch, BestEpoch, Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Stack, initial_layers

_HOLD_OUT, _LABELED_ORDER, _UNLABELED_ORDER = range(3)
_CACHED_UNITS = 2_048
"""Hidden units in one stack. Past this, a step's activations no longer fit a CPU's cache."""
_GATHERED_CELLS = 1 << 20
_UNUSED_PRIOR = "The fixed teacher does not use data.class_prior. The automatic one does."


@dataclass(frozen=True)
class Recipe:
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
    """The hyperparameters that each model of a stack has to itself."""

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
class Plan:
    """A trial with rows set aside to choose its epoch."""

    trial: Trial
    labeled: Rows
    unlabeled: Rows
    choosing: Rows

    @classmethod
    def of(cls, trial: Trial, task: Task) -> Self:
        if len(trial.validation):
            return cls(trial, trial.labeled, trial.unlabeled, trial.validation)
        fifths = folds(task, trial.labeled, 5, trial.random(_HOLD_OUT))
        # Holding out the only label of a class would leave the model ignorant of that class.
        fifth = max(fifths, key=lambda rows: len(np.unique(task.labels[apart_from(task, trial.labeled, rows)])))
        return cls(trial, apart_from(task, trial.labeled, fifth), apart_from(task, trial.unlabeled, fifth), fifth)

    def batching(self, recipe: Recipe) -> tuple[int, int, int]:
        return fixed_pace(
            len(self.labeled), len(self.unlabeled), recipe.batch_size_labeled, recipe.batch_size_unlabeled
        )


class Course:
    """What every stack of a cohort reads: features, labels and each arm's evidence, on the device."""

    def __init__(self, study: Study, recipe: Recipe, arms: Sequence[Arm]) -> None:
        self.study, self.recipe, self.arms = study, recipe, list(arms)
        self.device = pick_device(recipe.device)
        self.features = Features(study.matrix, self.device)
        classes = len(study.task.schema.classes)
        self.sizes = [self.features.width, *[recipe.hidden_dim] * (2 if recipe.hidden_dim else 0), classes]
        self.one_hot = self.tensor(study.task.labels[:, None] == np.arange(classes))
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
                Shuffler(plan.labeled, plan.trial.random(_LABELED_ORDER)),
                Shuffler(plan.unlabeled, plan.trial.random(_UNLABELED_ORDER)),
            )
            for plan in plans
        ]
        self._choosing = np.stack([plan.choosing for plan in plans])
        self._answers = torch.as_tensor(course.study.task.labels[self._choosing], device=course.device)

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
            return Model(study.task.schema.classes.names, study.featurizer, self.stack.layers(trial, arm))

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
                warnings=[_UNUSED_PRIOR] if study.task.schema.class_prior else [],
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
        course, task = self.course, self.course.study.task
        log_probs = self.stack.predict(course.features, rows)
        students = log_probs.cpu().numpy()
        teachers = teacher.teacher_log_probs(log_probs, course.evidence(rows), course.strengths).cpu().numpy()
        return lambda trial, guided, baseline: Predictions(
            labels=task.labels[rows[trial]],
            groups=task.groups[rows[trial]],
            model=students[trial, guided],
            baseline=students[trial, baseline],
            teacher=teachers[trial, guided],
            rules=course.rule_classes[guided][rows[trial]],
        )


@torch.inference_mode()
def fit(study: Study, cohort: Sequence[Candidate], report: Report) -> list[Fits | DivergedError]:
    """Train a cohort in as few stacks as its trials allow."""
    paired = [Arm.pair(candidate) for candidate in cohort]
    arms = list(dict.fromkeys(arm for pair in paired for arm in pair))
    pairs = [(arms.index(guided), arms.index(baseline)) for guided, baseline in paired]
    course = Course(study, Recipe.of(cohort[0].spec.hyperparameters), arms)
    final, *others = _sittings(course)
    fits: list[list[Fit]] = [[] for _ in cohort]
    errors: dict[int, DivergedError] = {}
    ticks = count(1)
    for sitting in (final, *others):
        rooms = [Classroom(course, plans) for plans in sitting]
        for epoch in range(1, course.recipe.epochs + 1):
            curves = torch.cat([room.train_epoch(epoch) for room in rooms], dim=1).mean(dim=1).T.tolist()
            weights = course.distill_weights(epoch)
            for index, (guided, baseline) in enumerate(pairs):
                if not math.isfinite(sum(curves[guided] + curves[baseline])):
                    errors.setdefault(index, _diverged(epoch, course.recipe))
                elif sitting is final:
                    cohort[index].history.append(_point(epoch, weights[guided], curves[guided], curves[baseline]))
            if len(errors) == len(cohort):
                return [errors[index] for index in range(len(cohort))]
            report(next(ticks) / course.recipe.epochs / (1 + len(others)))
        for room in rooms:
            for trial_fits in room.graduate(pairs):
                for own, one in zip(fits, trial_fits, strict=True):
                    own.append(one)
    return [errors.get(index, own) for index, own in enumerate(fits)]


def _sittings(course: Course) -> list[list[list[Plan]]]:
    """Plans by stack, and stacks by the sitting in which they train side by side.

    The trials on all labels sit first and together, so that each epoch gives a point of their mean curves.
    """
    alike: dict[int | None, dict[object, list[Plan]]] = defaultdict(lambda: defaultdict(list))
    for trial in course.study.trials:
        plan = Plan.of(trial, course.study.task)
        alike[trial.fold][plan.batching(course.recipe), len(plan.choosing), len(trial.judged_on)].append(plan)
    units = len(course.arms) * max(course.sizes[1:])
    size = max(1, _CACHED_UNITS // units) if course.device.type == "cpu" else len(course.study.trials)
    return [
        [plans[start : start + size] for plans in shapes.values() for start in range(0, len(plans), size)]
        for shapes in alike.values()
    ]


def _point(epoch: int, weight: float, guided: list[float], baseline: list[float]) -> Epoch:
    supervised, distill, accuracy = guided
    return Epoch(
        epoch=epoch,
        distill_weight=weight,
        supervised_loss=supervised,
        distill_loss=max(distill, 0.0),
        model_accuracy=accuracy,
        baseline_accuracy=baseline[-1],
    )


def _diverged(epoch: int, recipe: Recipe) -> DivergedError:
    return DivergedError(
        f"training diverged: the loss was not finite in epoch {epoch}; "
        f"lower learning_rate (now {recipe.learning_rate:g}) or weight_decay (now {recipe.weight_decay:g})"
    )
