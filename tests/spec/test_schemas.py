import json

import pytest
from jsonschema import Draft202012Validator

from lnt.spec.schemas import json_schemas
from tests.support import LOAN_RULES, QUICK, ROOT


def published(name):
    return json.loads((ROOT / "docs/schemas" / name).read_text())


def test_the_published_schemas_are_current():
    assert {name: published(name) for name in json_schemas()} == json_schemas(), "run `lnt schemas docs/schemas`"


@pytest.mark.parametrize(
    ("name", "document", "valid"),
    [
        ("rules", LOAN_RULES, True),
        ("rules", {"$schema": "x", "rules": [{"coefficients": [1, -1], "positive_class": 1}]}, True),
        ("rules", [{"when": "a > 1", "then": "x", "else": ["y"]}], True),
        ("rules", [{"when": "a > 1", "than": "x"}], False),
        ("experiment", QUICK | {"$schema": "x", "data": {"dataset": "train.csv"}}, True),
        ("experiment", QUICK | {"seed": 1}, False),
        ("sweep", {"base": QUICK, "grid": {"data.labeled": [8, 16]}}, True),
        ("sweep", {"base": QUICK, "grid": {"data.labeled": 8}}, False),
    ],
)
def test_another_validator_can_use_the_schemas(name, document, valid):
    assert Draft202012Validator(published(f"{name}.schema.json")).is_valid(document) == valid
