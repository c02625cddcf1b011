"""Preparing a feature-selection run: its hyperparameters, its features, and the schedule of the rules' weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from scipy import sparse

from lnt.data.experiment_data import load_data
from lnt.data.features.featurizer import FeatureOptions
from lnt.data.splits import Rows, Trial
from lnt.data.table import Table
from lnt.methods.feature_selection.checking import Checked
from lnt.methods.feature_selection.selectors import Family
from lnt.methods.feature_selection.trends import perturbed_pairs
from lnt.spec.feature_selection import FeatureSelectionExperiment, SelectionHyperparameters
from lnt.training.devices import pick_device
from lnt.training.inputs import Features
from lnt.training.loop import Trainer
from lnt.training.stack import Layer, Stack, initial_layers

_FEWEST_STEPS, _MOST_STEPS, _PASSES = 300, 3_000, 50
_FEWEST_EPOCHS = 10
"""The learning rate decays only between epochs, so with many labels an epoch is cut to less than one pass."""
_LEAST_TOLERANCE = 0.004
_LABELS_FOR_DEPTH = 2_000
_WEIGHT_RAMP = (0.25, 0.55)
_SAMPLE_CELLS, _SAMPLE_ROWS = 2_000_000, 20_000


@dataclass(frozen=True)
class SelectionSettings:
    """The hyperparameters. With few labels, columns cost more, rules weigh more and weights decay faster."""

    given: SelectionHyperparameters
    labels: int
    batch_size: int
    steps: int
    """The number of steps in an epoch."""
    epochs: int
    column_cost: float

    @classmethod
    def resolve(cls, given: SelectionHyperparameters, labels: int, columns: int) -> Self:
        batch_size = given.batch_size or min(max(labels // 32, 64), 256)
        steps = min(math.ceil(labels / batch_size), _MOST_STEPS // _FEWEST_EPOCHS if given.epochs is None else labels)
        epochs = given.epochs or min(max(_PASSES, math.ceil(_FEWEST_STEPS / steps)), _MOST_STEPS // steps)
        # By chance alone, the best of many useless columns lowers the total loss by about log(columns) nats.
        cost = given.column_cost or max(0.7 * max(math.log(columns), 3) / labels, 0.002 if given.per_row else 0.0002)
        return cls(given, labels, batch_size, steps, epochs, cost)

    @property
    def scarcity(self) -> float:
        """1 for up to 300 labels, and less for more. Weight decay is scaled by it."""
        return min(300 / self.labels, 1)

    @property
    def tolerance(self) -> float:
        """How much held-out loss a rule of weight 1 may add, which is about a column's cost."""
        return max(0.8 * self.column_cost, _LEAST_TOLERANCE)

    @property
    def hidden(self) -> list[int]:
        """The sizes of the predictor's hidden layers. A second layer helps only with many labels."""
        return [self.given.hidden_dim] * (1 + (self.labels >= _LABELS_FOR_DEPTH)) if self.given.hidden_dim else []

    def predictor(self, features: int, classes: int, seed: int) -> list[Layer]:
        """Initial weights. The biases spread hidden units over tanh's nonlinear range, where they see interactions."""
        *hidden, last = initial_layers([features, *self.hidden, classes], seed)
        return [*(Layer(layer.weight, torch.linspace(-1, 1, len(layer.bias))) for layer in hidden), last]

    def predictor_rate(self, progress: float) -> float:
        return self.given.learning_rate * (1 + math.cos(math.pi * progress)) / 2

    def chosen(self) -> dict[str, Any]:
        return {
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "column_cost": self.column_cost,
            "hidden_layers": self.hidden,
        }


@dataclass(frozen=True)
class RuleWeighting:
    strengths: NDArray[np.float64]
    """The factor of each rule's violations in the teacher's exponent, with weights relative to the largest."""
    tolerance: float
    """How much held-out loss following the rules may add: about a column's cost, and more for weights above 1."""

    @property
    def distill_weight(self) -> float:
        """Large enough for a rule to outweigh the cost of a column about which the labels say nothing."""
        return 4 * self.tolerance


