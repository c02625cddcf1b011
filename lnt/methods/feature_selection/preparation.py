"""Everything about a run that is settled before it starts."""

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
from torch import Tensor

from lnt.data.experiment_data import ExperimentData, load_data
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.features.matrices import Matrix
from lnt.data.splits import Rows
from lnt.data.table import Table
from lnt.methods.feature_selection.checking import Checked
from lnt.methods.feature_selection.knowledge import Knowledge
from lnt.methods.feature_selection.selectors import Family
from lnt.methods.feature_selection.trends import Pairs, nudged
from lnt.spec.feature_selection import FeatureSelectionExperiment, SelectionHyperparameters
from lnt.training.devices import pick_device
from lnt.training.inputs import Features
from lnt.training.stack import Layer, initial_layers

_FEWEST_STEPS, _MOST_STEPS, _PASSES = 300, 3_000, 50
_FEWEST_EPOCHS = 10
"""The predictor's rate falls only between epochs, so with many labels an epoch is less than a pass."""
_LEAST_TOLERANCE = 0.004
_LABELS_FOR_DEPTH = 2_000
_INSISTING = (0.25, 0.55)
_DESCRIBED_CELLS, _DESCRIBED_ROWS = 2_000_000, 20_000


@dataclass(frozen=True)
class SelectionSettings:
    """The hyperparameters. With few labels, columns cost more, rules weigh more and weights decay faster."""

    given: SelectionHyperparameters
    labels: int
    batch_size: int
    steps: int
    """In an epoch."""
    epochs: int
    column_cost: float

    @classmethod
    def settle(cls, given: SelectionHyperparameters, labels: int, columns: int) -> Self:
        batch_size = given.batch_size or min(max(labels // 32, 64), 256)
        steps = min(math.ceil(labels / batch_size), _MOST_STEPS // _FEWEST_EPOCHS if given.epochs is None else labels)
        epochs = given.epochs or min(max(_PASSES, math.ceil(_FEWEST_STEPS / steps)), _MOST_STEPS // steps)
        # The best of many useless columns saves about log(columns) nats by luck alone.
        cost = given.column_cost or max(0.7 * max(math.log(columns), 3) / labels, 0.002 if given.per_row else 0.0002)
        return cls(given, labels, batch_size, steps, epochs, cost)

    @property
    def scarcity(self) -> float:
        """1 for a few hundred labels or fewer, and less for more. Weight decay follows it."""
        return min(300 / self.labels, 1)

    @property
    def hidden(self) -> list[int]:
        """The predictor's hidden layers. A second one repays only many labels."""
        return [self.given.hidden_dim] * (1 + (self.labels >= _LABELS_FOR_DEPTH)) if self.given.hidden_dim else []

    def predictor(self, features: int, classes: int, seed: int) -> list[Layer]:
        """Initial weights. Hidden units start spread along the bend of tanh, where they can sense an interaction."""
        *hidden, last = initial_layers([features, *self.hidden, classes], seed)
        return [*(Layer(layer.weight, torch.linspace(-1, 1, len(layer.bias))) for layer in hidden), last]

    def chosen(self) -> dict[str, Any]:
        return {
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "column_cost": self.column_cost,
            "hidden_layers": self.hidden,
        }


@dataclass(frozen=True)
class Stakes:
    strengths: NDArray[np.float64]
    """What each rule's misses cost in the teacher's exponent. Weights count relative to the heaviest."""
    tolerance: float
    """The held-out loss that heeding the rules may add: nearly a column's cost, unless the user insists."""

    @property
    def distill_weight(self) -> float:
        """Enough that a rule can pay for a column on which the labels are silent."""
        return 4 * self.tolerance


@dataclass(frozen=True)
class SelectionSetup:
    data: ExperimentData
    knowledge: Knowledge
    family: Family
    settings: SelectionSettings
    applies: NDArray[np.bool_]
    """Shape (rules, rows)."""
    featurizer: Featurizer
    matrix: Matrix
    """The data's rows, then those that `pairs` made up."""
    pairs: Pairs
    features: Features
    owners: Tensor
    """The column of each feature."""
    classes: Tensor
    """Each row's label, one-hot. Shape (rows, classes)."""

    @classmethod
    def prepare(cls, spec: FeatureSelectionExperiment, checked: Checked, tables: Mapping[str, Table]) -> Self:
        schema, knowledge, given = checked.schema, checked.knowledge, spec.hyperparameters
        data = load_data(spec.data, schema, tables, spec.seeds, knowledge.condition_columns)
        groups = list(knowledge.groups.values()) if given.selector == "group" else []
        family = Family(name=given.selector, width=knowledge.width, size=checked.size, groups=groups)
        settings = SelectionSettings.settle(given, len(data.first_split.labeled), knowledge.width)
        applies = knowledge.applies(data.frame)
        made_up, pairs = nudged(data, knowledge, applies)
        view = FeatureOptions(words=not schema.encoder, letters=False, encoder=schema.encoder, folded=True)
        featurizer = data.fit_featurizer(view)
        matrix, device = featurizer.encode(pl.concat([data.frame, *made_up])), pick_device(given.device)
        owners = torch.as_tensor(featurizer.source_columns, device=device)
        classes = torch.as_tensor(data.labels[:, None] == np.arange(len(schema.classes)), device=device).float()
        features = Features(matrix, device)
        return cls(data, knowledge, family, settings, applies, featurizer, matrix, pairs, features, owners, classes)

    @cached_property
    def sample(self) -> Rows:
        """The training and validation rows on which selections are described."""
        most = min(_DESCRIBED_CELLS // self.knowledge.width, _DESCRIBED_ROWS)
        return np.random.default_rng(0).permutation(self.data.non_test_rows)[:most]

    @property
    def epsilon(self) -> float:
        """Adam's. With a tiny one, a rare word would be learned as fast as a common one, and so by heart."""
        return 3e-3 if sparse.issparse(self.matrix) else 1e-8

    def stakes(self, progress: float) -> Stakes:
        """What the rules count for, once this share of the selector's training is done.

        Weights above 1 come into force late. Before the labels have ranked the columns, a heavy budget would
        close them all alike.
        """
        strength, insistence = self.settings.given.rule_strength, float(np.interp(progress, _INSISTING, [0, 1]))
        heaviest = float(self.knowledge.weights.max(initial=1)) ** insistence
        tolerance = max(0.8 * self.settings.column_cost, _LEAST_TOLERANCE) * max(strength, 1) ** insistence * heaviest
        return Stakes(strength * np.minimum(self.knowledge.weights, heaviest) / heaviest, tolerance)

    @property
    def guided(self) -> bool:
        """Whether rules can make any difference. If so, a second arm trains without them."""
        return bool(self.settings.given.rule_strength and self.knowledge.weights.any())
