import math

import numpy as np
import pytest
from scipy.special import softmax

from lnt import InputError
from lnt.rules.columns.firings import ABSTAINS, top_class
from tests.support import applied


def distribution(rules, x=1.0, classes="ab", temperature=2.0):
    evidence = applied(rules, {"x": [0.0, x]}, classes).evidence(temperature)
    return pytest.approx(softmax(evidence[:, 1]).tolist(), abs=1e-9)


def test_a_linear_rule_gives_its_class_the_sigmoid_and_the_others_the_rest():
    rule = {"coefficients": [1.0], "bias": -1, "positive_class": "b", "temperature_scale": 0.5}
    assert distribution([rule], x=1 + math.log(3), classes="abc") == [1 / 8, 3 / 4, 1 / 8]


def test_named_classes_share_the_confidence():
    assert distribution([{"when": "x > 0", "then": ["a", "c"], "confidence": 0.8}], classes="abc") == [0.4, 0.2, 0.4]
    assert distribution([{"when": "x > 0", "then_not": "a"}], classes="abc") == [0.1, 0.45, 0.45]


def test_a_false_condition_abstains_unless_there_is_an_else():
    assert distribution([{"when": "x < 0", "then": "a"}]) == [0.5, 0.5]
    assert distribution([{"when": "x < 0", "then": "a", "else": "b"}]) == [0.1, 0.9]


@pytest.mark.parametrize(
    "rule",
    [
        {"when": "x < 0", "then": "a", "else": "b"},
        {"when": "not x < 0", "then": "a"},
        {"when": "x < 0", "then": "a", "soft": True},
        {"coefficients": {"x": 1}, "bias": 3, "positive_class": "a"},
    ],
)
def test_a_missing_value_abstains(rule):
    assert distribution([rule], x=None) == [0.5, 0.5]


def test_a_soft_rule_is_half_on_at_its_threshold():
    rule = {"when": "x > 1", "then": "a", "soft": True}
    assert distribution([rule], x=1) == [0.7, 0.3]
    assert distribution([rule], x=100) == [0.9, 0.1]


def test_weights_are_powers_in_the_product():
    rules = [{"when": "x > 0", "then": "a", "weight": 2}, {"when": "x > 0", "then": "b", "confidence": 0.75}]
    assert distribution(rules) == [27 / 28, 1 / 28]


def test_equal_and_opposed_rules_tie_and_a_tie_abstains():
    rules = [{"when": "x > 0", "then": "a"}, {"when": "x > 1", "then": "b"}]
    assert top_class(applied(rules, {"x": [0, 1, 2]}).evidence(2.0)).tolist() == [ABSTAINS, 0, ABSTAINS]


def test_hundreds_of_certain_rules_stay_finite():
    rules = [{"when": "x > 0", "then": "a", "confidence": 1}] * 500
    assert np.isfinite(applied(rules, {"x": [1]}).evidence(2.0)).all()


def test_then_not_still_argues_against_its_class_among_many_classes():
    evidence = applied([{"when": "x > 0", "then_not": "a"}], {"x": [1]}, "abcdefghijklmnopqrst").evidence(2.0)
    assert evidence[0, 0] < evidence[1, 0]


def test_a_confidence_under_chance_is_refused():
    with pytest.raises(InputError, match="would reverse it"):
        applied([{"when": "x > 0", "then": "a", "confidence": 0.3}], {"x": [1]})
