"""Training predictors afresh on settled selections.

Each has a twin that holds out a fifth of the labels, and keeps the epoch at which its twin did best on those.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.features.matrices import Matrix
from lnt.data.splits import Rows, Trial, folds
from lnt.methods.feature_selection.preparation import SelectionSetup
from lnt.methods.feature_selection.selectors import Selectors
from lnt.methods.feature_selection.trends import Pairs
from lnt.training.inputs import Features, GatedFeatures, gather
from lnt.training.loop import Batch, BestEpoch, Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Layer, Stack

_TWINS = 3
_PAIRS_IN_A_STEP = 32
_MOST_HELD_OUT = 5_000


@dataclass(frozen=True)
class Entry:
    trial: Trial
    selector: list[Layer] | None
    """None for a predictor that reads every column."""
    guided: bool = False


class Refitting:
    """The entries all have a selector, or none has."""

    def __init__(self, setup: SelectionSetup, entries: Sequence[Entry]) -> None:
        self._setup, self._entries, settings = setup, entries, setup.settings
        selectors = [entry.selector for entry in entries for _ in range(2)]
        self._features, self._used = _as_selected(setup, setup.matrix, selectors)
        shape = setup.features.width, setup.classes.shape[1]
        models = [_reading(settings.predictor(*shape, entry.trial.seed), self._used) for entry in entries]
        self._stack = Stack.of([layers for layers in models for _ in range(2)], arms=1, device=setup.features.device)
        self._shufflers, held_out = [], []
        for entry in entries:
            held, *rest = folds(setup.data, entry.trial.labeled, 5, entry.trial.random(_TWINS))
            held_out.append(entry.trial.random(_TWINS).permutation(held)[:_MOST_HELD_OUT])
            self._shufflers += [
                Shuffler(rows, entry.trial.random(_TWINS)) for rows in (entry.trial.labeled, np.concatenate(rest))
            ]
        self._held_out = _padded(held_out)
        counts = np.repeat([len(rows) for rows in held_out], 2)[:, None]
        self._counted = torch.as_tensor(np.arange(self._held_out.shape[1]) < counts, device=setup.features.device)
        self._guided = torch.tensor([entry.guided for entry in entries]).repeat_interleave(2)[:, None]
        self._pairs = setup.pairs.taught if self._guided.any() else setup.pairs[:0]
        self._random = np.random.default_rng(0)

    def train(self, after_epoch: Callable[[Tensor, Tensor], None]) -> None:
        """`after_epoch` is told the loss and the accuracy of each entry's twin on the rows that it holds out."""
        settings, best = self._setup.settings, BestEpoch(self._stack)
        trainer = Trainer(self._stack, settings.scarcity**0.25, self._setup.epsilon, decay_all=False)
        labels, counts = gather(self._setup.classes, self._held_out), self._counted.sum(dim=1)
        for epoch in range(settings.epochs):
            rows = np.stack([own.take(settings.steps, settings.batch_size) for own in self._shufflers], axis=1)
            rate = settings.given.learning_rate * (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
            trainer.train(map(self._batch, rows), rate)
            log_probs = self._stack.predict(self._features, self._held_out)[:, 0]
            loss = -(((labels * log_probs).sum(dim=1) * self._counted).sum(dim=1) / counts)[1::2]
            right = (log_probs.max(dim=1).indices == labels.max(dim=1).indices) & self._counted
            # A later epoch wins unless an earlier one is better by more than luck: two nats in all.
            best.offer(epoch, (2 * epoch / settings.epochs / counts[1::2] - loss).repeat_interleave(2))
            after_epoch(loss, (right.sum(dim=1) / counts)[1::2])
        best.restore()

    def _batch(self, rows: NDArray[np.int64]) -> Batch:
        labels = gather(self._setup.classes, rows) / rows.shape[1]
        if not len(self._pairs):
            return Batch(self._features.batch(rows), lambda _: labels)
        pairs = self._pairs[self._random.integers(len(self._pairs), size=_PAIRS_IN_A_STEP)]
        rows = np.hstack([rows, np.tile(pairs.rows.ravel(), (len(rows), 1))])
        return Batch(self._features.batch(rows), partial(self._with_trends, labels, pairs))

    def _with_trends(self, labels: Tensor, pairs: Pairs, log_probs: Tensor) -> Tensor:
        knowledge, strength = self._setup.knowledge, self._setup.settings.given.rule_strength
        weights = self._guided * torch.from_numpy(knowledge.weights[pairs.rules] * strength * len(knowledge.trends))
        return torch.cat([labels, pairs.hinge_targets(log_probs[..., labels.shape[2] :], weights.to(labels))], dim=2)

    def log_probs(self, entry: int, rows: Rows) -> Tensor:
        """The predictions of one entry's predictor, in shape (classes, rows)."""
        features, used = _as_selected(self._setup, self._setup.matrix[rows], [self._entries[entry].selector])
        alone = Stack.of([self.layers(entry, used)], arms=1, device=features.device)
        return alone.predict(features, np.arange(len(rows))[None])[0, 0].cpu()

    def layers(self, entry: int, features: NDArray[np.int64]) -> list[Layer]:
        """An entry's predictor, cut down to the features at these positions."""
        return _reading(self._stack.layers(2 * entry, 0), np.searchsorted(self._used, features))


def _as_selected(
    setup: SelectionSetup, matrix: Matrix, selectors: Sequence[list[Layer] | None]
) -> tuple[Features, NDArray[np.int64]]:
    """Features as each selector lets them through, without those that none ever does; and which are left."""
    device, used = setup.features.device, np.arange(setup.features.width)
    if not any(selectors):
        return Features(matrix, device), used
    stacked = Selectors(setup.family, [layers for layers in selectors if layers], device)
    if stacked.per_row:
        return GatedFeatures(Features(matrix, device), stacked.gates, setup.owners), used
    gates = stacked.gates(stacked.nothing, 1)
    used = np.flatnonzero(gates.sum(dim=(0, 2))[setup.owners].cpu())
    columns, owners = setup.owners[used].unique(return_inverse=True)
    narrow, gates = Features(matrix[:, used], device), gates[:, columns]
    return GatedFeatures(narrow, lambda _, rows: gates.expand(-1, -1, rows), owners), used


def _reading(layers: list[Layer], features: NDArray[np.int64]) -> list[Layer]:
    return [Layer(layers[0].weight[:, features], layers[0].bias), *layers[1:]]


def _padded(rows: Sequence[Rows]) -> NDArray[np.int64]:
    """A row of the same length for each predictor and its twin."""
    longest = max(map(len, rows))
    return np.stack([np.pad(own, (0, longest - len(own))) for own in rows]).repeat(2, axis=0)
