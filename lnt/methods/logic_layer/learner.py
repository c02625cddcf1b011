"""Training one network, with or without rules."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, count
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from lnt.data.splits import Rows, Trial
from lnt.errors import DivergedError
from lnt.evaluation.predictions import Output
from lnt.methods.logic_layer.batches import Batch, Examples
from lnt.methods.logic_layer.networks import TrainingNoise, new_network
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.rules.logic.strengths import Strengths
from lnt.training.adamw import AdamW
from lnt.training.inputs import Dropout

UNLABELED_PER_LABELED = 2
"""In self-training, a batch of labeled sentences is followed by an unlabeled one that is this many times as large."""
_HIDDEN_FEATURES = 0.2
"""On this share of unlabeled words the rules' features are hidden, so that the network learns the words themselves."""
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
        given, labeled = setup.spec.hyperparameters, len(setup.encoded.examples(trial.labeled))
        if setup.is_tagging:
            size, most_epochs, decay = min(max(round(0.75 * labeled**0.5), 8), 32), 60, 0.1
        else:
            size, most_epochs, decay = min(max(labeled // 16, 64), 512), 70, 0.3
        return cls(
            given.epochs or min(max(round(400 / labeled**0.45), 3), most_epochs),
            given.batch_size or size,
            decay if given.weight_decay is None else given.weight_decay,
        )


@dataclass(frozen=True)
class PseudoLabels:
    """The tags that a trained network and its rules give to unlabeled sentences."""

    rows: Rows
    labels: NDArray[np.int64]
    """It has an entry for each row of the frame."""


class Learner:
    """A network and its rules' strengths. The learners of a trial share their initial weights, batches and dropout."""

    def __init__(
        self, setup: LogicSetup, trial: Trial, rho: Sequence[float] = (), pseudo: PseudoLabels | None = None
    ) -> None:
        """`rho` is each rule's initial strength. Without it, the network is the baseline."""
        given, encoded = setup.spec.hyperparameters, setup.encoded
        features, self._pseudo = setup.checked.compiled.features, pseudo
        self.settings = TrainingSettings.of(setup, trial)
        self._setup, self._examples, self._random = setup, encoded.examples(trial.labeled), trial.random(0)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(trial.seed)
            self.network = new_network(setup.encoder, given.hidden_dim, len(setup.data.schema.classes), len(features))
        self.network.to(encoded.device)
        rules = setup.checked.rules if rho else []
        learned = [rule.rho == "learned" for rule in rules]
        self._strengths, self._guided = Strengths(rho, learned).to(encoded.device), any(rho)
        dropped = [rule.rho == "auto" and not setup.is_tagging for rule in rules]
        self._never_dropped = ~np.array(dropped) if any(dropped) else None
        self._rule_dropout = trial.random(1)

        keep = None
        if setup.is_tagging:
            rows = np.concatenate([trial.labeled, pseudo.rows]) if pseudo else trial.labeled
            counts = np.bincount(setup.inputs.entries[rows].ravel(), minlength=setup.encoder.width)
            keep = (counts / (counts + _WORD_DROPOUT_COUNT)).astype(np.float32)
        of_active_rules = set(chain.from_iterable(compress(setup.checked.features, rho)))
        visible = np.array([feature in of_active_rules for feature in features], bool)
        self._noise = TrainingNoise(Dropout(given.dropout, self._random), keep, visible)

        batches = self._examples.batches(self.settings.batch_size)
        self.steps_per_epoch = batches * (2 if pseudo else 1)
        self._unlabeled_batches = self._endless(pseudo.rows) if pseudo else iter(())
        steps = self.settings.epochs * self.steps_per_epoch
        self._rate_schedule, self._rows_per_batch = _rate_schedule(steps), len(trial.labeled) / batches
        self._optimizers = {AdamW(self.network.parameters(), self.settings.weight_decay): given.learning_rate}
        if self._guided and any(learned):
            # The rate is higher in a short run, so that a wrong rule's rho can still reach 0.
            self._optimizers[AdamW(self._strengths.parameters(), weight_decay=0.0)] = min(30 / steps, 0.3)

    @property
    def rho(self) -> Tensor:
        rho: Tensor = self._strengths().detach()
        return rho

    def epoch(self) -> float:
        """Train on every labeled row once, and give the mean loss on those."""
        losses = []
        for batch in self._examples.shuffled(self.settings.batch_size, self._random):
            losses.append(self.step(batch))
            if self._pseudo:
                self.step(next(self._unlabeled_batches), self._pseudo)
        loss = torch.stack(losses).mean().item()
        if not math.isfinite(loss):
            raise DivergedError("training diverged; lower hyperparameters.learning_rate")
        return loss

    def _endless(self, rows: Rows) -> Iterator[Batch]:
        examples, size = self._setup.encoded.examples(rows), UNLABELED_PER_LABELED * self.settings.batch_size
        return (batch for _ in count() for batch in examples.shuffled(size, self._random))

    def step(self, batch: Batch, pseudo: PseudoLabels | None = None) -> Tensor:
        encoded, labels = self._setup.encoded, pseudo.labels if pseudo else self._setup.data.labels
        noise = replace(self._noise, hidden_share=_HIDDEN_FEATURES) if pseudo else self._noise
        logits = self.network(self._setup.inputs, batch, noise)
        if self._guided:
            logits = encoded.constrain(batch, logits, self._rho_for(len(logits)))
        targets = batch.take(labels).masked_fill(~batch.mask, -1).flatten()
        # A mean over each batch would make the words of short sentences count for more.
        loss = cross_entropy(
            logits.flatten(0, -2), targets, ignore_index=-1, reduction="sum", label_smoothing=_SMOOTHING
        )
        loss = loss / (self._rows_per_batch * (UNLABELED_PER_LABELED if pseudo else 1))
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
        return self._setup.encoded.logits(self.network, self._setup.inputs, examples, self.rho)

    def classes(self, examples: Examples) -> NDArray[np.int64]:
        return self._setup.encoded.classes(examples, self.logits(examples), self.rho)

    def output(self, examples: Examples) -> Output:
        encoded, logits = self._setup.encoded, self.logits(examples)
        log_probs = encoded.log_probs(examples, logits, self.rho).T.cpu().numpy()
        return Output(encoded.classes(examples, logits, self.rho), log_probs)


def _rate_schedule(steps: int) -> Iterator[float]:
    """The learning rate's factor at each step: a short warm-up, a plateau, and a long linear decay."""
    return (min(1, (step + 1) / (0.05 * steps), (steps - step) / (0.6 * steps)) for step in range(steps))
