from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from scipy.special import log_softmax

from lnt.evaluation.audits.estimation import audit_interval, critical_values, rows_needed
from lnt.evaluation.audits.influence import influence
from lnt.evaluation.audits.sampling import Sample
from lnt.evaluation.metrics import gain
from lnt.evaluation.predictions import Output, Predictions
from lnt.spec.metric_info import RequestedMetric

every_metric = pytest.mark.parametrize("metric", get_args(RequestedMetric))


def two_models(rows, shares=(0.6, 0.3, 0.1), noise=(0.5, 1.5), seed=0):
    """Two overconfident models that see the true logits through more or less noise, beside the true labels."""
    random = np.random.default_rng(seed)
    logits = 1.5 * random.normal(size=(len(shares), rows)) + np.log(shares)[:, None]
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=0)
    seen = (1.5 * (logits + each * random.normal(size=logits.shape)) for each in noise)
    model, baseline = (Output.likeliest(log_softmax(each, axis=0).astype(np.float32)) for each in seen)
    numbers = np.arange(rows)
    return Predictions(list("abc")[: len(shares)], numbers, labels, numbers, {"model": model, "baseline": baseline})


def drawn(metric, pair, count=40, seed=0):
    return Sample.draw(metric, pair, count, np.random.default_rng(seed))


@every_metric
@pytest.mark.parametrize("shares", [(0.2, 0.8), (0.6, 0.3, 0.1)])
def test_the_gain_under_a_certain_belief_is_the_ordinary_gain(metric, shares):
    pair = two_models(200, shares)
    found = influence(metric, np.eye(len(shares))[pair.labels].T, pair)
    assert found.gain == pytest.approx(gain(metric, [pair]).gain, abs=1e-3)


@every_metric
def test_residuals_predict_how_a_change_of_belief_moves_the_gain(metric):
    pair, random = two_models(50), np.random.default_rng(0)
    before, target = (random.dirichlet(np.ones(3), 50).T for _ in range(2))
    found, moved = (influence(metric, each, pair) for each in (before, before + 1e-5 * (target - before)))
    assert (moved.gain - found.gain) / 1e-5 == pytest.approx((found.residuals * target).sum(), abs=1e-5)


def test_an_audit_of_accuracy_draws_only_rows_where_the_models_disagree():
    pair = two_models(500)
    sample, differ = drawn("accuracy", pair), pair.model.predicted != pair.outputs["baseline"].predicted
    assert sorted(sample.pair.rows[: sample.size]) == sorted(pair.rows[differ])


def test_weighted_sums_are_unbiased_and_exact_when_every_row_is_drawn():
    pair = two_models(60)
    samples = [drawn("log_loss", pair, 16, seed) for seed in range(400)]
    values = np.abs(pair.model.log_probs - pair.outputs["baseline"].log_probs).sum(axis=0)
    for count in (16, 45):
        sums = [sample.weights(count) @ values[sample.pair.rows[:count]] for sample in samples]
        assert np.mean(sums) == pytest.approx(values.sum(), rel=0.02)
    assert samples[0].weights(60) == pytest.approx(1)


@every_metric
def test_the_intervals_of_an_audit_and_its_extension_both_hold_the_gain(metric):
    pair = two_models(600)
    truth, held, widths = gain(metric, [pair]).gain, [], []
    for seed in range(40):
        sample = drawn(metric, pair, seed=seed)
        first, second = (audit_interval(sample, sample.pair.labels, rounds) for rounds in ([40], [40, 120]))
        held.append(max(first.low, second.low) <= truth <= min(first.high, second.high))
        widths.append((second.high - second.low) / (first.high - first.low))
    assert np.mean(held) >= 0.9
    assert max(widths) <= 1
    assert np.mean(widths) < 0.85


def test_labels_overrule_models_that_both_expect_the_wrong_one_to_win():
    pair = two_models(600)
    pair = replace(pair, labels=pair.outputs["baseline"].predicted)
    sample = drawn("accuracy", pair)
    found = audit_interval(sample, sample.pair.labels, [40])
    assert found.low <= gain("accuracy", [pair]).gain <= found.high < 0


def test_a_random_walk_crosses_some_critical_value_one_time_in_twenty():
    rounds = [40, 41, 80, 200, 1_000]
    steps = np.random.default_rng(0).normal(size=(200_000, 5)) * np.sqrt(np.diff(rounds, prepend=0))
    crossed = np.abs(steps.cumsum(axis=1)) / np.sqrt(rounds) > critical_values(rounds)
    assert crossed[:, 0].mean() == pytest.approx(0.04, abs=0.0015)
    assert crossed.any(axis=1).mean() == pytest.approx(0.05, abs=0.0015)


def test_skipping_the_rows_that_one_model_wins_does_not_make_the_other_win():
    sample = drawn("accuracy", two_models(1_000, noise=(1, 1)))
    labels = sample.pair.labels
    honest = audit_interval(sample, labels, [40])
    found = audit_interval(sample, np.where(labels == sample.pair.model.predicted, labels, -1), [40])
    assert found.low <= honest.low < 0 < honest.high <= found.high


def test_the_rows_needed_grow_as_the_gain_shrinks_and_are_none_for_equal_models():
    pair = two_models(3_000)
    assert 20 <= rows_needed("accuracy", pair, 0.2) < rows_needed("accuracy", pair, -0.05) < 1_000
    assert rows_needed("macro_f1", pair.with_output("baseline", pair.model), 0.0) is None
