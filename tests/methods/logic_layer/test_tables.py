import numpy as np
import polars as pl
import pytest

import lnt
from lnt.errors import InputError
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


def test_rho_0_trains_the_baseline():
    plain, muted = run([]), run([STRETCHED | {"rho": 0}, LIGHT | {"weight": 0}])
    assert np.array_equal(plain.model.predict_proba(TEST), muted.model.predict_proba(TEST))
    assert run([STRETCHED]).metrics.baseline_accuracy == plain.metrics.model_accuracy


def test_a_given_rho_stays_and_a_learned_one_follows_the_labels():
    rules = [STRETCHED | {"rho": "learned"}, WRONG | {"rho": "learned"}, LIGHT | {"rho": 0.25, "weight": 2}]
    rho = run(rules).model.rho
    assert rho["wrong"] < 0.5 == rho["light"] < 2 < rho["stretched"]


def test_a_lone_rules_effect_is_the_gain_on_validation_rows():
    metrics = run([STRETCHED]).metrics
    gain = metrics.validation.model_accuracy - metrics.validation.baseline_accuracy
    assert metrics.rules[0].effect == pytest.approx(gain)


@pytest.mark.parametrize(("idle", "diagnostics"), [([], []), ([LIGHT | {"rho": 0}], ["ablation"])])
def test_an_effect_is_what_a_run_without_the_rule_loses_if_that_is_cheap_or_asked_for(idle, diagnostics):
    rules = [STRETCHED | {"rho": 3}, WRONG | {"rho": 3}]
    both = run(rules + idle, diagnostics=diagnostics).metrics
    for rule, other in zip(both.rules[:2], reversed(rules), strict=True):
        loss = both.validation.model_accuracy - run([other]).metrics.validation.model_accuracy
        assert rule.effect == pytest.approx(loss)
    assert both.rules[1].effect < 0 < both.rules[0].effect


def test_a_point_of_the_curve_is_a_run_with_that_many_labels():
    point = run([STRETCHED], diagnostics=["shares"], epochs=5).metrics.shares[3]
    alone = run([STRETCHED], labeled=12, epochs=5).metrics
    assert (point.labeled, point.model, point.baseline) == (12, alone.model_accuracy, alone.baseline_accuracy)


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
