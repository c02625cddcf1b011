import json
from datetime import UTC, datetime, timedelta

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest

from lnt.data.features.encoders import Steps
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.rows import read_rows
from lnt.export import onnx_inputs, to_onnx
from lnt.models.conditions import Conditions, usable_conditions
from lnt.models.network import NetworkModel, from_torch
from lnt.training.stack import initial_layers
from tests.support import loans

TYPES = {"home": "category", "insured": "category", "label": "category", "opened": "date", "note": "text"}
CONDITIONS = ["debt / income > 0.5 and home == 'rent'", "not 40000 <= income", "debt / (constant - 2) > 1", "other > 1"]


def table(rows, seed):
    """Loans with gaps, a constant, dates, a category of many levels, and a column that is named like an output."""
    random = np.random.default_rng(seed)
    frame = loans(rows, seed=seed).rename({"label": "outcome"})
    frame = frame.with_columns(
        constant=1.0,
        insured=pl.Series(random.choice(["true", "FALSE", "True"] if seed else ["True", "False"], rows)),
        opened=pl.Series([datetime(1965, 1, 1) + timedelta(days=days) for days in random.uniform(0, 22_000, rows)]),
        label=pl.Series([f"zone-{number}" for number in random.integers(100 + 20 * seed, size=rows)]),
    )
    gaps = [pl.when(pl.Series(random.random(rows) > 0.1)).then(name) for name in ("debt", "home", "opened")]
    return frame.with_columns(gaps)


def model_of(frame, hidden=(8, 8)):
    """Random weights on every feature that these columns can give, so that a slip in any of them shows."""
    types = {name: TYPES.get(name, "number") for name in frame.columns if name != "outcome"}
    featurizer = Featurizer.fit(read_rows(frame, types), types, FeatureOptions(folded=True))
    featurizer.encoders.append(Steps(column="debt", thresholds=[10_000, 30_000]))
    conditions = Conditions(usable_conditions(CONDITIONS, types), types)
    assert len(conditions) == 3
    layers = initial_layers([featurizer.width + len(conditions), *hidden, 2], seed=0)
    return NetworkModel(["default", "repaid"], featurizer, from_torch(layers), conditions=conditions)


def assert_alike(exported, feed, model, rows):
    onnx.checker.check_model(exported, full_check=True)
    labels, probabilities = onnxruntime.InferenceSession(exported).run(["label", "probabilities"], feed)
    np.testing.assert_allclose(probabilities, model.predict_proba(rows), atol=1e-5)
    assert labels.tolist() == model.predict(rows)


@pytest.mark.parametrize("hidden", [(), (8, 8)])
def test_onnxruntime_gives_the_models_answers_from_raw_columns(hidden):
    model = model_of(table(400, seed=0), hidden)
    rows = table(200, seed=1).with_columns(pl.col("income") * pl.Series([1.0, 1e9] * 100), constant=2.0)
    opened = [day and day.replace(tzinfo=UTC).timestamp() * 1e6 for day in rows["opened"]]
    feed = {name: rows[name].to_numpy() for name in ("income", "debt", "constant", "insured")} | {
        "home": rows["home"].fill_null("").to_numpy(),
        "label_": rows["label"].to_numpy(),
        "opened": np.array(opened, np.float64),
    }
    exported = to_onnx(model)
    assert_alike(exported, feed, model, rows)
    assert_alike(exported, onnx_inputs(model, rows.to_dicts()), model, rows)
    assert json.loads(onnx.load_from_string(exported).metadata_props[0].value) == ["default", "repaid"]


def test_text_features_stay_outside_the_graph_and_the_export_says_so():
    def with_notes(frame):
        return frame.with_columns(note=pl.format("the client was {} in {}", "outcome", "label"))

    model, rows = model_of(with_notes(table(100, seed=0))), with_notes(table(30, seed=1))
    with pytest.warns(UserWarning, match="cannot express the text features of 'note'"):
        exported = to_onnx(model)
    assert "'note'" in onnx.load_from_string(exported).doc_string
    assert_alike(exported, onnx_inputs(model, rows), model, rows)
