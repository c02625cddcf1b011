import hashlib
import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import lnt
from lnt.models.loading import read_model
from tests.support import LOAN_RULES, QUICK, loans

ROWS = loans(50, seed=1)


@pytest.fixture(scope="module")
def model():
    hyperparameters = {"teacher": "fixed", "epochs": 3, "hidden_dim": 4}
    return lnt.run({"data": {"dataset": loans(80)}, "seeds": [0], "hyperparameters": hyperparameters}).model


def unpacked(model):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        assert archive.namelist() == ["model.json", "weights.safetensors", "provenance.json"]
        return json.loads(archive.read("model.json")), safetensors.numpy.load(archive.read("weights.safetensors"))


def packed(manifest, arrays, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        archive.writestr("model.json", json.dumps(manifest))
        archive.writestr("weights.safetensors", safetensors.numpy.save(arrays))
    return file


def test_a_saved_model_predicts_alike_from_every_kind_of_rows(model, tmp_path):
    model.save(tmp_path / "model.zip")
    loaded, columns = lnt.load(tmp_path / "model.zip"), ROWS.to_dict(as_series=False)
    for rows in (ROWS.select(reversed(ROWS.columns)), pd.DataFrame(columns), columns, ROWS.to_dicts()):
        np.testing.assert_array_equal(loaded.predict_proba(rows), model.predict_proba(ROWS))
    assert loaded.predict_proba(ROWS.clear()).shape == (0, 2)


def test_the_file_alone_is_enough_to_predict_with_numpy(model):
    manifest, arrays = unpacked(model)
    income, debt, home = manifest["featurizer"]["encoders"]
    scores = [(ROWS[each["column"]].to_numpy() - each["mean"]) / each["deviation"] for each in (income, debt)]
    values = np.array([*scores, *(ROWS["home"] == level for level in home["levels"])]).T
    for depth in (0, 1):
        values = np.tanh(values @ arrays[f"{depth}.weight"].T + arrays[f"{depth}.bias"])
    odds = np.exp(values @ arrays["2.weight"].T + arrays["2.bias"])
    assert model.predict_proba(ROWS) == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=1e-6)


def test_a_long_frame_keeps_its_order(model, monkeypatch):
    monkeypatch.setattr("lnt.models.classifier._ROWS_AT_ONCE", 200)
    order = np.random.default_rng(0).integers(len(ROWS), size=450)
    np.testing.assert_allclose(model.predict_proba(ROWS[order]), model.predict_proba(ROWS)[order], atol=1e-6)


@settings(max_examples=50)
@given(data=st.data())
def test_a_cut_or_changed_file_is_refused_or_still_holds_the_same_model(model, data):
    content = bytearray(model.to_bytes())
    place = data.draw(st.integers(-200, 60) | st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    with pytest.raises(lnt.InputError, match="damaged"):
        read_model(io.BytesIO(content[:place]))
    with suppress(lnt.InputError):
        assert read_model(io.BytesIO(content)).to_bytes() == model.to_bytes()


def encoder(manifest, position):
    return manifest["featurizer"]["encoders"][position]


FAULTS = {
    "upgrade lnt": lambda manifest, _: manifest.update(format=99),
    "kind 'os:system'": lambda manifest, _: manifest.update(kind="os:system"),
    "featurizer: Field required": lambda manifest, _: manifest.pop("featurizer"),
    "a class appears twice": lambda manifest, _: manifest.update(classes=["a", "a"]),
    r"'2.weight' is float32 \(2, 4\) where float32 \(3, 4\)": lambda manifest, _: manifest["classes"].append("third"),
    "'0.weight' is float32": lambda manifest, _: encoder(manifest, 2)["levels"].pop(),
    "a category appears twice": lambda manifest, _: encoder(manifest, 2).update(levels=["a", "b", "a"]),
    "'home' to be a category": lambda manifest, _: manifest["featurizer"]["types"].update(home="date"),
    "mean: Input should be a finite": lambda manifest, _: encoder(manifest, 0).update(mean=np.nan),
    "1 weights for 0 terms": lambda manifest, _: encoder(manifest, 0).update(
        encoding="tf_idf", analyzer="words", terms=[], idf=[1]
    ),
    "'1.bias' is float64": lambda _, arrays: arrays.update({"1.bias": np.zeros(4)}),
    "is missing or has no place": lambda _, arrays: arrays.pop("1.bias"),
    "'0.bias' is missing": lambda _, arrays: arrays.clear(),
    "not a finite number": lambda _, arrays: arrays.update({"1.bias": np.full(4, np.nan, np.float32)}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_file_that_contradicts_itself_is_refused_with_the_cause(model, message):
    parts = unpacked(model)
    read_model(packed(*parts))
    FAULTS[message](*parts)
    with pytest.raises(lnt.InputError, match=message):
        read_model(packed(*parts))


def test_a_file_that_could_unpack_to_too_much_is_refused_unread(model):
    content = bytearray(model.to_bytes())
    size = content.index(b"PK\x01\x02") + 24
    content[size : size + 4] = (3 << 30).to_bytes(4, "little")
    with pytest.raises(lnt.InputError, match="unpacks to 3,072 MiB"):
        read_model(io.BytesIO(content))
    with pytest.raises(lnt.InputError, match="compressed in an unusual way"):
        read_model(packed(*unpacked(model), zipfile.ZIP_BZIP2))


def test_another_zip_is_named_as_no_model(tmp_path):
    np.savez(tmp_path / "arrays.npz", x=[1])
    with pytest.raises(lnt.InputError, match=r"arrays.npz.* not an lnt model file.* no model.json"):
        lnt.load(tmp_path / "arrays.npz")


def test_a_model_file_says_where_it_came_from_and_holds_no_row_or_folder(tmp_path):
    table = loans(80, 40).with_columns(customer=pl.format("person-{}", pl.int_range(80)))
    table.write_csv(path := tmp_path / "loans.csv")
    result = lnt.run(QUICK | {"name": "first", "data": {"dataset": path, "test": ROWS}, "rules": LOAN_RULES})
    result.model.save(tmp_path / "model.zip")
    origin = lnt.load(tmp_path / "model.zip").provenance
    assert (origin.name, origin.experiment, origin.scores.model_score) == ("first", None, result.metrics.model_score)
    assert [(each.file_name, each.sha256, each.rows) for each in origin.tables.values()] == [
        ("loans.csv", hashlib.sha256(path.read_bytes()).hexdigest(), 80),
        (None, None, 50),
    ]
    assert [rule["when"] for rule in origin.rules] == [rule["when"] for rule in LOAN_RULES]
    for private in ("person-", str(tmp_path), *(f"{income:.0f}" + ".0" for income in table["income"])):
        assert private not in origin.model_dump_json()
    changed = result.with_decision({"positive_class": "default", "threshold": 0.01})
    assert changed.model.provenance.scores.model_score == changed.metrics.model_score != origin.scores.model_score
