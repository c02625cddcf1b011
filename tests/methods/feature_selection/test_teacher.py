from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import expit, logsumexp
from scipy.stats import binom

from lnt.data.classes import Classes
from lnt.data.schema import Schema
from lnt.methods.feature_selection.compiled_rules import compile_selection_rules
from lnt.methods.feature_selection.teacher import Teacher
from lnt.spec.feature_selection import SelectionRule


def compiled_rules(formulas, width, size=0):
    names = [f"x{column}" for column in range(width)]
    schema = Schema("label", Classes(["0", "1"]), dict.fromkeys(names, "number"), names)
    return compile_selection_rules([SelectionRule(name=text, formula=text) for text in formulas], schema, size=size)


def random_rule(width, random):
    """A formula, and by how much each selection (a row of 0s and 1s) misses it."""
    a, b, c = random.choice(width, 3, replace=False)
    k = random.integers(1, width)
    x, y, z = f"selected(x{a})", f"selected(x{b})", f"selected(x{c})"
    rules = [
        (f"prefer(x{a}, x{b})", lambda s: 2 - s[:, a] - s[:, b]),
        (f"avoid(x{a})", lambda s: s[:, a]),
        (f"{x} <-> {y}", lambda s: s[:, a] != s[:, b]),
        (f"together(x{a}, x{b}, x{c})", lambda s: abs(s[:, a] - s[:, b]) + abs(s[:, b] - s[:, c])),
        (f"redundant(x{a}, x{b}, x{c})", lambda s: np.maximum(s[:, [a, b, c]].sum(1) - 1, 0)),
        (f"not ({x} and {y})", lambda s: s[:, a] * s[:, b]),
        (f"{x} -> {y} or not {z}", lambda s: s[:, a] * (1 - s[:, b]) * s[:, c]),
        (f"3 * {x} + 2 * {y} + {z} <= 3", lambda s: s[:, [a, b, c]] @ [3, 2, 1] > 3),
        (f"count(selected) <= {k}", lambda s: np.maximum(s.sum(1) - k, 0)),
        (f"{k} < count(selected)", lambda s: np.maximum(k + 1 - s.sum(1), 0)),
        (f"count(selected) == {k}", lambda s: abs(s.sum(1) - k)),
        (f"{x} -> count(selected) > {k}", lambda s: s[:, a] * (s.sum(1) <= k)),
        ("count(selected) % 2 == 0", lambda s: s.sum(1) % 2),
    ]
    return rules[random.integers(len(rules))]


def brute_force(logits, strengths, misses, width, groups=(), size=0):
    switches = np.array(list(product([0, 1], repeat=logits.shape[1])))
    selections = switches[:, :width].copy()
    for switch, group in enumerate(groups, start=width):
        selections[:, group] *= switches[:, [switch]]
    scores = logits @ switches.T - strengths @ np.array([violation(selections) for violation in misses], float)
    if size:
        scores[:, selections.sum(1) != size] = -np.inf
    return np.exp(scores - logsumexp(scores, axis=1, keepdims=True)) @ switches


def marginals(teacher, logits, strengths):
    return teacher.marginals(torch.tensor(logits), torch.tensor(strengths)).numpy()


@pytest.mark.parametrize("family", ["independent", "grouped", "top_k"])
def test_marginals_equal_brute_force_on_random_rule_sets(family):
    for seed in range(30):
        random = np.random.default_rng(seed)
        width = 12 if seed % 3 == 0 else random.integers(4, 12)
        formulas, misses = zip(*(random_rule(width, random) for _ in range(random.integers(1, 9))), strict=True)
        groups = [[0, 2], [1]] if family == "grouped" else []
        size = int(random.integers(1, width + 1)) if family == "top_k" else 0
        logits, strengths = random.normal(0, 2, (3, width + len(groups))), random.uniform(0, 4, (3, len(formulas)))
        teacher = Teacher(compiled_rules(formulas, width, size), groups, size)
        assert not teacher.approximated
        expected = brute_force(logits, strengths, misses, width, groups, size)
        np.testing.assert_allclose(marginals(teacher, logits, strengths), expected, atol=1e-9, err_msg=str(formulas))


def test_a_budget_over_ten_thousand_columns_is_exact():
    teacher = Teacher(compiled_rules(["count(selected) <= 6"], 10_000))
    totals = np.arange(10_001)
    scores = binom.logpmf(totals, 10_000, expit(-4)) - 3 * np.maximum(totals - 6, 0)
    expected = np.exp(scores - logsumexp(scores)) @ totals / 10_000
    np.testing.assert_allclose(marginals(teacher, np.full((1, 10_000), -4.0), np.array([[3.0]])), expected, rtol=1e-8)


def test_top_k_over_thousands_of_columns_selects_k():
    teacher = Teacher(compiled_rules(["prefer(x0)"], 3_000, size=5), size=5)
    found = marginals(teacher, np.zeros((1, 3_000)), np.array([[2.0]]))[0]
    assert found.sum() == pytest.approx(5)
    assert found[0] == pytest.approx(5 * np.e**2 / (5 * np.e**2 + 2_995))


def test_rules_too_strong_for_a_float_are_as_good_as_certain():
    teacher = Teacher(compiled_rules(["count(selected) <= 2", "prefer(x0, x1)"], 8))
    found = marginals(teacher, np.zeros((1, 8)), np.full((1, 2), 1_000.0))
    np.testing.assert_allclose(found[0], [1, 1, 0, 0, 0, 0, 0, 0], atol=1e-9)


def test_clauses_past_the_limit_are_approximated_closely():
    random = np.random.default_rng(0)
    formulas, misses = zip(*(random_rule(10, random) for _ in range(12)), strict=True)
    logits, strengths = random.normal(0, 1.5, (20, 10)), np.ones((20, 12))
    teacher = Teacher(compiled_rules(formulas, 10), entries=1)
    assert len(teacher.approximated) >= 8
    expected = brute_force(logits, strengths, misses, 10)
    assert (
        abs(marginals(teacher, logits, strengths) - expected).mean() < 0.04 < abs(expit(logits) - expected).mean() / 3
    )


def test_a_dense_web_of_rules_is_approximated_in_part_and_never_enumerated():
    pairs = [f"not selected(x{a}, x{b})" for a in range(30) for b in range(a)]
    teacher = Teacher(compiled_rules(pairs, 30), entries=10_000)
    assert 0 < len(teacher.approximated) < len(pairs)
    totals = np.arange(31)
    scores = binom.logpmf(totals, 30, 0.5) - 0.1 * totals * (totals - 1) / 2
    found = marginals(teacher, np.zeros((1, 30)), np.full((1, len(pairs)), 0.1))
    assert found.mean() == pytest.approx(np.exp(scores - logsumexp(scores)) @ totals / 30, abs=0.02)
