"""What experiments on the same data share, and what any teacher hands back for each of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.data.experiment_data import ExperimentData, Rows
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.features.matrices import Matrix
from lnt.data.features.text_encoders import TfIdf
from lnt.data.trials import Trial, trials_of
from lnt.errors import DivergedError
from lnt.evaluation.figures import LogProbs, Predictions
from lnt.evaluation.plane import PlaneTracer, is_planar
from lnt.evaluation.regions import RegionFinder
from lnt.evaluation.rule_table import rule_table
from lnt.models.classifier import Model
from lnt.rules.columns.firings import BoundRule, Firings
from lnt.spec.distill import DistillExperiment
from lnt.spec.metrics import Epoch, RuleFigures


@dataclass(frozen=True)
class Study:
    """Rows, features and trials: computed once, however many experiments use them."""

    data: ExperimentData
    judged: bool = True
    """False where only validation figures are wanted."""
    _seen: dict[FeatureOptions, tuple[Featurizer, Matrix]] = field(default_factory=dict)

    def seen_as(self, view: FeatureOptions) -> tuple[Featurizer, Matrix]:
        """The featurizer for a view, and the features of every row."""
        if view not in self._seen:
            counted = not view.letters and replace(view, letters=True) == self.default_view
            self._seen[view] = self._without_letters() if counted else self._encoded(view)
        return self._seen[view]

    def _encoded(self, view: FeatureOptions) -> tuple[Featurizer, Matrix]:
        schema = self.data.schema
        types = {name: schema.types[name] for name in schema.features}
        featurizer = Featurizer.fit(self.data.reference, types, view, schema.notation)
        return featurizer, featurizer.encode(self.data.frame)

    def _without_letters(self) -> tuple[Featurizer, Matrix]:
        """Cut from the default features, as counting the words again would be slow."""
        whole = self.featurizer
        kept = [not (isinstance(own, TfIdf) and own.analyzer == "letters") for own in whole.encoders]
        featurizer = Featurizer(types=whole.types, encoders=[*compress(whole.encoders, kept)], notation=whole.notation)
        return featurizer, self.matrix[:, np.repeat(kept, [own.width for own in whole.encoders])]

    @property
    def default_view(self) -> FeatureOptions:
        schema = self.data.schema
        counts = not schema.encoder and any(schema.types[name] == "text" for name in schema.features)
        return FeatureOptions(words=counts, letters=counts, encoder=schema.encoder)

    @property
    def featurizer(self) -> Featurizer:
        return self.seen_as(self.default_view)[0]

    @property
    def matrix(self) -> Matrix:
        return self.seen_as(self.default_view)[1]

    @cached_property
    def region_finder(self) -> RegionFinder:
        """On the first seed's training and validation rows, in order."""
        split = next(iter(self.data.splits.values()))
        return RegionFinder(self.data, np.sort(np.concatenate([split.known, split.unlabeled])))

    @cached_property
    def trials(self) -> list[Trial]:
        return trials_of(self.data, self.judged)

    @cached_property
    def plane_tracer(self) -> PlaneTracer:
        return PlaneTracer(self.data, next(iter(self.data.splits.values())).labeled)

    def is_drawn(self, trial: Trial) -> bool:
        """Whether the trial's models go into a picture of the plane."""
        return trial.seed == next(iter(self.data.splits)) and is_planar(self.data.schema)


@dataclass(eq=False)
class AppliedRules:
    """A rule set on a task's rows, shared by the experiments that use it."""

    firings: Firings
    data: ExperimentData
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def open_firings(self) -> Firings:
        rows = self.data.open_rows
        # They are mostly the first rows, and a slice copies nothing.
        return self.firings.take(slice(len(rows)) if rows[-1] < len(rows) else rows)

    @cached_property
    def table(self) -> list[RuleFigures]:
        return rule_table(self.open_firings, self.data.labels[self.data.open_rows])

    @cached_property
    def majority(self) -> NDArray[np.int64]:
        return self.firings.majority()

    def with_rules(self, rules: list[BoundRule]) -> "AppliedRules":
        """The same conditions with other weights or conclusions."""
        return AppliedRules(replace(self.firings, rules=rules), self.data)

    def without(self, silenced: Collection[int]) -> "AppliedRules":
        if not silenced:
            return self
        return self.with_rules([replace(r, weight=0) if i in silenced else r for i, r in enumerate(self.firings.rules)])


Variant = tuple[AppliedRules, float | None]
"""Rules to try in place of an experiment's own, and a strength if that differs too."""


@dataclass(frozen=True)
class Candidate:
    """An experiment that is ready to train. Its curves grow in `history` as it does."""

    spec: DistillExperiment
    rules: AppliedRules
    history: list[Epoch] = field(default_factory=list)


@dataclass(frozen=True)
class Keepsake:
    """What only a trial on all labels leaves."""

    model: Model
    chosen: dict[str, Any]
    validation: Predictions
    validation_rows: Rows
    rows: Rows
    """The trial's training and validation rows."""
    log_probs: LogProbs
    """What the model says of them."""
    rule_classes: NDArray[np.int64]
    """What the combined rules say of every row of the task."""
    baseline: Model | None
    """Kept only where a picture of the plane needs it."""
    vary: Callable[[Sequence[Variant]], list[float]] | None = None
    """The validation accuracy under each variant, if the teacher has a quicker way than running it all again."""
    trust: Mapping[int, tuple[float, float | None]] | None = None
    """The learned weight and temperature of each rule that is heard, by position, if the teacher learns them."""
    copies: Collection[int] = ()
    """The positions of rules that the teacher takes for copies of others."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Fit:
    """One experiment's outcome in one trial."""

    trial: Trial
    judged: Predictions | None
    kept: Keepsake | None


Fits = Sequence[Fit]
Report = Callable[[float], None]
"""Told now and then what share of the work is done."""
Teacher = Callable[[Study, Sequence[Candidate], Report], list[Fits | DivergedError]]
"""Runs every trial of the study for each experiment of a cohort."""
