"""Training selectors.

Each selector has two predictors, which learn from a half of the labels each. It follows the loss of each on the
*other* half, so a column that can only be learned by heart, such as noisy text, gains nothing.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.splits import Trial, folds
from lnt.methods.feature_selection.preparation import SelectionSetup, Stakes
from lnt.methods.feature_selection.selectors import Selectors, first_layers
from lnt.methods.feature_selection.teacher import Teacher
from lnt.training.inputs import Inputs, gather
from lnt.training.loop import Trainer, logit_gradient
from lnt.training.sampling import Shuffler
from lnt.training.stack import Layer, Stack

_HALVES, _NOISE, _LESSONS = range(3)
_STEPS_TO_A_LESSON, _LESSON_ROWS = 5, 64
_RAMP = (0.2, 0.4)
_GENTLY = 0.125
_SELECTOR_DECAY = 1.0

Heed = Literal["fully", "gently", "not at all"]
HEEDS: tuple[Heed, ...] = ("fully", "gently", "not at all")
"""The arms. The gentle one hardly drops a column for a rule's sake, since that is how a wrong rule does harm."""


class Outcome(NamedTuple):
    heeded: Heed
    selector: list[Layer]
    baseline: list[Layer]


class Selecting:
    """A selector for each trial and each way to heed the teacher, if there is one."""

    def __init__(self, setup: SelectionSetup, trials: Sequence[Trial], teacher: Teacher | None) -> None:
        settings, features, family = setup.settings, setup.features, setup.family
        arms = len(HEEDS) if teacher else 1
        self._setup, self._arms, self._teacher = setup, arms, teacher
        seeds = [trial.seed for trial in trials for _ in range(arms)]
        seen = [features.width, *settings.hidden[:1]] if settings.given.per_row else [0]
        # Gates start as open as the labels allow, since an interaction shows only while all its columns are in.
        logit = float(np.clip(np.log(settings.labels / features.width) / 2, 0, 2.5))
        layers = [first_layers(family, seen, seed + 1, logit) for seed in seeds]
        self.selectors = Selectors(family, layers, features.device)
        # A network that selects meets every label. Unchecked, it would learn them by heart and tell the predictor.
        self._selector = Trainer(self.selectors.stack, _SELECTOR_DECAY, decay_all=False)
        predictors = [settings.predictor(features.width, setup.classes.shape[1], seed) for seed in seeds]
        # If the later layers decayed too, a copy of a column would be worth selecting just to make it louder.
        self._predictor = Trainer(Stack.of(predictors, 2, features.device), 4 * settings.scarcity, decay_all=False)

        # A lone bias has further to go than any one weight of a network, and the same way in any number of steps.
        pace = 0.25 if self.selectors.per_row else max(4_500 / (settings.epochs * settings.steps), 1)
        self._rate = settings.given.learning_rate * pace

        self._half = -(-settings.batch_size // 2)
        self._halves = [
            [Shuffler(half, random) for half in folds(setup.data, trial.labeled, 2, random)]
            for trial in trials
            for random in [trial.random(_HALVES)]
        ]
        # Shape (models and predictors, 1, rows): the weight of a row in the loss of the predictor that owns it.
        own = torch.eye(2, device=features.device).repeat_interleave(self._half, dim=1) / self._half
        self._own, self._other = (half.repeat(len(seeds), 1).unsqueeze(1) for half in (own, own.flip(0) / 2))
        self._noise = _Noise(trials, arms, (family.switches, 2 * self._half), features.device)
        non_test_rows = [np.concatenate([trial.labeled, trial.unlabeled]) for trial in trials]
        self._pupils = [
            Shuffler(rows, trial.random(_LESSONS)) for rows, trial in zip(non_test_rows, trials, strict=True)
        ]
        self._coverage = np.stack([setup.applies[:, rows].mean(axis=1) for rows in non_test_rows])
        self._lesson = torch.zeros_like(self.selectors.stack.parameters)
        self._losses: list[Tensor] = []

    def train(self, after_epoch: Callable[[Tensor, float | None], None]) -> None:
        """`after_epoch` is told the held-out loss of each trial's first arm, and the weight of the teacher."""
        setup, settings = self._setup, self._setup.settings
        for epoch in range(settings.epochs):
            halves = [np.hstack([half.take(settings.steps, self._half) for half in own]) for own in self._halves]
            losses = []
            for step, rows in enumerate(np.stack(halves, axis=1).repeat(self._arms, axis=1), epoch * settings.steps):
                progress = step / (settings.epochs * settings.steps)
                if self._teacher and step % _STEPS_TO_A_LESSON == 0:
                    self._take_lesson(self._teacher, setup.stakes(progress))
                labels = gather(setup.classes, rows).repeat_interleave(2, dim=0)
                losses.append(self._step(setup.features.batch(rows), labels, progress))
            self._losses += losses
            weight = setup.stakes(progress).distill_weight if self._teacher else None
            after_epoch(torch.stack(losses).mean(dim=0)[:: self._arms], weight)

    def outcomes(self) -> list[Outcome]:
        """For each trial, the most obedient arm whose held-out loss is within a tolerance of the best."""
        losses = torch.stack(self._losses[-(len(self._losses) // 4 + 1) :]).mean(dim=0).view(-1, self._arms)
        tolerated = losses <= losses.amin(dim=1, keepdim=True) + self._setup.stakes(1).tolerance
        layers = self.selectors.stack.layers
        return [
            Outcome(HEEDS[arm], layers(trial * self._arms + arm, 0), layers((trial + 1) * self._arms - 1, 0))
            for trial, arm in enumerate(tolerated.int().argmax(dim=1).tolist())
        ]

    def _step(self, inputs: Inputs, labels: Tensor, progress: float) -> Tensor:
        setup, settings, predictors = self._setup, self._setup.settings, self._predictor.stack
        seen = self.selectors.seen(inputs)
        activations = self.selectors.stack.forward(seen)
        logits = activations[-1].requires_grad_()
        gates = setup.family.draw(logits, self._noise.take(), progress)
        gated = inputs.gated(gates.detach(), setup.owners)
        outputs = predictors.forward(gated)
        log_probs, held_out = outputs[-1].log_softmax(dim=1), labels * self._other

        pull = torch.zeros_like(gates)
        predictors.backward_to_gates(inputs, setup.owners, outputs, logit_gradient(log_probs, held_out), pull)
        predictors.backward(gated, outputs, logit_gradient(log_probs, labels * self._own))
        self._predictor.step(settings.given.learning_rate)

        cost = setup.family.usage(logits).mean(dim=1).sum() * (0 if setup.family.size else settings.column_cost)
        # Given `pull` as an output's gradient, autograd would import SymPy, which takes half a second.
        (upstream,) = torch.autograd.grad((gates * pull).sum() + cost, logits)
        self.selectors.stack.backward(seen, activations, upstream)
        self.selectors.stack.gradient.add_(self._lesson)
        # The selector starts slowly, since a young predictor cannot yet speak up for a column.
        self._selector.step(self._rate * float(np.interp(progress, _RAMP, [0, 1])))
        return -(held_out * log_probs).view(len(logits), -1).sum(dim=1)

    def _take_lesson(self, teacher: Teacher, stakes: Stakes) -> None:
        """Find the gradient of KL(teacher || selector), which then serves for a few steps."""
        stack = self.selectors.stack
        inputs, applies = self._lesson_rows()
        activations = stack.forward(inputs)
        # Shape (trials, arms that heed, rows, switches).
        logits = activations[-1].unflatten(0, (-1, self._arms))[:, :-1].mT
        strengths = torch.from_numpy(applies * stakes.strengths).unsqueeze(1).expand(*logits.shape[:-1], -1)
        full, gentle = teacher.gradient(logits.flatten(0, 2), strengths.flatten(0, 2)).view(logits.shape).unbind(1)
        by_arm = torch.stack([full, torch.minimum(gentle, gentle * _GENTLY), torch.zeros_like(full)], dim=1)
        stack.backward(inputs, activations, by_arm.flatten(0, 1).mT.contiguous() / logits.shape[2])
        self._lesson = stack.gradient * stakes.distill_weight

    def _lesson_rows(self) -> tuple[Inputs, NDArray[np.bool_ | np.float64]]:
        """Rows with or without labels, and how far each rule applies to them, in shape (trials, rows, rules)."""
        if not self.selectors.per_row:
            return self.selectors.nothing, self._coverage[:, None]
        rows = np.vstack([pupils.take(1, _LESSON_ROWS) for pupils in self._pupils])
        return self._setup.features.batch(rows.repeat(self._arms, axis=0)), self._setup.applies.T[rows]


class _Noise:
    """Logistic noise, the same for the arms of a trial. Fresh numbers would cost more than the step that uses them."""

    def __init__(self, trials: Sequence[Trial], arms: int, shape: tuple[int, int], device: torch.device) -> None:
        self._shape, self._size = shape, shape[0] * shape[1]
        pools = [trial.random(_NOISE).logistic(size=self._size + (1 << 14)).astype(np.float32) for trial in trials]
        self._pools = torch.as_tensor(np.stack(pools), device=device).repeat_interleave(arms, dim=0)
        self._offsets = np.random.default_rng(0)

    def take(self) -> Tensor:
        start = self._offsets.integers(self._pools.shape[1] - self._size)
        return self._pools[:, start : start + self._size].unflatten(1, self._shape)
