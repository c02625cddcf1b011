"""The features that a student reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lnt import limits
from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix, stack_columns
from lnt.methods.distillation.auto.ensemble import Ensemble
from lnt.methods.distillation.auto.inputs import Sample
from lnt.models.conditions import Conditions, usable_conditions
from lnt.rules import syntax
from lnt.rules.parsing import parse

_MOST_CONDITION_CELLS = 50_000_000


@dataclass(frozen=True)
class StudentFeatures:
    featurizer: Featurizer
    conditions: Conditions
    matrix: Matrix

    @classmethod
    def of(cls, sample: Sample, ensemble: Ensemble, rule_conditions: list[str]) -> Self:
        """It leaves out the texts, or the other columns, if they did not help the teacher and no rule reads them."""
        frame = sample.encoded.data.frame
        read = {part.name for text in rule_conditions for part in parse(text).walk() if isinstance(part, syntax.Name)}
        parts = [part for part, names in sample.columns.items() if part in ensemble.useful_parts or read & {*names}]
        columns = [name for part in parts for name in sample.columns[part]]
        featurizer, matrix = sample.featurizer, sample.matrix
        if len(columns) < len(featurizer.types):
            featurizer, matrix = featurizer.only(columns), matrix[:, featurizer.features_of(columns)]
        formulas = sorted(usable_conditions(rule_conditions, featurizer.types))
        # Conditions that agree on every row of the sample count once, and their order in the rules does not matter.
        on_sample = Conditions(formulas, featurizer.types).encode(frame[sample.rows])
        distinct = {truth.tobytes(): text for text, truth in zip(formulas, on_sample.T, strict=True) if np.ptp(truth)}
        most = min(limits.MODEL_CONDITIONS, _MOST_CONDITION_CELLS // len(frame))
        conditions = Conditions(list(distinct.values())[:most], featurizer.types)
        return cls(featurizer, conditions, stack_columns([matrix, conditions.encode(frame)]) if conditions else matrix)
