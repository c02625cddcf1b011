from dataclasses import replace

import numpy as np
import onnxruntime
import polars as pl
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

import lnt
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.predictions import Output, Predictions
from lnt.experiment.deciding import curves, decide, rescored
from lnt.experiment.predictions_file import from_parquet, to_parquet
from lnt.experiment.scoring import HeldOut
from lnt.export import onnx_inputs, to_onnx
from lnt.spec.decision import Decision


def risks(rows, seed, labeled=None):
    """A class that has a tenth of the rows, and is nowhere the likelier one."""
    random = np.random.default_rng(seed)
    x, other = random.random((2, rows))
    label = np.where(random.random(rows) < np.where(x > 0.8, 0.45, 0.01), "bad", "good")
    frame = pl.DataFrame({"x": x, "other": other, "label": label})
    return frame.with_columns(pl.when(pl.int_range(rows) < (labeled or rows)).then("label"))


TEST, VALIDATION = risks(300, seed=1), risks(300, seed=2)
SPEC = {
    "data": {"dataset": risks(600, seed=0, labeled=200), "validation": VALIDATION, "test": TEST},
    "rules": [{"when": "x > 0.8", "then": "bad"}],
    "slices": {"high": "other > 0.5"},
    "seeds": [0],
    "hyperparameters": {"teacher": "fixed", "epochs": 10, "rule_strength": 0.1},
}
BAD = {"positive_class": "bad"}


@pytest.fixture(scope="module")
def result():
    return lnt.run(SPEC)


def flags(model, rows):
    return np.array(model.predict(rows)) == "bad"


def test_the_default_decision_finds_a_class_that_accuracy_gives_up():
    spec = SPEC | {"kind": "feature_selection", "rules": [], "hyperparameters": {"hidden_dim": 0}}
    found, by_accuracy = lnt.run(spec), lnt.run(spec | {"metric": "accuracy"})
    assert recall_score(TEST["label"] == "bad", flags(found.model, TEST)) > 0.5
    assert found.metrics.model_score > by_accuracy.metrics.scores["macro_f1"].model + 0.05


@pytest.mark.parametrize(
    "decision", [BAD | {"threshold": 0.2}, {"costs": {"BAD": 4}}, {"costs": {"bad": {"good": 8}, "good": {"bad": 2}}}]
)
def test_a_threshold_and_the_costs_that_equal_it_decide_alike_everywhere(result, decision, tmp_path):
    decided = result.with_decision(decision)
    decided.model.save(tmp_path / "model.zip")
    model = lnt.load(tmp_path / "model.zip")
    expected = np.where(model.predict_proba(TEST)[:, 0] >= 0.2, "bad", "good").tolist()
    assert model.predict(TEST) == expected != result.model.predict(TEST)
    assert onnxruntime.InferenceSession(to_onnx(model)).run(["label"], onnx_inputs(model, TEST))[0].tolist() == expected
    assert decided.metrics.model_score == pytest.approx(f1_score(TEST["label"], expected, average="macro"))
    assert model.with_decision(None).predict(TEST) == result.model.predict(TEST)


def test_a_decision_in_the_request_equals_one_made_later_from_the_stored_file(result):
    decision = BAD | {"min_recall": 0.7}
    requested, stored = lnt.run(SPEC | {"decision": decision}), from_parquet(to_parquet(result.held_out))
    assert rescored(result.metrics, stored, Decision(**decision)) == requested.metrics != result.metrics
    assert rescored(requested.metrics, stored, None) == result.metrics


@pytest.mark.parametrize(
    ("goal", "least", "score"), [("recall", 0.9, recall_score), ("precision", 0.3, precision_score)]
)
def test_a_least_precision_or_recall_is_met_on_validation_rows_and_ignores_test_rows(result, goal, least, score):
    decision = BAD | {f"min_{goal}": least}
    decided = result.with_decision(decision)
    assert least <= score(VALIDATION["label"] == "bad", flags(decided.model, VALIDATION)) < least + 0.1
    on_file = result.model.with_decision(decision, VALIDATION, VALIDATION["label"])
    assert on_file.decision_rule.decision.threshold == pytest.approx(decided.metrics.decision.threshold, abs=1e-5)
    flipped = {seed: replace(one, labels=1 - one.labels) for seed, one in result.held_out.evaluated.items()}
    assert decide(replace(result.held_out, evaluated=flipped), Decision(**decision))[1] == decided.metrics.decision


def test_a_model_that_never_predicts_a_class_says_so(result):
    never = result.with_decision(BAD | {"threshold": 1})
    assert never.metrics.never_predicted == ["bad"]
    assert never.metrics.verdict.summary.endswith("The model never predicts the class 'bad'.")
    assert "never_predicted=['bad']" in repr(never)


def test_each_class_has_its_own_calibration(result):
    bad, probabilities = result.metrics.classes[0], result.model.predict_proba(TEST)[:, 0]
    assert (bad.share, bad.mean_probability) == pytest.approx(((TEST["label"] == "bad").mean(), probabilities.mean()))
    assert bad.calibration_error >= abs(bad.share - bad.mean_probability) - 1e-9


def five_rows(evaluated_on):
    """From the highest risk to the lowest, the labels are good, bad, bad, good and good."""
    risk, rows = np.float32([0.9, 0.7, 0.5, 0.3, 0.1]), np.arange(5)
    outputs = dict.fromkeys(["model", "baseline"], Output.likeliest(np.log([risk, 1 - risk])))
    seeds = {0: Predictions(["bad", "good"], rows, np.array([1, 0, 0, 1, 1]), rows, outputs)}
    return HeldOut(evaluated=seeds, evaluated_on=evaluated_on, validation=seeds, repeated=None, classes=["bad", "good"])


