"""A model of several labels a row as ONNX, as CSV, with a new decision, and behind scikit-learn's interface."""

import csv
import io
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier

import lnt
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.label_matrix import read_label_matrix
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.thresholds import ThresholdRule
from lnt.experiment.deciding import curves, decide
from lnt.experiment.scoring import HeldOut
from lnt.export import onnx_inputs, to_onnx
from lnt.models.multi_label import MultiLabelModel
from lnt.models.network import Linear
from lnt.nn import DistillationLoss, rule_evidence
from lnt.spec.decision import Decision

CLASSES = ["card", "fraud", "loan", "app", "other", "free"]
HARD = ("fraud -> card", "not (loan and app)", "1 <= count(card, fraud, loan, app, other) <= 3")
ROWS = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 6)), schema=["labels", *"abcde"])
POINTS = np.random.default_rng(1).uniform(-1, 1, (120, 3))
APPLIES = (POINTS > [0, 0.4, -0.2]).astype(int)
NAMES = ["right", "high", "near"]


def obeys(card, fraud, loan, app, other, free):
    return fraud <= card and not (loan and app) and 1 <= card + fraud + loan + app + other <= 3


def model_with(formulas=HARD, scale=2.0):
    """Each class follows a column of its own, so the thresholds alone often break a rule."""
    featurizer = Featurizer.fit(ROWS, dict.fromkeys(ROWS.columns, "number"), FeatureOptions())
    layer = Linear(scale * np.eye(6, featurizer.width, dtype=np.float32), np.zeros(6, np.float32))
    rule = ThresholdRule(classes=CLASSES, default_thresholds=[0.6, 0.3, 0.5, 0.4, 0.5, 0.7], hard_formulas=formulas)
    return MultiLabelModel(CLASSES, featurizer, [layer]).with_decision_rule(rule)


def as_matrix(labels):
    return np.array([[name in row for name in CLASSES] for row in labels])


@pytest.mark.parametrize(("formulas", "scale"), [((), 2.0), (HARD, 2.0), (HARD, 7.0), (HARD[:1], 0.0)])
def test_onnx_gives_the_models_labels(formulas, scale):
    model = model_with(formulas, scale).with_decision({"thresholds": {"app": 0.2, "fraud": 0.5}})
    onnx.checker.check_model(exported := to_onnx(model), full_check=True)
    session = onnxruntime.InferenceSession(exported)
    labels, probabilities = session.run(["labels", "probabilities"], onnx_inputs(model, ROWS))
    np.testing.assert_allclose(probabilities, model.predict_proba(ROWS), rtol=1e-4)
    np.testing.assert_array_equal(labels, as_matrix(model.predict(ROWS)))
    assert labels.dtype == bool
    assert (labels != (probabilities >= list(model.thresholds.values()))).any(axis=1).sum() >= 100 * bool(formulas)


def test_onnx_repairs_a_row_as_trying_every_set_of_labels_does():
    model = model_with()
    labels, found = onnxruntime.InferenceSession(to_onnx(model)).run(None, onnx_inputs(model, ROWS))
    allowed, limits = np.array([each for each in product([0, 1], repeat=6) if obeys(*each)]), model.thresholds.values()
    margins = np.log(found / (1 - found)) - [np.log(limit / (1 - limit)) for limit in limits]
    np.testing.assert_array_equal(labels, allowed[(margins @ allowed.T).argmax(axis=1)])


@pytest.mark.parametrize(("goal", "least"), [("min_recall", 0.9), ("min_precision", 0.8)])
def test_a_fitted_threshold_meets_its_goal_although_hard_rules_overrule_it(goal, least):
    model, truth = model_with(), np.random.default_rng(2).random((400, 6)) < model_with().predict_proba(ROWS)
    decision = {"positive_class": "fraud", goal: least}
    given = as_matrix(model.with_decision(decision, ROWS, truth).predict(ROWS))[:, 1]
    right = (given & truth[:, 1]).sum()
    assert least <= right / (truth[:, 1] if goal == "min_recall" else given).sum() < least + 0.02

    applies, rows = model.predict_proba(ROWS).T, np.arange(400)
    output = model.decision_rule.output(np.log([1 - applies, applies]))
    seeds = {0: Predictions(CLASSES, rows, truth.T.astype(int), rows, {"model": output, "baseline": output})}
    about = {"evaluated_on": "test", "repeated": None, "classes": CLASSES, "multi_label": True, "hard_formulas": HARD}
    held_out = HeldOut(evaluated=seeds, validation=seeds, **about)
    decided, fitted = decide(held_out, Decision(**decision))
    np.testing.assert_array_equal(decided.evaluated[0].model.predicted[1], given)
    assert decided.evaluated[0].outputs["baseline"].predicted[1].sum() == given.sum()
    point = curves(held_out, fitted)[0].points[20]
    at_point = model.with_decision({"thresholds": {"fraud": point.threshold}}).predict(ROWS)
    assert as_matrix(at_point)[:, 1].sum() == point.flagged


