import numpy as np
import polars as pl
import pytest
from matplotlib.path import Path

import lnt
from tests.support import LOAN_RULES, loans

QUICK = {"seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 10}}
PLACES = np.random.default_rng(0).uniform(0.01, 0.99, (2_000, 2))


def run(dataset, test, **changes):
    return lnt.run(
        QUICK | {"data": {"dataset": dataset, "test": test, "ignore": ["home"]}, "rules": LOAN_RULES} | changes
    )


@pytest.fixture(scope="module")
def result():
    return run(loans(300, 40), loans(50, seed=1))


def rows_at(plane, places):
    return {
        own.column: own.low + (own.high - own.low) * at
        for own, at in zip((plane.x, plane.y), np.transpose(places), strict=True)
    }


def inside(outlines):
    return (
        sum((Path(outline).contains_points(PLACES).astype(int) for outline in outlines), np.zeros(len(PLACES))) % 2 == 1
    )


def test_areas_are_where_the_model_gives_each_class(result):
    plane = result.exhibits.plane
    said = np.array(result.model.predict(rows_at(plane, PLACES)))
    assert plane.model.areas.keys() == {"default", "repaid"}
    for name, outlines in plane.model.areas.items():
        assert (inside(outlines) == (said == name)).mean() > 0.998


@pytest.mark.parametrize("teacher", ["fixed", "auto"])
def test_the_baselines_areas_are_those_of_a_run_without_rules(teacher):
    spec = {"seeds": [0], "hyperparameters": {"teacher": teacher, "epochs": 4, "rule_strength": 8}}
    guided, plain = (lnt.run(spec | {"rules": rules}).exhibits.plane for rules in ("multi_good", []))
    assert (inside(guided.baseline.areas["1"]) == inside(plain.baseline.areas["1"])).mean() > 0.998
    assert (inside(guided.baseline.areas["1"]) == inside(guided.model.areas["1"])).mean() < 0.998


def test_the_disputed_area_is_where_a_rule_names_another_class(result):
    plane = result.exhibits.plane
    rows = rows_at(plane, PLACES)
    ratio, said = rows["debt"] / rows["income"], np.array(result.model.predict(rows))
    disputed = ((ratio > 0.6) & (said != "default")) | ((ratio < 0.3) & (said != "repaid"))
    assert (inside(plane.model.disputed) != disputed).sum() < disputed.sum() / 4


def test_a_rules_line_follows_its_threshold_and_has_the_condition_on_its_left(result):
    plane = result.exhibits.plane
    assert ({rule.rule for rule in plane.rules}, plane.rules_elsewhere) == ({"stretched", "light"}, 1)
    (line,) = next(np.array(rule.lines) for rule in plane.rules if rule.rule == "stretched")
    on, left = rows_at(plane, line), rows_at(plane, line + 0.02 * (line[-1] - line[0]) @ [[0, 1], [-1, 0]])
    assert on["debt"] / on["income"] == pytest.approx(0.6, abs=0.004)
    assert (left["debt"] / left["income"] > 0.6).all()


def test_test_rows_play_no_part(result):
    other = loans(80, seed=2).with_columns(pl.col("debt") * 2)
    assert run(loans(300, 40), other).exhibits == result.exhibits


def test_a_wild_cell_does_not_squeeze_the_plane_and_a_missing_one_has_no_point():
    table = loans(300, 40)
    table[0, "debt"], table[1, "income"] = 1e300, None
    plane = run(table, loans(50, seed=1)).exhibits.plane
    assert plane.y.high < 100_000
    assert (sum(map(len, plane.labeled.values())), plane.labeled_rows) == (38, 40)


def test_three_features_have_no_plane():
    assert run(None, None, data={"dataset": loans(60), "test": loans(20, seed=1)}).exhibits.plane is None


def test_a_logic_layers_areas_include_what_its_rules_do():
    rules = [
        {"name": "corner", "when": "x1 < -1 and x2 > 1", "then": 1, "rho": 30},
        {"name": "formula", "formula": "x1 > 1.9 -> label == 1", "rho": 1},
    ]
    spec = {"kind": "logic_layer", "rules": rules, "seeds": [0], "hyperparameters": {"epochs": 5}}
    plane = (result := lnt.run(spec)).exhibits.plane
    said = np.array(result.model.predict(rows_at(plane, PLACES)))
    assert (inside(plane.model.areas["1"]) == (said == "1")).mean() > 0.99
    corner = (PLACES[:, 0] < 0.2) & (PLACES[:, 1] > 0.8)
    assert inside(plane.model.areas["1"])[corner].all()
    assert inside(plane.baseline.disputed)[corner].all()
    assert [rule.rule for rule in plane.rules] == ["corner"]
