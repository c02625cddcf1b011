"""What each rule adds to the others, found by training without it.

No shortcut gets even the sign right. A network learns to lean on a good rule and against a wrong one, so neither taking
a rule from the trained network nor laying it over the baseline tells what training without it would give.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lnt.data.splits import Trial
from lnt.evaluation.intervals import Interval
from lnt.evaluation.metrics import gain
from lnt.evaluation.predictions import Codes, Output
from lnt.methods.interface import BySeed
from lnt.methods.logic_layer.pairs import PairTrainer
from lnt.methods.logic_layer.preparation import LogicSetup
from lnt.spec.metrics import Measure

_CHEAP_STEPS = 10_000


def affordable_rules(setup: LogicSetup, trainer: PairTrainer, held_out: Sequence[Trial], other_steps: int) -> list[int]:
    """The rules to measure, with those that the labels break most often first in line.

    Unless all are asked for, they get as many steps as the run has otherwise, or a small run a fixed number.
    """
    data, stage = setup.data, setup.stage
    left = math.inf if "ablation" in setup.spec.diagnostics else max(other_steps, _CHEAP_STEPS)
    known = data.non_test_rows[data.labels[data.non_test_rows] >= 0]
    counts, rules = stage.count(stage.examples(known), data.labels[known]), []
    costs = trainer.ablation_steps(held_out)
    for rule in np.argsort(-counts.broken / (counts.fired + 1), kind="stable").tolist():
        if costs[rule] <= left:
            left -= costs[rule]
            rules.append(rule)
    return rules


def effect(metric: Measure, validation: BySeed, without: Mapping[int, Sequence[Codes]]) -> Interval:
    """The model's gain over a model without the rule, given the latter's classes for each seed and fold."""
    others = {seed: Output(np.concatenate(folds)) for seed, folds in without.items()}
    return gain(metric, [predictions.with_output("baseline", others[seed]) for seed, predictions in validation.items()])
