import io
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest

import lnt
from lnt.data.pretrained.choosing import best_encoder
from lnt.experiment.runner import run_experiments
from lnt.export import onnx_inputs, to_onnx
from lnt.models.loading import read_model
from lnt.running import load_experiment
from tests.encoders import GERMAN, TRAINING, UNSEEN, TinyEncoder, sentences


def spec(teacher="auto", **data):
    data = {"dataset": TRAINING, "test": UNSEEN, "types": {"text": "text"}} | data
    return {"data": data, "seeds": [0], "hyperparameters": {"teacher": teacher, "epochs": 5}}


def has_encoder(result):
    return bool(result.model.to_archive().encoders)


def test_text_gets_an_encoder_by_default_which_knows_unseen_words(tiny_encoder):
    result = lnt.run(spec())
    assert result.model.predict(UNSEEN) == UNSEEN["label"].to_list()
    assert result.chosen[0]["encoder"] == tiny_encoder.name


@pytest.mark.parametrize("encoder", [None, "none"])
def test_the_encoder_can_be_turned_off_and_stays_off_in_a_rerun(tiny_encoder, encoder):
    result = lnt.run(spec(encoder=encoder))
    assert not has_encoder(result)
    assert result.spec.model_dump()["data"]["encoder"] is None


def test_the_fixed_teacher_gets_no_encoder_even_beside_the_automatic_one(tiny_encoder):
    (auto, tables), (fixed, _) = load_experiment(spec()), load_experiment(spec("fixed"))
    assert list(map(has_encoder, run_experiments([auto, fixed], tables))) == [True, False]


def test_the_first_encoder_that_knows_the_language_is_chosen(tiny_encoder, tmp_path, monkeypatch):
    german = TinyEncoder(tmp_path / "german", GERMAN)
    monkeypatch.setenv("LNT_ENCODERS", f"{tiny_encoder.name}, {german.name}")
    english, deutsch, chinese = TRAINING["text"], pl.Series(["Etwas Kuchen", None]), pl.Series(["这个产品很好"])
    assert best_encoder([english]) == best_encoder([chinese, english]) == tiny_encoder.name
    assert best_encoder([deutsch]) == best_encoder([english, deutsch, deutsch]) == german.name
    assert best_encoder([chinese]) is best_encoder([pl.Series(["1 2", None])]) is None


def test_a_language_that_only_shares_words_with_the_first_encoder_gets_its_own(tiny_encoder, tmp_path, monkeypatch):
    mixed = pl.Series(["something noodles " * 4 + "kuchen"] * 2 + ["pferd"])
    german = TinyEncoder(tmp_path / "german", [*GERMAN, "something", "noodles"])
    monkeypatch.setenv("LNT_ENCODERS", f"{tiny_encoder.name}, {german.name}")
    assert best_encoder([mixed]) == german.name
    monkeypatch.setenv("LNT_ENCODERS", f"{tiny_encoder.name}, {tmp_path / 'absent'}")
    assert best_encoder([mixed]) == tiny_encoder.name


def test_a_language_that_no_encoder_knows_trains_on_ngrams_and_says_so(tiny_encoder):
    table = sentences(GERMAN).with_columns(text=pl.col("text").str.reverse(), label=pl.int_range(12) % 2)
    result = lnt.run(spec(dataset=table, test=None))
    assert not has_encoder(result)
    assert any("knows their language" in warning for warning in result.metrics.warnings)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [("model.safetensors", "cut short", "header"), ("modules.json", '[{"type": "models.Dense"}]', "a Dense module")],
)
def test_a_broken_encoder_is_a_warning_unless_it_was_named(tiny_encoder, file, content, cause):
    Path(tiny_encoder.name, file).write_text(content)
    assert any(cause in warning for warning in lnt.run(spec()).metrics.warnings)
    with pytest.raises(lnt.LntError, match=f"cannot load the encoder .*{cause}"):
        lnt.run(spec(encoder=tiny_encoder.name))


def test_a_folder_that_the_operator_does_not_list_is_refused(tiny_encoder, monkeypatch):
    monkeypatch.setenv("LNT_ENCODERS", "another/model")
    with pytest.raises(lnt.InputError, match=r"not allowed here; LNT_ENCODERS lists \['another/model'\]"):
        lnt.run(spec(encoder=tiny_encoder.name))


@pytest.mark.parametrize("kind", ["distill", "feature_selection", "logic_layer"])
def test_a_model_file_carries_its_encoder(tiny_encoder, monkeypatch, kind):
    model = lnt.run(spec(encoder=tiny_encoder.name) | {"kind": kind, "hyperparameters": {"epochs": 2}}).model
    shutil.rmtree(tiny_encoder.name)
    monkeypatch.setenv("LNT_ENCODERS", "none")
    loaded = read_model(io.BytesIO(model.to_bytes()))
    assert np.array_equal(loaded.predict_proba(UNSEEN), model.predict_proba(UNSEEN))
    assert loaded.predict_proba(UNSEEN.head(0)).shape == (0, 2)
    assert loaded.to_bytes() == model.to_bytes()


def test_a_model_file_whose_encoder_is_missing_or_changed_is_refused(tiny_encoder):
    archive = lnt.run(spec()).model.to_archive()
    for encoders in ({}, {digest: packed[:-1] + b"?" for digest, packed in archive.encoders.items()}):
        with pytest.raises(lnt.InputError, match="its text encoder is missing or was changed"):
            read_model(io.BytesIO(replace(archive, encoders=encoders).to_bytes()))


def test_a_model_with_an_encoder_exports_to_onnx(tiny_encoder):
    model = lnt.run(spec()).model
    with pytest.warns(UserWarning, match="text features"):
        session = onnxruntime.InferenceSession(to_onnx(model))
    assert np.allclose(session.run(None, onnx_inputs(model, UNSEEN))[1], model.predict_proba(UNSEEN), atol=1e-5)


def test_the_estimator_has_an_encoder_unless_told_otherwise_and_can_be_pickled(tiny_encoder):
    rows, labels = TRAINING.drop("label"), TRAINING["label"].to_list()
    fitted = lnt.RuleClassifier(epochs=2, types={"text": "text"}).fit(rows, labels)
    assert fitted.model_.to_archive().encoders
    copied = pickle.loads(pickle.dumps(fitted))  # noqa: S301
    assert np.array_equal(copied.predict_proba(rows), fitted.predict_proba(rows))
    assert not fitted.set_params(encoder=None).fit(rows, labels).model_.to_archive().encoders
