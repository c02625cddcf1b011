import math

import pytest

from lnt import InputError, limits
from lnt.evaluation.rule_check import RuleChecker
from lnt.running import load_experiment
from lnt.spec.base import validate
from lnt.spec.comparison import rule_changes
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.rules import RULES
from tests.support import applied


def truth(terms, texts, **fields):
    rule = {"terms": terms, "column": "text", "then": "a"} | fields
    return applied([rule], {"text": [*texts, "other words"]}, "ab").truth[0, :-1].tolist()


@pytest.mark.parametrize(
    ("term", "found", "missed"),
    [
        ("cat", ["cat", "A Cat!", "the cat's", "猫cat猫", "❤️cat"], ["cats", "concat", "cat_1", "caté"]),
        (" unit  test", ["Unit test.", "a unit\n\ttest"], ["unit tests", "unit, test", "test unit"]),
        ("c++", ["C++", "in c++, say", "c++17"], ["c", "c+", "abc++", "c + +"]),
        (".net", ["use .NET", "asp.net"], ["done. Net pay", "a net", ".network"]),
        ("a.*b", ["a.*b"], ["axb", "a to b"]),
        ("编译器", ["这个编译器很好", "gcc编译器"], ["编译"]),
        ("コーヒー", ["コーヒー2杯", "アイスコーヒーを"], ["コピー"]),
        ("แมว", ["ฉันรักแมวมาก"], ["ฉันรักหมา"]),
        ("कम", ["बहुत कम है"], ["कमी है"]),
        ("straße", ["die STRASSE"], ["straßen"]),
        ("istanbul", ["İstanbul"], ["istanbullu"]),
        ("cafe\u0301", ["CAFÉ"], ["cafe"]),
        ("don't", ["don\u2019t"], ["dont"]),
        (404, ["error 404."], ["4040"]),
    ],
)
def test_a_term_matches_whole_words(term, found, missed):
    assert truth([term], found + missed) == [1] * len(found) + [-1] * len(missed)


def test_letter_case_can_matter_and_an_empty_cell_is_unknown():
    assert truth(["US"], ["the US", "tell us", None], match_case=True) == [1, -1, 0]


def test_a_list_may_be_far_longer_than_a_formula():
    terms = [f"term{number}" for number in range(limits.RULE_LENGTH)]
    assert truth(terms, ["a term19999 b", "a term20000 b"]) == [1, -1]


def test_an_identifier_does_not_count_as_a_second_text_column():
    texts = [f"the {animal} sat on mat number {n % 30}" for n in range(100) for animal in ("cat", "dog")]
    frame = {"id": [f"T{n:04}" for n in range(200)], "text": texts, "label": ["a", "b"] * 100}
    spec, tables = load_experiment({"data": {"dataset": frame}, "rules": [{"terms": ["cat"], "then": "a"}]})
    checker = RuleChecker(spec.data, tables)
    assert checker.schema.types == {"id": "text", "text": "text"}
    assert checker.report(spec.rules).rules[0].coverage == 0.5


def test_a_further_condition_must_hold_too_and_may_be_soft():
    rule = {"terms": ["cat"], "column": "text", "when": "x > 1", "soft": True, "then": "a"}
    firings = applied([rule], {"text": ["a cat", "a cat", "a dog"], "x": [3.5, 0.5, 3.5]}, "ab")
    assert (firings.truth[0].tolist(), firings.margins[0].tolist()) == ([1, -1, -1], [2.5, -0.5, -math.inf])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"terms": []}, "at least 1 item"),
        ({"terms": "cat, dog"}, "valid list"),
        ({"terms": ["cat", " "]}, "a term is blank"),
        ({"terms": ["cat"]}, "0 text columns; give 'column'"),
        ({"terms": ["cat"], "column": "x"}, "expected text"),
    ],
)
def test_a_bad_list_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        applied([rule.model_dump() for rule in validate(RULES, [fields | {"then": "a"}])], {"x": [0.5, 1.5]}, "ab")


def test_a_diff_shows_only_the_terms_that_changed():
    before, after = (validate(RULES, [{"terms": terms, "then": "a"}]) for terms in (["x", "y"], ["y", "z"]))
    (change,) = rule_changes(before, after)
    assert [field.model_dump() for field in change.fields] == [{"path": "terms", "first": ["x"], "second": ["z"]}]


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("feature_selection", {"terms": ["x"], "then": "a"}),
        ("feature_selection", {"guess": "g"}),
        ("logic_layer", {"guess": "g"}),
        ("logic_layer", {"probabilities": {"a": "p"}}),
    ],
)
def test_other_kinds_refuse_terms_and_guesses(kind, rule):
    for rules in ([rule], validate(RULES, [rule])):
        with pytest.raises(InputError, match=f"a rule with '{next(iter(rule))}' goes only in .* 'distill'"):
            validate(EXPERIMENT, {"kind": kind, "data": {"dataset": "d"}, "rules": rules})
