"""A distilled model loads and predicts without the libraries that trained it, which take seconds to import."""

import json
import subprocess
import sys

import pytest

import lnt
from tests.support import loans
from tests.test_multi_label_shipping import ROWS, model_with

PROGRAM = """
import json, sys, lnt
model, rows = lnt.load(sys.argv[1]), json.load(sys.stdin)
answer = {"probabilities": model.predict_proba(rows).tolist(), "labels": model.predict(rows)}
print(json.dumps(answer | {"modules": list(sys.modules)}))
"""
SLOW = {"torch", "sklearn", "pandas", "z3", "onnxruntime", "scipy.sparse", "scipy.special"}


def test_a_distilled_model_loads_and_predicts_without_torch(tmp_path):
    rules = [{"name": "indebted", "when": "debt > income", "then": loans(80)["label"][0]}]
    model, rows = lnt.run({"data": {"dataset": loans(80)}, "rules": rules, "seeds": [0]}).model, loans(5, seed=1)
    model.save(tmp_path / "model.zip")
    command = [sys.executable, "-c", PROGRAM, tmp_path / "model.zip"]
    answer = json.loads(subprocess.check_output(command, input=json.dumps(rows.to_dicts()), text=True))
    assert answer["probabilities"] == pytest.approx(model.predict_proba(rows))
    assert not {*SLOW, "lnt.rules.class_rules", "lnt.data.table"} & set(answer["modules"])


def test_so_does_one_with_several_labels_and_hard_rules(tmp_path):
    model_with().save(tmp_path / "model.zip")
    command = [sys.executable, "-c", PROGRAM, tmp_path / "model.zip"]
    answer = json.loads(subprocess.check_output(command, input=json.dumps(ROWS[:9].to_dicts()), text=True))
    assert answer["labels"] == model_with().predict(ROWS[:9])
    assert not SLOW & set(answer["modules"])
