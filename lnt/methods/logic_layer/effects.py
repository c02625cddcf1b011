"""What each rule adds to the others, found by training without it.

No shortcut gets even the sign right. A network learns to lean on a good rule and against a wrong one, so neither taking
a rule from the trained network nor laying it over the baseline tells what training without it would give.
"""

import math
from collections.abc import Sequence

import numpy as np

from lnt.data.trials import Trial
from lnt.methods.logic_layer.judging import Judged
from lnt.methods.logic_layer.problem import Problem
from lnt.methods.logic_layer.study import Pair, Study

_CHEAP_STEPS = 10_000


def affordable_rules(problem: Problem, study: Study, held_out: Sequence[Trial], other_steps: int) -> list[int]:
    """The rules to measure, with those that the labels break most often first in line.

    Unless all are asked for, they get as many steps as the run has otherwise, or a small run a fixed number.
    """
    task, stage = problem.task, problem.stage
    left = math.inf if "ablation" in problem.spec.diagnostics else max(other_steps, _CHEAP_STEPS)
    known = task.open_rows[task.labels[task.open_rows] >= 0]
    counts, rules = stage.count(stage.examples(known), task.labels[known]), []
    costs = study.ablation_steps(held_out)
    for rule in np.argsort(-counts.broken / (counts.fired + 1), kind="stable").tolist():
        if costs[rule] <= left:
            left -= costs[rule]
            rules.append(rule)
    return rules


def effects(study: Study, pair: Pair, judged: Judged, rules: Sequence[int]) -> list[float]:
    """The score that is lost without each of the rules."""
    examples, with_all = judged.problem.stage.examples(judged.rows), judged.score(judged.classes["model"])
    return [with_all - judged.score(study.without(pair, rule).classes(examples)) for rule in rules]
