import io
import json
import shutil

import numpy as np
import pytest
import torch

import lnt
from examples.solver_layer import puzzles
from lnt.methods.solver_layer import method
from lnt.methods.solver_layer.learners import SolverLearner
from lnt.models.loading import read_model
from lnt.running import load_experiment
from tests.support import ROOT
from tests.theories import SMALL_SUMS, small_sums, small_sums_spec, vectors

TEST = small_sums(100, seed=1)


def run(dataset=None, test=TEST, **changes):
    data = {"dataset": dataset or small_sums(256), "test": test}
    return lnt.run(small_sums_spec(data, **changes))


@pytest.fixture(scope="module")
def result():
    return lnt.run(
        small_sums_spec({"dataset": small_sums(256), "validation": small_sums(50, seed=2), "test": TEST})
        | {"seeds": [0, 1]}
    )


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for spec in (ROOT / "examples/solver_layer").glob("*.json"):
        shutil.copy(spec, folder)
    puzzles.write(folder / "data")
    return folder


def test_symbols_are_learned_from_sums_alone(result):
    metrics = result.metrics
    assert (metrics.model_accuracy, metrics.symbol_accuracy, metrics.validation.model_accuracy) == (1, 1, 1)
    assert metrics.verdict.gain == pytest.approx(1 - metrics.baseline_accuracy)
    assert np.diagonal(metrics.confusion).tolist() == (2 * np.bincount(TEST["total"])).tolist()
    assert (metrics.evaluated_on, metrics.teacher_accuracy, metrics.warnings) == ("test", None, [])
    assert result.chosen[1] == {"seed": 1, "gradient": "exact", "epochs": 8, "batch_size": 32, "restarts": 0}
    assert [point["epoch"] for point in result.history] == list(range(1, 9))
    assert result.history[-1]["model_accuracy"] == result.history[-1]["training_accuracy"] == 1


def test_a_saved_model_answers_the_same_and_shows_what_it_read(result, tmp_path):
    result.model.save(tmp_path / "model.zip")
    predictions = lnt.load(tmp_path / "model.zip").predictions(TEST)
    assert predictions == result.model.predictions(TEST)
    for prediction, a, b in zip(predictions, TEST["a_symbols"], TEST["b_symbols"], strict=True):
        assert (prediction["symbols"], prediction["outputs"]) == ({"a": a, "b": b}, {"total": a + b})
        assert (
            prediction["label"] == max(prediction["probabilities"], key=prediction["probabilities"].get) == str(a + b)
        )
        assert sum(prediction["probabilities"].values()) == pytest.approx(1, abs=1e-5)


def test_a_model_file_whose_weights_do_not_fit_is_refused(result):
    archive = result.model.to_archive()
    del archive.arrays["readers.0.mean"]
    with pytest.raises(lnt.InputError, match=r"damaged: .*readers\.0\.mean"):
        read_model(io.BytesIO(archive.to_bytes()))


def test_a_seed_gives_the_same_model_whatever_the_symbols_and_the_test_rows_say(result):
    misleading = small_sums(256) | {"a_symbols": np.zeros(256, int)}
    assert (
        run(misleading, small_sums(7, seed=5), baseline=False).model.file_contents().to_bytes()
        == result.model.file_contents().to_bytes()
    )


def test_test_rows_that_were_trained_on_are_noticed():
    training, fresh = small_sums(40), small_sums(30, seed=1)
    test = {name: np.concatenate([array[:10], fresh[name]]) for name, array in training.items()}
    metrics, clean = (run(training, rows, epochs=1, restarts=0).metrics for rows in (test, fresh))
    assert metrics.warnings[0].startswith("10 of 40 test rows are copies")
    assert metrics.without_repeats.model_accuracy == clean.model_accuracy


def test_copies_of_a_training_row_neither_judge_nor_validate_it():
    random = np.random.default_rng(0)
    noise = {"a": random.normal(size=(40, 6)), "b": random.normal(size=(40, 6)), "total": small_sums(40)["total"]}
    oversampled = {name: np.concatenate([array] * 4) for name, array in noise.items()}
    spec = small_sums_spec({"dataset": oversampled, "validation": noise}, epochs=25, restarts=0, baseline=False)
    result = lnt.run(spec)
    assert result.metrics.validation.model_accuracy == result.metrics.model_accuracy < 0.5
    assert result.history[-1]["training_accuracy"] > 0.8
    assert result.metrics.warnings[0].startswith("40 validation rows are copies")


def test_sums_of_unseen_pairs_are_right_where_the_dense_head_fails():
    random = np.random.default_rng(0)
    digits = random.integers(4, size=256)
    metrics = run({"a": vectors(digits, random), "b": vectors(digits, random), "total": 2 * digits}).metrics
    assert (metrics.model_accuracy, metrics.verdict.outcome) == (1, "helped")
    assert metrics.baseline_accuracy < 0.6


@pytest.mark.parametrize("gradient", ["unsat_core", "maxsat"])
def test_the_solvers_own_gradients_learn_too(gradient):
    assert run(gradient=gradient, baseline=False, epochs=12).metrics.symbol_accuracy > 0.95


@pytest.mark.parametrize(("restarts", "accurate"), [(2, True), (0, False)])
def test_a_collapsed_run_starts_again_or_is_reported(monkeypatch, restarts, accurate):
    made = []

    class BlindAtFirst(SolverLearner):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            if not made:
                torch.nn.init.zeros_(self.perception.readers[0].layers[0].weight).requires_grad_(False)
            made.append(self)

    monkeypatch.setattr(method, "SolverLearner", BlindAtFirst)
    result = run(restarts=restarts, baseline=False)
    assert (result.metrics.model_accuracy == 1) == accurate
    assert result.chosen[0]["restarts"] == accurate
    assert any("of its training rows right" in warning for warning in result.metrics.warnings) != accurate


