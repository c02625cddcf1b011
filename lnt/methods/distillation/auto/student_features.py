"""The features that a student reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lnt import limits
from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix, stack_columns
from lnt.data.splits import Rows
from lnt.methods.distillation.auto.ensemble import Ensemble
from lnt.methods.distillation.auto.inputs import Sample
from lnt.models.conditions import VALUE, Condition, Conditions, columns_read, usable_conditions

_MOST_CONDITION_CELLS = 100_000_000


@dataclass(frozen=True)
class StudentFeatures:
    featurizer: Featurizer
    conditions: Conditions
    _matrix: Matrix
    _kept: NDArray[np.bool_]
    """Which features of the matrix it reads."""
    _truth: NDArray[np.bool_]

    @property
    def width(self) -> int:
        return self.featurizer.width + len(self.conditions)

    def of_rows(self, rows: Rows) -> Matrix:
        """They are joined for some rows at a time, since a second copy of a large table would not fit in memory."""
        matrix = self._matrix[rows] if self._kept.all() else self._matrix[rows][:, self._kept]
        return stack_columns([matrix, self._truth[rows] * np.float32(VALUE)]) if self.conditions else matrix

    @classmethod
    def of(cls, sample: Sample, ensemble: Ensemble, rule_conditions: list[Condition]) -> Self:
        """It leaves out the texts, or the other columns, if they did not help the teacher and no rule reads them."""
        frame, texts = sample.encoded.data.frame, sample.columns.get("text", [])
        read = {name for condition in rule_conditions for name in columns_read(condition, texts)}
        parts = [part for part, names in sample.columns.items() if part in ensemble.useful_parts or read & {*names}]
        columns = [name for part in parts for name in sample.columns[part]]
        featurizer = sample.featurizer.only(columns)
        usable = sorted(usable_conditions(rule_conditions, featurizer.types), key=str)
        # Conditions that agree on every row of the sample count once, and their order in the rules does not matter.
        on_sample = Conditions(usable, featurizer.types).hold(frame[sample.rows])
        distinct = {holds.tobytes(): each for each, holds in zip(usable, on_sample.T, strict=True) if holds.std()}
        most = min(limits.MODEL_CONDITIONS, _MOST_CONDITION_CELLS // len(frame))
        conditions = Conditions(list(distinct.values())[:most], featurizer.types)
        return cls(
            featurizer, conditions, sample.matrix, sample.featurizer.features_of(columns), conditions.hold(frame)
        )
