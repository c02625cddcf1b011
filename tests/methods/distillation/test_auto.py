"""Each of these troubles users of similar tools."""

import numpy as np
import polars as pl
import pytest

import lnt
from lnt.experiment.runner import run_experiments
from lnt.running import load_experiment
from tests.support import LOAN_RULES, loans

BRIEF = {"epochs": 6}


def together(rule_sets, data, **options):
    loaded = [
        load_experiment({"rules": r, "data": data, "seeds": [0], "hyperparameters": BRIEF} | options) for r in rule_sets
    ]
    return run_experiments([spec for spec, _ in loaded], loaded[0][1])


def line(labels_of, rows, labeled, seed=0):
    """Points on [0, 1] with a column of noise. `labeled` picks the rows that keep their label."""
    x, noise = np.random.default_rng(seed).random((2, rows))
    frame = pl.DataFrame({"x": x, "noise": noise, "label": labels_of(x)})
    return frame.with_columns(pl.when(labeled).then("label"))


def first(count):
    return pl.int_range(pl.len()) < count


@pytest.fixture(scope="module")
def on_loans():
    stretched = LOAN_RULES[0]
    rule_sets = {
        "none": [],
        "all": LOAN_RULES,
        "reordered": LOAN_RULES[::-1],
        "copies": [*(stretched | {"name": f"stretched {n}"} for n in range(5)), *LOAN_RULES[1:]],
        "opposed": [stretched, stretched | {"name": "contrary", "then": "repaid"}],
        "reversed": [stretched | {"then": "repaid"}, LOAN_RULES[1] | {"then": "default"}],
        "idle": [{"when": "income < 0", "then": "default"}, {"when": "income > 89500", "then": "repaid"}],
        "crowd": [{"when": f"debt / income > {0.5 + n / 5_000}", "then": "default"} for n in range(500)],
    }
    data = {"dataset": loans(600, labeled=20), "test": loans(1_000, seed=1)}
    return dict(zip(rule_sets, together(rule_sets.values(), data), strict=True))


def probabilities(result):
    return result.model.predict_proba(loans(200, seed=2))


def test_one_or_two_good_rules_help_on_average():
    draws = [{"dataset": loans(600, labeled=12, seed=seed), "test": loans(1_000, seed=9)} for seed in range(4)]
    gains = [[one.metrics.verdict.gain for one in together([LOAN_RULES[:1], LOAN_RULES[:2]], data)] for data in draws]
    assert (np.mean(gains, axis=0) > 0.01).all()


@pytest.mark.parametrize("name", ["none", "opposed", "reversed"])
def test_no_rules_rules_that_cancel_and_refuted_rules_give_the_baseline(on_loans, name):
    assert on_loans[name].metrics.verdict.gain == 0
    assert on_loans[name].chosen[0]["rule_strength"] == 0
    assert np.array_equal(probabilities(on_loans[name]), probabilities(on_loans["none"]))


def test_a_wrong_rule_is_silenced_and_flagged_but_never_reversed(on_loans):
    for rule in on_loans["reversed"].metrics.rules:
        assert (rule.learned_weight, rule.flags) == (0, ["unreliable", "silenced"])
    assert all("opposed" in rule.flags for rule in on_loans["opposed"].metrics.rules)


@pytest.mark.parametrize("name", ["reordered", "copies"])
def test_neither_order_nor_copies_of_rules_change_the_model(on_loans, name):
    assert np.allclose(probabilities(on_loans[name]), probabilities(on_loans["all"]), atol=1e-3)
    assert on_loans[name].metrics.rule_accuracy == on_loans["all"].metrics.rule_accuracy


def test_five_copies_share_the_weight_of_one(on_loans):
    copies = on_loans["copies"].metrics.rules[:5]
    assert sum(rule.learned_weight for rule in copies) == pytest.approx(on_loans["all"].metrics.rules[0].learned_weight)
    assert all(rule.flags == ["duplicate"] for rule in copies)


