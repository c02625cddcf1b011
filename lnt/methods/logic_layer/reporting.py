"""Parts of a logic layer's result: the learning curve, sample sentences, decision boundaries and the model."""

from collections.abc import Sequence
from copy import deepcopy
from statistics import fmean

import numpy as np

from lnt.data.splits import Trial
from lnt.evaluation.boundaries import PlaneTracer, is_planar
from lnt.evaluation.decisions import DecisionRules
from lnt.evaluation.metrics import gain, mean_score
from lnt.evaluation.predictions import Predictions
from lnt.methods.interface import BySeed
from lnt.methods.logic_layer.learner import Learner
from lnt.methods.logic_layer.lexicon import Lexicon
from lnt.methods.logic_layer.model import LogicManifest, LogicModel, StoredRule, Tagger
from lnt.methods.logic_layer.pair_trainer import Pair
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.spec.data import TaggingData
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import RuleFigures, SharePoint, TaggedSentence, by_concern
from lnt.spec.plot_data import Plane
from lnt.spec.rules import ConditionalRule, LinearRule

_SENTENCES_SHOWN = 8
_SHORT_SENTENCE = 25
_MOST_SWITCH_VALUES = 16


def share_point(setup: LogicSetup, metric: Metric, share: float, trials: Sequence[Trial], seeds: BySeed) -> SharePoint:
    return SharePoint(
        share=share,
        labeled=round(fmean(len(setup.encoded.examples(trial.labeled)) for trial in trials)),
        model=mean_score(metric, seeds.values()),
        baseline=mean_score(metric, seeds.values(), "baseline"),
        **vars(gain(metric, seeds.values())),
    )


def sample_sentences(setup: LogicSetup, validation: Predictions) -> list[TaggedSentence]:
    """The first short sentences on which the two networks differ, whichever of them is right."""
    assert isinstance(setup.encoder, Lexicon)
    tags, words = np.array(setup.data.schema.classes.names), setup.data.frame[setup.encoder.words]
    labels, model = tags[validation.labels], tags[validation.model.predicted]
    baseline = tags[validation.outputs["baseline"].predicted]
    sentences = np.split(np.arange(len(validation.rows)), np.flatnonzero(np.diff(validation.groups)) + 1)
    sentences.sort(key=lambda rows: (max(len(rows), _SHORT_SENTENCE), (model[rows] == baseline[rows]).all()))
    return [
        TaggedSentence(
            words=words[validation.rows[indices]].cast(str).to_list(),
            labels=labels[indices].tolist(),
            baseline=baseline[indices].tolist(),
            model=model[indices].tolist(),
        )
        for indices in sentences[:_SENTENCES_SHOWN]
    ]


def plane(setup: LogicSetup, first: Pair, decision_rules: DecisionRules, table: list[RuleFigures]) -> Plane | None:
    """The rules act at prediction, so the model has a boundary only if they read no third column."""
    schema = setup.data.schema
    if setup.is_tagging or not is_planar(schema) or not set(setup.checked.compiled.columns) <= set(schema.features):
        return None
    stated = {rule.name: rule for rule in setup.checked.rules if isinstance(rule, ConditionalRule | LinearRule)}
    return PlaneTracer(setup.data, first.trial.labeled).plane(
        baseline=stored_model(setup, first.baseline).predict_proba,
        model=stored_model(setup, first.model).predict_proba,
        decision_rules=decision_rules,
        rules=[stated[rule.name] for rule in by_concern(table) if rule.name in stated],
    )


def stored_model(setup: LogicSetup, learner: Learner) -> LogicModel | Tagger:
    """A trained network with its rules, as the user gets it."""
    source, schema, rules = setup.spec.data, setup.data.schema, setup.checked.compiled
    values = {name: list(schema.categories(name) or ()) for name in rules.columns}
    manifest = LogicManifest(
        kind="tagger" if setup.is_tagging else "logic_layer",
        label=schema.label,
        classes=schema.classes.names,
        types={name: schema.types[name] for name in (*schema.features, *rules.columns)},
        switches={name: levels for name, levels in values.items() if 0 < len(levels) <= _MOST_SWITCH_VALUES},
        file_columns=source.columns if isinstance(source, TaggingData) else [],
        encoder=setup.encoder,
        hidden_dim=setup.spec.hyperparameters.hidden_dim,
        # The baseline has no rho, and so no rules.
        rules={
            name: StoredRule(formula=formula, rho=rho)
            for (name, formula), rho in zip(rules.formulas.items(), learner.rho.tolist(), strict=False)
        },
        decodes=rules.decodes,
        predicates=dict(rules.predicates),
        features=list(rules.features),
    )
    return (Tagger if setup.is_tagging else LogicModel)(manifest, deepcopy(learner.network).cpu())
