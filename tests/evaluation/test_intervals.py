import numpy as np
import pytest
from scipy import stats

from lnt.evaluation.intervals import accuracy_intervals, paired_interval
from lnt.evaluation.predictions import Output, Predictions
from lnt.rules.columns.firings import ABSTAINS


@pytest.mark.parametrize(("row_spread", "seed_spread"), [(0.3, 0), (0, 0.08), (0.2, 0.04)])
def test_the_interval_covers_a_true_gain_of_zero(row_spread, seed_spread):
    random, misses = np.random.default_rng(0), 0
    for _ in range(400):
        lean = random.normal(0, row_spread, 300) + random.normal(0, seed_spread, (5, 1))
        differences = (random.random(lean.shape) < abs(lean)) * np.sign(lean).astype(int)
        interval = paired_interval(differences, [np.arange(300)] * 5)
        misses += not interval.low <= 0 <= interval.high
    assert misses <= 0.07 * 400


def test_repeating_a_seed_or_a_group_adds_no_certainty():
    wins = np.array([1] * 12 + [-1] * 4 + [0] * 84)
    once = vars(paired_interval([wins], [np.arange(100)]))
    assert vars(paired_interval([wins] * 5, [np.arange(100)] * 5)) == pytest.approx(once)
    assert vars(paired_interval([wins.repeat(3)], [np.arange(100).repeat(3)])) == pytest.approx(once)


def test_a_few_lucky_rows_are_not_enough_but_many_are():
    assert paired_interval([np.array([1] * 4 + [0] * 46)], [np.arange(50)]).low < 0
    assert paired_interval([np.array([1] * 40 + [0] * 460)], [np.arange(500)]).low > 0.05


def test_a_steady_gain_shows_in_a_few_large_groups():
    wins = np.tile([1] * 5 + [-1] + [0] * 94, 20)
    assert paired_interval([wins], [np.arange(20).repeat(100)]).low > 0.02


def judged(right, groups=None, rules=None):
    """One seed's predictions of rows whose label is 1."""
    rows, outputs = np.arange(len(right)), {"model": Output(right.astype(int))}
    if rules is not None:
        outputs["rule"] = Output(rules)
    return Predictions(["0", "1"], rows, np.ones_like(rows), rows if groups is None else groups, outputs)


@pytest.mark.parametrize(
    ("accuracy", "seed_spread", "group_size"), [(0.7, 0, 1), (0.97, 0, 1), (0.8, 0.04, 1), (0.8, 0, 10)]
)
def test_the_interval_of_an_accuracy_covers_the_truth(accuracy, seed_spread, group_size):
    random, misses, groups = np.random.default_rng(0), 0, np.arange(300) // group_size
    for _ in range(300):
        difficulty = random.random(300 // group_size)[groups]
        seeds = [judged(difficulty < accuracy + random.normal(0, seed_spread), groups) for _ in range(5)]
        bounds = accuracy_intervals(seeds)["model_accuracy"]
        misses += not bounds.low <= accuracy <= bounds.high
    assert 0.01 * 300 <= misses <= 0.08 * 300


@pytest.mark.parametrize("hits", [0, 150, 200])
def test_seeds_that_agree_give_the_binomial_interval_of_their_rows(hits):
    bounds = accuracy_intervals([judged(np.arange(200) < hits)] * 5)["model_accuracy"]
    assert (bounds.low, bounds.high) == pytest.approx(stats.beta(hits + 0.5, 200.5 - hits).interval(0.95), abs=1e-3)


def test_rules_are_judged_only_where_they_speak():
    right = np.ones(500, bool)
    bounds = accuracy_intervals([judged(right, rules=np.array([1] * 80 + [0] * 20 + [ABSTAINS] * 400))])
    assert tuple(vars(bounds["rule_accuracy"]).values()) == pytest.approx(
        stats.beta(80.5, 20.5).interval(0.95), abs=2e-3
    )
    assert "rule_accuracy" not in accuracy_intervals([judged(right, rules=np.full(500, ABSTAINS))])
