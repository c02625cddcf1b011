import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.metrics import f1_score, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

from lnt import LabeledKFold, RuleClassifier, labeled_scorer

BRIEF = {"teacher": "fixed", "epochs": 8, "ramp_up_epochs": 0, "rule_strength": 5}
POINTS = np.random.default_rng(0).uniform(-1, 1, (150, 2))
TRUE = (POINTS[:, 0] > 0).astype(int)
LABELED = np.arange(150) % 3 == 0
MARKED = np.where(LABELED, TRUE, -1)


def with_gaps(no, yes, gap=None):
    return [(yes if label else no) if known else gap for label, known in zip(TRUE, LABELED, strict=True)]


def rule(side):
    return [{"when": "x0 > 0", "then": side, "else": 1 - side}]


def test_unlabeled_rows_always_train_and_each_labeled_row_judges_once():
    folds = list(LabeledKFold(shuffle=True, random_state=0).split(POINTS, MARKED))
    assert sorted(np.concatenate([test for _, test in folds])) == np.flatnonzero(LABELED).tolist()
    assert all(sorted([*train, *test]) == list(range(150)) for train, test in folds)
    assert np.ptp([TRUE[test].sum() for _, test in folds]) <= 1


@pytest.mark.parametrize("routing", [False, True])
def test_the_labeled_rows_of_a_group_share_a_fold(routing):
    groups = np.arange(150) // 10
    given = {"params": {"groups": groups}} if routing else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        found = cross_validate(LabelSpreading(), POINTS, MARKED, cv=LabeledKFold(3), return_indices=True, **given)
    for train, test in zip(*found["indices"].values(), strict=True):
        assert not set(groups[train[LABELED[train]]]) & set(groups[test])


def test_minus_one_is_split_as_a_class_where_it_is_declared():
    folds = LabeledKFold(2, classes=[-1, 0, 1]).split(POINTS, MARKED)
    assert sum(len(test) for _, test in folds) == 150


@pytest.mark.parametrize(
    "y",
    [
        MARKED,
        np.array(with_gaps(0, 1, np.nan)),
        with_gaps(0, 1),
        pd.Series(with_gaps(False, True), dtype="boolean"),
        pd.Series(with_gaps("no", "yes")),
        pl.Series(with_gaps("no", "yes")),
    ],
    ids=["-1", "NaN", "None", "pandas NA", "pandas text", "Polars text"],
)
def test_cross_val_score_gives_the_accuracy_on_labeled_rows_however_the_others_are_marked(y):
    model, folds = RuleClassifier(**BRIEF), LabeledKFold(2)
    found = cross_val_score(model, POINTS, y, cv=folds, scoring=labeled_scorer("accuracy"), error_score="raise")
    train, test = next(folds.split(POINTS, MARKED))
    assert found[0] == np.mean(model.fit(POINTS[train], MARKED[train]).predict(POINTS[test]) == TRUE[test]) > 0.7


def test_scorers_skip_unlabeled_rows_under_any_splitter():
    frame = pd.DataFrame(POINTS, columns=["x0", "x1"], index=np.arange(150)[::-1])
    scorers = {"f1": "f1_macro", "auc": "roc_auc", "recall": make_scorer(recall_score, pos_label=0)}
    scoring = {name: labeled_scorer(scorer) for name, scorer in scorers.items()}
    halves = [(np.arange(75), np.arange(75, 150))]
    found = cross_validate(RuleClassifier(**BRIEF), frame, MARKED, cv=halves, scoring=scoring, return_estimator=True)
    (model,), rows, labels = found["estimator"], frame[75::3], TRUE[75::3]
    assert found["test_f1"] == f1_score(labels, model.predict(rows), average="macro")
    assert found["test_auc"] == roc_auc_score(labels, model.predict_proba(rows)[:, 1])
    assert found["test_recall"] == recall_score(labels, model.predict(rows), pos_label=0)


@pytest.mark.parametrize("scoring", [None, labeled_scorer("balanced_accuracy")], ids=["default", "scorer"])
def test_a_search_over_a_pipeline_with_missing_labels_prefers_the_true_rule(scoring):
    pipeline = make_pipeline(StandardScaler(), RuleClassifier(**BRIEF))
    grid = {"ruleclassifier__rules": [rule(0), rule(1)]}
    search = GridSearchCV(pipeline, grid, cv=LabeledKFold(2), scoring=scoring, error_score="raise")
    assert search.fit(POINTS, with_gaps(0, 1)).best_params_ == {"ruleclassifier__rules": rule(1)}
    assert search.score(POINTS, MARKED) > 0.85
