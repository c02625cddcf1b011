import pytest

import lnt
from tests.support import ENDLESS, LOAN_RULES, QUICK, eventually, loans


def test_a_table_goes_in_and_the_librarys_metrics_come_out(service):
    frames = {"dataset": loans(300, labeled=40), "test": loans(200, seed=1)}
    data = {role: service.upload(frame) for role, frame in frames.items()}
    response = service.post("/experiments", json=QUICK | {"rules": LOAN_RULES, "data": data})
    id = response.json()["id"]
    assert (response.status_code, response.headers["Location"]) == (202, f"/experiments/{id}")
    local = lnt.run(QUICK | {"rules": LOAN_RULES, "data": frames})
    assert service.metrics(id) == local.metrics.model_dump()
    assert service.get(f"/experiments/{id}/history").json() == {"status": "succeeded", "epochs": local.history}
    assert [item["id"] for item in service.get("/experiments", params={"dataset": data["test"]}).json()["items"]] == [
        id
    ]


def test_an_upload_describes_its_columns(service):
    record = service.get(f"/datasets/{service.upload(loans(30, labeled=10))}").json()
    assert record["rows"] == 30
    assert [(c["name"], c["type"], c["missing"]) for c in record["columns"]] == [
        ("income", "number", 0),
        ("debt", "number", 0),
        ("home", "category", 0),
        ("label", "category", 20),
    ]
    summary = {field: record[field] for field in ("id", "name", "created_at", "rows")}
    assert service.get("/datasets", params={"limit": 1}).json()["items"] == [summary | {"column_count": 4}]


def test_the_record_has_a_spec_that_can_be_posted_again(service):
    id = service.submit(QUICK)
    metrics, record = service.metrics(id), service.record(id)
    assert (record["rule_set"], record["progress"], record["attempts"]) == ("multi_good", 1, 1)
    assert record["spec"]["hyperparameters"]["rule_strength"] == 1.25
    assert record["chosen"][0]["seed"] == 0
    assert "torch" in record["versions"]
    assert service.metrics(service.submit(record["spec"])) == metrics


def test_a_repeated_request_gets_the_same_experiment(service):
    def post(spec):
        return service.post("/experiments", json=spec, headers={"Idempotency-Key": "once"})

    assert post(QUICK).json()["id"] == post(QUICK).json()["id"]
    assert post(QUICK | {"name": "another"}).status_code == 409


def test_a_running_experiment_shows_curves_and_null_figures_until_it_is_cancelled(service):
    id = service.submit(ENDLESS)
    eventually(lambda: service.get(f"/experiments/{id}/history").json()["epochs"])
    metrics = service.get(f"/experiments/{id}/metrics", params={"wait": 0.05}).json()
    assert (metrics["status"], metrics["model_accuracy"]) == ("running", None)
    assert 0 < service.record(id)["progress"] < 1
    assert service.post(f"/experiments/{id}/cancel").json()["status"] == "cancelled"
    assert service.metrics(service.submit(QUICK))["status"] == "succeeded"
    assert service.metrics(id)["status"] == "cancelled"


def test_a_run_that_diverges_fails_once_with_the_reason(service):
    id = service.submit(QUICK | {"hyperparameters": {"teacher": "fixed", "learning_rate": 1e30}})
    assert service.metrics(id)["status"] == "failed"
    record = service.record(id)
    assert "diverged" in record["error"]
    assert record["attempts"] == 1


def test_deleting_removes_files_and_frees_the_dataset(service):
    dataset = service.upload(loans(60))
    id = service.submit(QUICK | {"rules": [], "data": {"dataset": dataset}})
    assert service.metrics(id)["evaluated_on"] == "out_of_fold"
    assert service.delete(f"/datasets/{dataset}").status_code == 409
    for path, name in ((f"/experiments/{id}", id), (f"/datasets/{dataset}", f"{dataset}.*")):
        assert list(service.home.glob(f"files/*/{name}"))
        assert service.delete(path).status_code == 204
        assert not list(service.home.glob(f"files/*/{name}"))
        assert service.get(path).status_code == 404


@pytest.mark.parametrize("query", [{"limit": 0}, {"sort": "name"}, {"cursor": "nonsense"}, {"staus": "failed"}])
def test_a_bad_listing_is_refused(service, query):
    assert service.get("/experiments", params=query).status_code == 422
