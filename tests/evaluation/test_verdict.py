import numpy as np
import pytest

from lnt.evaluation.verdict import paired_interval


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