def test_a_csv_has_the_same_headings_for_any_rows_and_its_labels_read_back(tmp_path):
    model = model_with(()).with_decision({"thresholds": {"fraud": 0.1}})
    headings = ["label", *(f"probabilities.{name}" for name in CLASSES)]
    rows = pl.concat([pl.DataFrame(dict.fromkeys(ROWS.columns, (-2.0, None, 2.0))), ROWS[:40]])
    rows.write_csv(tmp_path / "rows.csv")
    for explain in (False, True):
        lnt.predict_file(model, tmp_path / "rows.csv", tmp_path / "out.csv", explain=explain)
        lines = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
        assert list(lines[0]) == headings + ["contributions", "words"] * explain
    assert [line["label"] for line in lines[:3]] == ["[]", "", "|".join(CLASSES)]
    assert lines[0]["contributions"].startswith("nearest is fraud: a (-")
    assert [part.split(" (")[0] for part in lines[2]["contributions"].split(" | ")[:2]] == ["card: labels", "fraud: a"]
    read = read_label_matrix([line["label"] for line in lines]).of_classes(CLASSES)
    assert read.labeled.tolist() == [True, False] + [True] * 41
    np.testing.assert_array_equal(read.values[3:], as_matrix(model.predict(ROWS[:40])))


@pytest.mark.parametrize(
    "y",
    [
        np.array([[1, 1], [0, 0], [-1, -1], [0, 1]]),
        np.array([[1, 1], [0, 0], [np.nan, np.nan], [0, 1]]),
        [[1, 1], [0, 0], None, [0, 1]],
        pd.DataFrame({"b": [True, False, None, True], "a": [1, 0, np.nan, 0]}),
        pl.DataFrame({"a": [1, 0, None, 0], "b": [1, 0, None, 1]}),
        [["b", "a"], [], None, {"b"}],
        pl.Series([["a", "b"], [], None, ["b"]]),
        pd.Series([["a", "b"], [], np.nan, ["b"]]),
        np.array(["a|b", "[]", "-1", "b"]),
        ["['a', 'b']", "[]", np.nan, "b"],
    ],
)
def test_every_form_of_y_gives_the_same_matrix(y):
    assert read_label_matrix(y, ["a", "b"]).of_classes(["a", "b"]).values.tolist() == [[1, 1], [0, 0], [-1, -1], [0, 1]]


@pytest.mark.parametrize(
    ("y", "given", "message"),
    [
        (["a|b", "a", "b"], {}, r"y has 'a\|b', which looks like several labels.*multi_label=True"),
        ([["a", "b"], ["a"], []], {}, "set multi_label=True"),
        (np.array([[1, 0], [1, -1], [0, 1]]), {}, "row 1 .* for only some classes"),
        (np.array([[1, 0], [1, 2], [0, 1]]), {}, "hold '2'; write 1 or 0"),
        (np.eye(3), {"classes": ["a", "b"]}, "3 columns for 2 classes"),
        (np.eye(3), {"classes": ["a", "b", "c|d"]}, "plainer name"),
        (np.eye(3), {"rules": [{"when": "x0 > 0", "then": "a"}]}, "name its columns in `classes`"),
        (-np.ones((3, 2)), {}, "no labeled row"),
    ],
)
def test_the_estimator_says_what_is_wrong_with_y(y, given, message):
    with pytest.raises(lnt.InputError, match=message):
        lnt.RuleClassifier(**given).fit(POINTS[:3], y)


