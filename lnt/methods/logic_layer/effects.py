"""What each rule adds to the others, found by training without it.

No shortcut gets even the sign right. A network learns to lean on a good rule and against a wrong one, so neither taking
a rule from the trained network nor laying it over the baseline tells what training without it would give.
"""

import math
from collections.abc import Sequence

import numpy as np

from lnt.data.trials import Trial
from lnt.evaluation.intervals import Interval
from lnt.methods.logic_layer.judging import Classes, Judged, by_seed, gain
from lnt.methods.logic_layer.problem import Problem
from lnt.methods.logic_layer.study import Pair, Study

_CHEAP_STEPS = 10_000


def affordable_rules(problem: Problem, study: Study, held_out: Sequence[Trial], other_steps: int) -> list[int]:
    """The rules to measure, with those that the labels break most often first in line.

    Unless all are asked for, they get as many steps as the run has otherwise, or a small run a fixed number.
    """
    data, stage = problem.data, problem.stage
    left = math.inf if "ablation" in problem.spec.diagnostics else max(other_steps, _CHEAP_STEPS)
    known = data.open_rows[data.labels[data.open_rows] >= 0]
    counts, rules = stage.count(stage.examples(known), data.labels[known]), []
    costs = study.ablation_steps(held_out)
    for rule in np.argsort(-counts.broken / (counts.fired + 1), kind="stable").tolist():
        if costs[rule] <= left:
            left -= costs[rule]
            rules.append(rule)
    return rules


def ablations(study: Study, pair: Pair, judged: Judged, rules: Sequence[int]) -> list[Classes]:
    """For each of the rules, what a model without it says of the judged rows."""
    examples = judged.problem.stage.examples(judged.rows)
    compact = np.min_scalar_type(-len(judged.problem.data.schema.classes))
    return [study.without(pair, rule).classes(examples).astype(compact) for rule in rules]


def effect(parts: Sequence[Judged], ablated: Sequence[Classes]) -> Interval:
    """The gain over what a model without the rule says of each part."""
    seeds = by_seed(parts)
    said = {seed: [own for part, own in zip(parts, ablated, strict=True) if part.trial.seed == seed] for seed in seeds}
    return gain(list(seeds.values()), [np.concatenate(own) for own in said.values()])
