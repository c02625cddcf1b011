"""Training the selectors, which learn a probability of selecting each column.

Each selector has two predictors, and each of those learns from one half of the labels. The selector minimises each
predictor's loss on the *other* half, so it gains nothing from a column that can only be memorised, such as noisy text.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.splits import Trial, folds
from lnt.methods.feature_selection.selectors import Selectors, initial_selector
from lnt.methods.feature_selection.setup import RuleWeighting, SelectionSetup
from lnt.methods.feature_selection.teacher import Teacher
from lnt.training.inputs import Inputs, gather
from lnt.training.links import logit_gradient
from lnt.training.loop import Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Layer, Stack

_HALVES, _NOISE, _TEACHER_ORDER = range(3)
_STEPS_PER_TEACHER_UPDATE, _TEACHER_ROWS = 5, 64
_RAMP = (0.2, 0.4)
_GENTLE_FACTOR = 0.125
_SELECTOR_DECAY = 1.0

Guidance = Literal["fully", "partly", "gently", "not at all"]
_PER_ROW_ARMS: tuple[Guidance, ...] = ("fully", "gently", "not at all")
"""How closely each arm follows the rules. A wrong rule harms by dropping columns, so the gentle arm damps that.

One selection for all rows needs no gentle arm, since its rules are overruled later, one change at a time.
"""


class SelectorResult(NamedTuple):
    guidance: Guidance
    selector: list[Layer]
    baseline: list[Layer]


class SelectorTrainer:
    """Trains a selector for each trial and, if there is a teacher, for each level of guidance."""

    def __init__(self, setup: SelectionSetup, trials: Sequence[Trial], teacher: Teacher | None) -> None:
        settings, features, family = setup.settings, setup.features, setup.family
        arms = (len(_PER_ROW_ARMS) if settings.given.per_row else 2) if teacher else 1
        self._setup, self._arms, self._teacher = setup, arms, teacher
        seeds = [trial.seed for trial in trials for _ in range(arms)]
        input_sizes = [features.width, *settings.hidden[:1]] if settings.given.per_row else [0]
        # Gates start as open as the labels allow, since an interaction shows only while all its columns are in.
        logit = float(np.clip(np.log(settings.labels / features.width) / 2, 0, 2.5))
        layers = [initial_selector(family, input_sizes, seed + 1, logit) for seed in seeds]
        self.selectors = Selectors(family, layers, features.device)
        # A per-row selector sees every label. Without weight decay, it would memorise them and leak them through the
        # gates.
        self._selector = Trainer(self.selectors.stack, _SELECTOR_DECAY, decay_all=False)
        predictors = [settings.predictor(features.width, setup.one_hot.shape[1], seed) for seed in seeds]
        # If the later layers decayed too, selecting a copy of a column would pay, just for amplifying its signal.
        self._predictor = Trainer(Stack.of(predictors, 2, features.device), 4 * settings.scarcity, decay_all=False)

        # A selector with only biases must move them further than a network's weights, however few steps it takes.
        rate_factor = 0.25 if self.selectors.per_row else max(4_500 / (settings.epochs * settings.steps), 1)
        self._rate = settings.given.learning_rate * rate_factor

        self._half = -(-settings.batch_size // 2)
        self._halves = [
            [Shuffler(half, random) for half in folds(setup.data, trial.labeled, 2, random)]
            for trial in trials
            for random in [trial.random(_HALVES)]
        ]
        # Each row's weight in the loss of the predictor whose half it is in, in shape (models * 2, 1, rows).
        weights = torch.eye(2, device=features.device).repeat_interleave(self._half, dim=1) / self._half
        self._training_weights = weights.repeat(len(seeds), 1).unsqueeze(1)
        self._held_out_weights = (weights.flip(0) / 2).repeat(len(seeds), 1).unsqueeze(1)
        self._noise = _Noise(trials, arms, (family.switches, 2 * self._half), features.device)
        non_test_rows = [np.concatenate([trial.labeled, trial.unlabeled]) for trial in trials]
        self._teacher_shufflers = [
            Shuffler(rows, trial.random(_TEACHER_ORDER)) for rows, trial in zip(non_test_rows, trials, strict=True)
        ]
        self._coverage = np.stack([setup.coverage(trial) for trial in trials])
        self._teacher_gradient = torch.zeros_like(self.selectors.stack.parameters)
        self._losses: list[Tensor] = []

    def train(self, after_epoch: Callable[[Tensor, float | None], None]) -> None:
        """`after_epoch` gets the held-out loss of each trial's first arm, and the weight of the teacher."""
        setup, settings = self._setup, self._setup.settings
        for epoch in range(settings.epochs):
            halves = [np.hstack([half.take(settings.steps, self._half) for half in pair]) for pair in self._halves]
            losses = []
            for step, rows in enumerate(np.stack(halves, axis=1).repeat(self._arms, axis=1), epoch * settings.steps):
                progress = step / (settings.epochs * settings.steps)
                if self._teacher and step % _STEPS_PER_TEACHER_UPDATE == 0:
                    self._update_teacher_gradient(self._teacher, setup.rule_weighting(progress))
                labels = gather(setup.one_hot, rows).repeat_interleave(2, dim=0)
                losses.append(self._step(setup.features.batch(rows), labels, progress))
            self._losses += losses
            weight = setup.rule_weighting(progress).distill_weight if self._teacher else None
            after_epoch(torch.stack(losses).mean(dim=0)[:: self._arms], weight)

    def results(self) -> list[SelectorResult]:
        """Each trial's most guided arm. A per-row selector's held-out loss must be within the tolerance of the best."""
        losses = torch.stack(self._losses[-(len(self._losses) // 4 + 1) :]).mean(dim=0).view(-1, self._arms)
        tolerated = losses <= losses.amin(dim=1, keepdim=True) + self._setup.rule_weighting(1).tolerance
        arms = tolerated.int().argmax(dim=1).tolist() if self.selectors.per_row else [0] * len(losses)
        layers = self.selectors.stack.layers
        return [
            SelectorResult(
                _PER_ROW_ARMS[arm], layers(trial * self._arms + arm, 0), layers((trial + 1) * self._arms - 1, 0)
            )
            for trial, arm in enumerate(arms)
        ]

    def _step(self, inputs: Inputs, labels: Tensor, progress: float) -> Tensor:
        setup, settings, predictors = self._setup, self._setup.settings, self._predictor.stack
        selector_inputs = self.selectors.inputs_for(inputs)
        activations = self.selectors.stack.forward(selector_inputs)
        logits = activations[-1].requires_grad_()
        gates = setup.family.draw(logits, self._noise.take(), progress)
        gated = inputs.gated(gates.detach(), setup.column_of_feature)
        outputs = predictors.forward(gated)
        log_probs, held_out = outputs[-1].log_softmax(dim=1), labels * self._held_out_weights

        gate_gradient = torch.zeros_like(gates)
        held_out_gradient = logit_gradient(log_probs, held_out)
        predictors.backward_to_gates(inputs, setup.column_of_feature, outputs, held_out_gradient, gate_gradient)
        predictors.backward(gated, outputs, logit_gradient(log_probs, labels * self._training_weights))
        self._predictor.step(settings.given.learning_rate)

        cost = setup.family.usage(logits).mean(dim=1).sum() * (0 if setup.family.size else settings.column_cost)
        # With an explicit output gradient, autograd would import SymPy, which takes half a second.
        (upstream,) = torch.autograd.grad((gates * gate_gradient).sum() + cost, logits)
        self.selectors.stack.backward(selector_inputs, activations, upstream)
        self.selectors.stack.gradient.add_(self._teacher_gradient)
        # The selector's learning rate ramps up late, since an untrained predictor cannot show which columns help.
        self._selector.step(self._rate * float(np.interp(progress, _RAMP, [0, 1])))
        return -(held_out * log_probs).view(len(logits), -1).sum(dim=1)

    def _update_teacher_gradient(self, teacher: Teacher, weighting: RuleWeighting) -> None:
        """Compute the gradient of KL(teacher || selector), which is then reused for a few steps."""
        stack = self.selectors.stack
        inputs, applies = self._teacher_batch()
        activations = stack.forward(inputs)
        # Shape (trials, guided arms, rows, switches).
        logits = activations[-1].unflatten(0, (-1, self._arms))[:, :-1].mT
        strengths = torch.from_numpy(applies * weighting.strengths).unsqueeze(1).expand(*logits.shape[:-1], -1)
        full, *gentle = teacher.gradient(logits.flatten(0, 2), strengths.flatten(0, 2)).view(logits.shape).unbind(1)
        damped = [torch.minimum(arm, arm * _GENTLE_FACTOR) for arm in gentle]
        by_arm = torch.stack([full, *damped, torch.zeros_like(full)], dim=1)
        stack.backward(inputs, activations, by_arm.flatten(0, 1).mT.contiguous() / logits.shape[2])
        self._teacher_gradient = stack.gradient * weighting.distill_weight

    def _teacher_batch(self) -> tuple[Inputs, NDArray[np.bool_ | np.float64]]:
        """Rows with or without labels, and how far each rule applies to them, in shape (trials, rows, rules)."""
        if not self.selectors.per_row:
            return self.selectors.no_inputs, self._coverage[:, None]
        rows = np.vstack([shuffler.take(1, _TEACHER_ROWS) for shuffler in self._teacher_shufflers])
        return self._setup.features.batch(rows.repeat(self._arms, axis=0)), self._setup.applies.T[rows]


class _Noise:
    """Logistic noise that a trial's arms share. It is cut from a pool, since new draws would dominate a step."""

    def __init__(self, trials: Sequence[Trial], arms: int, shape: tuple[int, int], device: torch.device) -> None:
        self._shape, self._size = shape, shape[0] * shape[1]
        pools = [trial.random(_NOISE).logistic(size=self._size + (1 << 14)).astype(np.float32) for trial in trials]
        self._pools = torch.as_tensor(np.stack(pools), device=device).repeat_interleave(arms, dim=0)
        self._offsets = np.random.default_rng(0)

    def take(self) -> Tensor:
        start = self._offsets.integers(self._pools.shape[1] - self._size)
        return self._pools[:, start : start + self._size].unflatten(1, self._shape)
