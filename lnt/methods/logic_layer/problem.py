"""What all the networks of one experiment share, and the trials that they train in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lnt.data.experiment_data import ExperimentData, Rows, in_turns, load_data
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.sentences import first_sentences, load_corpus
from lnt.data.table import Table
from lnt.data.trials import Trial, fold_trials, trials_of
from lnt.evaluation.rule_table import unreliable
from lnt.evaluation.spans import Tagset
from lnt.methods.logic_layer.checking import Checked, check
from lnt.methods.logic_layer.lexicon import Lexicon
from lnt.methods.logic_layer.networks import Encoder
from lnt.methods.logic_layer.stage import Stage
from lnt.rules.logic.network import LogicNetwork
from lnt.spec.data import TaggingData
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.training.devices import pick_device

ENOUGH_HELD_OUT = 1_500
"""Rows or words. Each fold costs a training run, so no more are held out than it takes to reach this many."""


@dataclass(frozen=True)
class Problem:
    spec: LogicLayerExperiment
    checked: Checked
    data: ExperimentData
    encoder: Encoder
    stage: Stage
    tagset: Tagset | None
    """None for a table."""

    @classmethod
    def prepare(cls, spec: LogicLayerExperiment, tables: Mapping[str, Table]) -> Self:
        checked = check(spec, {reference: table.profile for reference, table in tables.items()})
        schema, columns = checked.schema, checked.plan.columns
        rules = LogicNetwork(checked.plan).to(pick_device(spec.hyperparameters.device))
        if isinstance(spec.data, TaggingData):
            corpus = load_corpus(spec.data, schema, tables, spec.seeds, columns)
            lexicon = Lexicon.fit(corpus.data.reference, schema.features)
            stage = Stage(corpus.data.frame, corpus.sentences, lexicon, rules)
            return cls(spec, checked, corpus.data, lexicon, stage, Tagset(corpus.tags))
        data = load_data(spec.data, schema, tables, spec.seeds, columns)
        types = {name: schema.types[name] for name in schema.features}
        featurizer = Featurizer.fit(data.reference, types, FeatureOptions(encoder=schema.encoder), schema.notation)
        return cls(spec, checked, data, featurizer, Stage(data.frame, None, featurizer, rules), None)

    @property
    def units(self) -> NDArray[np.int64]:
        """A number for each row's sentence or, in a table, for its group. They are what counts as independent."""
        return self.data.groups if self.stage.sentences is None else self.stage.sentences

    def trials(self) -> tuple[list[Trial], list[Trial]]:
        """Those on all labels, and folds to stand in for a test or validation set that is not given."""
        whole = trials_of(self.data, judged=False)
        if len(whole[0].judged_on) and len(whole[0].validation):
            return whole, []
        folds = [fold_trials(self.data, trial.seed) for trial in whole]
        parts = [trial.judged_on for trial in folds[0]]
        if len(whole[0].judged_on):
            needed = self.folds_to_steer_by(parts)
            each = math.ceil(needed / len(whole))
        else:
            # Every seed needs figures of its own. A table's networks are cheap enough to try every fold with each.
            each = math.ceil(_enough(parts) / len(whole)) if self.tagset else _enough(parts)
            needed = each * len(whole)
        return whole, [folds[turn // each][turn % len(folds[0])] for turn in range(needed)]

    def folds_to_steer_by(self, folds: list[Rows]) -> int:
        """How many to hold out where they give no verdict. A sentence tells more than a row, and costs more."""
        return min(_enough(folds), 2) if self.tagset else _enough(folds)

    def unreliable_rules(self, rows: Rows) -> NDArray[np.bool_]:
        """Those that these labels often break, and keep no better than shuffled labels would."""
        examples, labels = self.stage.examples(rows), self.data.labels[rows]
        true = self.stage.count(examples, labels)
        shuffled = self.stage.count(examples, np.random.default_rng(0).permutation(labels))
        return unreliable(true.fired - true.broken, true.fired, 1 - shuffled.broken / shuffled.fired.clip(min=1))

    def with_share(self, trial: Trial, share: float) -> Trial:
        """The trial with only the labels that `data.labeled` would leave it."""
        count = max(round(share * len(self.stage.examples(trial.labeled))), 2)
        if self.tagset:
            return replace(trial, labeled=first_sentences(trial.labeled, self.units, count))
        return replace(trial, labeled=np.sort(in_turns(trial.labeled, self.data.labels)[:count]))


def _enough(folds: list[Rows]) -> int:
    return min(math.ceil(ENOUGH_HELD_OUT / len(folds[0])), len(folds))
