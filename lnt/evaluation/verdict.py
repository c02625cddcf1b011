"""Whether the rules helped: the model against the baseline, on the same rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.intervals import Interval
from lnt.evaluation.predictions import Codes, Predictions
from lnt.report.formatting import some_names
from lnt.spec.metric_info import Metric, measure_of, metric_infos
from lnt.spec.metrics import SMALLEST_GAIN, Outcome, Verdict


def verdict(metric: Metric, interval: Interval, of_two_runs: bool = False, multi_label: bool = False) -> Verdict:
    """With `of_two_runs`, another experiment's model stands in the baseline's place."""
    outcome: Outcome = "inconclusive"
    if interval.low > 0 and interval.gain >= SMALLEST_GAIN:
        outcome = "helped"
    elif interval.high < 0 and interval.gain <= -SMALLEST_GAIN:
        outcome = "hurt"
    found = f"This model is {'better' if outcome == 'helped' else 'worse'}" if of_two_runs else f"The rules {outcome}"
    opening = "There is no clear effect" if outcome == "inconclusive" else found
    against = "against the other model" if of_two_runs else "against no rules"
    change = metric_infos(multi_label)[metric].describe_gain(**vars(interval), against=against)
    return Verdict(outcome=outcome, measure=measure_of(metric), summary=f"{opening}: {change}.", **vars(interval))


def never_predicted(classes: Sequence[str], seeds: Sequence[Predictions]) -> tuple[list[str], str | None]:
    """The classes that occur in the labels but that some seed's model gives to no row, and a sentence that says so."""
    codes = np.arange(len(classes))

    def occur(answers: Codes) -> NDArray[np.bool_]:
        return np.isin(codes, answers) if answers.ndim == 1 else np.asarray(answers.any(axis=1))

    missed = np.array([occur(seed.labels) & ~occur(seed.model.predicted) for seed in seeds])
    names = [classes[code] for code in codes[missed.any(axis=0)]]
    if not names:
        return [], None
    where = ""
    if (missed != missed[0]).any():
        where = f" in {missed.sum()} of {len(seeds)} seeds" if len(names) == 1 else ", each in at least one seed"
    return (
        names,
        f"The model never predicts the {'class' if len(names) == 1 else 'classes'} {some_names(names)}{where}.",
    )
