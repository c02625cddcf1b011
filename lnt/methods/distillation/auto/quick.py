"""The quick part of the teacher, which a project fits again after every label.

All that does not depend on the labels is computed once, on a sample of the table. So the time of a fit depends on the
number of labels, and not on the number of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lnt.data.experiment_data import ExperimentData
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.features.matrices import Matrix, stack_rows
from lnt.data.label_space import LabelSpace
from lnt.data.splits import Rows, Split
from lnt.evaluation.predictions import Codes, LogProbs
from lnt.methods.distillation.auto.claims import Claims
from lnt.methods.distillation.auto.forest import Forests
from lnt.methods.distillation.auto.inputs import Inputs, RuleModel, Sample
from lnt.methods.distillation.auto.kernel_model import KernelModel
from lnt.methods.distillation.auto.kernels import Dense
from lnt.methods.distillation.shared import EncodedData
from lnt.rules.columns.firings import Firings

_LANDMARKS = 500
_KERNEL_SCALE, _FOREST_SHARE = 1.5, 0.5
"""The full teacher chooses these two by cross-validation, which would take too long here."""
_EXPLORING_SCALE = 4.0
"""On a table, a kernel that follows the labels more closely chooses better rows to label, although it scores less."""


class QuickFeatures:
    """The features and kernels of a sample of rows, which must be in a random order."""

    def __init__(self, data: ExperimentData, rows: Rows) -> None:
        # A kernel takes the labeled rows of a split as its landmarks. Here random rows stand in for them.
        split = Split(rows[:_LANDMARKS], rows[_LANDMARKS:], rows[:0], rows[:0])
        self.sample = Sample(_EncodedOnDemand(replace(data, reference=data.frame[rows])), split)


class QuickTeacher:
    def __init__(self, features: QuickFeatures, firings: Firings) -> None:
        self._sample, self.rows = features.sample, features.sample.rows
        self._rules = RuleModel(self._sample, Claims(firings, self.rows, None))
        self._inputs = self._sample.inputs(self.rows, self._rules)
        self.knows_without_labels = bool(self._rules.claims) or bool(self._inputs.name_scores.any())

    def inputs(self, rows: Rows) -> Inputs:
        positions = self._sample.positions[rows]
        return self._inputs.take(positions) if (positions >= 0).all() else self._sample.inputs(rows, self._rules)

    def coordinates(self, positions: Rows) -> Dense:
        """For positions in `rows`: vectors that are close if the rows are alike."""
        return np.hstack([features[positions] for features in self._inputs.kernels.values()])

    def fit(self, rows: Rows, labels: Codes, folds: Sequence[Rows] = ()) -> tuple[LogProbs, LogProbs]:
        """The log-probabilities of the sample's rows, and those of the rows in `folds`, one fold after another.

        A fold's rows are predicted by a model that did not see their labels.
        """
        inputs, claims = self.inputs(rows), self._rules.claims
        kept = [np.flatnonzero(~np.isin(rows, fold)) for fold in folds or [rows[:0]]]
        training = [(inputs.take(positions), claims.space.one_hot(labels[..., positions])) for positions in kept]
        scale = _KERNEL_SCALE if folds or "text" in inputs.kernels else _EXPLORING_SCALE
        kernel_model = KernelModel(training, claims, tuple(inputs.kernels), scale)
        has_forest = inputs.table is not None and all(map(len, kept))
        forests = Forests(training, claims, kernel_model.is_used()) if has_forest else None

        def probabilities(of: Inputs) -> Dense:
            found = kernel_model.probabilities(of)
            return found + _FOREST_SHARE * (forests.probabilities(of) - found) if forests else found

        on_sample = held_out = probabilities(self._inputs).mean(axis=0)
        if folds:
            fold_of = np.repeat(np.arange(len(folds)), list(map(len, folds)))
            held_out = probabilities(self.inputs(np.concatenate(folds)))[fold_of, np.arange(len(fold_of))]
        return _log(claims.space, on_sample), _log(claims.space, held_out if folds else held_out[:0])


def _log(space: LabelSpace, probabilities: Dense) -> LogProbs:
    return space.grouped(space.log_softmax(np.log(probabilities.T + 1e-6), axis=0).astype(np.float32), 0)


@dataclass(frozen=True)
class _EncodedOnDemand(EncodedData):
    def features_for(self, view: FeatureOptions) -> tuple[Featurizer, Any]:
        featurizer = self.data.fit_featurizer(view)
        return featurizer, _MatrixOnDemand(featurizer, self.data)


class _MatrixOnDemand:
    """Stands in for the features of all rows, and encodes a row when it is first read."""

    def __init__(self, featurizer: Featurizer, data: ExperimentData) -> None:
        self._featurizer, self._frame, self.shape = featurizer, data.frame, (data.frame.height, featurizer.width)
        self._positions = np.full(data.frame.height, -1)
        self._blocks: list[Matrix] = []

    def __getitem__(self, rows: Rows) -> Matrix:
        if len(new := np.unique(rows[self._positions[rows] < 0])):
            count = self._positions.max() + 1
            blocks = iter([*self._blocks, self._featurizer.encode(self._frame[new])])
            self._blocks = [stack_rows(blocks, count + len(new))]
            self._positions[new] = count + np.arange(len(new))
        return self._blocks[0][self._positions[rows]]
