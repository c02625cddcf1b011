import csv
import io
import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import lnt
from lnt.batch.predictions_csv import predictions_csv
from lnt.data.features.featurizer import Featurizer
from lnt.models.network import NetworkModel, from_torch
from lnt.spec.prediction import PredictionRequest
from lnt.training.stack import initial_layers
from lnt_service.predictions import load_model
from lnt_service.stored_models import StoredModel
from tests.support import ENDLESS, LOAN_RULES, QUICK, loans

TEST = loans(300, seed=1)
ROW = {"income": 50_000, "debt": 40_000, "home": "own"}


@pytest.fixture(scope="module")
def trained(service):
    table = loans(400, labeled=60).with_columns(branch=pl.lit("north"))
    test = service.upload(TEST.with_columns(branch=pl.lit("south")))
    id = service.submit({
        "data": {"dataset": service.upload(table), "test": test, "ignore": ["branch"]},
        "rules": [*LOAN_RULES, {"name": "north", "when": "branch == 'north'", "then": "repaid", "weight": 0.1}],
        "seeds": [7, 3],
        "hyperparameters": {"teacher": "fixed", "epochs": 20},
    })  # fmt: skip
    assert service.metrics(id)["status"] == "succeeded"
    return id


def predict(service, id, seed=None, **body):
    response = service.post(f"/experiments/{id}/predict", json=body, params={} if seed is None else {"seed": seed})
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def shares(predictions):
    return np.array([list(prediction["probabilities"].values()) for prediction in predictions])


def test_rows_a_dataset_and_the_download_reproduce_each_seeds_accuracy(service, trained, tmp_path):
    dataset = service.record(trained)["spec"]["data"]["test"]
    for figures in service.metrics(trained)["seeds"]:
        seed = figures["seed"]
        download = service.get(f"/experiments/{trained}/model", params={"seed": seed})
        assert download.headers["content-type"] == "application/zip"
        (tmp_path / "model.zip").write_bytes(download.content)
        for labels in (
            [prediction["label"] for prediction in predict(service, trained, seed, rows=TEST.to_dicts())],
            [prediction["label"] for prediction in predict(service, trained, seed, dataset=dataset)],
            lnt.load(tmp_path / "model.zip").predict(TEST),
        ):
            assert (TEST["label"] == pl.Series(labels)).mean() == pytest.approx(figures["model_accuracy"])


def test_the_page_offers_a_files_answers_as_csv_and_stores_nothing(service, trained):
    dataset, tables = service.record(trained)["spec"]["data"]["test"], service.get("/datasets").json()
    answer = service.post(f"/ui/experiments/{trained}/file/predict", files={"file": ("new.csv", TEST.write_csv())})
    sheet = pl.read_csv(answer.json()["csv"].encode())
    assert service.get("/datasets").json() == tables
    assert sheet.drop("row", "label").rows() == list(map(tuple, shares(predict(service, trained, dataset=dataset))))


def test_rows_may_come_as_parquet(service, trained):
    def post(content, **query):
        headers = {"Content-Type": "application/vnd.apache.parquet"}
        return service.post(f"/experiments/{trained}/predict", content=content, headers=headers, params=query)

    def parquet(frame):
        frame.write_parquet(file := io.BytesIO())
        return file.getvalue()

    rows = TEST.with_columns(branch=pl.lit("north"))
    explained = predict(service, trained, rows=rows.to_dicts(), explain=True)
    assert post(parquet(rows), explain=True).json()["predictions"] == explained
    for content, cause in ((b"PAR1", "not a readable .parquet"), (parquet(rows[[0] * 100_001]), "limit is 100,000")):
        assert cause in post(content).json()["detail"][0]["msg"]


def test_a_csv_file_as_people_save_it_gets_the_answers_of_its_rows(service, trained):
    def post(content):
        headers = {"Content-Type": "text/csv; charset=utf-8"}
        return service.post(f"/experiments/{trained}/predict", content=content, headers=headers).json()

    saved = "New loans\r\n" + TEST.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    assert post(saved.encode("utf-8-sig"))["predictions"] == predict(service, trained, rows=TEST.to_dicts())
    for content, cause in ((b"", "is empty"), (TEST.drop("debt").write_csv(), "no column 'debt'")):
        assert cause in post(content)["detail"][0]["msg"]


def test_the_first_seed_answers_unless_another_is_named(service, trained):
    assert predict(service, trained, rows=[ROW]) == predict(service, trained, 7, rows=[ROW])
    assert predict(service, trained, rows=[ROW]) != predict(service, trained, 3, rows=[ROW])
    refusal = service.get(f"/experiments/{trained}/model", params={"seed": 0})
    assert refusal.status_code == 404
    assert "[7, 3]" in refusal.text


