import numpy as np
import pytest
from scipy.special import softmax

from lnt.methods.distillation.auto.claims import Claims
from lnt.methods.distillation.auto.class_mix import estimate_shares
from lnt.methods.distillation.auto.probe import Kernel, Opinion
from lnt.methods.distillation.auto.trust import learn_trust
from tests.support import applied

X = np.random.default_rng(0).random(400)
ROWS = np.arange(400)


def claimed(rules, classes="ab", x=X):
    return Claims(applied(rules, {"x": list(x)}, classes), ROWS, None)


def trusted(rules, labels, **options):
    return trust_in(claimed(rules, **options), labels)


def trust_in(claims, labels):
    shares = np.full(claims.firings.class_count, 1 / claims.firings.class_count)
    return learn_trust(
        claims, ROWS[: len(labels)], labels.astype(int), claims.made(ROWS), np.tile(shares, (400, 1)), shares
    )


def distribution(trust):
    return softmax(trust.experts @ trust.claims.activations(ROWS), axis=0)


def test_many_labels_move_a_rule_to_its_true_precision():
    labels = np.random.default_rng(1).random(400) < np.where(X > 0.5, 0.7, 0.3)
    trust = trusted([{"when": "x > 0.5", "then": "b", "confidence": 0.99}], labels)
    assert distribution(trust)[1, X > 0.5] == pytest.approx(labels[X > 0.5].mean(), abs=0.02)


def test_without_labels_the_users_weight_and_confidence_set_the_order():
    rule = {"when": "x > 0.9", "then": "b"}
    lifts = [trusted([rule | own], np.array([])).lifts[0] for own in ({"confidence": 0.6}, {}, {"weight": 2})]
    assert lifts == sorted(set(lifts))


def test_no_rule_decides_alone():
    trust = trusted([{"when": "x > 0.5", "then": "b", "confidence": 1, "weight": 1_000}], X > 0.5)
    assert distribution(trust).min() >= 0.0099


def test_then_not_keeps_the_ratio_of_the_other_classes():
    trust = trusted([{"when": "x > 0.5", "then_not": "a"}], (3 * X[:60]).astype(int), classes="abc")
    said = distribution(trust)[:, X > 0.5]
    assert (said[0] < 0.2).all()
    assert np.array_equal(said[1], said[2])


def test_a_missing_value_abstains_under_not_too():
    x = [None, *X[1:]]
    rules = [{"when": "not x > 0.5", "then": "a"}, {"coefficients": {"x": 1}, "bias": -0.5, "positive_class": "b"}]
    assert distribution(trusted(rules, X[:50] > 0.5, x=x))[:, 0].tolist() == [0.5, 0.5]


def test_a_sharp_boundary_gets_a_higher_temperature_than_a_blurred_one():
    rule = {"coefficients": {"x": 4}, "bias": -2, "positive_class": "b"}
    blurred = X + np.random.default_rng(1).normal(0, 0.25, 400)
    sharp, soft = (trusted([rule], x > 0.5).by_rule()[0][1] for x in (X, blurred))
    assert sharp > 2 * soft


def test_the_probes_closed_form_equals_refitting_without_each_row():
    random = np.random.default_rng(0)
    labeled, unlabeled, one_hot = random.normal(size=(12, 3)), random.normal(size=(40, 3)), np.eye(2)[ROWS[:12] % 2]
    opinion = Opinion.of(Kernel.of(labeled, unlabeled, unit=False), one_hot)
    centred = labeled - unlabeled.mean(axis=0)
    for row in range(12):
        x, y = np.delete(centred, row, axis=0), np.delete(one_hot - 0.5, row, axis=0)
        assert opinion.labeled[row] == pytest.approx(centred[row] @ np.linalg.solve(x.T @ x + 0.7 * np.eye(3), x.T @ y))


@pytest.mark.parametrize(("labeled_share", "factor"), [(0.2, 1.0), (0.5, 0.35)], ids=["random", "balanced"])
def test_estimated_class_shares_beat_counting_the_labels(labeled_share, factor):
    random, errors = np.random.default_rng(0), []
    for _ in range(60):
        classes = [random.random(rows) < share for rows, share in ((50, labeled_share), (1_000, 0.2))]
        features = [random.normal(size=(len(own), 6)) + 1.2 * own[:, None] for own in classes]
        one_hot = np.eye(2)[classes[0].astype(int)]
        estimate = estimate_shares(one_hot, Opinion.of(Kernel.of(*features, unit=True), one_hot))
        errors.append(np.abs(np.array([estimate[1], classes[0].mean()]) - classes[1].mean()))
    estimated, counted = np.mean(errors, axis=0)
    assert estimated < factor * counted


def test_a_set_of_rules_that_fire_at_random_is_seldom_heard():
    rules = [
        {"when": f"(x * {1_000 * prime}) % 1 < 0.25", "then": "ab"[prime % 4 // 2]} for prime in (3, 5, 7, 11, 13, 17)
    ]
    claims = claimed(rules)
    heard = [trust_in(claims, np.random.default_rng(seed).random(50) < 0.5).lifts.any() for seed in range(1, 41)]
    assert np.mean(heard) <= 0.1
