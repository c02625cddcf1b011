"""Reading options, notices and the identity of rows, through HTTP and the client."""

import csv
import io

import polars as pl
import pytest
import xlsxwriter

import lnt
from tests.support import loans

QUICK = {"seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 3}}
TRAINING = loans(80, labeled=30).with_row_index("loan_id", offset=500).write_csv()
STRAY = TRAINING + "580,tbc,100,own,\n"
NEW = "loan_id,income,debt,home\n7,50000,100,own\n\n,,,\n9,,49000,rent\n"


def upload(service, content, **options):
    return service.post("/datasets", files={"file": ("t.csv", content.encode())}, data=options)


@pytest.fixture(scope="module")
def client(service):
    with lnt.Client(str(service.base_url)) as client:
        yield client


@pytest.fixture(scope="module")
def trained(service):
    id = service.submit(QUICK | {"data": {"dataset": upload(service, TRAINING).json()["id"]}})
    assert service.metrics(id)["status"] == "succeeded"
    return id


def test_an_upload_takes_options_and_says_what_was_used(service):
    refusal = upload(service, "5,5;a\n4,8;b\n")
    assert (refusal.status_code, refusal.json()["detail"][0]["loc"]) == (422, ["body", "file", "header_row"])
    record = upload(service, "5,5;a\n4,8;b\n?!;b\n", header_row="0", separator=";", missing=["?!", "x,y"]).json()
    used = {"header_row": 0, "separator": ";", "encoding": "utf-8", "decimal": ",", "missing": ["?!", "x", "y"]}
    assert {name: record[name] for name in used} == used
    assert "Read column 'column_1' as numbers: '5,5' is 5.5." in record["notices"]
    assert service.get(f"/datasets/{record['id']}").json() == record
    assert upload(service, TRAINING, decimal="!").status_code == 422


def test_a_stored_file_is_read_again_by_its_route_or_by_the_options_in_a_request(service):
    first = upload(service, STRAY).json()["id"]
    data = {"dataset": first}
    assert "line 82: column 'income'" in service.post("/experiments", json=QUICK | {"data": data}).text
    data["missing"] = ["tbc"]
    rules = [{"when": "income > 0", "then": "repaid"}]
    assert service.post("/rules/check", json={"data": data, "rules": rules}).json()["rules"][0]["coverage"] == 80 / 81
    stored = service.record(service.submit(QUICK | {"data": data}))["spec"]["data"]
    again = service.post(f"/datasets/{first}/reread", json={"missing": ["tbc"]}).json()
    assert stored["dataset"] == again["id"] != first
    assert "missing" not in stored
    assert service.delete(f"/datasets/{first}").status_code == 204
    assert not list(service.home.glob(f"files/datasets/{first}*"))


@pytest.mark.filterwarnings("ignore::lnt.InputWarning")
def test_each_row_of_a_file_gets_one_answer_and_an_empty_row_an_empty_one(service, client, trained, tmp_path):
    (tmp_path / "new.csv").write_text(NEW)
    by_body = service.post(f"/experiments/{trained}/predict", content=NEW, headers={"Content-Type": "text/csv"}).json()
    answers = by_body["predictions"]
    assert [answer["label"] is None for answer in answers] == [False, True, True, False]
    assert answers[1] == {"label": None, "probabilities": {}}
    assert by_body["notices"][0].startswith("Found no data on lines 3, 4.")
    dataset = client.upload(tmp_path / "new.csv")
    model = lnt.load(client.download(trained, tmp_path / "model.zip"))
    frame = pl.read_csv(NEW.encode())
    assert client.predict(trained, tmp_path / "new.csv") == client.predict(trained, dataset) == answers
    assert model.predictions(frame) == model.predictions(frame.to_dicts()) == answers
    assert model.predict(frame) == [answer["label"] for answer in answers]
    sheet = service.post(f"/ui/experiments/{trained}/file/predict", files={"file": ("new.csv", NEW)}).json()["csv"]
    assert [row[:3] for row in csv.reader(io.StringIO(sheet))] == [
        ["row", "loan_id", "label"], ["1", "7", answers[0]["label"]], ["2", "", ""], ["3", "", ""],
        ["4", "9", answers[3]["label"]],
    ]  # fmt: skip


@pytest.mark.filterwarnings("ignore::lnt.InputWarning")
def test_a_bad_cell_to_predict_is_named_by_its_line_and_the_advice_works(
    service, client, trained, tmp_path, monkeypatch
):
    content, route = NEW + "10,tbc,5,own\n", f"/experiments/{trained}/predict"
    (path := tmp_path / "new.csv").write_text(content)
    assert "line 6: column 'income'" in service.post(route, content=content, headers={"Content-Type": "text/csv"}).text
    assert service.post(
        route, content=content, headers={"Content-Type": "text/csv"}, params={"missing": "tbc"}
    ).is_success
    sheet = service.post(f"/ui/experiments/{trained}/file/predict", files={"file": ("new.csv", content)})
    assert "line 6: column 'income'" in sheet.json()["detail"][0]["msg"]
    monkeypatch.setattr("lnt.limits.PREDICTED_ROWS", 2)
    with pytest.raises(lnt.InputError, match=r"line 6: .*--missing tbc"):
        client.predict(trained, path)
    assert len(client.predict(trained, path, missing=["tbc"])) == 5


def test_two_sheets_of_one_workbook_can_train_and_test_with_or_without_a_service(client, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "loans.xlsx") as book:
        for name, frame in {"old": loans(80, labeled=30), "new": loans(40, seed=1)}.items():
            frame.write_excel(book, name)
    data = {
        "dataset": path,
        "test": path,
        "sheet": "old",
        "options_for": {"test": {"sheet": "new"}},
    }
    local = lnt.run(QUICK | {"data": data}).metrics
    assert local.evaluated_on == "test"
    assert client.wait(client.submit(QUICK | {"data": data})).model_accuracy == local.model_accuracy
