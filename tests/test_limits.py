import json
import re

import polars as pl
import pytest

from lnt import limits
from tests.support import ROOT, loans
from tests.theories import SMALL_SUMS, npz, small_sums

UNITS = {"": 1, "MiB": 1 << 20, "GiB": 1 << 30}


def test_the_manual_states_every_limit_by_name_with_the_value_that_the_code_has():
    rows = re.findall(r"\| ([\d,]+) ?(\w*) \| `(\w+)` \|$", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
    stated = [(name, int(number.replace(",", "")) * UNITS[unit]) for number, unit, name in rows]
    assert sorted(stated) == sorted((name, value) for name, value in vars(limits).items() if name.isupper())


def rule(when):
    return {"data": {"dataset": "TABLE_ID", "label": "home"}, "rules": [{"when": when, "then": "own"}]}


def theory(**parts):
    return {"kind": "solver_layer", "data": {"dataset": "ARRAYS_ID"}, "theory": SMALL_SUMS | parts}


LARGE_MODEL = {"data": {"dataset": "TABLE_ID"}, "hyperparameters": {"hidden_dim": limits.HIDDEN_DIM}}
GRID = {"hyperparameters.rule_strength": list(range(100)), "hyperparameters.epochs": list(range(1, 100))}
PAST_A_LIMIT = {
    "a request": ({"name": "a" * limits.REQUEST_BYTES}, "larger than the limit"),
    "deep JSON": ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
    "classes": ({"data": {"dataset": "TABLE_ID", "label": "income"}}, "too many to be classes"),
    "rules": ({"rules": [{"when": "x1 > 0", "then": 1}] * (limits.RULES + 1)}, f"at most {limits.RULES}"),
    "a long rule": (rule("a" * (limits.RULE_LENGTH + 1)), f"at most {limits.RULE_LENGTH}"),
    "a deep rule": (rule("not " * 4_000 + "true"), "nested too deeply"),
    "chains within chains": (rule("(0 < " * 50 + "debt" + " < 1)" * 50), "nested too deeply"),
    "a pattern that unrolls": (rule("matches(text, '(a{1000}){1000}')"), "exceeds size limit"),
    "sets in a pattern": (rule("matches(text, '" + r"[\w\W]" * 3_000 + "')"), "sets in brackets"),
    "seeds": ({"seeds": list(range(limits.SEEDS + 1))}, f"at most {limits.SEEDS}"),
    "epochs": ({"hyperparameters": {"epochs": limits.EPOCHS + 1}}, str(limits.EPOCHS)),
    "toy rows": ({"data": {"unlabeled": limits.TOY_ROWS + 1}}, str(limits.TOY_ROWS)),
    "weights": (LARGE_MODEL, "weights, and the limit"),
    "weights in a selection": (LARGE_MODEL | {"kind": "feature_selection"}, "weights, and the limit"),
    "a theory's cells": (theory(hidden={"h": "bool[9999, 9999]"}), "cells"),
    "a theory's values": (theory(outputs={"total": "0..999999999"}), "values in all"),
    "a theory's terms": (theory(constraints=["forall i in 0..999999999: a < i"]), "unrolls to more than"),
    "a grid": ({"base": {}, "grid": GRID}, "points, and the limit"),
}


@pytest.fixture(scope="module")
def dataset_ids(service):
    texts = {name: pl.format("the story of row {}", pl.int_range(pl.len())) for name in ("text", "title")}
    arrays = service.post("/datasets", files={"file": ("sums.npz", npz(**small_sums(8)))}).json()["id"]
    return {"TABLE_ID": service.upload(loans(300).with_columns(**texts)), "ARRAYS_ID": arrays}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_request_past_a_limit_is_refused_at_submission(service, dataset_ids, case):
    body, message = PAST_A_LIMIT[case]
    content = body if isinstance(body, str) else json.dumps(body)
    for placeholder, id in dataset_ids.items():
        content = content.replace(placeholder, id)
    route = "/sweeps" if case == "a grid" else "/experiments"
    response = service.post(route, content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == (413 if case == "a request" else 422)
    assert message in response.text
