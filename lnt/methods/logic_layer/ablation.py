"""Measuring each rule's effect by training again without it.

Cheaper estimates get even the sign wrong. A network learns to rely on a good rule and to offset a wrong one, so neither
removing a rule from the trained network nor adding it to the baseline predicts the result of retraining.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lnt.data.splits import Trial
from lnt.evaluation.intervals import Interval
from lnt.evaluation.metrics import gain
from lnt.evaluation.predictions import Output
from lnt.methods.interface import BySeed
from lnt.methods.logic_layer.pair_trainer import PairTrainer
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.spec.metric_info import Metric

_CHEAP_STEPS = 10_000


def affordable_rules(setup: LogicSetup, trainer: PairTrainer, held_out: Sequence[Trial], other_steps: int) -> list[int]:
    """The rules whose effect to measure, starting with those that the labels violate most often.

    Unless the user asks for all of them, the budget is as many steps as the rest of the run, and at least _CHEAP_STEPS.
    """
    data, encoded = setup.data, setup.encoded
    left = math.inf if "ablation" in setup.spec.diagnostics else max(other_steps, _CHEAP_STEPS)
    known = data.non_test_rows[data.labels[data.non_test_rows] >= 0]
    counts, rules = encoded.count(encoded.examples(known), data.labels[known]), []
    costs = trainer.ablation_steps(held_out)
    for rule in np.argsort(-counts.broken / (counts.fired + 1), kind="stable").tolist():
        if costs[rule] <= left:
            left -= costs[rule]
            rules.append(rule)
    return rules


def effect(metric: Metric, validation: BySeed, without: Mapping[int, Sequence[Output]]) -> Interval:
    """The model's gain over a model without the rule, given the latter's outputs for each seed and fold."""
    others = {seed: Output.concatenate(folds) for seed, folds in without.items()}
    return gain(metric, [predictions.with_output("baseline", others[seed]) for seed, predictions in validation.items()])
