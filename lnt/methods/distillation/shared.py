"""The types that both teachers use: the encoded data, the rules applied to it, and the fitted student."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lnt.data.experiment_data import ExperimentData
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.features.matrices import Matrix
from lnt.data.splits import Rows, Trial
from lnt.evaluation.boundaries import PlaneTracer, is_planar
from lnt.evaluation.predictions import Codes, LogProbs, Output, Outputs
from lnt.evaluation.regions import RegionFinder
from lnt.evaluation.rule_table import rule_table
from lnt.methods.interface import Failure, FinalFit, Fit, Progress
from lnt.models.classifier import Model
from lnt.rules.columns.firings import BoundRule, Firings
from lnt.spec.distill import DistillExperiment
from lnt.spec.metrics import Epoch, RuleFigures


@dataclass(frozen=True)
class EncodedData:
    """The rows and their features, which are computed once however many experiments use them."""

    data: ExperimentData
    _features: dict[FeatureOptions, tuple[Featurizer, Matrix]] = field(default_factory=dict)

    def features_for(self, view: FeatureOptions) -> tuple[Featurizer, Matrix]:
        """The featurizer for a view, and the features of every row."""
        if view not in self._features:
            featurizer = self.data.fit_featurizer(view)
            self._features[view] = featurizer, featurizer.encode(self.data.frame)
        return self._features[view]

    @property
    def default_view(self) -> FeatureOptions:
        schema = self.data.schema
        ngrams = not schema.encoder and bool(schema.text_features)
        return FeatureOptions(words=ngrams, letters=ngrams, encoder=schema.encoder)

    @property
    def featurizer(self) -> Featurizer:
        return self.features_for(self.default_view)[0]

    @property
    def matrix(self) -> Matrix:
        return self.features_for(self.default_view)[1]

    @cached_property
    def region_finder(self) -> RegionFinder:
        """On the first seed's training and validation rows, in order."""
        split = self.data.first_split
        return RegionFinder(self.data, np.sort(np.concatenate([split.known, split.unlabeled])))

    @cached_property
    def plane_tracer(self) -> PlaneTracer:
        return PlaneTracer(self.data, self.data.first_split.labeled)

    def is_drawn(self, trial: Trial) -> bool:
        """Whether the decision boundaries of this trial's models are plotted."""
        return trial.seed == next(iter(self.data.splits)) and is_planar(self.data.schema)


@dataclass(eq=False)
class AppliedRules:
    """A rule set on the rows, shared by the experiments that use it."""

    firings: Firings
    data: ExperimentData
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def non_test_firings(self) -> Firings:
        rows = self.data.non_test_rows
        # They are mostly the first rows, and a slice copies nothing.
        return self.firings.take(slice(len(rows)) if rows[-1] < len(rows) else rows)

    @cached_property
    def table(self) -> list[RuleFigures]:
        data = self.data
        return rule_table(self.non_test_firings, data.typical_labels, data.schema.class_prior, data.label_sets)

    @cached_property
    def majority(self) -> NDArray[np.int64]:
        return self.firings.majority()

    @property
    def hard_formulas(self) -> tuple[str, ...]:
        return tuple(r.formula.text for r in self.firings.rules if r.formula and r.formula.hard and r.weight)

    def with_rules(self, rules: list[BoundRule]) -> "AppliedRules":
        """The same conditions with other weights or conclusions."""
        return AppliedRules(replace(self.firings, rules=rules), self.data)

    def without(self, silenced: Collection[int]) -> "AppliedRules":
        if not silenced:
            return self
        return self.with_rules([replace(r, weight=0) if i in silenced else r for i, r in enumerate(self.firings.rules)])


Variant = tuple[AppliedRules, float | None]
"""Rules to try in place of an experiment's, and another rule strength, or None to keep the experiment's."""


@dataclass(frozen=True)
class Candidate:
    """An experiment that is ready to train. Its training curve grows in `history`."""

    position: int
    """Its position in the runner's batch."""
    spec: DistillExperiment
    rules: AppliedRules
    history: list[Epoch] = field(default_factory=list)

    def outputs(self, rows: Rows, model: LogProbs, baseline: LogProbs, teacher: LogProbs, rules: Codes) -> Outputs:
        """`rules` is the class that the combined rules favour on each of the rows."""
        return {
            "model": Output.likeliest(model),
            "baseline": Output.likeliest(baseline),
            "teacher": Output.likeliest(teacher),
            "rule": Output(rules),
            "majority_vote": Output(self.rules.majority[..., rows]),
        }


@dataclass(frozen=True, kw_only=True)
class DistilledFit(FinalFit):
    """The student that was fitted on all labels, and what the report on rules and rows needs of it."""

    rows: Rows
    """The trial's training and validation rows."""
    log_probs: LogProbs
    """The student's predictions for `rows`."""
    rule_classes: Codes
    """The class that the combined rules favour, for every row of the data."""
    baseline: Model | None
    """It is kept only if its decision boundary is plotted."""
    trust: Mapping[int, tuple[float, float | None]] | None = None
    """If the teacher learns them: the weight and temperature of each rule that it uses, by the rule's position."""
    copies: Collection[int] = ()
    """The positions of the rules that the teacher takes for copies of others."""
    warnings: Sequence[str] = ()


Fits = Iterator[Fit[DistilledFit] | Failure]
Teacher = Callable[[EncodedData, Sequence[Trial], Sequence[Candidate], Progress], Fits]
"""Fits every trial for a cohort, which is a set of experiments whose models can share a stack."""
