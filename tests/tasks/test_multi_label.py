"""Whole runs with several labels a row."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import lnt
from lnt.errors import InputError
from lnt.evaluation.thresholds import thresholds_for_metric

CLASSES = ["card", "fraud", "loan"]
RULES = [
    {"name": "large", "when": "amount > 1", "then": ["card", "fraud"]},
    {"name": "owes", "when": "debt > 0.5", "then": "loan"},
    {"name": "no debt", "when": "debt < 0", "then_not": "loan"},
    {"name": "backwards", "when": "debt < -0.5", "then": "loan"},
    {"name": "kind of", "formula": "fraud -> card", "hard": True},
    {"name": "untrue", "formula": "not (card and fraud)"},
]


def tickets(rows, seed, labeled=None):
    """Fraud is a kind of card ticket, and a loan has nothing to do with either."""
    amount, swipes, debt, noise = np.random.default_rng(seed).normal(size=(4, rows))
    fraud = amount + 0.3 * noise > 1
    applies = np.column_stack([fraud | (swipes > 0.5), fraud, debt > 0.5])
    labels = [np.compress(row, CLASSES).tolist() for row in applies[:labeled]]
    columns = {"amount": amount, "swipes": swipes, "debt": debt, "label": labels + [None] * (rows - len(labels))}
    return pl.DataFrame(columns, schema_overrides={"label": pl.List(pl.String)})


def spec(rules=RULES, **data):
    tables = {"dataset": tickets(400, 0, labeled=40), "test": tickets(300, 1)}
    return {"data": tables | {"multi_label": True} | data, "rules": rules, "seeds": [0]}


def indicators(labels):
    return np.array([[name in row for name in CLASSES] for row in labels])


@pytest.fixture(scope="module")
def result():
    return lnt.run(spec() | {"slices": {"big": "amount > 0"}})


def test_rules_help_and_the_score_is_that_of_the_saved_model(result, tmp_path):
    result.model.save(tmp_path / "model.zip")
    test, metrics = tickets(300, 1), result.metrics
    predicted = lnt.load(tmp_path / "model.zip").predict(test.drop("label"))
    by_class = f1_score(indicators(test["label"].to_list()), indicators(predicted), average=None)
    assert [each.f1 for each in metrics.classes] == pytest.approx(by_class)
    assert metrics.model_score == pytest.approx(by_class.mean())
    assert metrics.model_score > metrics.baseline_score
    assert {each.name: each.threshold for each in metrics.classes} == pytest.approx(result.model.thresholds)
    assert len(set(result.model.thresholds.values())) == 3
    assert metrics.slices[0].rows == (test["amount"] > 0).sum()


def test_a_rule_does_not_contradict_a_label_in_a_class_that_it_says_nothing_of():
    # Both rows lack the loan that their debt would suggest, and the rule is right about the card on the first only.
    odd = {"amount": [2.0, 2.1], "swipes": [2.0] * 2, "debt": [3.0] * 2, "label": [["card", "fraud"], ["fraud"]]}
    table = pl.concat([pl.DataFrame(odd), tickets(150, 0, labeled=150)])
    rules = [{"when": "amount > 1", "then": "card"}]
    reasons = {row.row: row.reason for row in lnt.run(spec(rules, dataset=table)).metrics.disagreements}
    assert (reasons[0], reasons[1]) == ("the model is wrong", "model and rules both contradict the label")


def test_thresholds_suit_new_texts_and_not_only_those_that_the_student_was_taught_on():
    random = np.random.default_rng(0)
    applies = random.random((700, 3)) < 0.1
    # A class has so many words of its own that a new text seldom repeats one.
    words = ["".join(letters) for letters in random.choice(list("abcdefghijklmnop"), (1_500, 6))]
    texts = [
        " ".join(words[at] for at in [*random.integers(300, 1_500, 8), *(100 * np.flatnonzero(row) + number % 100)])
        for number, row in enumerate(applies)
    ]
    labels = [np.compress(row, CLASSES).tolist() for row in applies[:60]] + [None] * 640
    table = pl.DataFrame({"text": texts, "label": labels}, schema_overrides={"label": pl.List(pl.String)})
    rules = [{"terms": words[100 * code : 100 * code + 100], "then": name} for code, name in enumerate(CLASSES)]
    model = lnt.run(spec(rules, dataset=table[:300], test=table[:60])).model
    suited = thresholds_for_metric("macro_f1", model.predict_proba(table[300:]).T)
    assert list(model.thresholds.values()) == pytest.approx(suited, rel=0.3)


def test_the_curves_of_classes_with_a_users_threshold_come_first(result):
    last = result.metrics.precision_recall[-1].name
    assert result.with_decision({"thresholds": {last: 0.3}}).metrics.precision_recall[0].name == last


def test_the_table_of_rules_counts_the_labels_that_each_rule_speaks_of(result):
    rules, labeled = {rule.name: rule for rule in result.metrics.rules}, tickets(400, 0, labeled=40).drop_nulls()
    is_fraud, is_large = labeled["label"].list.contains("fraud"), labeled["amount"] > 1
    assert (rules["large"].support, rules["large"].accuracy) == (is_large.sum(), is_fraud.filter(is_large).mean())
    assert rules["large"].lift == pytest.approx(is_fraud.filter(is_large).mean() / is_fraud.mean())
    # Rules on different classes overlap without conflict.
    assert (rules["large"].overlap > 0, rules["large"].conflict) == (True, 0)
    assert rules["backwards"].conflict == rules["backwards"].coverage
    assert {name for name, rule in rules.items() if rule.harmful} == {"backwards", "untrue"}
    assert (rules["kind of"].accuracy, rules["kind of"].agreement) == (1, 1)
    assert (rules["untrue"].accuracy, rules["untrue"].learned_weight) == (pytest.approx(1 - is_fraud.mean()), 0)


def test_a_hard_rule_holds_even_under_thresholds_that_would_break_it(result):
    changed, rows = result.with_decision({"thresholds": {"fraud": 0.001, "card": 0.99}}), tickets(300, 1)
    card, fraud, _ = changed.model.predict_proba(rows).T
    assert ((fraud >= 0.001) & (card < 0.99)).any()
    assert all("card" in row for row in changed.model.predict(rows) if "fraud" in row)
    assert np.array_equal(changed.predictions[0].model.predicted.T, indicators(changed.model.predict(rows)))


def test_a_prediction_has_labels_and_reasons_that_add_up_to_each_ones_log_odds(result):
    rows = [{"amount": 3, "swipes": 0, "debt": 2}, {"amount": -1, "swipes": -1, "debt": -1}, {"amount": None}]
    every, none, empty = result.model.predictions(rows, explain=True)
    assert [(each["labels"], each["label"]) for each in (every, none, empty)] == [
        (CLASSES, "card|fraud|loan"),
        ([], "[]"),
        (None, None),
    ]
    for name, column in (("fraud", "amount"), ("loan", "debt")):
        reasons, probability = every["by_class"][name], every["probabilities"][name]
        total = reasons["base_score"] + sum(each["contribution"] for each in reasons["contributions"])
        assert (1 / (1 + np.exp(-total)), reasons["contributions"][0]["name"]) == (pytest.approx(probability), column)


def test_a_rule_says_nothing_of_the_classes_that_it_does_not_name():
    rules = [RULES[1], {"when": "amount > 1", "then": "fraud"}]
    model = lnt.run(spec(rules, dataset=tickets(400, 0).drop("label"), test=None)).model
    rows = {"amount": [2, 2, 0, 0], "debt": [2, -1, 2, -1], "swipes": [0] * 4}
    assert model.predict(rows) == [["fraud", "loan"], ["fraud"], ["loan"], []]


def test_a_column_of_guessed_sets_is_one_rule():
    table = tickets(400, 0, labeled=40).with_columns(guess=tickets(400, 0)["label"])
    (rule,) = lnt.run(spec([{"guess": "guess"}], dataset=table)).metrics.rules
    assert (rule.accuracy, rule.coverage) == (1, (table["guess"].list.len() > 0).mean())
    assert rule.learned_weight > 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": "logic_layer", "rules": []}, "only an experiment of the kind 'distill' takes several labels"),
        ({"kind": "feature_selection", "rules": []}, "only an experiment of the kind 'distill' takes several labels"),
        ({"hyperparameters": {"teacher": "fixed"}}, "the fixed teacher takes one label a row"),
        ({"decision": {"costs": {"fraud": 5}}}, "costs are for one label a row"),
        ({"rules": [{"when": "label == 'card'", "then": "fraud"}]}, "it reads the label column"),
    ],
)
def test_what_needs_one_label_a_row_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        lnt.run(spec() | changes)
