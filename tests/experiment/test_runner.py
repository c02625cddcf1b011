import io

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, f1_score

import lnt
from lnt.evaluation.metrics import gain
from lnt.experiment.predictions_file import from_parquet, read_scores, to_parquet
from tests.support import LOAN_RULES, loans
from tests.theories import small_sums, small_sums_spec

TRAIN, TEST = loans(120, labeled=40), loans(50, seed=1)
KINDS = {
    "fixed": {"rules": LOAN_RULES, "hyperparameters": {"teacher": "fixed", "epochs": 2}},
    "auto": {"rules": LOAN_RULES, "hyperparameters": {"epochs": 2}},
    "selection": {"kind": "feature_selection", "hyperparameters": {"epochs": 4}},
    "logic": {"kind": "logic_layer", "rules": LOAN_RULES[:1], "hyperparameters": {"epochs": 2}},
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_stored_probabilities_are_those_of_the_models_and_give_the_verdict(kind):
    result = lnt.run(KINDS[kind] | {"data": {"dataset": TRAIN, "test": TEST}, "seeds": [3, 1]})
    stored = from_parquet(to_parquet(result.held_out)).evaluated
    assert list(stored) == [3, 1]
    for figures, (seed, predictions) in zip(result.metrics.seeds, stored.items(), strict=True):
        assert np.allclose(np.exp(predictions.model.log_probs).T, result.models[seed].predict_proba(TEST), atol=1e-5)
        assert figures.model_score == pytest.approx(
            f1_score(TEST["label"], result.models[seed].predict(TEST), average="macro")
        )
        baseline = np.array(predictions.classes)[predictions.outputs["baseline"].predicted]
        assert figures.baseline_accuracy == accuracy_score(TEST["label"], baseline)
    assert vars(gain("macro_f1", stored.values())) == result.metrics.verdict.model_dump(include={"gain", "low", "high"})


@pytest.mark.parametrize("kind", KINDS)
def test_without_a_test_table_each_labeled_row_is_predicted_once(kind):
    result = lnt.run(KINDS[kind] | {"data": {"dataset": TRAIN}, "seeds": [0]})
    (predictions,) = result.predictions.values()
    assert sorted(predictions.rows) == list(range(40))
    assert np.array(predictions.classes)[predictions.labels].tolist() == TRAIN["label"][predictions.rows].to_list()


def test_a_solver_layer_stores_its_answers_and_no_probabilities():
    test = small_sums(30, seed=1)
    result = lnt.run(small_sums_spec({"dataset": small_sums(64), "test": test}, epochs=1, restarts=0))
    (stored,) = from_parquet(to_parquet(result.held_out)).evaluated.values()
    assert np.array(stored.classes)[stored.model.predicted].tolist() == result.model.predict(test)
    assert stored.model.log_probs is None


def test_a_file_of_right_and_wrong_rows_from_the_first_release_gives_scores():
    frame = pl.DataFrame({"seed": [4, 4, 2], "group": [9, 8, 9], "right": [True, False, False]})
    frame.write_parquet(file := io.BytesIO())
    scores = read_scores(file.getvalue(), "accuracy")
    assert {seed: [one.by_group().values.tolist(), one.by_group().groups.tolist()] for seed, one in scores.items()} == {
        4: [[0, 1], [8, 9]],
        2: [[0], [9]],
    }


def test_a_ranking_metric_on_test_rows_of_one_class_has_no_score_and_says_why():
    data = {"dataset": TRAIN, "test": TEST.filter(label="repaid")}
    metrics = lnt.run(KINDS["fixed"] | {"data": data, "metric": "roc_auc", "seeds": [0]}).metrics
    assert (metrics.model_score, metrics.scores["roc_auc"].gain, metrics.verdict.outcome) == (
        None,
        None,
        "inconclusive",
    )
    assert "ROC AUC needs evaluation rows of more than one class" in metrics.verdict.summary
