import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lnt
from lnt.client import ServiceError, UnsuccessfulError
from lnt.client.local_files import LocalFiles, open_table
from lnt.client.row_bodies import row_bodies
from lnt.errors import ConflictError, NotFoundError
from tests.support import ENDLESS, LOAN_RULES, QUICK, free_port, loans


@pytest.fixture(scope="module")
def client(service):
    with lnt.Client(str(service.base_url)) as connected:
        yield connected


def dated(frame):
    return frame.with_columns(opened=pl.lit(date(2024, 1, 1)) + pl.duration(days=pl.int_range(pl.len())))


def test_frames_go_from_upload_to_prediction_as_they_do_with_no_service(client, tmp_path):
    test = dated(loans(50, seed=1))
    spec = QUICK | {"rules": LOAN_RULES, "data": {"dataset": dated(loans(200, labeled=40)), "test": test}}
    id, local = client.submit(spec), lnt.run(spec)
    assert client.wait(id) == local.metrics
    expected = local.model.predictions(test)
    assert client.predict(id, test) == client.predict(id, client.upload(test)) == expected
    assert lnt.load(client.download(id, tmp_path / "model.zip")).predictions(test) == expected


@pytest.mark.filterwarnings("ignore::lnt.InputWarning")
def test_a_file_to_predict_on_is_read_as_the_training_file_was(client, tmp_path):
    rows = [f"{n}.000,5;{n}/03/2024;{['5%', '10%', 'other'][n % 3]};{'ab'[n > 9]}" for n in range(1, 21)]
    (tmp_path / "train.csv").write_text("\n".join(["debt;opened;rate;label", *rows]))
    (tmp_path / "new.csv").write_text("debt;opened;rate\n12.000;02/03/2024;5%\n")
    client.wait(id := client.submit(QUICK | {"rules": [], "data": {"dataset": tmp_path / "train.csv"}}))
    expected = client.predict(id, [{"debt": 12_000, "opened": "2024-03-02", "rate": "5%"}])
    assert client.predict(id, tmp_path / "new.csv") == expected
    as_numbers = [{"debt": kind("1.234"), "opened": None, "rate": None} for kind in (float, np.float32, Decimal)]
    assert len({str(client.predict(id, [row])) for row in as_numbers}) == 1
    assert client.predict(id, client.upload(tmp_path / "new.csv")) == expected


def test_a_submission_with_a_frame_and_a_file_can_be_repeated_under_its_key(client, service, tmp_path):
    def submit(seed):
        loans(20, seed=9).write_csv(tmp_path / "test.csv")
        data = {"dataset": loans(40, seed=seed), "test": tmp_path / "test.csv"}
        return client.submit(QUICK | {"rules": [], "data": data}, idempotency_key="table")

    first, stored = submit(0), service.get("/datasets").json()
    assert submit(0) == first
    with pytest.raises(ConflictError, match="different request"):
        submit(1)
    assert service.get("/datasets").json() == stored


def test_a_frame_is_sent_as_the_same_bytes_however_it_lies_in_memory():
    frame = pl.DataFrame({"x": np.zeros(400_000, np.int8)})
    in_chunks = pl.concat([frame[:133_333], frame[133_333:]], rechunk=False)
    assert open_table(in_chunks).read() == open_table(frame).read()


def test_frames_that_are_made_on_the_way_are_each_uploaded(tmp_path):
    local = LocalFiles(lambda frame, _: frame.item(), tmp_path)
    assert [local.resolve(pl.DataFrame({"x": [name]}), "data.test") for name in "abcdef"] == list("abcdef")


@pytest.mark.filterwarnings("ignore::lnt.InputWarning")
def test_a_list_of_rows_is_read_as_the_model_itself_reads_it(client, tmp_path):
    id = client.submit(QUICK | {"rules": [], "data": {"dataset": dated(loans(100))}})
    client.wait(id)
    rows = [
        {"income": np.float32(50_000.1), "debt": np.int64(9), "home": "own", "opened": date(2024, 2, 1)},
        {"income": float("nan"), "debt": pd.NA, "home": None, "opened": pd.NaT, "unread": np.ones((2, 2))},
    ]
    assert client.predict(id, rows) == lnt.load(client.download(id, tmp_path / "model.zip")).predictions(rows)


def test_more_rows_than_a_request_holds_are_predicted_in_order(client, monkeypatch):
    monkeypatch.setattr("lnt.limits.PREDICTED_ROWS", 100)
    id = client.submit(QUICK)
    client.wait(id)
    sides = np.where(np.arange(301) % 3, 1.5, -1.5)
    assert len(list(row_bodies({"x1": sides}, 100)[1])) == 4
    labels = [answer["label"] for answer in client.predict(id, {"x1": sides, "x2": -sides})]
    assert labels == np.where(sides > 0, "1", "0").tolist()


def test_a_sweep_takes_rule_files_and_numpy_values_and_uploads_its_table_once(client, tmp_path):
    loans(100, labeled=30).write_csv(tmp_path / "train.csv")
    for count in (1, 3):
        (tmp_path / f"{count}.json").write_text(json.dumps(LOAN_RULES[:count]))
    request = {"base": QUICK | {"data": {"dataset": "train.csv"}}, "grid": {"rules": ["1.json", "3.json"]}}
    (tmp_path / "sweep.json").write_text(json.dumps(request))
    id = client.sweep(tmp_path / "sweep.json", {"hyperparameters.epochs": np.arange(1, 3)})
    specs = [client.experiment(row.experiment).spec for row in client.wait_for_sweep(id).results]
    assert sorted((len(spec.rules), spec.hyperparameters.epochs) for spec in specs) == [(1, 1), (1, 2), (3, 1), (3, 2)]
    assert len({spec.data.dataset for spec in specs}) == 1
    assert len(list(client.experiments(sweep=id, limit=3))) == 4


def test_waiting_reports_progress_gives_up_in_time_and_raises_for_a_cancelled_run(client):
    id, seen = client.submit(ENDLESS), []
    with pytest.raises(TimeoutError):
        client.wait(id, timeout=0.1, on_progress=seen.append)
    assert 0 <= seen[0] < 1
    client.cancel(id)
    with pytest.raises(UnsuccessfulError, match="was cancelled"):
        client.wait(id)


def test_a_refusal_is_the_librarys_own_error_and_leaves_no_upload_behind(client, service):
    before = service.get("/datasets").json()
    with pytest.raises(lnt.InputError, match="did you mean 'debt'") as refused:
        client.submit({"data": {"dataset": loans(50)}, "rules": [{"when": "dept > 1", "then": "default"}]})
    assert refused.value.location == ("rules", 0, "when")
    assert service.get("/datasets").json() == before
    with pytest.raises(NotFoundError, match=r"no experiment 'a\?b'"):
        client.metrics("a?b")


def test_a_service_that_is_not_there_is_named():
    with (
        lnt.Client(f"http://127.0.0.1:{(port := free_port())}") as client,
        pytest.raises(ServiceError, match=str(port)),
    ):
        client.experiment("any")