def test_without_test_rows_five_seeds_judge_every_row_once():
    result = lnt.run(small_sums_spec({"dataset": small_sums(256)}, baseline=False) | {"seeds": [0, 1, 2, 3, 4]})
    metrics = result.metrics
    assert (metrics.evaluated_on, metrics.symbol_accuracy, metrics.verdict) == ("out_of_fold", 1, None)
    assert sorted(row for seed in result.predictions.values() for row in seed.rows) == list(range(256))


def test_without_test_rows_the_model_is_still_trained_on_every_row():
    rows = small_sums(64)
    alone, tested = (
        lnt.run(small_sums_spec({"dataset": rows, **more}, epochs=2, restarts=0)).model.to_archive().arrays
        for more in ({}, {"test": small_sums(8, seed=1)})
    )
    np.testing.assert_equal(alone, tested)


def test_labels_that_no_inputs_give_are_counted_and_unsolved_rows_are_wrong():
    theory = SMALL_SUMS | {"constraints": ["total == a + b", "total != 0"]}
    rows = small_sums(256)
    result = lnt.run(small_sums_spec({"dataset": rows, "test": TEST}, baseline=False) | {"theory": theory})
    assert result.metrics.warnings[0].startswith(f"{np.sum(rows['total'] == 0)} training rows have labels that no")
    assert result.metrics.model_accuracy == np.mean(TEST["total"] != 0)
    assert result.metrics.classes[-1].name == "no solution"


@pytest.mark.parametrize("shape", [(), (5, 40), (9, 9, 3), (3, 9, 9)], ids=str)
def test_numbers_and_images_of_any_layout_are_read(shape):
    random = np.random.default_rng(0)
    lit = random.random((40, 2)) < 0.5
    lamps = (lit.T + random.normal(0, 0.03, (*shape[::-1], 2, 40))).T
    theory = {"inputs": {"lamps": "bool[2]"}, "outputs": {"any": "bool", "n": "0..2"}}
    theory["constraints"] = ["any <-> lamps[0] or lamps[1]", "n == count(lamps)"]
    data = {"dataset": {"lamps": lamps, "any": lit.any(axis=1), "n": lit.sum(axis=1)}}
    model = lnt.run(small_sums_spec(data, baseline=False, epochs=40) | {"theory": theory}).model
    assert [answer["symbols"]["lamps"] for answer in model.predictions({"lamps": lamps})] == lit.tolist()
    assert json.loads(model.predict({"lamps": lamps})[0]) == {"any": lit[0].any(), "n": lit[0].sum()}


def test_the_addition_example_learns_real_digits(examples):
    spec = json.loads((examples / "addition.json").read_text())
    spec["data"] = {role: examples / path for role, path in spec["data"].items()}
    assert lnt.run(spec | {"hyperparameters": {"epochs": 4, "baseline": False}}).metrics.symbol_accuracy > 0.9


@pytest.mark.parametrize("name", puzzles.EXAMPLES)
def test_each_examples_theory_gives_its_labels(examples, name):
    spec, _ = load_experiment(examples / f"{name}.json")
    solver = lnt.Solver(lnt.Theory(**spec.theory.model_dump()))
    with np.load(examples / spec.data.test) as rows:
        for row in range(3):
            solution = solver.solve({input: rows[f"{input}_symbols"][row] for input in spec.theory.inputs})
            assert solution.outputs == {output: rows[output][row].tolist() for output in spec.theory.outputs}


def test_a_run_that_only_guesses_a_parity_is_restarted_and_named():
    random = np.random.default_rng(0)
    noise = {"a": random.normal(size=(400, 6, 2)).astype(np.float32), "y": random.integers(2, size=400)}
    theory = {"inputs": {"a": "0..1[6]"}, "outputs": {"y": "0..1"}, "constraints": ["y == sum(a) % 2"]}
    settings = {"epochs": 1, "restarts": 1, "baseline": False}
    spec = {"kind": "solver_layer", "theory": theory, "data": {"dataset": noise}, "hyperparameters": settings}
    result = lnt.run(spec | {"seeds": [0]})
    assert result.chosen[0]["restarts"] == 1
    assert "of its training rows right" in result.metrics.warnings[0]


def test_a_lone_input_beside_a_wide_array_gets_a_batch_to_normalise_over():
    digits = np.random.default_rng(0).integers(2, size=(40, 81))
    pictures = np.eye(2, dtype=np.float32)[digits]
    arrays = {"a": pictures[:, 1:], "k": pictures[:, 0].repeat(2, axis=1), "y": digits[:, 0]}
    theory = {"inputs": {"a": "0..1[80]", "k": "0..1"}, "outputs": {"y": "0..1"}, "constraints": ["y == k"]}
    settings = {"epochs": 1, "restarts": 0, "baseline": False}
    spec = {"kind": "solver_layer", "theory": theory, "data": {"dataset": arrays}, "hyperparameters": settings}
    assert lnt.run(spec | {"seeds": [0]}).chosen[0]["batch_size"] == 16


def test_the_samples_for_a_picture_are_validation_rows_with_what_was_read(result):
    validation, readings = small_sums(50, seed=2), result.exhibits.readings
    assert [reading.label for reading in readings] == list(map(str, validation["total"][:9]))
    assert [reading.symbols["a"][0].read for reading in readings] == list(map(str, validation["a_symbols"][:9]))
    pixels = np.frombuffer(readings[0].symbols["a"][0].pixels, np.uint8)
    assert pixels.argmax() == validation["a"][0].argmax()