def test_500_rules_on_one_row_stay_finite_and_weigh_as_a_few(on_loans):
    metrics = on_loans["crowd"].metrics
    assert np.isfinite(probabilities(on_loans["crowd"])).all()
    assert sum(rule.learned_weight for rule in metrics.rules) < 5
    assert metrics.model_accuracy > 0.85


def test_a_rule_without_evidence_shows_null(on_loans):
    never, untested = on_loans["idle"].metrics.rules
    assert (never.accuracy, never.agreement, never.learned_weight, never.flags) == (None, None, None, ["never_fires"])
    assert (untested.accuracy, untested.support, untested.flags[0]) == (None, 0, "untested")


def test_rules_for_one_rare_class_do_not_make_every_prediction_that_class():
    def labels(x):
        return np.where(x > 0.95, "rare", "common")

    rules = [
        {"when": "x > 0.9", "then": "rare"},
        {"when": "x > 0.6", "then": "rare"},
        {"when": "noise > 0.5", "then": "rare"},
    ]
    test = line(labels, 1_000, True, seed=1)
    (result,) = together([rules], {"dataset": line(labels, 1_500, first(60)), "test": test}, hyperparameters={})
    assert 0.02 < np.mean(np.array(result.model.predict(test)) == "rare") < 0.12


def test_a_rare_precise_rule_beats_a_broad_weak_one_where_it_fires():
    random = np.random.default_rng(0)
    kind = random.choice(["gem", "stone", "wood"], 2_000, p=[0.04, 0.56, 0.4])
    valuable = random.random(2_000) < np.select([kind == "gem", kind == "stone"], [1, 0.35], 0.6)
    frame = pl.DataFrame({"kind": kind, "label": np.where(valuable, "yes", "no")})
    frame = frame.with_columns(pl.when(first(80) & (pl.col("kind") != "gem")).then("label"))
    rules = [{"when": "kind != 'wood'", "then": "no"}, {"when": "kind == 'gem'", "then": "yes"}]
    (result,) = together([rules], {"dataset": frame, "test": frame[:80].drop_nulls()})
    assert result.model.predict({"kind": ["gem", "stone"]}) == ["yes", "no"]


def test_a_class_with_no_labeled_row_is_taught_by_its_rule_and_named():
    def labels(x):
        return np.array(["low", "middle", "high"])[(3 * x).astype(int)]

    data = {
        "dataset": line(labels, 900, first(60) & (pl.col("label") != "high")),
        "test": line(labels, 600, True, seed=1),
        "classes": ["low", "middle", "high"],
    }
    (result,) = together([[{"when": "x > 0.7", "then": "high"}]], data)
    assert "Class 'high' has no labeled row" in result.metrics.warnings[0]
    assert result.metrics.classes[2].recall > 0.7
    assert result.metrics.verdict.outcome == "helped"


def test_a_balanced_sample_of_an_unbalanced_population_is_noticed():
    def population(rows, seed):
        random = np.random.default_rng(seed)
        positive = random.random(rows) < 0.12
        return pl.DataFrame(random.normal(size=(rows, 10)) + 0.7 * positive[:, None]).with_columns(label=positive)

    training = population(3_000, 0).with_columns(pl.when(first(40).over("label")).then("label"))
    test = population(2_000, 1)
    (result,) = together([[]], {"dataset": training, "test": test})
    assert result.chosen[0]["class_prior"]["true"] == pytest.approx(0.12, abs=0.08)
    assert "50% of the labels" in result.metrics.warnings[0]
    assert result.metrics.model_accuracy > 0.9


