import math

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from lnt.evaluation.predictions import Output, Predictions
from lnt.evaluation.rule_table import rule_table
from lnt.evaluation.summary_statistics import calibration, class_figures
from lnt.rules.columns.firings import ABSTAINS
from lnt.spec.metrics import Figures
from lnt.tasks.classification import Classification
from tests.support import applied


def predictions(labels, model, rules, classes=2):
    said = np.log(np.where(np.arange(classes)[:, None] == model, 0.75, 0.25 / (classes - 1)))
    even = np.full_like(said, -math.log(classes))
    outputs = {"model": Output.likeliest(said), "teacher": Output.likeliest(even), "rule": Output(np.array(rules))}
    rows = np.arange(len(labels))
    return Predictions(list("abc"[:classes]), rows, np.array(labels), rows, outputs)


def figures(seed):
    return Figures(**Classification(seed.classes, "accuracy").figures(seed))


def test_rule_figures_count_only_rows_where_the_rules_favour_a_class():
    found = figures(predictions(labels=[0, 0, 1, 1], model=[0, 1, 1, 1], rules=[1, 1, 1, ABSTAINS]))
    assert (found.model_accuracy, found.rule_coverage, found.rule_accuracy, found.agreement) == (
        3 / 4,
        3 / 4,
        1 / 3,
        2 / 3,
    )
    assert found.teacher_entropy == pytest.approx(math.log(2))
    assert found.model_entropy == pytest.approx(math.log(4) - 0.75 * math.log(3))


def test_a_figure_with_no_evidence_is_null():
    found = figures(predictions([0, 1], [0, 1], [ABSTAINS] * 2))
    assert (found.rule_coverage, found.rule_accuracy, found.agreement) == (0, None, None)


def test_class_figures_match_scikit_learn():
    labels, model = np.random.default_rng(0).integers(3, size=(2, 60))
    classes, confusion = class_figures([predictions(labels, model, model, 3)], "abc")
    ours = [[one[field] for one in classes] for field in ("precision", "recall", "f1", "support")]
    assert np.allclose(ours, precision_recall_fscore_support(labels, model))
    assert confusion == confusion_matrix(labels, model).tolist()


def test_the_table_of_rules_on_a_worked_example():
    rules = [
        {"when": "x <= 3", "then": "a"},
        {"when": "x == 3 or x == 4", "then": "b"},
        {"when": "x == 1 or x == 5", "then_not": "b"},
        {"when": "x == 5", "then": "c"},
        {"when": "x > 9", "then": "a"},
    ]
    table = rule_table(applied(rules, {"x": [1, 2, 3, 4, 5]}, "abc"), np.array([0, 0, 1, -1, -1]))
    assert [(r.coverage, r.overlap, r.conflict, r.accuracy, r.support) for r in table] == [
        (3 / 5, 2 / 5, 1 / 5, 2 / 3, 3),
        (2 / 5, 1 / 5, 1 / 5, 1, 1),
        (2 / 5, 2 / 5, 0, 1, 1),
        (1 / 5, 1 / 5, 0, None, 0),
        (0, None, None, None, 0),
    ]
    assert table[-1].flags == ["never_fires"]


def test_calibration_compares_confidence_with_accuracy():
    seen = predictions(labels=[0, 0, 1, 1], model=[0, 1, 0, 1], rules=[0] * 4)
    (only,) = calibration([seen, seen])
    assert (only.confidence, only.accuracy, only.rows) == (pytest.approx(0.75), 0.5, 8)
    assert figures(seen).calibration_error == pytest.approx(0.25)


def test_majority_vote_ignores_weights():
    rules = [
        {"when": "x > 0", "then": "a", "weight": 9},
        {"when": "x > 1", "then": "b"},
        {"when": "x > 2", "then": "b"},
    ]
    assert applied(rules, {"x": [0, 1, 2, 3]}).majority().tolist() == [ABSTAINS, 0, ABSTAINS, 1]
