import csv
import io

import pytest

import lnt
from examples.logic_layer.chunking import RULES, corpus
from lnt import limits
from tests.support import run_lnt

TEST = corpus(20, seed=1)
TAGS = TEST.split()[2::3]


def upload(service, text):
    return service.post("/datasets", files={"file": ("words.conll", text.encode())})


@pytest.fixture(scope="module")
def spec(service):
    files = {"dataset": corpus(8, seed=0), "validation": corpus(12, seed=2), "test": TEST}
    data = {role: upload(service, text).json()["id"] for role, text in files.items()}
    data |= {"columns": ["word", "pos", "label"], "ignore": ["pos"]}
    return {"kind": "logic_layer", "data": data, "rules": RULES, "seeds": [4, 5], "hyperparameters": {"epochs": 3}}


def test_every_way_to_predict_reproduces_a_seeds_own_figure(service, spec, tmp_path, monkeypatch):
    id = service.submit(spec)
    seed = service.metrics(id)["seeds"][1]
    answers = service.post(f"/experiments/{id}/predict?seed=5", json={"dataset": spec["data"]["test"]}).json()
    tags = [answer["label"] for answer in answers["predictions"]]
    assert sum(map(str.__eq__, tags, TAGS)) / len(TAGS) == seed["model_accuracy"]

    (file := tmp_path / "test.conll").write_text(TEST)
    monkeypatch.setattr(limits, "PREDICTED_ROWS", 40)
    sentences = [{"word": own.split()[::3], "pos": own.split()[1::3]} for own in TEST.split("\n\n")]
    with lnt.Client(str(service.base_url)) as client:
        assert [answer["label"] for answer in client.predict(id, file, seed=5)] == tags
        assert [tag for answer in client.predict(id, sentences, seed=5) for tag in answer["label"]] == tags
        with pytest.raises(lnt.InputError, match="plain text has only words"):
            client.predict(id, ["The fox ran."])
        client.download(id, tmp_path / "model.zip", seed=5)
    printed = run_lnt("predict", tmp_path / "model.zip", file).stdout
    assert [row["label"] for row in csv.DictReader(io.StringIO(printed))] == tags

    refusal = service.post(f"/experiments/{id}/predict", json={"rows": [{"word": ["a"]}]})
    assert (refusal.status_code, "no column 'pos'" in refusal.text) == (422, True)


def test_taggers_are_compared_by_f1_and_only_on_the_same_column_of_tags(service, spec):
    plain = spec | {"rules": [], "seeds": [4]}
    other_tags = plain | {"data": spec["data"] | {"columns": ["word", "label", "pos"]}}
    ids = [service.submit(own) for own in (plain, plain | {"rules": [RULES[2] | {"rho": 9}]}, other_tags)]
    _, guided, _ = map(service.metrics, ids)
    same, different = (service.get(f"/experiments/{ids[0]}/compare/{id}").json() for id in ids[1:])
    for field in ("measure", "gain", "low", "high"):
        assert same["paired"][field] == pytest.approx(guided["verdict"][field])
    assert "F1 changes" in same["summary"]
    assert different["paired"] is None


def test_a_ragged_line_and_an_unknown_tag_are_refused_by_name(service, spec):
    ragged = upload(service, "a DT B-NP\nb NN\nc NN I-NP\n")
    assert (ragged.status_code, "line 2" in ragged.text) == (422, True)
    response = service.post("/experiments", json=spec | {"rules": [{"name": "mine", "formula": "label[0] != 'X'"}]})
    (problem,) = response.json()["detail"]
    assert (response.status_code, problem["loc"]) == (422, ["body", "rules", 0, "formula"])
    assert problem["msg"].startswith("rule 'mine'")


def test_a_formula_outside_its_kinds_is_told_where_it_belongs(service):
    response = service.post("/experiments", json={"rules": RULES})
    assert response.status_code == 422
    assert all("kind is 'logic_layer'" in problem["msg"] for problem in response.json()["detail"])


def test_a_sweep_runs_over_the_rho_of_a_saved_linear_rule(service):
    name = service.get("/rule-sets/multi_good").json()["rules"][0]["name"]
    base = {"kind": "logic_layer", "rules": "multi_good", "seeds": [0], "hyperparameters": {"epochs": 1}}
    id = service.post("/sweeps", json={"base": base, "grid": {f"rules.{name}.rho": [0, 9]}}).json()["id"]
    results = service.get(f"/sweeps/{id}", params={"wait": 100}).json()["results"]
    rho = {row["values"][f"rules.{name}.rho"]: service.record(row["experiment"])["chosen"][0]["rho"] for row in results}
    assert {given: own[name] for given, own in rho.items()} == {0: 0, 9: 9}
    assert min(row["model_accuracy"] for row in results) > 0.7