def test_a_group_never_helps_to_predict_itself():
    random = np.random.default_rng(0)
    people, labels, who = random.normal(size=(60, 12)), random.integers(2, size=60), np.tile(np.arange(60), 4)
    # Exact copies would share a fold with no group named.
    visits = pl.DataFrame(random.normal(people[who], 0.01)).with_columns(label=labels[who], who=who + 7)
    brief = {"hyperparameters": {"epochs": 3, "hidden_dim": 16, "batch_size_unlabeled": 8}}
    (grouped,) = together([[]], {"dataset": visits, "group": "who"}, **brief)
    (leaky,) = together([[]], {"dataset": visits, "ignore": ["who"]}, **brief)
    assert grouped.metrics.evaluated_on == "out_of_fold"
    assert max(grouped.metrics.model_accuracy, grouped.metrics.validation.model_accuracy) < 0.68
    assert leaky.metrics.model_accuracy > 0.75


def test_given_values_are_used_and_the_rest_is_chosen():
    given = {"rule_strength": 2.5, "hidden_dim": 0, "epochs": 3, "learning_rate": 0.07, "rule_temperature": 1.5}
    result = lnt.run({"rules": "single_good", "seeds": [4], "hyperparameters": given})
    (chosen,) = result.chosen
    assert [chosen[name] for name in ("rule_strength", "student", "learning_rate")] == [2.5, "linear", 0.07]
    assert result.metrics.rules[0].learned_temperature == pytest.approx(1.5)
    assert [point["epoch"] for point in result.history] == [1, 2, 3]
    assert result.spec.hyperparameters.weight_decay is None


def test_the_labels_choose_a_network_where_a_line_cannot_do():
    points = np.random.default_rng(0).uniform(-1, 1, (700, 2))
    frame = pl.DataFrame(points).with_columns(label=points.prod(axis=1) > 0)
    (result,) = together([[]], {"dataset": frame[:200], "test": frame[200:]})
    assert (result.chosen[0]["student"], result.metrics.model_accuracy > 0.9) == ("mlp", True)


def test_test_rows_shape_no_choice_and_no_diagnostic():
    training, test = loans(300, labeled=30), loans(100, seed=1)
    warped = test.with_columns(pl.col("income") * 50, pl.col("label").reverse())
    (one,), (other,) = (together([LOAN_RULES], {"dataset": training, "test": rows}) for rows in (test, warped))
    assert (one.chosen, one.model.file_contents().to_bytes()) == (other.chosen, other.model.file_contents().to_bytes())
    for field in ("rules", "validation", "disagreements", "regions", "label_next"):
        assert one.metrics[field] == other.metrics[field]
    assert np.mean(np.array(one.model.predict(test)) == test["label"].to_numpy()) == one.metrics.model_accuracy


def test_a_diverging_run_says_so():
    with pytest.raises(lnt.DivergedError, match="lower learning_rate"):
        lnt.run({"rules": "multi_good", "seeds": [0], "hyperparameters": {"epochs": 2, "learning_rate": 1e38}})


@pytest.mark.parametrize(("certainty", "follows_the_probability"), [(0.55, False), (0.99, True)])
def test_a_probability_outweighs_a_contrary_rule_only_if_it_is_high(certainty, follows_the_probability):
    rows = pl.DataFrame({"x": np.linspace(-1, 1, 200)})
    rows = rows.with_columns(p=pl.when(pl.col("x") > 0).then(certainty).otherwise(1 - certainty))
    rules = [{"probabilities": {"a": "p"}}, {"when": "x > 0", "then": "b", "else": "a"}]
    result = lnt.run({"data": {"dataset": rows}, "rules": rules, "seeds": [0], "hyperparameters": {"epochs": 6}})
    assert result.model.predict([{"x": 0.5}, {"x": -0.5}]) == (["a", "b"] if follows_the_probability else ["b", "a"])


@pytest.mark.filterwarnings("error")
def test_many_classes_with_few_labels_each_train_without_a_python_warning():
    classes = np.arange(300) % 30
    rows = pl.DataFrame({"x": classes + 0.5, "label": [f"c{each}" for each in classes[:40]] + [None] * 260})
    data = {"dataset": rows, "test": rows.head(40)}
    assert len(lnt.run({"data": data, "seeds": [0], "hyperparameters": {"epochs": 1}}).model.classes) == 30
