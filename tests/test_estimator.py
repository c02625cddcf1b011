from itertools import cycle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import lnt
from lnt.estimator import RuleClassifier
from tests.support import LOAN_RULES, loans

BRIEF = {"teacher": "fixed", "epochs": 8}
POINTS = np.random.default_rng(0).uniform(-1, 1, (300, 2))
RIGHT = (POINTS[:, 0] > 0).astype(int)


def first(labels, count, mark=-1):
    return np.where(np.arange(len(labels)) < count, labels, mark)


@parametrize_with_checks([RuleClassifier(**BRIEF)])
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_checks_column_names_as_scikit_learn_does():
    check_dataframe_column_names_consistency("RuleClassifier", RuleClassifier(**BRIEF))


def test_on_a_frame_it_trains_the_model_that_an_experiment_does_whatever_marks_an_unlabeled_row():
    table = loans(200, labeled=30)
    result = lnt.run({"data": {"dataset": table}, "rules": LOAN_RULES, "hyperparameters": BRIEF, "seeds": [4]})
    rows = pd.DataFrame(table.drop("label").to_dict(as_series=False))
    y = np.array([label or mark for label, mark in zip(table["label"], cycle([-1, "-1", None, np.nan]))], object)
    fitted = RuleClassifier(LOAN_RULES, **BRIEF, random_state=4).fit(rows, y)
    assert fitted.classes_.tolist() == ["default", "repaid"]
    np.testing.assert_array_equal(fitted.predict_proba(rows), result.model.predict_proba(table))
    assert fitted.metrics_.verdict == result.metrics.verdict


def test_rules_over_an_array_teach_a_class_that_has_no_label():
    y = np.where((RIGHT == 1) & (np.arange(300) < 20), 1, -1)
    rules = [{"when": "x0 < 0", "then": 0, "else": 1}]
    chosen = {"teacher": "fixed", "epochs": 8, "ramp_up_epochs": 0, "max_distill_weight": 1, "rule_strength": 5}
    fitted = RuleClassifier(rules, classes=[0, 1], **chosen).fit(POINTS, y)
    assert fitted.classes_.tolist() == [0, 1]
    assert fitted.score(POINTS, RIGHT) > 0.8


def test_minus_one_is_a_class_beside_one_alone_or_where_it_is_declared():
    with pytest.warns(UserWarning, match="taken for a class"):
        assert RuleClassifier(**BRIEF).fit(POINTS, 2 * RIGHT - 1).classes_.tolist() == [-1, 1]
    three = np.digitize(POINTS[:, 0], [-0.3, 0.3]) - 1
    assert RuleClassifier(**BRIEF).fit(POINTS, three).classes_.tolist() == [0, 1]
    declared = RuleClassifier(**BRIEF, classes=[-1, 0, 1]).fit(POINTS, three)
    assert declared.score(POINTS, three) == (declared.predict(POINTS) == three).mean()


def test_the_score_leaves_out_unlabeled_rows():
    fitted = RuleClassifier(**BRIEF).fit(POINTS, first(RIGHT, 20))
    assert fitted.score(POINTS, first(RIGHT, 100)) == (fitted.predict(POINTS) == RIGHT)[:100].mean()


def test_a_grid_search_over_a_pipeline_prefers_the_true_rule():
    pipeline = make_pipeline(StandardScaler(), RuleClassifier(**BRIEF, ramp_up_epochs=0, rule_strength=5))
    wrong, true = ([{"when": "x0 > 0", "then": side, "else": 1 - side}] for side in (0, 1))
    search = GridSearchCV(pipeline, {"ruleclassifier__rules": [wrong, true]}, cv=2, error_score="raise")
    assert search.fit(POINTS, first(RIGHT, 30)).best_params_ == {"ruleclassifier__rules": true}


def test_classes_that_differ_only_in_letter_case_are_not_merged_in_silence():
    with pytest.raises(lnt.InputError, match="plainer names"):
        RuleClassifier(**BRIEF).fit(POINTS, np.array(["a", "A", "b"] * 100))


def with_gaps(no, yes, *gaps):
    return [(no, yes)[right] if row < 40 else gaps[row % len(gaps)] for row, right in enumerate(RIGHT)]


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (with_gaps("no", "yes", np.nan), ["no", "yes"]),
        (tuple(with_gaps("no", "yes", None, pd.NA, pd.NaT, -1)), ["no", "yes"]),
        (with_gaps(False, True, np.nan, -1), [False, True]),
        (with_gaps(0, 1, np.nan), [0, 1]),
        (with_gaps(0, "many", None), [0, "many"]),
        (np.array(with_gaps(False, True, pd.NA), object), [False, True]),
        (np.ma.masked_equal(with_gaps(0, 1, 9), 9), [0, 1]),
        (pd.Series(with_gaps(False, True, None), dtype="boolean"), [False, True]),
        (pd.array(with_gaps(False, True, None), dtype="boolean"), [False, True]),
        (pd.Series(with_gaps(3, 7, None), dtype="Int64"), [3, 7]),
        (pd.Series(with_gaps("no", "yes", None), dtype="string"), ["no", "yes"]),
        (pd.Series(with_gaps(3, 7, None), dtype="category"), [3, 7]),
        (pl.Series(with_gaps(False, True, None)), [False, True]),
        (pl.Series(with_gaps(3, 7, None)), [3, 7]),
    ],
)
def test_a_missing_label_is_never_a_class_and_predictions_are_the_users_own_values(y, classes):
    rules = [{"when": "x0 > 0", "then": classes[1], "else": classes[0]}]
    fitted = RuleClassifier(rules, **BRIEF).fit(POINTS, y)
    assert list(map(repr, fitted.classes_.tolist())) == list(map(repr, classes))
    predicted = fitted.predict(POINTS).tolist()
    assert set(map(repr, predicted)) == set(map(repr, classes))
    assert fitted.score(POINTS, y) == np.mean([predicted[row] == classes[RIGHT[row]] for row in range(40)])


def test_nan_is_no_class_once_numpy_has_made_it_text_or_where_classes_lists_it():
    y = with_gaps("no", "yes", np.nan)
    with pytest.warns(UserWarning, match="'nan' in y marks an unlabeled row"):
        assert RuleClassifier(**BRIEF).fit(POINTS, np.array(y)).classes_.tolist() == ["no", "yes"]
    assert RuleClassifier(**BRIEF, classes=pd.Series(y).unique()).fit(POINTS, y).classes_.tolist() == ["no", "yes"]


def test_the_score_and_the_predictions_follow_the_metric_and_the_decision():
    decision = {"positive_class": 1, "threshold": 0.9}
    fitted = RuleClassifier(teacher="fixed", epochs=5, metric="log_loss", decision=decision).fit(
        POINTS, first(RIGHT, 40)
    )
    probabilities = fitted.predict_proba(POINTS)
    assert fitted.score(POINTS, RIGHT) == pytest.approx(-log_loss(RIGHT, probabilities), abs=1e-6)
    assert (fitted.predict(POINTS) == (probabilities[:, 1] >= 0.9)).all()
    assert (fitted.metrics_.metric, fitted.metrics_.decision.threshold) == ("log_loss", 0.9)


def test_a_column_of_guesses_is_not_a_feature():
    rows = loans(200, labeled=30).with_columns(answer=loans(200)["label"])
    estimator = lnt.RuleClassifier([{"guess": "answer"}], epochs=2).fit(rows.drop("label"), rows["label"])
    assert list(estimator.model_.columns) == ["income", "debt", "home"]
