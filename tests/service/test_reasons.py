"""Warnings and contributions over HTTP, in the client and in the commands, for an experiment, a name and a file."""

import csv
import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lnt
from lnt_service.cli import main
from tests.support import LOAN_RULES, loans

NEW = loans(40, seed=1).drop("label")
BROKEN = NEW.with_columns(pl.format("{}%", "debt").alias("debt"))


@pytest.fixture(scope="module")
def client(service):
    with lnt.Client(str(service.base_url)) as client:
        yield client


@pytest.fixture(scope="module")
def models(client, tmp_path_factory):
    """One model, as an experiment, as a published name and as a file."""
    settings = {"teacher": "fixed", "epochs": 3}
    data = {"dataset": loans(200, 40), "test": loans(20, seed=2)}
    id = client.submit({"data": data, "rules": LOAN_RULES, "seeds": [0], "hyperparameters": settings})
    client.wait(id)
    client.publish("reasoned", id)
    return id, "reasoned", str(client.download(id, tmp_path_factory.mktemp("model") / "model.zip"))


@pytest.fixture
def shell(service, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LNT_URL", str(service.base_url))
    NEW.write_csv("new.csv")
    BROKEN.write_csv("broken.csv")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lnt", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def test_every_answer_says_what_is_wrong_with_its_rows(service, models):
    for route in (f"/experiments/{models[0]}/predict", "/models/reasoned/predict"):
        sound = service.post(route, json={"rows": NEW.to_dicts()}).json()
        assert (sound["warnings"], sound["broken_columns"]) == ([], [])
        as_csv = {"content": BROKEN.write_csv(), "headers": {"Content-Type": "text/csv"}}
        for body in (as_csv, {"json": {"dataset": service.upload(BROKEN)}}, {"json": {"rows": BROKEN[0].to_dicts()}}):
            answer = service.post(route, **body).raise_for_status().json()
            assert answer["broken_columns"] == ["debt"]
            assert answer["warnings"][0].startswith("Column 'debt' has a percent sign")


def test_the_client_warns_once_for_all_its_requests_and_gets_the_files_contributions(client, models, monkeypatch):
    monkeypatch.setattr("lnt.client.resources.models.EXPLAINED_AT_ONCE", 20)
    shouted = NEW.with_columns(pl.col("home").str.to_uppercase())
    with pytest.warns(lnt.InputWarning, match="'home' differs .* letter case or spacing in 40 of 40 rows") as caught:
        answers = client.predict("reasoned", shouted, explain=True)
    assert [each.filename for each in caught] == [__file__]
    owners = ["owner" in [rule["name"] for rule in answer.pop("rules")] for answer in answers]
    assert owners == (NEW["home"] == "own").to_list()
    for answer, local in zip(answers, lnt.load(models[2]).predictions(NEW, explain=True), strict=True):
        assert answer["contributions"] == [pytest.approx(each, abs=1e-5) for each in local["contributions"]]


def test_commands_refuse_a_broken_table_with_their_own_exit_code_unless_told_to_go_on(shell, models):
    for command in [*(("predict", model) for model in models), ("batch", "submit", "reasoned")]:
        code, _, err = shell(*command, "broken.csv", "--output", "answers.csv")
        assert (code, Path("answers.csv").exists()) == (4, False)
        assert "Column 'debt' has a percent sign in 40 of 40 rows" in err
    code, _, err = shell("batch", "submit", "reasoned", "broken.csv", "-o", "answers.csv", "--allow-broken")
    assert (code, err.count("warning:"), pl.read_csv("answers.csv").height) == (0, 1, 40)
    assert shell("predict", models[2], "broken.csv")[:2] == (4, "")
    for model in models[1:]:
        code, out, err = shell("predict", model, "broken.csv", "--allow-broken", "--json")
        assert (code, json.loads(out)["broken_columns"], len(json.loads(out)["predictions"])) == (0, ["debt"], 40)
        assert err.startswith("warning: Column 'debt'")


@pytest.mark.parametrize(("missing", "expected_code"), [(10, 0), (30, 4)])
def test_a_service_judges_the_parts_of_a_table_together_as_a_file_does(
    shell, models, monkeypatch, missing, expected_code
):
    monkeypatch.setattr("lnt.batch.scoring.ROWS_AT_ONCE", 10)
    NEW.with_columns(
        debt=pl.when(pl.int_range(40) >= missing).then("debt"), income=pl.col("income") * 1_000 ** (missing > 10)
    ).write_csv("sorted.csv")
    code, _, err = shell("predict", "reasoned", "sorted.csv")
    assert (code, err) == shell("predict", models[2], "sorted.csv")[::2]
    assert code == expected_code
    assert f"Column 'debt' is missing in {missing} of 40 rows" in err


def test_a_batch_explains_as_a_model_file_does(shell, models):
    assert shell("batch", "submit", "reasoned", "new.csv", "--explain", "-o", "batch.csv")[::2] == (0, "")
    expected = pl.read_csv(shell("predict", models[2], "new.csv", "--explain")[1].encode())
    assert "contributions" in expected
    assert_frame_equal(pl.read_csv("batch.csv").drop("row"), expected)


def test_a_name_is_deleted_only_after_a_yes(shell, client, models, monkeypatch):
    client.publish("doomed", models[0])
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    assert shell("models", "delete", "doomed")[0] == 1
    assert client.model("doomed").version == 1
    assert shell("models", "delete", "doomed", "--yes")[0] == 0
    assert shell("models", "show", "doomed")[0] == 2


def test_a_model_file_explains_on_the_command_line_and_in_predict_file(shell, models, tmp_path):
    code, out, err = shell("predict", models[2], "new.csv", "--explain")
    model = lnt.load(models[2])
    largest = model.predictions(NEW, explain=True)[0]["contributions"][0]
    assert (code, err) == (0, "")
    assert next(csv.DictReader(io.StringIO(out)))["contributions"].startswith(
        f"{largest['name']} ({largest['contribution']:+.2f}); "
    )
    lnt.predict_file(model, "new.csv", "answers.csv", explain=True)
    with pytest.raises(lnt.InputError, match="'debt' has a percent sign"):
        lnt.predict_file(model, "broken.csv", "answers.csv")
    assert (tmp_path / "answers.csv").read_bytes().decode() == out


def test_the_ranking_of_columns_is_in_the_metrics_and_on_the_runs_page(service, models):
    assert service.metrics(models[0])["importances"] == lnt.load(models[2]).importances
    assert "Important columns" in service.get(f"/ui/experiments/{models[0]}").text
