import io

import numpy as np
import pytest
from scipy.special import expit

import lnt
from lnt.methods.feature_selection.setup import SelectionSettings
from lnt.models.archive import Archive
from lnt.models.loading import read_model
from lnt.spec.feature_selection import SelectionHyperparameters
from tests.syn import syn


def table(rows, seed=0, more_noise=0):
    """The label follows `strong` and `fair`. `copy` repeats `strong`, and the other columns are noise."""
    random = np.random.default_rng(seed)
    columns = {name: random.standard_normal(rows) for name in ("strong", "fair", "n1", "n2", "n3")}
    label = random.random(rows) < expit(3 * columns["strong"] - 2 * columns["fair"])
    columns |= {f"z{number}": random.standard_normal(rows) for number in range(more_noise)}
    return columns | {"copy": 2 * columns["strong"], "label": label.astype(int)}


def run(*rules, train=None, test=None, ignore=("copy",), seeds=(0,), groups=None, **hyperparameters):
    return lnt.run({
        "kind": "feature_selection",
        "data": {"dataset": train or table(300), "test": test or table(300, seed=1), "ignore": list(ignore)},
        "rules": [rule if isinstance(rule, dict) else {"name": rule, "formula": rule} for rule in rules],
        "groups": groups or {},
        "hyperparameters": {"epochs": 25} | hyperparameters,
        "seeds": list(seeds),
    })  # fmt: skip


def selected(result):
    return {feature.name for feature in result.metrics.features if feature.selected}


@pytest.mark.parametrize(
    "options",
    [
        {"selector": "bernoulli"},
        {"selector": "concrete"},
        {"selector": "top_k", "k": 2},
        {"selector": "group", "groups": {"mixed": ["fair", "n1"], "noise": ["n2", "n3"]}},
    ],
)
def test_each_selector_finds_the_true_columns(options):
    result = run("count(selected) <= 4", **options)
    assert selected(result) == set(result.model.columns) == {"strong", "fair"}
    assert result.metrics.model_accuracy > 0.8


def test_rules_decide_where_the_labels_are_silent():
    rules = "redundant(strong, copy)", "prefer(copy)", "together(fair, n1)"
    result = run(*rules, ignore=(), seeds=(0, 1), epochs=None)
    assert selected(result) == {"copy", "fair", "n1"}
    assert [rule.satisfaction for rule in result.metrics.rules] == [1, 1, 1]
    n1 = result.metrics.features[2]
    assert (n1.name, n1.stability) == ("n1", 1)
    assert n1.baseline_probability < 0.5 < n1.probability


def test_the_data_overrules_a_wrong_rule_and_the_report_says_so():
    metrics = run("avoid(strong)", "avoid(n1)").metrics
    assert [(rule.satisfaction, rule.flags) for rule in metrics.rules] == [(0, ["overruled"]), (1, [])]
    assert any("overruled rule 'avoid(strong)'" in warning for warning in metrics.warnings)
    assert metrics.model_accuracy > metrics.baseline_accuracy - 0.01


@pytest.mark.parametrize(
    ("rules", "options"),
    [([], {}), (["together(x1, x2)"], {}), (["avoid(x1)"], {}), (["prefer(x1)"], {"selector": "top_k", "k": 3})],
)
def test_columns_that_matter_only_together_are_found_among_many(rules, options):
    result = run(*rules, train=syn(7, 300, 60), test=syn(7, 500, 60), ignore=(), epochs=50, **options)
    assert selected(result) >= {"x1", "x2"}
    assert result.metrics.model_accuracy > 0.72
    assert result.chosen[0]["rules_heeded"] == ("partly" if "avoid(x1)" in rules else "fully")


def test_three_columns_that_a_rule_ties_together_are_tried_together():
    rows = syn(1, 400, 30)
    rows["label"] = (rows["x1"] * rows["x2"] * rows["x3"] > 0).astype(int)
    result = run("together(x1, x2, x3)", train=rows, test=syn(1, 20, 30), ignore=(), epochs=60)
    assert selected(result) >= {"x1", "x2", "x3"}


