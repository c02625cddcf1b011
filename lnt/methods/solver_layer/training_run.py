"""One training run from one random initialisation. It can be paused, so that a collapsed run is abandoned early."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Self

import torch
from torch.optim.swa_utils import update_bn

from lnt.errors import DivergedError
from lnt.methods.solver_layer.layer import Tensors
from lnt.methods.solver_layer.learners import Learner, row_count, take
from lnt.rules.theories.theory import Theory
from lnt.spec.metrics import Epoch
from lnt.spec.solver_layer import SolverHyperparameters
from lnt.training.adamw import AdamW
from lnt.training.devices import pick_device

_BATCH_SYMBOLS = 128
_FEWEST_ITEMS = 16
_EPOCHS = 8
_FEWEST_STEPS = 600
_LONG_RUN_STEPS, _MOST_SPEED_UP = 2_500, 10
_MOST_PROBE_STEPS = 450
_WARMUP_SHARE = 2 / 3
_SAMPLED_SYMBOLS = 2_000
_BATCH_NORM_BATCHES = 64


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    batches: int
    epochs: int

    @classmethod
    def of(cls, settings: SolverHyperparameters, learner: Learner, rows: int) -> Self:
        # Each network normalises over its own items in a batch, so the one with the fewest needs enough too.
        fewest = min(sum(variable.cell_count for variable in group) for group in learner.perception.groups)
        usual = max(2, round(_BATCH_SYMBOLS / learner.theory.symbol_count), math.ceil(_FEWEST_ITEMS / fewest))
        batch_size = min(rows, settings.batch_size or usual)
        batches = rows // batch_size
        return cls(batch_size, batches, settings.epochs or max(_EPOCHS, math.ceil(_FEWEST_STEPS / batches)))

    @property
    def steps(self) -> int:
        return self.batches * self.epochs

    @property
    def probe_steps(self) -> int:
        """The number of steps after which a run is checked for collapse."""
        return min(math.ceil(self.steps / 2), _MOST_PROBE_STEPS)

    def warmup(self, step: int) -> float:
        return max(0.0, 1 - step / (_WARMUP_SHARE * self.probe_steps))

    def rate_factors(self, step: int) -> tuple[float, float]:
        """The learning rate's factors for most parameters, and for the scales of the logits.

        They rise over the first quarter of the probe steps, and then decay to 0. In a short run the scales get a higher
        rate after the warm-up, or the model would end up underconfident.
        """
        factor = min(4 * (step + 1) / self.probe_steps, 1 - step / self.steps)
        speed_up = 1 if self.warmup(step) else min(max(1, _LONG_RUN_STEPS / self.steps), _MOST_SPEED_UP)
        return factor, factor * speed_up


@dataclass(frozen=True)
class EpochStats:
    """A run's loss and accuracies after an epoch."""

    loss: float
    training_accuracy: float
    validation_accuracy: float | None


def mean_curve(models: Sequence[Sequence[EpochStats]], baselines: Sequence[Sequence[EpochStats]]) -> list[Epoch]:
    """Each epoch's mean over the seeds that have reached it."""

    def mean(curves: Sequence[Sequence[EpochStats]], epoch: int, field: str) -> float | None:
        values = [getattr(curve[epoch], field) for curve in curves if epoch < len(curve)]
        return fmean(values) if values and None not in values else None

    return [
        Epoch(
            epoch=epoch + 1,
            distill_weight=None,
            supervised_loss=fmean(curve[epoch].loss for curve in models if epoch < len(curve)),
            distill_loss=None,
            training_accuracy=mean(models, epoch, "training_accuracy"),
            model_accuracy=mean(models, epoch, "validation_accuracy"),
            baseline_accuracy=mean(baselines, epoch, "validation_accuracy"),
        )
        for epoch in range(max(map(len, models), default=0))
    ]


def sample(theory: Theory, arrays: Tensors) -> Tensors:
    """Evenly spread rows, few enough to be solved after every epoch."""
    symbols = row_count(arrays) * theory.symbol_count
    return take(arrays, slice(None, None, math.ceil(symbols / _SAMPLED_SYMBOLS)))


class TrainingRun:
    """It uses torch's global random numbers, so the caller must seed those."""

    def __init__(
        self, learner: Learner, settings: SolverHyperparameters, training: Tensors, validation: Tensors | None
    ) -> None:
        self.learner, self.settings, self.training, self.validation = learner, settings, training, validation
        self.schedule = Schedule.of(settings, learner, row_count(training))
        self.curve: list[EpochStats] = []
        self.impossible = torch.zeros(row_count(training), dtype=torch.bool)
        """The rows that turned out to have a label that no inputs can give."""
        self._steps = self._train()

    def advance(self, progress: Callable[[float], None], steps: int | None = None) -> None:
        """Take this many more steps, or all that are left, and report the share that is done after each."""
        for step in islice(self._steps, steps):
            progress((step + 1) / self.schedule.steps)

    def _train(self) -> Iterator[int]:
        learner, settings, schedule = self.learner, self.settings, self.schedule
        device = pick_device(settings.device)
        learner.perception.calibrate(self.training)
        learner.to(device)
        scales = learner.perception.output_scales()
        others = [parameter for parameter in learner.parameters() if parameter not in set(scales)]
        optimisers = [AdamW(group, settings.weight_decay) for group in (others, scales)]
        for epoch in range(schedule.epochs):
            total = 0.0
            batches = torch.randperm(row_count(self.training)).tensor_split(schedule.batches)
            for step, rows in enumerate(batches, start=epoch * schedule.batches):
                batch = take(self.training, rows, device)
                labels = {variable.name: batch[variable.name] for variable in learner.theory.outputs}
                if not learner.training:
                    learner.train()
                logits = learner.perception(batch, settings.augment)
                objective, losses = learner.loss(logits, labels, schedule.warmup(step))
                if not objective.isfinite():
                    raise DivergedError(f"the loss stopped being finite in epoch {epoch + 1}; lower learning_rate")
                objective.backward()
                for optimiser, factor in zip(optimisers, schedule.rate_factors(step), strict=True):
                    optimiser.step_and_zero_grad(settings.learning_rate * factor)
                losses = losses.detach().cpu()
                self.impossible[rows] |= losses.isinf()
                total += losses.nan_to_num(posinf=0).sum().item()
                if step + 1 in (schedule.probe_steps, schedule.steps):
                    # Batch norm's running statistics lag behind the weights, and come from augmented images.
                    inputs = (take(self.training, part, device) for part in batches[:_BATCH_NORM_BATCHES])
                    update_bn(inputs, learner.perception)
                if (step + 1) % schedule.batches == 0:
                    validation = self._accuracy(self.validation) if self.validation else None
                    loss = total / len(self.impossible)
                    self.curve.append(EpochStats(loss, self._accuracy(self.training), validation))
                yield step

    def _accuracy(self, arrays: Tensors) -> float:
        rows = sample(self.learner.theory, arrays)
        return self.learner.answer(self.learner.logits(rows)).right(rows).float().mean().item()
