import numpy as np
import polars as pl
import pytest

import lnt
from lnt.evaluation.rule_table import rule_table
from lnt.spec.metrics import RuleFigures
from tests.support import applied

RISKY = {"name": "risky", "when": "x > 0.5", "then": "b"}


def figures(rules, x, labels, classes="ab", class_prior=None):
    return rule_table(applied(rules, {"x": list(map(float, x))}, classes), np.array(labels), class_prior)


def rare_class(rows=4_000):
    """Class 1 is 5% of all rows, and 13% of the quarter where x is 1."""
    counts = np.array([130, 870, 70, 2_930]) * rows // 4_000
    return np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts)


def oversampled(labels, random, rare=50, common=100):
    kept = np.full_like(labels, -1)
    for code, count in ((1, rare), (0, common)):
        kept[random.permutation(np.flatnonzero(labels == code))[:count]] = code
    return kept


@pytest.mark.parametrize(
    ("rule", "accuracy", "base_rate"),
    [
        ({"when": "x < 4", "then": "a"}, 2 / 4, 2 / 10),
        ({"when": "x < 4", "then_not": "c"}, 3 / 4, 5 / 10),
        ({"when": "x < 4", "then": ["a", "c"]}, 3 / 4, 7 / 10),
        ({"when": "x < 4", "then": "a", "else": "c"}, 6 / 10, 0.4 * 0.2 + 0.6 * 0.5),
        ({"coefficients": {"x": -1}, "bias": 3.5, "positive_class": "a"}, 8 / 10, 0.4 * 0.2 + 0.6 * 0.8),
    ],
    ids=["then", "then_not", "several classes", "else", "linear"],
)
def test_lift_is_accuracy_over_the_base_rate(rule, accuracy, base_rate):
    (row,) = figures([rule], range(10), [0, 0, 1, 2, 1, 1, 2, 2, 2, 2], "abc")
    assert (row.accuracy, row.base_rate, row.lift) == pytest.approx((accuracy, base_rate, accuracy / base_rate))
    assert row.lift_low < row.lift < row.lift_high


def test_a_rule_that_is_mostly_wrong_but_makes_a_rare_class_likelier_is_good():
    good, reversed_rule = figures([RISKY, {"when": "x > 0.5", "then": "a"}], *rare_class())
    assert (good.accuracy, good.lift, good.harmful) == (0.13, pytest.approx(2.6), False)
    assert good.lift_low > 2
    assert (reversed_rule.accuracy, reversed_rule.harmful) == (0.87, True)


@pytest.mark.parametrize(("class_prior", "tolerance"), [([0.95, 0.05], 0.1), (None, 0.5)])
def test_labeling_a_rare_class_on_purpose_leaves_the_lift_as_it_is(class_prior, tolerance):
    (x, labels), random = rare_class(), np.random.default_rng(0)
    firings = applied([RISKY], {"x": list(map(float, x))})
    rows = [rule_table(firings, oversampled(labels, random), class_prior)[0] for _ in range(100)]
    # On the labeled rows alone, the rule would seem to have a lift of 1.75.
    assert np.median([row.lift for row in rows]) == pytest.approx(2.6, abs=tolerance)
    assert np.mean([row.lift_low < 2.6 < row.lift_high for row in rows]) >= 0.9


@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [1, 1, 1, 1], [0, 1, -1, -1], [-1, -1, -1, -1]])
def test_labels_that_cannot_judge_a_rule_give_no_lift_and_no_blame(labels):
    (row,) = figures([RISKY], [0, 0, 1, 1], labels)
    assert (row.lift, row.lift_low, row.base_rate, row.harmful) == (None, None, None, False)


@pytest.mark.parametrize(("precision", "least", "most"), [(0.1, 0.9, 1), (0.7, 0, 0.05), (0.9, 0, 0.01)])
def test_unreliable_marks_bad_rules_and_spares_good_ones(precision, least, most):
    random = np.random.default_rng(0)
    rule = np.repeat(np.arange(300), random.integers(5, 15, 300))
    labels = (rule + (random.random(len(rule)) > precision)) % 2
    rules = [{"when": f"x == {index}", "then": "ab"[index % 2]} for index in range(300)]
    assert least <= np.mean(["unreliable" in row.flags for row in figures(rules, rule, labels)]) <= most


@pytest.mark.parametrize(
    ("evidence", "harmful"),
    [
        ({"effect": -0.04, "effect_low": -0.07, "effect_high": -0.01}, True),
        ({"effect": -0.04, "effect_low": -0.1, "effect_high": 0.02}, False),
        ({"effect": -0.04}, False),
        ({"flags": ["overruled", "silenced"]}, False),
    ],
)
def test_only_evidence_of_harm_makes_a_rule_harmful(evidence, harmful):
    assert RuleFigures(name="rule", coverage=0.5, support=50, **evidence).harmful == harmful


def test_a_logic_layer_judges_a_rule_against_the_base_rate_too():
    x, labels = rare_class(400)
    frame = pl.DataFrame({"x": x, "noise": np.random.default_rng(0).random(400), "label": np.array(["a", "b"])[labels]})
    spec = {"kind": "logic_layer", "data": {"dataset": frame}, "seeds": [0], "hyperparameters": {"epochs": 1}}
    (row,) = lnt.run(spec | {"rules": [RISKY]}).metrics.rules
    assert (row.base_rate, row.lift, "unreliable" in row.flags) == (pytest.approx(0.05), pytest.approx(2.6), False)
