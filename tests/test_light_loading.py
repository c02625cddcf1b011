"""A distilled model loads and predicts without the libraries that trained it, which take seconds to import."""

import json
import subprocess
import sys

import pytest

import lnt
from tests.support import loans

PROGRAM = """
import json, sys, lnt
probabilities = lnt.load(sys.argv[1]).predict_proba(json.load(sys.stdin)).tolist()
print(json.dumps({"probabilities": probabilities, "modules": list(sys.modules)}))
"""


def test_a_distilled_model_loads_and_predicts_without_torch(tmp_path):
    rules = [{"name": "indebted", "when": "debt > income", "then": loans(80)["label"][0]}]
    model, rows = lnt.run({"data": {"dataset": loans(80)}, "rules": rules, "seeds": [0]}).model, loans(5, seed=1)
    model.save(tmp_path / "model.zip")
    command = [sys.executable, "-c", PROGRAM, tmp_path / "model.zip"]
    answer = json.loads(subprocess.check_output(command, input=json.dumps(rows.to_dicts()), text=True))
    assert answer["probabilities"] == pytest.approx(model.predict_proba(rows))
    assert not {"torch", "sklearn", "pandas", "z3", "onnxruntime", "scipy.sparse", "scipy.special"} & set(
        answer["modules"]
    )