@pytest.fixture(scope="module")
def fitted():
    y = pd.DataFrame(np.where(np.arange(120)[:, None] < 40, APPLIES, -1), columns=NAMES)
    return lnt.RuleClassifier([{"when": "x1 > 0.5", "then": "high"}], epochs=30).fit(POINTS, y)


def test_the_estimator_predicts_and_scores_as_scikit_learn_expects(fitted):
    predicted, probabilities = fitted.predict(POINTS), fitted.predict_proba(POINTS)
    assert fitted.classes_.tolist() == NAMES
    assert (expected := f1_score(APPLIES, predicted, average="macro")) > 0.8
    lists = [[name for name, applies in zip(NAMES, row, strict=True) if applies] for row in APPLIES]
    more_rows = np.vstack([POINTS, POINTS[:1]])
    for rows, y in ((POINTS, APPLIES), (POINTS, sparse.csr_array(APPLIES)), (more_rows, [*lists, None])):
        assert lnt.labeled_scorer("f1_macro")(fitted, rows, y) == pytest.approx(expected)
        assert lnt.labeled_scorer("roc_auc")(fitted, rows, y) == pytest.approx(roc_auc_score(APPLIES, probabilities))
        assert fitted.score(rows, y) == pytest.approx((predicted == APPLIES).all(axis=1).mean())
    by_metric = clone(fitted).set_params(metric="log_loss")
    vars(by_metric).update({name: value for name, value in vars(fitted).items() if name.endswith("_")})
    losses = [log_loss(*pair) for pair in zip(APPLIES.T, probabilities.T, strict=True)]
    assert by_metric.score(POINTS, APPLIES) == pytest.approx(-np.mean(losses), rel=1e-4)


def test_the_scorer_takes_another_estimator_and_only_two_classes():
    y = pd.DataFrame(APPLIES[:, :2], columns=NAMES[:2])
    other = OneVsRestClassifier(LogisticRegression()).fit(POINTS[:, ::2], y)
    expected = roc_auc_score(y, other.predict_proba(POINTS[:, ::2]))
    assert lnt.labeled_scorer("roc_auc")(other, POINTS[:, ::2], y) == pytest.approx(expected)


def test_cross_validation_takes_labels_as_text_with_unlabeled_rows():
    y = ["|".join(np.compress(row, NAMES)) or "[]" for row in APPLIES[:60]] + [None] * 60
    folds = lnt.LabeledKFold(2, multi_label=True)
    tests = [test for _, test in folds.split(POINTS, y)]
    assert sorted(np.concatenate(tests)) == list(range(60))
    assert abs(APPLIES[tests[0], 1].sum() - APPLIES[tests[1], 1].sum()) <= 1
    classifier = lnt.RuleClassifier(multi_label=True, epochs=30)
    first = [next(folds.split(POINTS, y))]
    assert cross_val_score(classifier, POINTS, y, cv=first, scoring=lnt.labeled_scorer("f1_macro"))[0] > 0.7


@pytest.mark.parametrize("kind", ["feature_selection", "logic_layer", "solver_layer"])
def test_the_other_kinds_refuse_several_labels_and_rules_between_classes(kind):
    theory = {"theory": {"inputs": {"a": "0..1"}, "outputs": {"b": "0..1"}}} if kind == "solver_layer" else {}
    spec = {"kind": kind, "data": {"dataset": ROWS.with_columns(label=pl.Series(["a", "b"] * 200))}, **theory}
    with pytest.raises(lnt.InputError, match="only an experiment of the kind 'distill' takes several labels"):
        lnt.run(spec | {"data": spec["data"] | {"multi_label": True}})
    with pytest.raises(lnt.InputError, match="'hard' is for a formula between classes"):
        lnt.run(spec | {"rules": [{"formula": "a -> b", "hard": True}]})


def test_the_pieces_for_a_users_network_refuse_them_too():
    with pytest.raises(lnt.InputError, match="rule 'rule_1' is a formula between classes"):
        rule_evidence([{"formula": "card -> fraud"}], ROWS, CLASSES)
    with pytest.raises(lnt.InputError, match=r"for several labels a row, use lnt\.run"):
        DistillationLoss()(torch.zeros(4, 3), torch.ones(4, 3), torch.zeros(4, 3), 0.5)
