"""Cross-validating subsets of columns, each with predictors that read only that subset."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.features.matrices import Matrix, stack_columns
from lnt.data.splits import Trial, held_out_folds
from lnt.methods.feature_selection.predictor_training import with_inputs
from lnt.methods.feature_selection.screening import Split
from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.training.inputs import Features, gather
from lnt.training.loop import Batch
from lnt.training.sampling import Shuffler
from lnt.training.stack import Layer, Stack

_FOLD_STREAM = 4
_FOLDS, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 5, 1_000, 5_000
_CHECKS, _MOST_STEPS = 6, 900
_WEIGHTS_AT_ONCE = 1 << 22


class SubsetLosses:
    """All subsets get the same folds, batches and seed, so their losses can be compared row by row."""

    def __init__(self, setup: SelectionSetup, trial: Trial, split: Split | None) -> None:
        self._setup, self._seed, settings, random = setup, trial.seed, setup.settings, trial.random(_FOLD_STREAM)
        folds = held_out_folds(setup.data, trial.labeled, _FOLDS, random)
        folds = folds[: math.ceil(_ENOUGH_HELD_OUT / len(folds[0].held_out))]
        steps = math.ceil(min(settings.epochs * settings.steps, _MOST_STEPS) / _CHECKS)
        streams = [Shuffler(fold.training(trial.labeled), random) for fold in folds]
        batches = np.stack([stream.take(_CHECKS * steps, settings.batch_size) for stream in streams], axis=1)
        self._batches = np.split(batches, _CHECKS)
        held_out = [random.permutation(fold.held_out)[:_MOST_HELD_OUT] for fold in folds]
        longest = max(map(len, held_out))
        self._held_out = np.stack([np.resize(rows, longest) for rows in held_out])
        self._not_padding = np.arange(longest) < np.array([len(rows) for rows in held_out])[:, None]
        self._split = split
        self._known: dict[bytes, NDArray[np.float32]] = {}

    def __call__(self, subsets: Sequence[NDArray[np.bool_]]) -> NDArray[np.float32]:
        """The log loss of each held-out row, in shape (subsets, rows)."""
        new = list({subset.tobytes(): subset for subset in subsets if subset.tobytes() not in self._known}.values())
        width = np.any(subsets, axis=0)[self._setup.featurizer.source_columns].sum()
        weights = max(width, 1) * max(self._setup.settings.given.hidden_dim, 1) * len(self._held_out)
        at_once = max(_WEIGHTS_AT_ONCE // weights, 1)
        for start in range(0, len(new), at_once):
            part = np.stack(new[start : start + at_once])
            self._known.update(zip(map(np.ndarray.tobytes, part), self._losses(part), strict=True))
        return np.stack([self._known[subset.tobytes()] for subset in subsets])

    def _losses(self, subsets: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The losses of a network or, if they are lower, of a linear model on each side of the split.

        With a few hundred labels, a network learns a split too poorly to show which columns matter within it.
        """
        setup, split = self._setup, self._split
        reads = subsets[:, setup.featurizer.source_columns]
        used = np.flatnonzero(reads.any(axis=0))
        matrix, reads = setup.matrix[:, used], reads[:, used]
        networks = [with_inputs(setup.initial_predictor(self._seed, subset), used) for subset in subsets]
        losses = self._train(matrix, reads, networks)
        if split and len(splitting := np.flatnonzero(subsets[:, split.column])):
            side, classes = split.side[:, None].astype(np.float32), setup.one_hot.shape[1]
            matrix = stack_columns([matrix * side, matrix * (1 - side), side])
            reads = np.hstack([reads, reads, np.ones((len(reads), 1), bool)])[splitting]
            linear = [Layer(torch.zeros(classes, reads.shape[1]), torch.zeros(classes))]
            by_side = self._train(matrix, reads, [linear] * len(reads))
            better = by_side.mean(axis=1) < losses[splitting].mean(axis=1)
            losses[splitting[better]] = by_side[better]
        return losses

    def _train(self, matrix: Matrix, reads: NDArray[np.bool_], models: list[list[Layer]]) -> NDArray[np.float32]:
        """The losses from the point in training at which each model's mean loss was lowest."""
        setup, settings, device = self._setup, self._setup.settings, self._setup.features.device
        features, stack = Features(matrix, device), Stack.of(models[:1] * len(self._held_out), len(models), device)
        for fold, arm in np.ndindex(stack.trials, stack.arms):
            stack.set_layers(fold, arm, models[arm])
        mask = torch.as_tensor(reads.T, device=device).float().repeat_interleave(stack.sizes[1], dim=1)

        def for_each_subset(labels: Tensor, _: Tensor) -> Tensor:
            return labels.repeat_interleave(len(models), dim=0)

        def batches(rows: NDArray[np.int64]) -> Iterator[Batch]:
            """A subset's weights for the other columns are set back to 0 after each step."""
            labels = gather(setup.one_hot, rows) / settings.batch_size
            for inputs, targets in zip(features.batches(rows), labels, strict=True):
                yield Batch(inputs, partial(for_each_subset, targets))
                stack.first_weights.mul_(mask)

        trainer, truth, losses = setup.predictor_trainer(stack), gather(setup.one_hot, self._held_out)[:, None], []
        for done, rows in enumerate(self._batches):
            trainer.train(batches(rows), settings.predictor_rate(done / _CHECKS))
            by_fold = -(stack.predict(features, self._held_out) * truth).sum(dim=2).cpu().numpy()
            losses.append(by_fold.swapaxes(0, 1)[:, self._not_padding])
        return np.stack(losses)[np.mean(losses, axis=2).argmin(axis=0), np.arange(len(models))]