def test_untidy_rows_get_the_answers_of_their_tidy_forms(service, trained):
    pairs = [
        ({"home": " own ", "notes": {"deep": [1]}, "debt": "4e4", "income": "$50,000.00"}, ROW),
        ({"income": 50_000.0, "home": "own"}, ROW | {"debt": None}),
        (ROW | {"debt": "n/a", "home": ""}, ROW | {"debt": None, "home": None}),
        (ROW | {"home": 3}, ROW | {"home": "castle"}),
    ]
    together = predict(service, trained, rows=[untidy for untidy, _ in pairs])
    alone = [predict(service, trained, rows=[tidy])[0] for _, tidy in pairs]
    assert shares(together) == pytest.approx(shares(alone), abs=1e-6)
    assert predict(service, trained, rows=[]) == predict(service, trained, rows=[], explain=True) == []


def test_an_explanation_lists_the_rules_that_fire_and_whether_the_model_agrees(service, trained):
    rows = [ROW | {"debt": 49_000, "branch": "south"}, ROW | {"debt": None, "home": "rent", "branch": None}]
    first, second = predict(service, trained, rows=rows, explain=True)
    assert first["label"] == "default"
    assert first["rules"] == [
        {"name": "stretched", "classes": ["default"], "agrees": True},
        {"name": "owner", "classes": ["repaid"], "agrees": False},
    ]
    assert second["rules"] == []
    assert "rules" not in predict(service, trained, rows=rows)[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"rows": [{"income": 1, "debts": 1, "home": "own"}]}, "no column 'debt'; is 'debts' meant"),
        ({"rows": [ROW | {"debt": "1,234"}, ROW | {"debt": "1,234.5"}]}, "'1,234', which can be read in two ways"),
        ({"rows": [ROW | {"debt": "plenty"}]}, "'debt' must hold numbers"),
        ({"rows": [ROW | {"debt": 10**400}]}, "'debt' must hold numbers"),
        ({"rows": [ROW | {"home": ["own"]}]}, "'home': it holds a list"),
        ({"rows": [ROW | {"home": "\ud800"}]}, "not valid JSON"),
        ({"rows": [ROW], "explain": True}, "to explain: the rows have no column 'branch'"),
        ({"rows": [ROW], "dataset": "both"}, "either 'rows' or 'dataset'"),
        ({"dataset": "../experiments"}, "no dataset"),
        ({"rows": [[1, 2, 3]]}, "rows.0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rows_that_cannot_be_read_are_refused_with_the_cause(service, trained, body, message):
    headers = {"Content-Type": "application/json"}
    response = service.post(f"/experiments/{trained}/predict", content=json.dumps(body), headers=headers)
    assert response.status_code == 422
    assert message in response.json()["detail"][0]["msg"]


def test_as_csv_answers_keep_their_digits_and_no_text_runs_as_a_formula():
    answers = [{"label": label, "probabilities": {"=a": 1e-9, "-1": 1 / 3}} for label in ("=a", "-1", "+")]
    given = [{"label": 'x,"y"\nz'}, {"label": None}, {"label": "--"}]
    headings, *lines = csv.reader(io.StringIO(predictions_csv(answers, given)))
    assert headings == ["given.label", "label", "probabilities.=a", "probabilities.-1"]
    assert [[*line[:2], *map(float, line[2:])] for line in lines] == [
        ['x,"y"\nz', "'=a", 1e-9, 1 / 3],
        ["", "-1", 1e-9, 1 / 3],
        ["--", "+", 1e-9, 1 / 3],
    ]


def test_a_request_holds_a_bounded_number_of_rows():
    assert PredictionRequest(rows=[{}] * 100_000)
    with pytest.raises(ValueError, match="at most 100000"):
        PredictionRequest(rows=[{}] * 100_001)


def test_only_an_experiment_that_succeeded_and_still_exists_has_a_model(service):
    def statuses(id):
        asked = service.post(f"/experiments/{id}/predict", json={"rows": [{"x1": 0, "x2": 0}]})
        return {asked.status_code, service.get(f"/experiments/{id}/model").status_code}

    endless = service.submit(ENDLESS)
    assert statuses(endless) == {409}
    service.post(f"/experiments/{endless}/cancel")
    assert statuses(endless) == {409}
    service.metrics(quick := service.submit(QUICK))
    assert statuses(quick) == {200}
    service.delete(f"/experiments/{quick}")
    assert statuses(quick) == {404}


def test_the_cache_drops_the_model_that_was_used_longest_ago(tmp_path):
    featurizer = Featurizer.fit(TEST, {"debt": "number"})
    NetworkModel(["a", "b"], featurizer, from_torch(initial_layers([1, 2], seed=0))).save(tmp_path / "model.zip")
    a, b, *others = (StoredModel(str(tmp_path), "model.zip", seed, None) for seed in range(65))
    first = {stored: load_model(stored) for stored in (a, b, a, *others)}
    assert load_model(a) is first[a]
    assert load_model(b) is not first[b]


@pytest.mark.parametrize(("megabytes", "cached_models"), [(0, 64), (100, 2), (1_000, 1)])
def test_the_cache_holds_fewer_large_models_but_always_one(megabytes, cached_models):
    size = load_model.cache.getsizeof(SimpleNamespace(file_bytes=megabytes << 20))
    assert load_model.cache.maxsize // size == cached_models
