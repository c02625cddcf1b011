"""The gain that an audit's labels show, with an interval that stays valid when the audit is extended."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # Its submodules load on first use, and the API starts without them.

from lnt import limits
from lnt.evaluation.audits.belief import belief
from lnt.evaluation.audits.exact_match import reduced, reduced_labels
from lnt.evaluation.audits.influence import influence
from lnt.evaluation.audits.sampling import Sample
from lnt.evaluation.intervals import Interval
from lnt.evaluation.metrics import LEAST_LOG_PROB
from lnt.evaluation.predictions import Codes, Predictions
from lnt.rules.columns.firings import Floats
from lnt.spec.metric_info import METRIC_INFO, RequestedMetric

_ERROR_RATE, _KEPT_FOR_EXTENSIONS = 0.05, 0.01
_LEAST_VARIANCE = 0.7
"""As a share of the variance that the belief predicts. A few labels can look alike by luck, and this allows for it."""
_LEAST_VARIANCE_OF_SEVERAL = 1.0
"""With several labels a row, much of the variance is in classes of which the labels have few rows or none."""
_GRID_POINTS = 200
_POWER, _GAIN_WORTH_FINDING, _FEWEST_ROWS = 0.8, 0.03, 20


def audit_interval(sample: Sample, labels: Codes, rounds: Sequence[int]) -> Interval:
    """A 95% interval for the gain on rows like the sample's.

    `rounds` has the number of rows at the end of each finished round, and `labels` the classes of that many first
    rows, negative where a row was skipped. With a probability of 95% the intervals of all rounds hold the truth at
    once, so the narrowest of them may be reported.
    """
    intervals = round_intervals(sample, labels, rounds)
    return min(reversed(intervals), key=lambda interval: interval.high - interval.low, default=unknown(sample.metric))


def round_intervals(sample: Sample, labels: Codes, rounds: Sequence[int]) -> list[Interval]:
    labels = reduced_labels(sample.metric, sample.pair, labels)
    sample = replace(sample, pair=reduced(sample.metric, sample.pair))
    return [_interval(sample, labels[..., :n], z) for n, z in zip(rounds, critical_values(rounds), strict=True)]


def unknown(metric: RequestedMetric) -> Interval:
    """The interval that holds every possible gain."""
    bound = -LEAST_LOG_PROB if METRIC_INFO[metric].is_loss else 1.0
    return Interval(0.0, -bound, bound)


def _interval(sample: Sample, labels: Codes, critical_value: float) -> Interval:
    count = labels.shape[-1]
    degrees_of_freedom = max(count - len(np.unique(sample.strata[:count])), 1)
    errors = float(scipy.special.stdtrit(degrees_of_freedom, scipy.special.ndtr(critical_value)))
    ends = [estimate := _estimate(sample, labels)]
    if (labels < 0).any():
        # People skip the hard rows, which are no random sample. So the interval allows for any labels that they have.
        residuals = influence(sample.metric, belief(sample.pair, labels), sample.pair).residuals[..., :count]
        extremes = residuals.argmin(axis=0), residuals.argmax(axis=0)
        ends += [_estimate(sample, np.where(labels < 0, extreme, labels)) for extreme in extremes]
    low, high = min(gain - errors * error for gain, error in ends), max(gain + errors * error for gain, error in ends)
    bound = unknown(sample.metric).high
    return Interval(*np.clip([estimate[0], low, high], -bound, bound).tolist())


def _estimate(sample: Sample, labels: Codes) -> tuple[float, float]:
    """The gain that the belief expects, corrected by the labels' weighted residuals, and its standard error."""
    count, guess = labels.shape[-1], belief(sample.pair, labels)
    found, weights = influence(sample.metric, guess, sample.pair), sample.weights(count)
    corrections = weights * found.residuals_of(labels)
    by_stratum = (corrections[sample.strata[:count] == stratum] for stratum in np.unique(sample.strata[:count]))
    observed = sum(len(part) * part.var(ddof=1) if len(part) > 1 else part[0] ** 2 for part in by_stratum)
    predicted = weights**2 @ found.variances(guess)[:count]
    least = _LEAST_VARIANCE_OF_SEVERAL if sample.pair.multi_label else _LEAST_VARIANCE
    # The table's rows are themselves a sample, so labeling all of them leaves some uncertainty about new rows.
    variance = max(observed, least * predicted) + found.variance_between_rows
    return found.gain + float(corrections.sum()), float(np.sqrt(variance))


def critical_values(rounds: Sequence[int]) -> list[float]:
    """How many standard errors each round's interval spans on either side, by Lan and DeMets's alpha spending.

    The first round uses most of the error rate. Each doubling of the rows uses half of what is left.
    """
    values: list[float] = []
    # The running sum of the errors is a random walk. These are its possible values while every interval has held.
    sums, probabilities, before = np.zeros(1), np.ones(1), 0
    for count in rounds:
        spent, step = _ERROR_RATE - _KEPT_FOR_EXTENSIONS * rounds[0] / count, np.sqrt(count - before)
        edge = _edge(sums, probabilities, step, 1 - spent)
        edges = np.linspace(-edge, edge, _GRID_POINTS + 1)
        probabilities = np.diff(scipy.special.ndtr((edges[:, None] - sums) / step) @ probabilities)
        sums, before = (edges[1:] + edges[:-1]) / 2, count
        values.append(edge / count**0.5)
    return values


def _edge(sums: Floats, probabilities: Floats, step: float, coverage: float) -> float:
    """The bound within which the walk stays, with this probability, after one more normal step."""

    def excess(edge: float) -> float:
        inside = scipy.special.ndtr((edge - sums) / step) - scipy.special.ndtr((-edge - sums) / step)
        return float(inside @ probabilities - coverage)

    return float(scipy.optimize.brentq(excess, 0, sums.max() + 10 * step))


def rows_needed(metric: RequestedMetric, pair: Predictions, gain: float) -> int | None:
    """About how many labels show a gain of this size, or of 3 points if that is more. None if no label can matter."""
    guess = belief(pair := reduced(metric, pair))
    deviations = np.sqrt(influence(metric, guess, pair).variances(guess))
    if not (size := int(np.count_nonzero(deviations))):
        return None
    errors = scipy.special.ndtri(1 - (_ERROR_RATE - _KEPT_FOR_EXTENSIONS) / 2) + scipy.special.ndtri(_POWER)
    rows = (errors * deviations.sum() / max(abs(gain), _GAIN_WORTH_FINDING)) ** 2
    return min(max(10 * int(np.ceil(rows / 10)), _FEWEST_ROWS), size, limits.AUDIT_ROWS)
