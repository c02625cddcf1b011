import numpy as np
import pytest

import lnt
from tests.support import loans
from tests.theories import SMALL_SUMS, npz, small_sums, small_sums_spec

TEST = small_sums(40, seed=1)


def upload(service, arrays):
    return service.post("/datasets", files={"file": ("rows.npz", npz(**arrays))})


@pytest.fixture(scope="module")
def data(service):
    return {"dataset": upload(service, small_sums(256)).json()["id"], "test": upload(service, TEST).json()["id"]}


@pytest.fixture(scope="module")
def trained(service, data):
    id = service.submit(small_sums_spec(data))
    assert service.metrics(id)["model_accuracy"] == 1
    return id


def test_an_upload_lists_its_arrays(service, data):
    record = service.get(f"/datasets/{data['test']}").json()
    assert record["rows"] == 40
    assert [(column["name"], column["shape"]) for column in record["columns"][1:3]] == [("b", [6]), ("total", [])]


def test_arrays_of_unequal_length_are_refused_at_upload(service):
    response = upload(service, TEST | {"total": [1, 2]})
    assert response.status_code == 422
    assert "'total' has 2" in response.json()["detail"][0]["msg"]


def test_the_record_and_curves_say_what_was_done(service, trained):
    assert service.record(trained)["chosen"][0]["gradient"] == "exact"
    assert service.get(f"/experiments/{trained}/history").json()["epochs"][-1]["training_accuracy"] == 1


def test_rows_a_dataset_and_the_download_all_show_the_symbols(service, data, trained, tmp_path):
    rows = [{"a": a.tolist(), "b": b.tolist()} for a, b in zip(TEST["a"], TEST["b"], strict=True)]
    (tmp_path / "model.zip").write_bytes(service.get(f"/experiments/{trained}/model").content)
    for predictions in (
        service.post(f"/experiments/{trained}/predict", json={"rows": rows}).json()["predictions"],
        service.post(f"/experiments/{trained}/predict", json={"dataset": data["test"]}).json()["predictions"],
        lnt.load(tmp_path / "model.zip").predictions(TEST),
    ):
        assert [own["label"] for own in predictions] == TEST["total"].astype(str).tolist()
        assert [own["symbols"]["b"] for own in predictions] == TEST["b_symbols"].tolist()


def test_two_runs_are_compared_row_by_row(service, data, trained):
    untrained = service.submit(small_sums_spec(data, learning_rate=1e-9, epochs=1, restarts=0, baseline=False))
    accuracy = service.metrics(untrained)["model_accuracy"]
    paired = service.get(f"/experiments/{untrained}/compare/{trained}").json()["paired"]
    assert 0 < paired["low"] < paired["gain"] == pytest.approx(1 - accuracy)


def test_the_client_predicts_from_arrays_in_memory_or_in_a_file(service, trained, tmp_path):
    np.savez(tmp_path / "rows.npz", **TEST)
    with lnt.Client(str(service.base_url)) as client:
        for rows in (TEST, tmp_path / "rows.npz", client.upload(TEST)):
            assert client.predict(trained, rows)[0]["outputs"] == {"total": TEST["total"][0]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"a": [0] * 6}], "no input 'b'"),
        ([{"a": [0] * 6, "b": [0] * 5}], "must have the shape (6,), not (5,)"),
        ([{"a": [0] * 6, "b": [0] * 6}, {"a": [0] * 6}], "rows of unequal shape"),
        ([{"a": [0] * 6, "b": ["x"] * 6}], "must hold numbers"),
    ],
)
def test_bad_rows_are_refused(service, trained, rows, message):
    response = service.post(f"/experiments/{trained}/predict", json={"rows": rows})
    assert response.status_code == 422
    assert message in response.json()["detail"][0]["msg"]


@pytest.mark.parametrize(
    ("change", "place", "message"),
    [
        ({"constraints": ["total == a + b", "total > 2 * (a + b)"]}, ["theory", "constraints", 1], "unsatisfiable"),
        ({"constraints": ["totl == a + b"]}, ["theory", "constraints", 0], "did you mean 'total'?"),
        ({"outputs": {"total": "0..5"}}, ["data", "dataset"], "holds 6, which is outside the domain 0..5"),
        ({"inputs": {"a": "0..3", "b": "0..3", "c": "bool"}}, ["data", "dataset"], "no array 'c'"),
        ({"inputs": {"a": "0..3[2]"}, "constraints": ["total == sum(a)"]}, ["data", "dataset"], "shape (2,)"),
        ({"inputs": {"a": 9}}, ["theory", "inputs", "a"], "string"),
    ],
)
def test_a_theory_that_cannot_run_is_refused_at_submission(service, data, change, place, message):
    response = service.post("/experiments", json=small_sums_spec(data) | {"theory": SMALL_SUMS | change})
    assert response.status_code == 422
    (problem,) = response.json()["detail"]
    assert problem["loc"] == ["body", *place]
    assert message in problem["msg"]


def test_each_kind_refuses_data_that_it_cannot_use(service, data):
    wider = upload(service, TEST | {"a": np.zeros((40, 7))}).json()["id"]
    for spec, message in [
        (small_sums_spec({"dataset": service.upload(loans(20))}), "reads an .npz file"),
        (small_sums_spec(data | {"test": wider}), "items of shape (7,), not (6,)"),
        (small_sums_spec(data | {"test": data["dataset"]}), "already in use"),
        ({"data": data | {"label": "total"}}, "only a 'solver_layer' experiment reads"),
        ({"kind": "solver"}, "kind must be"),
    ]:
        response = service.post("/experiments", json=spec)
        assert (response.status_code, message in response.text) == (422, True), response.text
