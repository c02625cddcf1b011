import re

import polars as pl
import pytest

import lnt
from tests.support import loans

TEST = loans(100, seed=1).with_columns(shoe=pl.int_range(100) % 7)


@pytest.fixture(scope="module")
def spec(service):
    train = loans(400, labeled=250).with_columns(shoe=pl.int_range(400) % 7)
    return {
        "kind": "feature_selection",
        "data": {"dataset": service.upload(train), "test": service.upload(TEST)},
        "rules": [{"name": "ratio", "formula": "together(debt, income)"}, {"formula": "increasing(debt, 'default')"}],
        "seeds": [3],
    }


@pytest.mark.parametrize("per_row", [False, True])
def test_the_route_and_the_download_reproduce_the_accuracy(service, spec, per_row, tmp_path):
    id = service.submit(spec | {"hyperparameters": {"per_row": per_row, "epochs": 30}})
    metrics = service.metrics(id)
    assert metrics["model_accuracy"] > 0.85
    assert [feature["selected"] for feature in metrics["features"][:2]] == [True, True]
    answers = service.post(f"/experiments/{id}/predict", json={"rows": TEST.to_dicts()}).json()["predictions"]
    labels = [answer["label"] for answer in answers]
    assert (TEST["label"] == pl.Series(labels)).mean() == metrics["model_accuracy"]
    assert ("selected" in answers[0]) == per_row
    (tmp_path / "model.zip").write_bytes(service.get(f"/experiments/{id}/model").content)
    assert lnt.load(tmp_path / "model.zip").predict(TEST) == labels
    read = lnt.load(tmp_path / "model.zip").columns
    assert ("shoe" in read) == per_row
    assert re.findall('data-column="(.*?)"', service.get(f"/ui/experiments/{id}/predict").text) == list(read)
    narrow = service.post(f"/experiments/{id}/predict", json={"rows": TEST.select(list(read)).to_dicts()})
    assert [answer["label"] for answer in narrow.json()["predictions"]] == labels


def test_a_sweep_runs_over_selectors(service, spec):
    grid = {"hyperparameters.selector": ["bernoulli", "top_k"]}
    id = service.post("/sweeps", json={"base": spec | {"hyperparameters": {"epochs": 3}}, "grid": grid}).json()["id"]
    results = service.get(f"/sweeps/{id}", params={"wait": 100}).json()["results"]
    assert [(row["rank"], row["status"]) for row in results] == [(1, "succeeded"), (2, "succeeded")]


def test_a_sweep_is_refused_if_a_later_point_selects_more_columns_than_there_are(service, spec):
    base = spec | {"hyperparameters": {"selector": "top_k"}}
    response = service.post("/sweeps", json={"base": base, "grid": {"hyperparameters.k": [2, 9]}})
    assert response.status_code == 422
    assert "k is 9" in response.json()["detail"][0]["msg"]


@pytest.mark.parametrize(
    ("change", "location"),
    [
        ({"rules": [{"formula": "selected(dept)"}]}, ["rules", 0, "formula"]),
        ({"rules": [{"when": "dept > 0", "formula": "selected(debt)"}]}, ["rules", 0, "when"]),
        ({"rules": [{"formula": "count(selected) >= 9"}]}, ["rules", 0, "formula"]),
        ({"groups": {"money": []}}, ["groups", "money"]),
    ],
)
def test_bad_input_gets_a_422_at_submission(service, spec, change, location):
    response = service.post("/experiments", json=spec | change)
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", *location])
