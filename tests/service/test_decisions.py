import io

import pytest
from sklearn.metrics import f1_score

import lnt
from lnt.models.loading import read_model
from tests.support import LOAN_RULES, QUICK, loans

TEST = loans(100, seed=1)
CAUTIOUS = {"positive_class": "default", "threshold": 0.05}


@pytest.fixture
def client(service):
    with lnt.Client(str(service.base_url)) as client:
        yield client


@pytest.fixture
def spec(client):
    return QUICK | {
        "data": {"dataset": client.upload(loans(200, 40)).id, "test": client.upload(TEST).id},
        "rules": LOAN_RULES,
    }


def test_everything_that_the_service_says_follows_a_changed_decision(service, client, spec):
    id, twin = client.submit(spec), client.submit(spec)
    trained, _ = client.wait(id), client.wait(twin)

    def answers():
        downloaded = read_model(io.BytesIO(service.get(f"/experiments/{id}/model").content))
        predicted = [row["label"] for row in client.predict(id, TEST)]
        assert downloaded.predict(TEST) == predicted
        return predicted, service.get(f"/experiments/{id}/plots/precision-recall.svg").raise_for_status().content

    before, changed, after = answers(), client.set_decision(id, CAUTIOUS), answers()
    assert before[0] != after[0]
    assert before[1] != after[1]
    assert changed == client.metrics(id)
    assert changed.model_score == pytest.approx(f1_score(TEST["label"], after[0], average="macro"))
    assert client.experiment(id).model_score == changed.model_score
    assert client.compare(twin, id).paired.gain == pytest.approx(changed.model_score - trained.model_score)
    assert client.wait(client.rerun(id)) == changed
    assert client.set_decision(id, None) == trained
    assert answers() == before


def test_costs_that_do_not_fit_the_classes_get_422(service, client, spec):
    decision, id = {"costs": {"defualt": 5}}, client.submit(spec)
    client.wait(id)
    refusals = [
        service.post("/experiments", json=spec | {"decision": decision}),
        service.put(f"/experiments/{id}/decision", json=decision),
        service.post("/experiments", json=spec | {"metric": "f1"}),
    ]
    assert [(answer.status_code, answer.json()["detail"][0]["loc"]) for answer in refusals] == [
        (422, ["body", "decision", "costs"]),
        (422, ["body", "costs"]),
        (422, ["body", "metric"]),
    ]
