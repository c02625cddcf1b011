"""Whether the rules helped: the model against the baseline, on the same rows."""

from collections.abc import Iterable

from lnt.evaluation.metrics import gain
from lnt.evaluation.predictions import Predictions
from lnt.spec.metrics import SMALLEST_GAIN, Measure, Outcome, Verdict


def verdict(metric: Measure, seeds: Iterable[Predictions]) -> Verdict:
    interval = gain(metric, seeds)
    outcome: Outcome = "inconclusive"
    if interval.low > 0 and interval.gain >= SMALLEST_GAIN:
        outcome = "helped"
    elif interval.high < 0 and interval.gain <= -SMALLEST_GAIN:
        outcome = "hurt"
    opening = "There is no clear effect" if outcome == "inconclusive" else f"The rules {outcome}"
    change, low, high = (f"{100 * value:+.1f}" for value in vars(interval).values())
    summary = f"{opening}: {metric} changed by {change} points against no rules (95% interval {low} to {high})."
    return Verdict(outcome=outcome, measure=metric, summary=summary, **vars(interval))
