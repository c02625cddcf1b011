"""Ablation and sensitivity: the score without each rule, at other rule strengths, and with corrupted rules.

Every figure is the experiment's metric on validation or out-of-fold rows, as a mean over seeds.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lnt.evaluation.intervals import Interval
from lnt.evaluation.metrics import gain, mean_score
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.rule_table import near_duplicates
from lnt.methods.distillation.shared import AppliedRules, Variant
from lnt.rules.columns.firings import BoundRule
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import CurvePoint, Sensitivity

Vary = Callable[[Sequence[Variant]], Sequence[Sequence[Predictions]]]
"""Gives the validation predictions of each seed under each variant."""

_STRENGTHS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_CORRUPTED_SHARES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
_DRAWS = 3


def effects(rules: AppliedRules, vary: Vary, metric: Metric) -> dict[int, Interval]:
    """The score that each rule adds to the others, by position. Near-duplicates are removed together."""
    groups = [group for group in near_duplicates(rules.non_test_firings) if rules.table[group[0]].coverage]
    whole, *without = vary([(rules, None), *((rules.without(group), None) for group in groups)])
    gains = [
        gain(metric, [seed.with_output("baseline", other.model) for seed, other in zip(whole, seeds, strict=True)])
        for seeds in without
    ]
    return {index: effect for group, effect in zip(groups, gains, strict=True) for index in group}


def sensitivity(rules: AppliedRules, vary: Vary, metric: Metric) -> Sensitivity:
    total = len(rules.firings.rules)
    counts = sorted({round(share * total) for share in _CORRUPTED_SHARES})
    corrupted = [_corrupted(rules, count, np.random.default_rng(draw)) for count in counts for draw in range(_DRAWS)]
    varied = vary([*((rules, strength) for strength in _STRENGTHS), *((variant, None) for variant in corrupted)])
    scores = [(mean_score(metric, seeds), mean_score("accuracy", seeds)) for seeds in varied]
    by_count = np.reshape(scores[len(_STRENGTHS) :], (len(counts), _DRAWS, 2)).mean(axis=1)
    return Sensitivity(
        strength=[_point(strength, *found) for strength, found in zip(_STRENGTHS, scores, strict=False)],
        corruption=[_point(count / max(total, 1), *found) for count, found in zip(counts, by_count, strict=True)],
    )


def _point(value: float, score: float, accuracy: float) -> CurvePoint:
    return CurvePoint(value=value, score=score, accuracy=accuracy)


def _corrupted(rules: AppliedRules, count: int, random: np.random.Generator) -> AppliedRules:
    """A copy of the rules in which `count` random ones conclude a different class."""
    if not count:
        return rules
    changed = list(rules.firings.rules)
    by_name = sorted(range(len(changed)), key=lambda index: changed[index].name)
    for index in random.permutation(by_name)[:count]:
        changed[index] = _rotated(changed[index], int(random.integers(1, rules.firings.space.classes)))
    return rules.with_rules(changed)


def _rotated(rule: BoundRule, places: int) -> BoundRule:
    rotated = [
        replace(each, favoured=np.roll(each.space.grouped(each.favoured), places, axis=-1).ravel())
        for each in rule.conclusions
    ]
    return replace(rule, conclusions=rotated)
