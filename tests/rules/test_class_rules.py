"""Rules between classes, against a search of every set of labels."""

from itertools import product

import numpy as np
import pytest

from lnt.data.classes import Classes
from lnt.data.label_space import LabelSpace
from lnt.errors import InputError
from lnt.evaluation.thresholds import choose_labels, thresholds_for_metric
from lnt.methods.distillation.auto.related_classes import RelatedClasses
from lnt.rules.class_rules import check_together, compile_formula, hard_rules
from lnt.rules.columns.firings import BoundRule

NAMES = ["a", "b", "c", "d", "e", "f", "money-fx"]
CLASSES, SETS = Classes(NAMES), np.array(list(product([0, 1], repeat=7))).T
A, B, C, D, E, F, G = SETS > 0
MEANINGS = {
    "a -> b": ~A | B,
    "not (c and `money-fx`)": ~(C & G),
    "count(labels) <= 3": SETS.sum(axis=0) <= 3,
    "count(a, c, d, e, f) == 1": SETS[[0, 2, 3, 4, 5]].sum(axis=0) == 1,
    "B <-> (a or d or e or f or `money-fx`)": (A | D | E | F | G) == B,
    "1 < count(labels) <= 4": np.isin(SETS.sum(axis=0), [2, 3, 4]),
}
PROBABILITIES = np.random.default_rng(0).random((7, 200))


@pytest.mark.parametrize("formula", MEANINGS)
def test_a_formula_holds_on_the_sets_that_it_means(formula):
    assert compile_formula(formula, CLASSES).holds(SETS).tolist() == MEANINGS[formula].tolist()


@pytest.mark.parametrize("formulas", [*([formula] for formula in MEANINGS), list(MEANINGS)])
def test_the_chosen_labels_are_the_best_set_that_obeys_the_hard_rules(formulas):
    allowed, thresholds = (
        SETS[:, np.all([MEANINGS[each] for each in formulas], axis=0)],
        np.linspace(0.2, 0.7, 7)[:, None],
    )
    margins = np.log(PROBABILITIES / (1 - PROBABILITIES) * (1 - thresholds) / thresholds)
    best = allowed[:, (allowed.T @ margins).argmax(axis=0)]
    assert np.array_equal(choose_labels(PROBABILITIES, thresholds, formulas, NAMES), best)


@pytest.mark.parametrize("formulas", [*([formula] for formula in MEANINGS), list(MEANINGS)[:3], list(MEANINGS)[2:]])
def test_a_class_gains_what_the_best_set_with_it_has_over_the_best_without(formulas):
    allowed, scores = SETS[:, np.all([MEANINGS[each] for each in formulas], axis=0)], PROBABILITIES - 0.5
    totals = allowed.T @ scores
    gains = [totals[has].max(axis=0, initial=-99) - totals[~has].max(axis=0, initial=-99) for has in allowed > 0]
    found = hard_rules(tuple(formulas), tuple(NAMES)).best.gains(scores)
    assert found.clip(-9, 9) == pytest.approx(np.clip(gains, -9, 9))


def related(formulas, labels):
    space, rules = (
        LabelSpace(7, True),
        [BoundRule("", 1, 1, [], compile_formula(f, CLASSES, hard)) for f, hard in formulas],
    )
    log_probs = np.log(space.completed(PROBABILITIES.T)).astype(np.float32)
    return RelatedClasses(rules, space, log_probs[: labels.shape[1]], labels), log_probs


def test_the_teacher_gets_each_classs_probability_given_the_rules():
    formulas = [(formula, index % 2 == 0) for index, formula in enumerate(MEANINGS)]
    teacher, log_probs = related(formulas, SETS[:, :0])
    # Without labels, a soft rule makes a set that breaks it nine times less likely.
    weights = np.prod([np.where(MEANINGS[formula], 1, 0 if hard else 1 / 9) for formula, hard in formulas], axis=0)
    joint = weights[:, None] * np.where(SETS[:, :, None], PROBABILITIES[:, None], 1 - PROBABILITIES[:, None]).prod(
        axis=0
    )
    assert pytest.approx(SETS @ joint / joint.sum(axis=0), abs=1e-4) == np.exp(teacher.conditioned(log_probs)[:, 7:]).T


def test_a_rule_between_classes_makes_no_class_rarer():
    teacher, _ = related([("a -> b", True), ("not (c and d)", True)], SETS[:, :0])
    log_probs = np.log(LabelSpace(7, True).completed(np.full((5, 7), 0.1))).astype(np.float32)
    shares = np.exp(teacher.conditioned(log_probs + teacher.offsets_keeping_shares(log_probs)))[0, 7:]
    # Where a does not apply, b keeps its 10%.
    assert shares == pytest.approx([0.1, 0.19, 0.1, 0.1, 0.1, 0.1, 0.1], abs=0.002)


def test_labels_strengthen_a_soft_rule_that_they_obey_and_silence_one_that_they_break():
    weights = related([("a -> b", False), ("a -> not b", False)], SETS[:, A == B])[0].weights
    assert (weights[0] > 1.5, weights[1]) == (True, 0)


def test_a_count_over_two_hundred_classes_is_obeyed():
    names = [f"c{number}" for number in range(200)]
    check_together([compile_formula("1 <= count(labels) <= 3", Classes(names), hard=True)], Classes(names))
    probabilities = np.random.default_rng(0).random((200, 5))
    chosen = choose_labels(probabilities, np.full((200, 1), 0.5), ["count(labels) <= 3"], names)
    assert np.array_equal(chosen, probabilities >= np.sort(probabilities, axis=0)[-3])


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["money -> a"], "no class 'money'; did you mean 'money-fx'"),
        (["money-fx -> a"], "in backticks"),
        (["'a' -> b"], "write the class as a"),
        (["count(labels) <= 7"], "it is true whatever the labels are"),
        (["count(1, a) <= 1"], "for the class 1, write `1`"),
        (["a + b"], "expected a condition"),
        (["count(labels) >= 6", "count(a, b, c) <= 1"], "no set of labels obeys all"),
        (["a -> b", "a -> not b"], "never allow 'a'"),
    ],
)
def test_a_mistake_gets_an_error_that_names_it(formulas, message):
    with pytest.raises(InputError, match=message):
        check_together([compile_formula(formula, CLASSES, hard=True) for formula in formulas], CLASSES)


def test_a_classs_threshold_gives_nearly_the_best_f1_that_any_threshold_could():
    random = np.random.default_rng(0)
    probabilities = random.beta([[0.2], [2]], [[3], [1]], (2, 20_000))
    for chosen, found in zip(thresholds_for_metric("macro_f1", probabilities), probabilities, strict=True):
        true, given = random.random(len(found)) < found, found >= np.append(chosen, np.linspace(0, 1, 50))[:, None]
        f1 = 2 * (given & true).sum(axis=1) / (given.sum(axis=1) + true.sum())
        assert f1[0] > f1.max() - 0.01
