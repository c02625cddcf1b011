"""Did the rules help? The model against the baseline, on the same rows."""

from collections.abc import Sequence

import numpy as np

from lnt.evaluation.figures import Predictions
from lnt.evaluation.intervals import Interval, paired_interval
from lnt.spec.metrics import SMALLEST_GAIN, Measure, Outcome, Verdict


def verdict(seeds: Sequence[Predictions]) -> Verdict:
    differences = [
        (seed.model.argmax(axis=0) == seed.labels).astype(np.int64) - (seed.baseline.argmax(axis=0) == seed.labels)
        for seed in seeds
    ]
    return verdict_on(paired_interval(differences, [seed.groups for seed in seeds]), "accuracy")


def verdict_on(interval: Interval, measure: Measure) -> Verdict:
    outcome: Outcome = "inconclusive"
    if interval.low > 0 and interval.gain >= SMALLEST_GAIN:
        outcome = "helped"
    elif interval.high < 0 and interval.gain <= -SMALLEST_GAIN:
        outcome = "hurt"
    return Verdict(outcome=outcome, measure=measure, summary=_summary(outcome, interval, measure), **vars(interval))


def _summary(outcome: Outcome, interval: Interval, measure: Measure) -> str:
    opening = "There is no clear effect" if outcome == "inconclusive" else f"The rules {outcome}"
    gain, low, high = (f"{100 * value:+.1f}" for value in vars(interval).values())
    return f"{opening}: {measure} changed by {gain} points against no rules (95% interval {low} to {high})."
