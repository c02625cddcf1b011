import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import lnt
from lnt import InputError, limits
from lnt.evaluation.rule_check import RuleChecker
from lnt.experiment.runner import run_experiments
from lnt.rules.columns.explaining import fired_rules
from lnt.running import load_experiment
from tests.support import applied

THIRDS = [1 / 3] * 3


def distributions(rule, columns, classes="abc"):
    return softmax(applied([rule], columns, classes).evidence(2.0), axis=0).T


def named(rule, columns, classes="abc"):
    firings = applied([rule], columns, classes)
    fired = fired_rules(firings, classes, ["a"] * firings.truth.shape[1])
    return ["".join(rules[0]["classes"]) if rules else None for rules in fired]


def test_a_guess_names_its_class_and_other_cells_abstain():
    rule, columns = {"guess": "g", "confidence": 0.8}, {"g": ["a", "B.", "c", None, "no idea"]}
    assert named(rule, columns) == ["a", "b", "c", None, None]
    assert np.allclose(distributions(rule, columns)[2:], [[0.1, 0.1, 0.8], THIRDS, THIRDS])


def test_numbers_name_any_of_the_most_classes():
    classes = [str(number) for number in range(limits.CLASSES)]
    assert named({"guess": "g"}, {"g": [*map(float, classes), None], "x": [0.5] * (len(classes) + 1)}, classes) == [
        *classes,
        None,
    ]


def test_a_column_of_confidences_weighs_each_guess():
    rule, columns = {"guess": "g", "confidence": "p"}, {"g": ["a", "c", "c", "c", None], "p": [0.6, 0.9, 0.1, None, 1]}
    assert np.allclose(distributions(rule, columns), [[0.6, 0.2, 0.2], [0.05, 0.05, 0.9], THIRDS, THIRDS, THIRDS])


def test_classes_without_a_column_share_the_rest():
    rule, columns = {"probabilities": {"b": "p"}}, {"p": [0.4, 0.2, None, -0.5]}
    assert np.allclose(distributions(rule, columns), [[0.3, 0.4, 0.3], [0.4, 0.2, 0.4], THIRDS, THIRDS])
    assert named(rule, columns) == ["b", "ac", None, None]
    assert applied([rule], columns, "abc").vote_share(0, 1) == pytest.approx([0.1, 0, 0, 0])


def test_probabilities_of_every_class_are_scaled_to_sum_to_one():
    rule, columns = {"probabilities": {"b": "q", "a": "p"}}, {"p": [0.1, 0.0, 0.5], "q": [0.3, 0.0, None]}
    assert np.allclose(distributions(rule, columns, "ab"), [[0.25, 0.75], [0.5, 0.5], [0.5, 0.5]])


def table(rows=300, seed=0):
    """Three classes by the value of x, with another model's guess that is wrong on every tenth row."""
    x = np.random.default_rng(seed).uniform(0, 3, rows)
    names, wrong = np.array(["low", "mid", "high"]), np.arange(rows) % 10 == 0
    guess = names[(x.astype(int) + wrong) % 3]
    return pl.DataFrame({"x": x, "guess": guess, "sure": np.where(wrong, 0.4, 0.95), "label": names[x.astype(int)]})


def check(rule, frame):
    spec, tables = load_experiment({"data": {"dataset": frame}, "rules": [rule]})
    return RuleChecker(spec.data, tables).report(spec.rules)


def test_the_table_of_rules_has_one_line_for_a_column_and_warns_of_other_values():
    misspelled = pl.when(pl.int_range(300) < 30).then(pl.lit("hihg")).otherwise("guess")
    report = check({"name": "llm", "guess": "guess"}, table().with_columns(guess=misspelled))
    assert [(rule.coverage, rule.accuracy, rule.conflict) for rule in report.rules] == [(0.9, 0.9, 0)]
    assert report.warnings == [
        "Rule 'llm': it abstains where column 'guess' names no class: 'hihg'. Is 'hihg' meant to be 'high'?"
    ]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"guess": "gues"}, "no column 'gues'; did you mean 'guess'"),
        ({"guess": "label"}, "it reads the label column"),
        ({"guess": "code"}, r"no value of column 'code' names a class \('.', '.', '.'\); spell them"),
        ({"guess": "x"}, "no value of column 'x' names a class; for a probability"),
        ({"guess": "guess", "confidence": 0.2}, "under the 0.333"),
        ({"guess": "guess", "confidence": "code"}, "expected a number"),
        ({"probabilities": {"low": "x"}}, "a probability lies between 0 and 1"),
        ({"probabilities": {"lov": "sure"}}, "no class 'lov'"),
        ({"probabilities": {"low": "sure", "LOW": "sure"}}, "are the same class"),
    ],
)
def test_a_rule_that_cannot_read_its_column_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        check(rule, table().with_columns(code=pl.col("guess").str.head(1)))


def test_the_number_of_conclusions_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "RULE_CONCLUSIONS", 2)
    with pytest.raises(InputError, match="the rules have 3 conclusions"):
        check({"guess": "guess"}, table())


def spec(rules, teacher, **data):
    data = {"dataset": table(), "labeled": 6, "test": table(seed=1).select("x", "label")} | data
    settings = {"teacher": teacher} | ({"epochs": 40} if teacher == "fixed" else {})
    return {"data": data, "rules": rules, "seeds": [0], "hyperparameters": settings}


@pytest.mark.parametrize("teacher", ["auto", "fixed"])
def test_a_model_learns_from_guesses_and_predicts_without_them(teacher):
    """No training row is labeled as high, so only the guesses can teach that class."""
    few = table().with_columns(label=pl.when(pl.int_range(300) < 20, pl.col("label") != "high").then("label"))
    data = {"dataset": few, "labeled": None, "classes": ["low", "mid", "high"]}
    # The fixed teacher keeps the epoch that does best on validation rows.
    data |= {"validation": table(30, seed=2).select("x", "label")} if teacher == "fixed" else {}
    result = lnt.run(spec([{"guess": "guess", "confidence": "sure"}], teacher, **data))
    assert list(result.model.columns) == ["x"]
    assert result.metrics.model_accuracy > 0.8 > result.metrics.baseline_accuracy


def test_a_column_of_guesses_is_a_feature_on_request_or_where_no_rule_reads_it():
    data = {"test": table(seed=1), "ignore": ["sure"]}
    (plain, tables), (guided, _) = (
        load_experiment(spec(rules, "fixed", **data)) for rules in ([], [{"guess": "guess"}])
    )
    assert [list(one.model.columns) for one in run_experiments([plain, guided], tables)] == [["x", "guess"], ["x"]]
    included = lnt.run(
        spec([{"guess": "guess"}], "fixed", include=["guess"], **data) | {"diagnostics": ["sensitivity"]}
    )
    assert list(included.model.columns) == ["x", "guess"]