@pytest.mark.parametrize("options", [{}, {"selector": "group", "groups": {"noise": ["n1", "n2"]}}])
def test_rules_win_a_tie_between_twin_columns(options):
    rows = table(300)
    rows["copy"] += np.random.default_rng(5).normal(scale=0.02, size=300)
    result = run("redundant(strong, copy)", "count(selected) <= 2", train=rows, ignore=(), **options)
    assert selected(result) in ({"strong", "fair"}, {"copy", "fair"})
    assert result.chosen[0]["rules_heeded"] == "fully"
    assert not any("rule" in warning for warning in result.metrics.warnings)


@pytest.mark.parametrize(("avoided", "kept"), [("strong", "copy"), ("copy", "strong")])
def test_even_a_light_rule_wins_a_tie(avoided, kept):
    assert selected(run({"formula": f"avoid({avoided})", "weight": 0.1}, ignore=())) == {kept, "fair"}


def test_a_column_that_the_selector_missed_is_added_and_one_that_it_chose_by_chance_is_dropped():
    result = run(train=syn(7, 300, 100, 10), test=syn(7, 20, 100), ignore=(), seeds=(10,), epochs=None)
    assert selected(result) == {"x1", "x2", "x3"}


def test_a_few_unlucky_held_out_rows_do_not_stop_the_predictor_before_it_has_learned():
    rules = "prefer(x3, x4, x5, x6, x7, x10, x11)"
    result = run(rules, train=syn(6, 300, 100, 10), test=syn(6, 1_000, 100, 10), ignore=(), seeds=(10,), epochs=None)
    assert result.metrics.model_accuracy > 0.68


def test_prediction_asks_only_for_the_selected_columns():
    model = read_model(io.BytesIO(run().model.to_bytes()))
    assert list(model.predict([{"strong": 2, "fair": -1}, {"strong": -2, "fair": 1}])) == ["1", "0"]
    with pytest.raises(lnt.InputError, match="fair") as refusal:
        model.predict([{"strong": 2}])
    assert "n1" not in str(refusal.value)


def test_a_heavy_rule_is_obeyed_whatever_it_costs():
    result = run({"formula": "count(selected) <= 1", "weight": 100})
    assert selected(result) == {"strong"}
    assert result.metrics.verdict.outcome == "hurt"


def test_a_heavy_budget_keeps_the_true_columns_that_it_has_room_for():
    train, test = table(300, more_noise=60), table(20, seed=1, more_noise=60)
    result = run({"formula": "count(selected) <= 4", "weight": 100}, train=train, test=test)
    assert selected(result) >= {"strong", "fair"}
    assert result.metrics.rules[0].satisfaction == 1


def test_rules_that_contradict_each_other_are_named():
    metrics = run("prefer(n1)", "prefer(fair)", "avoid(n1)", epochs=1).metrics
    assert ["opposed" in rule.flags for rule in metrics.rules] == [True, False, True]
    assert any("contradiction in rules 'prefer(n1)' and 'avoid(n1)'" in warning for warning in metrics.warnings)


def test_the_baseline_is_the_experiment_without_rules():
    guided, plain = run("prefer(n1, n2)").metrics, run().metrics
    assert guided.baseline_accuracy == pytest.approx(plain.model_accuracy, abs=0.005)
    expected = [feature.probability for feature in plain.features]
    assert [feature.baseline_probability for feature in guided.features] == pytest.approx(expected, abs=1e-3)


def test_a_trend_smooths_away_a_dip_and_gives_way_to_a_true_slope():
    def bumpy(rows, seed):
        random = np.random.default_rng(seed)
        x, fair = random.standard_normal((2, rows))
        return {"x": x, "fair": fair, "label": (random.random(rows) < expit(2 * abs(x + 1) - 2 - 3 * fair)).astype(int)}

    def violations(weight):
        rules = {"formula": "increasing(x)", "weight": weight}, {"formula": "increasing(fair)", "weight": 0.1}
        return run(*rules, train=bumpy(300, 0), test=bumpy(50, 1), ignore=()).metrics.rules

    (unheard, _), (heard, wrong) = violations(0), violations(20)
    assert heard.violations < unheard.violations / 2
    assert (wrong.violations > 0.8, wrong.flags, wrong.satisfaction) == (True, ["overruled"], None)


