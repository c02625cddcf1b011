import io
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl
import pytest

from lnt.models.loading import read_model
from tests.servers import unique_name
from tests.support import ENDLESS, LOAN_RULES, Service, eventually, loans

ROWS = loans(20, seed=2).drop("label").to_dicts()
SETTINGS = {"seeds": [7, 3], "hyperparameters": {"teacher": "fixed", "epochs": 5}}


def train(service, data, **fields):
    id = service.submit({"data": data, "rules": LOAN_RULES, **SETTINGS, **fields})
    assert service.metrics(id)["status"] == "succeeded"
    return id


def tables(service):
    return {"dataset": service.upload(loans(200, labeled=40)), "test": service.upload(loans(100, seed=1))}


@pytest.fixture(scope="module")
def data(service):
    return tables(service)


@pytest.fixture(scope="module")
def two(service, data):
    return train(service, data), train(service, data, rules=[], seeds=[7])


@pytest.fixture
def name():
    return unique_name()


def publish(service, name, **body):
    response = service.put(f"/models/{name}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def predict(service, route, **body):
    response = service.post(f"/{route}/predict", json={"rows": ROWS, **body})
    assert response.status_code == 200, response.text
    return response.json()


def test_a_name_follows_its_latest_version_and_can_go_back(service, two, name):
    old, new = (predict(service, f"experiments/{id}") for id in two)
    assert old != new
    first = publish(service, name, experiment=two[0])
    assert (first["version"], first["replaces"], first["comparison"]) == (1, None, None)
    assert (first["columns"], first["classes"]) == (
        {"income": "number", "debt": "number", "home": "category"},
        ["default", "repaid"],
    )
    preview = service.get(f"/models/{name}/preview", params={"experiment": two[1]}).json()
    second = publish(service, name, experiment=two[1], note="No rules")
    compared = service.get(f"/experiments/{two[0]}/compare/{two[1]}").json()
    assert compared["paired"]
    assert second["comparison"] == preview["comparison"] == compared
    assert predict(service, f"models/{name}") == new | {"version": 2}
    assert predict(service, f"models/{name}@1") == old | {"version": 1}

    publish(service, name, version=1)
    assert predict(service, f"models/{name}") == old | {"version": 3}
    history = service.get(f"/models/{name}").json()["versions"]
    assert [(each["version"], each["experiment"], each["restores"], each["note"]) for each in history] == [
        (3, two[0], 1, None),
        (2, two[1], None, "No rules"),
        (1, two[0], None, None),
    ]
    assert history[0] in service.get("/models").json()["items"]


def test_a_version_outlives_its_experiment_and_its_tables(service, two, name):
    data = tables(service)
    id = train(service, data)
    decision = {"positive_class": "default", "threshold": 0.01}
    metrics = service.put(f"/experiments/{id}/decision", json=decision).json()
    downloaded = service.get(f"/experiments/{id}/model?seed=3").content
    expected = service.post(f"/experiments/{id}/predict?seed=3", json={"rows": ROWS, "explain": True}).json()
    assert {each["label"] for each in expected["predictions"]} == {"default"}
    assert publish(service, name, experiment=id, seed=3)["decision"].items() >= decision.items()

    service.delete(f"/experiments/{id}/decision").raise_for_status()
    service.delete(f"/experiments/{id}").raise_for_status()
    assert service.get(f"/models/{name}/preview?experiment={two[0]}").json()["comparison"]["paired"]
    for dataset in data.values():
        service.delete(f"/datasets/{dataset}").raise_for_status()
    assert predict(service, f"models/{name}", explain=True) == expected | {"version": 1}
    assert service.get(f"/models/{name}/model").content == downloaded
    model = read_model(io.BytesIO(downloaded))
    assert model.predict(ROWS) == ["default"] * len(ROWS)
    origin = model.provenance
    assert (origin.experiment, origin.seed, origin.tables["test"].dataset) == (id, 3, data["test"])
    assert (origin.scores.model_score, origin.scores.decision.threshold) == (metrics["seeds"][1]["model_score"], 0.01)
    assert service.get(f"/models/{name}/model?seed=7").status_code == 404
    comparison = publish(service, name, experiment=two[0])["comparison"]
    assert (comparison["first"]["id"], comparison["paired"]["rows"]) == (id, 100)
    other = train(service, tables(service) | {"test": service.upload(loans(100, seed=5))})
    publish(service, name, version=1)
    assert "has been deleted" in publish(service, name, experiment=other)["summary"]


def test_other_columns_or_classes_need_an_explicit_yes(service, two, name):
    other = loans(100).with_columns(pl.col("label").replace("default", "late"), pl.col("home").rank("dense") + 0.5)
    id = train(service, {"dataset": service.upload(other.rename({"debt": "owed"}))}, rules=[], seeds=[0])
    publish(service, name, experiment=two[0])
    refused = service.put(f"/models/{name}", json={"experiment": id})
    assert refused.status_code == 409
    changes = publish(service, name, experiment=id, accept_changes=True)["changes"]
    assert changes == [
        "it needs the new column 'owed'",
        "it no longer reads the column 'debt'",
        "it reads the column 'home' as number instead of category",
        "it has the new class 'late'",
        "it no longer has the class 'default'",
    ]
    assert all(change in refused.json()["detail"] for change in changes)
    assert service.put(f"/models/{name}", json={"version": 1}).status_code == 409
    assert service.get(f"/models/{name}").json()["version"] == 2


def test_mistakes_are_named_and_publish_nothing(service, two, name):
    publish(service, name, experiment=two[0])
    service.post(f"/experiments/{(cancelled := service.submit(ENDLESS))}/cancel")
    for response, status, words in [
        (service.post(f"/models/{name}x/predict", json={"rows": ROWS}), 404, f"did you mean '{name}'?"),
        (service.post(f"/models/{two[0]}/predict", json={"rows": ROWS}), 404, f"call /experiments/{two[0]}"),
        (service.get(f"/models/{name}@2"), 404, "its latest is 1"),
        (service.post(f"/models/{name}/predict?seed=3", json={"rows": ROWS}), 404, "only the seed 7"),
        (service.put(f"/models/{name}", json={"experiment": "gone"}), 404, "no experiment 'gone'"),
        (service.put(f"/models/{name}", json={"experiment": cancelled}), 409, "has no model"),
        (service.put(f"/models/{name}", json={"experiment": two[1], "base_version": 0}), 409, "is 1, not 0"),
        (service.put(f"/models/{name}", json={}), 422, "give either"),
        (service.put(f"/models/{name}@1", json={"experiment": two[1]}), 422, "pattern"),
        (service.delete(f"/models/{name}@1"), 422, "single version"),
    ]:
        assert (response.status_code, words in response.text) == (status, True), response.text
    assert len(service.get(f"/models/{name}").json()["versions"]) == 1


def test_simultaneous_publishers_each_get_a_version_and_deleting_the_name_leaves_no_file(service, two, name):
    before = set(service.home.glob("files/models/*"))
    with ThreadPoolExecutor(4) as threads:
        published = list(threads.map(lambda id: publish(service, name, experiment=id), two * 2))
    assert sorted((each["version"], each["replaces"] or 0) for each in published) == [(1, 0), (2, 1), (3, 2), (4, 3)]
    assert service.delete(f"/models/{name}").status_code == 204
    assert service.post(f"/models/{name}/predict", json={"rows": ROWS}).status_code == 404
    assert set(service.home.glob("files/models/*")) <= before


def test_switching_versions_under_load_drops_no_request_in_any_api_process(service, two, name):
    expected = [predict(service, f"experiments/{id}")["predictions"] for id in two]
    publish(service, name, experiment=two[0])
    done = Event()

    def call(api, seen):
        while not done.is_set():
            answer = predict(api, f"models/{name}")
            assert answer["predictions"] == expected[(answer["version"] - 1) % 2]
            seen.append(answer["version"])

    with Service(service.home, workers=0) as other, ThreadPoolExecutor(4) as threads:
        seen = [[] for _ in range(4)]
        callers = list(map(threads.submit, [call] * 4, [service, other] * 2, seen))
        try:
            for version in range(2, 6):
                publish(service, name, **({"experiment": two[1]} if version == 2 else {"version": version - 2}))
                assert predict(other, f"models/{name}")["version"] == version
                eventually(lambda v=version: all(v in each for each in seen) or any(each.done() for each in callers))
        finally:
            done.set()
        for caller in callers:
            caller.result()
    assert all(each == sorted(each) for each in seen)
