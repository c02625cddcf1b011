"""One model of several labels a row through the routes, a name, the command line and the prediction page."""

import json
import sys

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import lnt
from lnt.spec.prediction import Predictions
from lnt_service.cli import main
from tests.service.web.browser import button

CLASSES = ["card", "fraud", "loan"]
RULES = [
    {"name": "large", "when": "amount > 0.5", "then": "fraud"},
    {"name": "no_debt", "when": "debt < -0.5", "then_not": "loan"},
    {"name": "kinds", "formula": "fraud -> card", "hard": True},
]
ROWS = [{"amount": 0.95, "debt": -0.9}, {"amount": -0.9, "debt": -0.9}, {}]
TABLE = pl.DataFrame(np.random.default_rng(0).uniform(-1, 1, (100, 2)), schema=["amount", "debt"]).with_columns(
    card=(pl.col("amount") > -0.2).cast(int), fraud=(pl.col("amount") > 0.4).cast(int), loan=pl.col("debt") > 0
)


@pytest.fixture(scope="module")
def spec(service):
    data = {"dataset": service.upload(TABLE[:60]), "test": service.upload(TABLE[60:])}
    data |= {"multi_label": True, "label_columns": CLASSES}
    return {"data": data, "rules": RULES, "seeds": [0], "hyperparameters": {"epochs": 60}}


@pytest.fixture(scope="module")
def id(service, spec):
    id = service.submit(spec)
    assert service.metrics(id)["status"] == "succeeded"
    return id


@pytest.fixture
def client(service):
    with lnt.Client(str(service.base_url)) as client:
        yield client


def test_the_route_gives_labels_with_their_reasons_and_the_rules_that_fire(service, id):
    answer = service.post(f"/experiments/{id}/predict", json={"rows": ROWS, "explain": True}).json()
    both, neither, empty = Predictions(**answer).predictions
    assert [(each["label"], each["labels"]) for each in (both, neither, empty)] == [
        ("card|fraud", ["card", "fraud"]),
        ("[]", []),
        (None, None),
    ]
    assert list(both["by_class"]) == ["card", "fraud"]
    assert both["rules"] == [
        {"name": "large", "classes": ["fraud"], "agrees": True},
        {"name": "no_debt", "classes": ["not loan"], "agrees": True},
    ]


def test_a_changed_threshold_reaches_predictions_and_files(client, id, tmp_path):
    assert client.set_decision(id, {"thresholds": {"loan": 0}}).classes[2].recall == 1
    assert [each["labels"] for each in client.predict(id, ROWS[:2])] == [CLASSES, ["loan"]]
    client.download(id, tmp_path / "model.zip")
    client.set_decision(id, None)
    model = lnt.load(tmp_path / "model.zip")
    assert model.predict(ROWS[:2]) == [CLASSES, ["loan"]]
    assert model.provenance.settings["data"]["label_columns"] == CLASSES
    assert model.provenance.scores.decision.thresholds == {"loan": 0}


def test_a_model_of_one_label_is_not_paired_with_it_and_needs_consent_to_replace_it(service, client, spec, id):
    data = spec["data"] | {"multi_label": None, "label_columns": None, "label": "card"}
    single = service.submit({"data": data, "seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 1}})
    assert service.metrics(single)["status"] == "succeeded"
    assert client.compare(id, single).paired is None
    assert client.compare(id, id).paired.gain == 0
    assert client.publish("topics", id).multi_label
    assert "it gives a row one label instead of several" in client.preview_model("topics", single).changes
    assert client.predict("topics", ROWS[:1])[0]["labels"] == ["card", "fraud"]
    client.delete_model("topics")


def test_the_page_asks_for_no_label_and_explains_each(page, id):
    page.goto(f"/ui/experiments/{id}/predict")
    expect(page.locator("[data-column]")).to_have_count(2)
    for row, answer, headings in zip(
        ROWS, ["card, fraud", "No class applies"], [["Why card", "Why fraud"], ["The nearest class is"]], strict=False
    ):
        for name, value in row.items():
            page.locator(f"[data-column={name}]").fill(str(value))
        button(page, "Predict").click()
        expect(page.locator(".answer")).to_have_text(answer)
        expect(page.locator("#answer h3")).to_contain_text(headings)


def test_the_check_command_asks_about_several_labels_and_takes_the_answer(tmp_path, monkeypatch, capsys):
    labels = pl.Series("label", ["card|fraud", "card", "loan", "[]"] * 25)
    TABLE.drop(CLASSES).with_columns(labels).write_csv(tmp_path / "table.csv")
    (tmp_path / "rules.json").write_text(json.dumps(RULES))
    monkeypatch.chdir(tmp_path)
    for more in ([], ["--multi-label"]):
        monkeypatch.setattr(sys, "argv", ["lnt", "check", "table.csv", "--rules", "rules.json", "--json", *more])
        with pytest.raises(SystemExit):
            main()
    printed = capsys.readouterr()
    assert "--multi-label" in printed.err
    assert json.loads(printed.out)["rules"][2]["accuracy"] == 1
