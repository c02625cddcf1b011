import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_wine

import lnt
from lnt.experiment.runner import run_experiments
from lnt.running import load_experiment
from tests.support import LOAN_RULES, loans


def spec(rules="multi_good", seeds=(0, 1), data=None, **hyperparameters):
    settings = {"teacher": "fixed", "epochs": 15, **hyperparameters}
    return {"rules": rules, "seeds": list(seeds), "data": data or {}, "hyperparameters": settings}


def together(*specs):
    return run_experiments([load_experiment(one)[0] for one in specs], {})


def test_the_five_rule_sets_match_the_original_program():
    original = {"single_good": 97.4, "single_bad": 95.1, "multi_good": 97.1, "multi_mixed": 95.1, "multi_bad": 94.3}
    results = together(*(spec(name, range(10), epochs=None) for name in original))
    assert [100 * result.metrics.model_accuracy for result in results] == pytest.approx([*original.values()], abs=1.5)


def test_a_model_does_not_depend_on_what_else_is_in_its_stack():
    _, crowded = together(spec("multi_bad", [4, 7], rule_strength=3), spec(seeds=[4, 7]))
    alone = lnt.run(spec(seeds=[7]))
    points = dict(zip(["x1", "x2"], np.random.default_rng(0).uniform(-2, 2, (2, 50)), strict=True))
    assert np.allclose(crowded.models[7].predict_proba(points), alone.model.predict_proba(points), atol=1e-3)


@pytest.mark.parametrize("silent", [spec([]), spec(rule_strength=0)])
def test_without_a_say_for_rules_the_model_is_its_baseline(silent):
    result = lnt.run(silent)
    assert all(epoch["model_accuracy"] == epoch["baseline_accuracy"] for epoch in result.history)
    assert (result.metrics.verdict.gain, result.metrics.verdict.outcome) == (0, "inconclusive")


def test_a_diverging_experiment_fails_alone():
    sound, diverged = together(spec(), spec(learning_rate=1e30))
    assert sound.metrics.model_accuracy > 0.9
    assert isinstance(diverged, lnt.DivergedError)
    assert "lower learning_rate" in str(diverged)


def test_rules_teach_a_region_that_has_no_labels():
    training = loans(600, labeled=60).with_columns(pl.when(pl.col("debt") < 0.65 * pl.col("income")).then("label"))
    training = training.with_columns(pl.col("label").replace("default", None))
    data = {"dataset": training, "validation": loans(20, seed=2), "test": loans(400, seed=1)}
    metrics = lnt.run(spec(LOAN_RULES, data=data, epochs=60)).metrics
    assert metrics.verdict.outcome == "helped"
    assert metrics.model_accuracy > metrics.baseline_accuracy + 0.2


def test_test_rows_shape_neither_the_model_nor_the_table_of_rules():
    training, test = loans(200, labeled=40), loans(100, seed=1)
    warped = test.with_columns(pl.col("income") * 50, pl.col("label").reverse(), home=pl.lit("boat"))
    one, other = (lnt.run(spec(LOAN_RULES, data={"dataset": training, "test": rows})) for rows in (test, warped))
    assert one.model.file_contents().to_bytes() == other.model.file_contents().to_bytes()
    assert (one.metrics.rules, one.metrics.validation) == (other.metrics.rules, other.metrics.validation)
    assert one.metrics.model_accuracy != other.metrics.model_accuracy


def test_without_test_rows_random_labels_score_at_chance():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(200, 40))).with_columns(label=random.integers(2, size=200))
    metrics = lnt.run(spec([], data={"dataset": frame})).metrics
    assert metrics.evaluated_on == "out_of_fold"
    assert np.sum(metrics.confusion) == 2 * 200
    assert metrics.model_accuracy == pytest.approx(0.5, abs=0.1)


def test_three_classes_and_a_saved_model_that_repeats_its_accuracy(tmp_path):
    wine = load_wine()
    frame = pl.DataFrame(wine.data, schema=wine.feature_names).with_columns(label=wine.target)
    rules = [{"when": "proline > 900", "then": 0}, {"coefficients": {"hue": -9}, "bias": 7, "positive_class": 2}]
    result = lnt.run(spec(rules, data={"dataset": frame[::2], "test": frame[1::2]}))
    result.model.save(tmp_path / "model.zip")
    predicted = np.array(lnt.load(tmp_path / "model.zip").predict(frame[1::2]), int)
    assert (predicted == wine.target[1::2]).mean() == result.metrics.seeds[0].model_accuracy > 0.85


def test_text_dates_and_missing_cells_need_no_help():
    random = np.random.default_rng(0)
    spam = random.random(240) < 0.5
    frame = pl.DataFrame({
        "text": [f"{'win cash now' if bad else 'see you soon'} friend number {i}" for i, bad in enumerate(spam)],
        "sent": [f"2024-01-{day:02}" if day > 3 else None for day in random.integers(1, 29, 240)],
        "label": np.where(spam, "spam", "ham"),
    })  # fmt: skip
    assert lnt.run(spec([], [0], {"dataset": frame[:160], "test": frame[160:]})).metrics.model_accuracy > 0.95


def test_a_device_that_is_absent_is_named():
    with pytest.raises(lnt.InputError, match="use 'cpu' or 'auto'"):
        lnt.run(spec(device="cuda:99"))