def test_the_curve_says_what_each_threshold_flags_and_misses():
    (curve,) = curves(five_rows("test"))
    found = [(round(point.threshold, 6), point.flagged, point.missed, point.precision) for point in curve.points]
    assert (curve.name, found) == ("bad", [(0.6, 2, 1, 1 / 2), (0.4, 3, 0, 2 / 3)])


def test_a_precision_that_cannot_be_met_gives_the_best_one_and_a_warning():
    decided, fitted = decide(five_rows("test"), Decision(**BAD, min_precision=0.9))
    assert fitted.threshold == pytest.approx(0.4)
    assert decided.warnings[0].endswith("The decision uses the best one, which gives 66.7%.")


def test_an_out_of_fold_row_is_judged_by_a_threshold_that_was_fitted_without_it():
    held_out = five_rows("out_of_fold")
    seeds = {0: replace(held_out.evaluated[0], labels=np.array([0, 1, 1, 1, 0]))}
    decided, fitted = decide(replace(held_out, evaluated=seeds, validation={}), Decision(**BAD, min_recall=1))
    assert fitted.threshold == pytest.approx(0.05)
    assert decided.evaluated[0].model.predicted.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("evaluated_on", ["test", "out_of_fold"])
def test_the_baseline_flags_as_many_rows_as_a_model_with_a_fitted_threshold(evaluated_on):
    random, rows = np.random.default_rng(0), np.arange(200)
    risk = random.random(200, np.float32)
    labels = np.where(random.random(200) < risk**4, 0, 1)
    # The baseline ranks the rows as the model does, but for one positive row, which would drag its own threshold down.
    other = np.where(rows == np.flatnonzero(labels == 0)[0], np.float32(1e-4), risk / 2)
    outputs = {name: Output.likeliest(np.log([p, 1 - p])) for name, p in (("model", risk), ("baseline", other))}
    seeds = {0: Predictions(["bad", "good"], rows, labels, rows, outputs)}
    held_out = replace(five_rows(evaluated_on), evaluated=seeds, validation=seeds)
    decided = decide(held_out, Decision(**BAD, min_recall=1))[0].evaluated[0].outputs
    by_model, by_baseline = (decided[name].predicted == 0 for name in ("model", "baseline"))
    assert 0 < by_model.sum() == by_baseline.sum() < 200
    assert (by_model != by_baseline).sum() == 2


def test_a_threshold_from_few_positive_rows_gets_a_warning():
    (warning,) = decide(five_rows("test"), Decision(**BAD, min_recall=1))[0].warnings
    assert warning.startswith("The threshold was fitted on only 2 of the rows of the class 'bad'")


def test_precision_is_that_of_the_true_class_shares():
    # Two bad rows are a tenth of twenty, so each of the three good rows stands for six.
    held_out = from_parquet(to_parquet(replace(five_rows("test"), class_shares=[0.1, 0.9])))
    (curve,) = curves(held_out)
    assert [point.precision for point in curve.points] == pytest.approx([1 / 7, 2 / 8])
    assert (curve.reweighted, curve.positives, curve.points[1].flagged) == (True, 0.5, 2)
    assert decide(held_out, Decision(**BAD, min_precision=0.5))[0].warnings[0].endswith("which gives 25.0%.")


def test_a_least_precision_holds_on_new_rows_although_the_rare_class_was_labeled_on_purpose(result):
    def table(rows, seed):
        random = np.random.default_rng(seed)
        is_bad = random.random(rows) < 0.1
        return pl.DataFrame({"x": random.normal(2 * is_bad), "label": np.where(is_bad, "bad", "good")})

    picked = table(2_000, 0).with_columns(pl.when(pl.int_range(pl.len()).over("label") < 150).then("label"))
    data, new = {"dataset": picked, "class_prior": {"bad": 0.1, "good": 0.9}}, table(5_000, 1)
    found = lnt.run({"data": data, "seeds": [0], "rules": [], "decision": BAD | {"min_precision": 0.6}})
    assert precision_score(new["label"] == "bad", flags(found.model, new)) == pytest.approx(0.6, abs=0.12)
    assert "Class 'bad' is 50% of the evaluation rows, against 10%" in found.metrics.warnings[-1]
    assert not result.metrics.precision_recall[0].reweighted


def test_a_class_may_be_given_as_a_numpy_scalar():
    assert Decision(positive_class=np.int64(1), threshold=0.5).positive_class == "1"
    assert Decision(costs={np.True_: 3}).costs == {"true": 3}


def test_a_row_under_the_threshold_gets_the_likeliest_other_class():
    rule, _ = DecisionRule().with_decision(Decision(positive_class="b", threshold=0.7), "abc")
    assert rule.choose(np.array([[0.1, 0.8, 0.1], [0.1, 0.6, 0.3]]).T).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metric": "f1"}, "metric: Input should be 'macro_f1'"),
        ({"decision": {"costs": {"bda": 5}}}, "costs: no class 'bda'; did you mean 'bad'"),
        ({"decision": {"costs": {"bad": {"fine": 5}}}}, "costs: no class 'fine'"),
        ({"decision": {"costs": {"bad": -1}}}, "greater than or equal to 0"),
        ({"decision": {"costs": {"bad": 0, "good": 0}}}, "no mistake costs more"),
        ({"decision": {"threshold": 0.5}}, "threshold needs positive_class"),
        ({"decision": BAD | {"threshold": 0.5, "min_recall": 0.5}}, "exactly one of"),
    ],
)
def test_a_metric_or_a_decision_that_does_not_fit_is_refused(changes, message):
    with pytest.raises(lnt.InputError, match=message):
        lnt.run(SPEC | changes)
