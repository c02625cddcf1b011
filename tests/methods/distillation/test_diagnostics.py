import numpy as np
import polars as pl
import pytest

import lnt
from tests.support import applied

RASH = {"teacher": "fixed", "epochs": 1, "ramp_up_epochs": 0, "batch_size_unlabeled": 2, "max_distill_weight": 0.95}
"""One epoch of many steps, so that the best epoch cannot hide any harm."""
RULES = [
    {"name": "right", "when": "x > 0.5", "then": "b", "else": "a"},
    {"name": "twin", "when": "x > 0.501", "then": "b", "else": "a"},
    {"name": "wrong", "when": "x > 0.8", "then": "a", "weight": 9},
    {"name": "idle", "when": "x > 2", "then": "a"},
]


def table(rows, labeled, seed=0):
    x, y = np.random.default_rng(seed).random((2, rows))
    frame = pl.DataFrame({"x": x, "y y": y, "label": np.where(x > 0.5, "b", "a")})
    return frame.with_columns(pl.when(pl.int_range(rows) < labeled).then("label"))


def run(rules, hyperparameters, diagnostics=(), **data):
    data = {"dataset": table(500, 40), "test": table(50, 50, seed=2)} | data
    spec = {"rules": rules, "data": data, "seeds": [0], "diagnostics": diagnostics, "hyperparameters": hyperparameters}
    return lnt.run(spec).metrics


def test_ablation_blames_the_harmful_rule_and_removes_twins_together():
    metrics = run(RULES, RASH, ["ablation"], validation=table(200, 200, seed=1))
    right, twin, wrong, idle = (rule.effect for rule in metrics.rules)
    assert wrong < -0.1
    assert right == twin > 0
    assert idle is None
    assert metrics.rules[2].effect_low < wrong < metrics.rules[2].effect_high < 0


def test_sensitivity_shows_that_corrupted_rules_sink_only_the_fixed_teacher():
    for settings, sinks in ((RASH, True), ({"epochs": 5}, False)):
        metrics = run(RULES[:1], settings, ["sensitivity"], validation=table(60, 60, seed=1))
        intact, corrupted = metrics.sensitivity.corruption
        assert (intact.value, corrupted.value) == (0, 1)
        assert (corrupted.accuracy < 0.5 < intact.accuracy) == sinks
        at_zero = metrics.sensitivity.strength[0]
        assert (at_zero.value, at_zero.accuracy) == (0, pytest.approx(metrics.validation.baseline_accuracy, abs=0.03))


@pytest.fixture(scope="module")
def disputed():
    rules = [RULES[0], {"name": "corner", "when": "x > 0.6 and `y y` > 0.7", "then": "a", "weight": 3}]
    mislabeled = table(500, 40).with_columns(pl.when(pl.int_range(500) != 1).then("label").otherwise(pl.lit("b")))
    return mislabeled, run(rules, {"epochs": 10}, dataset=mislabeled)


def test_a_region_of_disagreement_is_a_rule_that_finds_the_bad_corner(disputed):
    frame, metrics = disputed
    region = metrics.regions[0]
    assert (region.model, region.rules, region.rules_right) == ("b", "a", 0)
    inside = applied([{"when": region.when, "then": "a"}], frame.drop("label").to_dict(as_series=False)).truth[0] == 1
    corner = ((frame["x"] > 0.6) & (frame["y y"] > 0.7)).to_numpy()
    assert (inside & corner).sum() / (inside | corner).sum() > 0.7


def test_disagreements_point_at_the_users_own_rows(disputed):
    frame, metrics = disputed
    for row in metrics.disagreements:
        assert row.cells | {"label": row.label} == frame.row(row.row, named=True)
    assert (
        next(row.reason for row in metrics.disagreements if row.row == 1) == "model and rules both contradict the label"
    )


def test_a_row_lists_the_rules_that_speak_of_it_through_their_else_too(disputed):
    rows = disputed[1].disagreements + disputed[1].label_next
    assert {row.cells["x"] > 0.5 for row in rows} == {True, False}
    for row in rows:
        assert row.fired == ["right"] + ["corner"] * (row.cells["x"] > 0.6 and row.cells["y y"] > 0.7)


def test_the_rows_to_label_next_are_unlabeled_and_doubtful():
    rows = run(RULES[:1], {"epochs": 10}).label_next
    assert len({row.row for row in rows}) == 20
    assert all(row.label is None and abs(row.cells["x"] - 0.5) < 0.1 for row in rows)
