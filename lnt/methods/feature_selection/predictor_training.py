"""Training new predictors on the selected columns, once the selectors are fixed.

For early stopping, each predictor has a twin that holds out a fifth of the labels. The predictor keeps its weights from
the epoch in which its twin did best on those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.features.matrices import Matrix
from lnt.data.splits import Rows, Trial, held_out_folds
from lnt.methods.feature_selection.selectors import Selectors
from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.methods.feature_selection.trends import TrendPairs
from lnt.training.inputs import Features, GatedFeatures, gather
from lnt.training.loop import Batch, BestEpoch
from lnt.training.sampling import Shuffler
from lnt.training.stack import Layer, Stack

_TWIN_STREAM = 3
_PAIRS_IN_A_STEP = 32
_MOST_HELD_OUT = 5_000
_NOISE = 8
"""The last epoch wins unless the first is better by this many nats in total, about two standard errors on 60 rows.

With less, chance would sometimes keep a predictor that has hardly been trained.
"""


@dataclass(frozen=True)
class PredictorSpec:
    trial: Trial
    selector: list[Layer] | None
    """None for a predictor that reads every column."""
    subset: NDArray[np.bool_] | None = None
    """The selected columns, if all rows share them."""
    guided: bool = False


class PredictorTrainer:
    """Trains a stack of predictors. Either all of them have a selector, or none has.

    In the stack, predictor `i` is model `2 * i` and its twin is model `2 * i + 1`.
    """

    def __init__(self, setup: SelectionSetup, predictors: Sequence[PredictorSpec]) -> None:
        self._setup, self._predictors = setup, predictors
        selectors = [predictor.selector for predictor in predictors for _ in range(2)]
        self._features, self._used = _selected_features(setup, setup.matrix, selectors)
        models = [with_inputs(setup.initial_predictor(spec.trial.seed, spec.subset), self._used) for spec in predictors]
        self._stack = Stack.of([layers for layers in models for _ in range(2)], arms=1, device=setup.features.device)
        self._shufflers, held_out = [], []
        for predictor in predictors:
            fold, *_ = held_out_folds(setup.data, predictor.trial.labeled, 5, predictor.trial.random(_TWIN_STREAM))
            held_out.append(predictor.trial.random(_TWIN_STREAM).permutation(fold.held_out)[:_MOST_HELD_OUT])
            self._shufflers += [
                Shuffler(rows, predictor.trial.random(_TWIN_STREAM))
                for rows in (predictor.trial.labeled, fold.training(predictor.trial.labeled))
            ]
        self._held_out = _padded(held_out)
        counts = np.repeat([len(rows) for rows in held_out], 2)[:, None]
        self._not_padding = torch.as_tensor(np.arange(self._held_out.shape[1]) < counts, device=setup.features.device)
        self._guided = torch.tensor([predictor.guided for predictor in predictors]).repeat_interleave(2)[:, None]
        self._pairs = setup.pairs.training if self._guided.any() else setup.pairs[:0]
        self._random = np.random.default_rng(0)

    def train(self, after_epoch: Callable[[Tensor, Tensor], None]) -> None:
        """`after_epoch` gets each twin's loss and accuracy on the rows that it holds out."""
        settings, best = self._setup.settings, BestEpoch(self._stack)
        trainer = self._setup.predictor_trainer(self._stack)
        labels, counts = gather(self._setup.one_hot, self._held_out), self._not_padding.sum(dim=1)
        for epoch in range(settings.epochs):
            rows = np.stack([stream.take(settings.steps, settings.batch_size) for stream in self._shufflers], axis=1)
            trainer.train(map(self._batch, rows), settings.predictor_rate(epoch / settings.epochs))
            log_probs = self._stack.predict(self._features, self._held_out)[:, 0]
            loss = -(((labels * log_probs).sum(dim=1) * self._not_padding).sum(dim=1) / counts)[1::2]
            correct = (log_probs.max(dim=1).indices == labels.max(dim=1).indices) & self._not_padding
            best.offer(epoch, (_NOISE * epoch / settings.epochs / counts[1::2] - loss).repeat_interleave(2))
            after_epoch(loss, (correct.sum(dim=1) / counts)[1::2])
        best.restore()

    def _batch(self, rows: NDArray[np.int64]) -> Batch:
        labels = gather(self._setup.one_hot, rows) / rows.shape[1]
        if not len(self._pairs):
            return Batch(self._features.batch(rows), lambda _: labels)
        pairs = self._pairs[self._random.integers(len(self._pairs), size=_PAIRS_IN_A_STEP)]
        rows = np.hstack([rows, np.tile(pairs.rows.ravel(), (len(rows), 1))])
        return Batch(self._features.batch(rows), partial(self._with_trends, labels, pairs))

    def _with_trends(self, labels: Tensor, pairs: TrendPairs, log_probs: Tensor) -> Tensor:
        compiled, strength = self._setup.compiled, self._setup.settings.given.rule_strength
        weights = self._guided * torch.from_numpy(compiled.weights[pairs.rules] * strength * len(compiled.trends))
        return torch.cat([labels, pairs.hinge_targets(log_probs[..., labels.shape[2] :], weights.to(labels))], dim=2)

    def log_probs(self, predictor: int, rows: Rows) -> Tensor:
        """One predictor's log-probabilities, in shape (classes, rows)."""
        selector = self._predictors[predictor].selector
        features, used = _selected_features(self._setup, self._setup.matrix[rows], [selector])
        stack = Stack.of([self.layers(predictor, used)], arms=1, device=features.device)
        return stack.predict(features, np.arange(len(rows))[None])[0, 0].cpu()

    def layers(self, predictor: int, features: NDArray[np.int64]) -> list[Layer]:
        """One predictor's layers, with only the input features at these positions."""
        return with_inputs(self._stack.layers(2 * predictor, 0), np.searchsorted(self._used, features))


def _selected_features(
    setup: SelectionSetup, matrix: Matrix, selectors: Sequence[list[Layer] | None]
) -> tuple[Features, NDArray[np.int64]]:
    """The features as gated by each selector, without any that none selects, and the positions of those kept."""
    device, used = setup.features.device, np.arange(setup.features.width)
    if not any(selectors):
        return Features(matrix, device), used
    stacked = Selectors(setup.family, [layers for layers in selectors if layers], device)
    if stacked.per_row:
        return GatedFeatures(Features(matrix, device), stacked.gates, setup.column_of_feature), used
    gates = stacked.gates(stacked.no_inputs, 1)
    used = np.flatnonzero(gates.sum(dim=(0, 2))[setup.column_of_feature].cpu())
    columns, column_of_feature = setup.column_of_feature[used].unique(return_inverse=True)
    narrow, gates = Features(matrix[:, used], device), gates[:, columns]
    return GatedFeatures(narrow, lambda _, rows: gates.expand(-1, -1, rows), column_of_feature), used


def with_inputs(layers: list[Layer], features: NDArray[np.int64]) -> list[Layer]:
    return [Layer(layers[0].weight[:, features], layers[0].bias), *layers[1:]]


def _padded(rows: Sequence[Rows]) -> NDArray[np.int64]:
    """The rows padded to one length, and repeated for each predictor's twin."""
    longest = max(map(len, rows))
    return np.stack([np.pad(part, (0, longest - len(part))) for part in rows]).repeat(2, axis=0)
