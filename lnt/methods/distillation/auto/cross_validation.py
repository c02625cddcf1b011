"""What the held-out labels say of a student: how well it fits them, and how to calibrate it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from lnt.evaluation.predictions import LogProbs
from lnt.rules.columns.firings import Floats
from lnt.training.stack import Layer

_SHARPNESSES = 2.0 ** np.arange(-3, 2.1, 0.25)
_LABEL_NOISE = 0.02


@dataclass(frozen=True)
class Calibration:
    """A factor on the logits, and an offset for each class."""

    sharpness: float
    fallback: Floats
    """The odds of the classes that a model comes to give if it knows nothing."""

    @property
    def offsets(self) -> NDArray[np.float32]:
        """They come in below a third of the sharpness. A few labels often ask for half of it by luck."""
        return (max(1 - 3 * self.sharpness, 0) * np.log(self.fallback)).astype(np.float32)

    def __call__(self, log_probs: LogProbs) -> LogProbs:
        return torch.as_tensor(self.sharpness * log_probs + self.offsets[:, None]).log_softmax(dim=0).numpy()

    def folded_into(self, last: Layer) -> Layer:
        return Layer(self.sharpness * last.weight, self.sharpness * last.bias + torch.as_tensor(self.offsets))


@dataclass(frozen=True)
class CrossValidation:
    """A student's out-of-fold predictions for all labeled rows, in the order of `TrainingData.folds`."""

    raw: LogProbs
    labels: NDArray[np.int64]
    weights: Floats
    """For each label, with a mean of 1. They give the labels the population's mix of classes."""
    fallback: Floats
    curve: list[float]
    """Its accuracy after each epoch."""

    @cached_property
    def calibration(self) -> Calibration:
        """The one that fits best, leaning to a sharpness of 1 where labels are few."""
        return max(
            (Calibration(sharpness, self.fallback) for sharpness in _SHARPNESSES.tolist()),
            key=lambda own: self.fit(own(self.raw)) @ self.weights - 0.5 * np.log(own.sharpness) ** 2,
        )

    @property
    def calibrated(self) -> LogProbs:
        return self.calibration(self.raw)

    @cached_property
    def scores(self) -> Floats:
        """The weighted log-likelihood of each label. Unlike accuracy, it tells students apart on a few dozen rows."""
        return np.nan_to_num(self.fit(self.calibrated), nan=-1e3) * self.weights

    def fit(self, logits: LogProbs) -> Floats:
        odds = np.exp(logits - logits.max(axis=0), dtype=np.float64)
        right = odds[self.labels, np.arange(len(self.labels))] / odds.sum(axis=0)
        # Any label may be wrong, so no single row can decide a choice.
        return np.log(right * (1 - _LABEL_NOISE) + _LABEL_NOISE / len(odds))
