"""Preparing a logic-layer run: the data, the encoder and the compiled rules that all its networks share."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lnt.data.experiment_data import ExperimentData, load_data, stratified_order
from lnt.data.features.featurizer import FeatureOptions
from lnt.data.sentences import first_sentences, load_corpus, word_column
from lnt.data.splits import Trial
from lnt.data.table import Table
from lnt.methods.interface import FoldPolicy
from lnt.methods.logic_layer.checking import check
from lnt.methods.logic_layer.encoded_frame import EncodedFrame
from lnt.methods.logic_layer.lexicon import Lexicon
from lnt.methods.logic_layer.networks import Encoder, network_inputs
from lnt.rules.logic.network import LogicNetwork
from lnt.spec.data import TaggingData
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.training.devices import pick_device

ENOUGH_HELD_OUT = 1_500
"""Rows or words. Each fold costs a training run, so no more are held out than it takes to reach this many."""


class LogicSetup:
    data: ExperimentData

    def __init__(self, spec: LogicLayerExperiment, tables: Mapping[str, Table]) -> None:
        self.spec, self.checked = spec, check(spec, {reference: table.profile for reference, table in tables.items()})
        schema, rules, sentences = self.checked.schema, self.checked.compiled, None
        circuit = LogicNetwork(rules.plan).to(pick_device(spec.hyperparameters.device))
        if isinstance(spec.data, TaggingData):
            self.data = corpus = load_corpus(spec.data, schema, tables, spec.seeds, rules.columns)
            sentences = corpus.sentences
        else:
            self.data = load_data(spec.data, schema, tables, spec.seeds, rules.columns)
        self.encoded = EncodedFrame(self.data.frame, sentences, rules, circuit)

    @cached_property
    def encoder(self) -> Encoder:
        schema = self.data.schema
        if self.is_tagging:
            return Lexicon.fit(self.data.reference, schema.features, word_column(schema), schema.encoder)
        return self.data.fit_featurizer(FeatureOptions(encoder=schema.encoder))

    @cached_property
    def inputs(self) -> Any:
        """What the networks read. A check of the rules needs neither this nor the encoder."""
        return network_inputs(self.encoder, self.data.frame, self.encoded.rule_features, self.encoded.device)

    @property
    def is_tagging(self) -> bool:
        return self.encoded.sentences is not None

    @property
    def chooses_encoder(self) -> bool:
        """Whether training should look for pretrained word vectors. A check of the rules downloads none."""
        return isinstance(self.spec.data, TaggingData) and self.spec.data.encoder == "auto"

    @property
    def fold_policy(self) -> FoldPolicy:
        """A table's networks are cheap enough for every seed to run every fold, and a tagger's are not."""
        if self.is_tagging:
            return FoldPolicy("shared", "shared", most_for_validation=2, enough_rows=ENOUGH_HELD_OUT)
        return FoldPolicy("all", "shared", enough_rows=ENOUGH_HELD_OUT)

    def with_share(self, trial: Trial, share: float) -> Trial:
        """The trial with only the labels that `data.labeled` would leave it."""
        count = max(round(share * len(self.encoded.examples(trial.labeled))), 2)
        if self.is_tagging:
            kept = first_sentences(trial.labeled, self.data.units, count)
        else:
            kept = np.sort(stratified_order(trial.labeled, self.data.labels)[:count])
        return replace(trial, labeled=kept, unlabeled=np.union1d(trial.unlabeled, np.setdiff1d(trial.labeled, kept)))
