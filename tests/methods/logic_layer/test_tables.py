import numpy as np
import polars as pl
import pytest

import lnt
from lnt.errors import InputError
from lnt.methods.logic_layer import ablation
from tests.support import loans

STRETCHED = {"name": "stretched", "formula": "debt / income > 0.6 -> label == 'default'"}
LIGHT = {"name": "light", "when": "debt / income < 0.5", "then_not": "default"}
WRONG = {"name": "wrong", "formula": "debt / income < 0.4 -> label == 'default'"}
TRAIN, VALIDATION, TEST = loans(100, labeled=30), loans(60, seed=2), loans(300, seed=1)


def run(rules, watch=lambda *_: None, diagnostics=(), epochs=20, **data):
    """The network sees no debt, so what it gets right past chance it owes to the rules."""
    data = {"dataset": TRAIN, "validation": VALIDATION, "test": TEST, "ignore": ["debt"]} | data
    spec = {"kind": "logic_layer", "data": data, "rules": rules, "seeds": [0], "diagnostics": diagnostics}
    return lnt.run(spec | {"hyperparameters": {"epochs": epochs}}, watch=watch)


def test_rules_over_an_ignored_column_help_and_need_it_at_prediction(tmp_path):
    result = run([STRETCHED, LIGHT, WRONG])
    metrics = result.metrics
    assert (metrics.verdict.outcome, metrics.model_f1, result.chosen[0]["rho"]["wrong"]) == ("helped", None, 0)
    result.model.save(tmp_path / "model.zip")
    model = lnt.load(tmp_path / "model.zip")
    assert (pl.Series(model.predict(TEST)) == TEST["label"]).mean() == metrics.model_accuracy
    with pytest.raises(InputError, match="no column 'debt'"):
        model.predict(TEST.drop("debt"))


def test_a_rules_figures_equal_those_worked_out_from_the_rows():
    result = run([STRETCHED | {"rho": 1}])
    (rule,), fires = result.metrics.rules, pl.col("debt") / pl.col("income") > 0.6
    seen = pl.concat([TRAIN, VALIDATION])
    labeled = seen.filter(fires).drop_nulls()
    assert (rule.coverage, rule.support) == (seen.filter(fires).height / seen.height, labeled.height)
    assert rule.accuracy == (labeled["label"] == "default").mean()
    for rows, violations in ((VALIDATION, rule.violations), (TEST, result.metrics.model_violations)):
        assert violations == np.mean(np.array(result.model.predict(rows.filter(fires))) != "default")
    assert result.metrics.label_violations == (TEST.filter(fires)["label"] != "default").mean()


def test_a_rule_with_two_sides_is_judged_only_where_one_of_them_applies():
    rows = TRAIN.with_columns(debt=pl.when(pl.int_range(TRAIN.height) % 3 > 0).then("debt"))
    rules = [
        {"when": "debt > 30000", "then": "repaid", "else": "default"},
        {"coefficients": {"debt": 1, "home": 0}, "bias": -30000, "positive_class": "repaid"},
        {"formula": "debt > 30000 <-> label == 'repaid'"},
        {"formula": "(debt > 30000 -> label == 'repaid') and (debt <= 30000 -> label == 'default')"},
    ]
    known = pl.concat([rows, VALIDATION]).drop_nulls("debt")
    right = ((known["debt"] > 30000) == (known["label"] == "repaid")).drop_nulls()
    for rule in run([rule | {"rho": 0} for rule in rules], dataset=rows, epochs=1).metrics.rules:
        assert (rule.coverage, rule.support, rule.accuracy) == (known.height / 160, len(right), right.mean())


def test_rho_0_trains_the_baseline():
    plain, muted = run([], epochs=4), run([STRETCHED | {"rho": 0}, LIGHT | {"weight": 0}], epochs=4)
    assert np.array_equal(plain.model.predict_proba(TEST), muted.model.predict_proba(TEST))
    assert run([STRETCHED], epochs=4).metrics.baseline_accuracy == plain.metrics.model_accuracy


def test_a_given_rho_stays_and_a_learned_one_follows_the_labels():
    rules = [STRETCHED | {"rho": "learned"}, WRONG | {"rho": "learned"}, LIGHT | {"rho": 0.25, "weight": 2}]
    rho = run(rules).model.rho
    assert rho["wrong"] < 0.5 == rho["light"] < 2 < rho["stretched"]


def test_a_lone_rules_effect_is_the_gain_on_validation_rows():
    metrics = run([STRETCHED], epochs=5).metrics
    gain = metrics.validation.model_score - metrics.validation.baseline_score
    assert metrics.rules[0].effect == pytest.approx(gain) != 0


GIVEN = [
    STRETCHED | {"rho": 3},
    LIGHT | {"rho": "learned"},
    WRONG | {"rho": 3},
    {"formula": "label == 'repaid'", "rho": 0},
]


def test_an_effect_is_what_a_run_without_the_rule_loses():
    given = run(GIVEN, epochs=8).metrics
    for rule in given.rules[:3]:
        without = run([other for other in GIVEN[:3] if other["name"] != rule.name], epochs=8).metrics
        assert rule.effect == pytest.approx(given.validation.model_score - without.validation.model_score)
    assert given.rules[2].effect < given.rules[3].effect == 0


def test_effects_that_cost_too_much_are_null_unless_asked_for_and_the_least_accurate_rules_go_first(monkeypatch):
    monkeypatch.setattr(ablation, "_CHEAP_STEPS", 0)
    done = []
    some = run(GIVEN, lambda share, _: done.append(share), epochs=3).metrics
    every = run(GIVEN, diagnostics=["ablation"], epochs=3).metrics
    assert every.rules[1].accuracy == 1 > every.rules[0].accuracy
    assert [rule.effect for rule in some.rules] == [every.rules[0].effect, None, every.rules[2].effect, 0]
    assert None not in [rule.effect for rule in every.rules]
    assert ("1 of the 4 rules" in some.warnings[-1], some.warnings[:-1], done[-1]) == (True, every.warnings, 1)


def test_a_point_of_the_curve_is_a_run_with_that_many_labels():
    point = run([STRETCHED], diagnostics=["shares"], epochs=5).metrics.shares[3]
    alone = run([STRETCHED], labeled=12, epochs=5).metrics
    assert (point.labeled, point.model, point.baseline) == (12, alone.model_score, alone.baseline_score)


@pytest.mark.parametrize(("test", "evaluated_on", "rows"), [(None, "out_of_fold", 4), (TEST, "test", 300)])
def test_four_labels_and_no_validation_table_are_enough(test, evaluated_on, rows):
    done = []
    metrics = run(
        [STRETCHED], lambda share, _: done.append(share), epochs=2, labeled=4, validation=None, test=test
    ).metrics
    assert (metrics.evaluated_on, np.sum(metrics.confusion), done[-1]) == (evaluated_on, rows, 1)
    assert metrics.validation.model_accuracy is not None


def test_a_saved_model_still_reads_text_and_a_yes_or_no_column(tmp_path):
    owns = pl.when(pl.col("home") == "own").then(pl.lit("yes")).otherwise(pl.lit("no"))
    rows = TEST.with_columns(owns=owns, note=pl.format("a loan on a {} home", "home"))
    rule = {"formula": "owns -> label == 'repaid'", "rho": 50}
    run([rule], dataset=rows[:40], validation=None, test=None, epochs=2).model.save(tmp_path / "model.zip")
    assert set(lnt.load(tmp_path / "model.zip").predict(rows.filter(owns="yes"))) == {"repaid"}