def test_categories_and_text_are_selected_whole_and_not_for_being_easy_to_memorise():
    def rows(count, seed):
        random = np.random.default_rng(seed)
        colour, mood = random.choice(["red", "green", "blue"], count), random.choice(["good", "bad"], count)
        words = random.integers(150, size=(count, 10))
        return {
            "colour": colour,
            "review": [f"{tone} w{a} w{b} w{c} w{d}" for tone, (a, b, c, d) in zip(mood, words[:, :4], strict=True)],
            "chatter": [" ".join(f"w{word}" for word in row) for row in words[:, 4:]],
            "branch": [f"b{number}" for number in random.integers(80, size=count)],
            "label": ((colour == "red") | (mood == "good")).astype(int),
        }

    # A useless column looks good by chance in about one draw of ten.
    draws = [run(train=rows(300, seed), test=rows(100, 9), ignore=()).metrics for seed in range(3)]
    colour, review, chatter, branch = np.mean(
        [[feature.probability for feature in metrics.features] for metrics in draws], axis=0
    )
    assert max(chatter, branch) < 0.3 < 0.9 < min(colour, review)
    assert min(metrics.model_accuracy for metrics in draws) > 0.97


@pytest.fixture(scope="module")
def per_row():
    rule = {"when": "x11 < 0", "formula": "selected(x1)"}
    return run(rule, train=syn(6, 3_000), test=syn(6, 1_000), ignore=(), per_row=True, epochs=15)


def test_each_row_gets_the_columns_of_its_branch_and_of_its_rules(per_row):
    rows = syn(6, 1_000)
    chosen, left = per_row.model.selected(rows), rows["x11"] < 0
    gap = chosen[left].mean(axis=0) - chosen[~left].mean(axis=0)
    assert min(gap[0], gap[2:6].mean(), -gap[6]) > 0.4
    (rule,) = per_row.metrics.rules
    assert rule.coverage == pytest.approx(0.5, abs=0.03)
    assert rule.satisfaction == pytest.approx(chosen[left, 0].mean(), abs=0.05)


def test_a_selector_for_each_row_does_not_learn_the_labels_by_heart():
    train, test = table(1_000, more_noise=10), table(1_000, seed=1, more_noise=10)
    result = run(train=train, test=test, per_row=True)
    trained = np.mean(np.array(result.model.predict(train), int) == train["label"])
    assert trained - result.metrics.model_accuracy < 0.04


def test_a_saved_per_row_model_reproduces_its_accuracy(per_row):
    rows, model = syn(6, 1_000), read_model(io.BytesIO(per_row.model.to_bytes()))
    answers = model.predictions(rows)
    assert np.mean([int(feature["label"]) for feature in answers] == rows["label"]) == per_row.metrics.model_accuracy
    assert answers[0]["selected"] == [f"x{at + 1}" for at in np.flatnonzero(per_row.model.selected(rows)[0])]


def test_a_model_file_that_lost_its_selector_is_refused(per_row):
    archive = per_row.model.to_archive()
    kept = {name: array for name, array in archive.arrays.items() if "selector" not in name}
    with pytest.raises(lnt.InputError, match="damaged"):
        read_model(io.BytesIO(Archive(archive.document, kept).to_bytes()))


def test_figures_on_pure_noise_stay_at_chance_though_some_columns_look_good():
    random = np.random.default_rng(0)
    noise = {f"x{at}": random.standard_normal(120) for at in range(60)} | {"label": np.arange(120) % 2}
    spec = {"data": {"dataset": noise}, "seeds": [0], "hyperparameters": {"selector": "top_k", "k": 5, "epochs": 40}}
    result = lnt.run({"kind": "feature_selection", **spec})
    assert result.metrics.evaluated_on == "out_of_fold"
    assert result.metrics.model_accuracy < 0.6 < np.mean(np.array(result.model.predict(noise), int) == noise["label"])


def test_divergence_is_an_error():
    with pytest.raises(lnt.DivergedError, match="lower learning_rate"):
        run(learning_rate=1e30, epochs=3)


def test_a_million_labels_still_get_epochs_for_the_rate_to_fall_over():
    settings = SelectionSettings.resolve(SelectionHyperparameters(), labels=1_000_000, columns=20)
    assert (settings.epochs, settings.steps) == (10, 300)