class SelectionSetup:
    """The data, rules and settings that all trials of an experiment share."""

    def __init__(self, spec: FeatureSelectionExperiment, checked: Checked, tables: Mapping[str, Table]) -> None:
        schema, compiled, given = checked.schema, checked.compiled, spec.hyperparameters
        data = load_data(spec.data, schema, tables, spec.seeds, compiled.condition_columns)
        self.data, self.compiled = data, compiled
        groups = list(compiled.groups.values()) if given.selector == "group" else []
        self.family = Family(name=given.selector, width=compiled.width, size=checked.size, groups=groups)
        self.settings = SelectionSettings.resolve(given, len(data.first_split.labeled), compiled.width)
        self.applies = compiled.applies(data.frame)
        perturbed, self.pairs = perturbed_pairs(data, compiled, self.applies)
        options = FeatureOptions(words=not schema.encoder, letters=False, encoder=schema.encoder, folded=True)
        self.featurizer, device = data.fit_featurizer(options), pick_device(given.device)
        self.matrix = self.featurizer.encode(pl.concat([data.frame, *perturbed]))
        self.features = Features(self.matrix, device)
        self.column_of_feature = torch.as_tensor(self.featurizer.source_columns, device=device)
        self.one_hot = torch.as_tensor(data.labels[:, None] == np.arange(len(schema.classes)), device=device).float()

    @cached_property
    def sample(self) -> Rows:
        """The training and validation rows on which the reported selections are measured."""
        most = min(_SAMPLE_CELLS // self.compiled.width, _SAMPLE_ROWS)
        return np.random.default_rng(0).permutation(self.data.non_test_rows)[:most]

    def initial_predictor(self, seed: int, subset: NDArray[np.bool_] | None) -> list[Layer]:
        """Initial weights for all features, scaled for the number of them that belong to the subset of columns.

        With weights small enough for the whole table, a network on two columns stays nearly linear for too long.
        """
        first, *later = self.settings.predictor(self.features.width, self.one_hot.shape[1], seed)
        if subset is None:
            return [first, *later]
        reads = torch.from_numpy(subset[self.featurizer.source_columns])
        return [Layer(first.weight * reads * math.sqrt(len(reads) / max(int(reads.sum()), 1)), first.bias), *later]

    def predictor_trainer(self, stack: Stack) -> Trainer:
        # With a tiny epsilon in Adam, a rare word would be learned as fast as a common one, and be overfitted.
        epsilon = 3e-3 if sparse.issparse(self.matrix) else 1e-8
        return Trainer(stack, self.settings.scarcity**0.25, epsilon, decay_all=False)

    def coverage(self, trial: Trial) -> NDArray[np.float64]:
        """The share of the trial's training rows that each rule applies to."""
        return np.asarray(self.applies[:, np.concatenate([trial.labeled, trial.unlabeled])].mean(axis=1))

    def rule_weighting(self, progress: float) -> RuleWeighting:
        """The rules' influence once this share of the selector's training is done.

        Weights above 1 are phased in late. Before the labels have ranked the columns, a heavily weighted budget would
        drop good and bad columns alike.
        """
        strength, ramp = self.settings.given.rule_strength, float(np.interp(progress, _WEIGHT_RAMP, [0, 1]))
        heaviest = float(self.compiled.weights.max(initial=1)) ** ramp
        tolerance = self.settings.tolerance * max(strength, 1) ** ramp * heaviest
        return RuleWeighting(strength * np.minimum(self.compiled.weights, heaviest) / heaviest, tolerance)

    @property
    def guided(self) -> bool:
        """Whether rules can make any difference. If so, a second arm trains without them."""
        return bool(self.settings.given.rule_strength and self.compiled.weights.any())
