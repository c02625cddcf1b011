"""Training one network, with or without rules."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lnt.data.splits import Trial
from lnt.errors import DivergedError
from lnt.evaluation.predictions import Output
from lnt.methods.logic_layer.batches import Batch, Examples
from lnt.methods.logic_layer.networks import TrainingNoise, new_network
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.rules.logic.strengths import Strengths
from lnt.training.adamw import AdamW
from lnt.training.inputs import Dropout

_SMOOTHING = 0.05
_WORD_DROPOUT_COUNT = 8
"""A vocabulary entry that occurs this often in training is replaced by UNKNOWN half of the time."""


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int
    batch_size: int
    weight_decay: float

    @classmethod
    def of(cls, setup: LogicSetup, trial: Trial) -> Self:
        """More labels get more steps, but fewer epochs."""
        given, count = setup.spec.hyperparameters, len(setup.encoded.examples(trial.labeled))
        if setup.is_tagging:
            size, most_epochs, decay = min(max(round(0.75 * count**0.5), 8), 32), 60, 0.1
        else:
            size, most_epochs, decay = min(max(count // 16, 64), 512), 70, 0.3
        return cls(
            given.epochs or min(max(round(400 / count**0.45), 3), most_epochs),
            given.batch_size or size,
            decay if given.weight_decay is None else given.weight_decay,
        )


class Learner:
    """A network and its rules' strengths. The learners of a trial share their initial weights, batches and dropout."""

    def __init__(self, setup: LogicSetup, trial: Trial, rho: Sequence[float] = ()) -> None:
        """`rho` is each rule's initial strength. Without it, the network is the baseline."""
        given, encoded = setup.spec.hyperparameters, setup.encoded
        self.settings = TrainingSettings.of(setup, trial)
        self._setup, self._examples, self._random = setup, encoded.examples(trial.labeled), trial.random(0)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(trial.seed)
            self.network = new_network(setup.encoder, given.hidden_dim, len(setup.data.schema.classes))
        self.network.to(encoded.device)
        rules = setup.checked.rules if rho else []
        learned = [rule.rho == "learned" for rule in rules]
        self._strengths, self._guided = Strengths(rho, learned).to(encoded.device), any(rho)
        dropped = [rule.rho == "auto" and not setup.is_tagging for rule in rules]
        self._never_dropped = ~np.array(dropped) if any(dropped) else None
        self._rule_dropout = trial.random(1)

        keep = None
        if setup.is_tagging:
            counts = np.bincount(encoded.inputs[trial.labeled].ravel(), minlength=setup.encoder.width)
            keep = (counts / (counts + _WORD_DROPOUT_COUNT)).astype(np.float32)
        self._noise = TrainingNoise(Dropout(given.dropout, self._random), keep)

        self.batches = self._examples.batches(self.settings.batch_size)
        steps = self.settings.epochs * self.batches
        self._rate_schedule, self._rows_per_batch = _rate_schedule(steps), len(trial.labeled) / self.batches
        self._optimizers = {AdamW(self.network.parameters(), self.settings.weight_decay): given.learning_rate}
        if self._guided and any(learned):
            # The rate is higher in a short run, so that a wrong rule's rho can still reach 0.
            self._optimizers[AdamW(self._strengths.parameters(), weight_decay=0.0)] = min(30 / steps, 0.3)

    @property
    def rho(self) -> Tensor:
        rho: Tensor = self._strengths().detach()
        return rho

    def epoch(self) -> float:
        """Train on every labeled row once, and give the mean loss."""
        losses = [self.step(batch) for batch in self._examples.shuffled(self.settings.batch_size, self._random)]
        loss = torch.stack(losses).mean().item()
        if not math.isfinite(loss):
            raise DivergedError("training diverged; lower hyperparameters.learning_rate")
        return loss

    def step(self, batch: Batch) -> Tensor:
        encoded = self._setup.encoded
        logits = self.network(encoded.inputs, batch, self._noise)
        if self._guided:
            logits = encoded.constrain(batch, logits, self._rho_for(len(logits)))
        labels = batch.take(self._setup.data.labels).masked_fill(~batch.mask, -1).flatten()
        # A mean over each batch would make the words of short sentences count for more.
        loss = cross_entropy(
            logits.flatten(0, -2), labels, ignore_index=-1, reduction="sum", label_smoothing=_SMOOTHING
        )
        loss = loss / self._rows_per_batch
        loss.backward()
        factor = next(self._rate_schedule)
        for optimizer, rate in self._optimizers.items():
            optimizer.step_and_zero_grad(rate * factor)
        return loss.detach()

    def _rho_for(self, rows: int) -> Tensor:
        """Each rule's rho for a batch. On a table, `auto` rules are dropped from half of the rows.

        Otherwise a network with few labels learns only the rules' exceptions, and fails where no rule fires.
        """
        rho: Tensor = self._strengths()
        if self._never_dropped is None:
            return rho
        kept = self._never_dropped | (self._rule_dropout.random((rows, 1)) < 0.5)
        return rho * torch.as_tensor(kept, device=rho.device)

    def logits(self, examples: Examples) -> Tensor:
        """The logits after the rules are applied, in shape (rows, classes)."""
        encoded = self._setup.encoded
        return encoded.constrained(examples, encoded.logits(self.network, examples), self.rho)

    def output(self, examples: Examples) -> Output:
        return Output.likeliest(self.logits(examples).log_softmax(dim=1).T.cpu().numpy())


def _rate_schedule(steps: int) -> Iterator[float]:
    """The learning rate's factor at each step: a short warm-up, a plateau, and a long linear decay."""
    return (min(1, (step + 1) / (0.05 * steps), (steps - step) / (0.6 * steps)) for step in range(steps))
