"""Formulas in rule sets, and checked against the data without training."""

import json

import pytest
from typer.testing import CliRunner

import lnt
from examples.logic_layer.chunking import RULES, corpus
from lnt_service.cli.rules import commands
from tests.support import loans
from tests.theories import SMALL_SUMS, npz, small_sums

TEXT = corpus(12, seed=0)
TAGGED = list(map(str.split, filter(None, TEXT.splitlines())))
COLUMNS = ["word", "pos", "label"]


def upload(service, name, content):
    return service.post("/datasets", files={"file": (name, content)}).json()["id"]


@pytest.fixture(scope="module")
def words(service):
    return {"dataset": upload(service, "words.conll", TEXT.encode()), "columns": COLUMNS}


@pytest.fixture(scope="module")
def table(service):
    return {"dataset": upload(service, "loans.csv", loans(60).write_csv().encode())}


@pytest.fixture(scope="module")
def theory(service):
    data = {"dataset": upload(service, "sums.npz", npz(**small_sums(16)))}
    return {"kind": "solver_layer", "data": data, "theory": SMALL_SUMS | {"constraints": []}}


def test_formulas_are_saved_in_versions_checked_and_trained_by_name(service, words):
    listed = {"name": "birds", "terms": ["owl", "robin"], "then": ["B-NP", "I-NP"], "rho": 3}
    with lnt.Client(str(service.base_url)) as client:
        client.save_rule_set("chunks", RULES)
        saved = client.save_rule_set("chunks", [RULES[0] | {"rho": "hard"}, *RULES[1:], listed])
        changes = {rule.name: rule.change for rule in client.rule_set_diff("chunks").rules}
        figures = {rule.name: rule for rule in client.check_rules(words, "chunks").rules}
    assert saved.as_written() == [RULES[0] | {"rho": "hard"}, *RULES[1:], listed]
    assert changes == {"determiners": "changed", "birds": "added"}
    verbs = sum(pos == "VB" for _, pos, _ in TAGGED)
    assert (figures["verbs"].support, figures["verbs"].coverage) == (verbs, verbs / len(TAGGED))
    assert (figures["mistaken"].accuracy, figures["mistaken"].flags) == (0, ["unreliable"])

    spec = {"kind": "logic_layer", "data": words | {"validation": upload(service, "v.conll", corpus(4, 1).encode())}}
    spec["data"]["test"] = upload(service, "t.conll", corpus(4, 2).encode())
    id = service.submit(spec | {"rules": "chunks@1", "seeds": [0], "hyperparameters": {"epochs": 1, "hidden_dim": 2}})
    assert [rule["support"] > 0 for rule in service.metrics(id)["rules"]] == [True] * len(RULES)
    assert service.record(id)["rule_set"] == "chunks@1"


def test_a_set_that_does_not_suit_the_kind_is_refused_by_name(service, table):
    service.put("/rule-sets/layered", json=[{"name": "mine", "formula": "debt > 5 -> label == 'default'", "rho": 2}])
    for kind, advice in (("distill", "kind is 'logic_layer'"), ("feature_selection", "rho: unknown field")):
        response = service.post("/experiments", json={"kind": kind, "data": table, "rules": "layered"})
        assert response.status_code == 422
        assert "rule set 'layered@1': rule 'mine'" in response.text
        assert advice in response.text
    assert service.put("/rule-sets/layered", json=[{"formula": "debt >"}]).status_code == 422


def test_selection_rules_are_checked_for_contradictions(service, table):
    rules = [{"formula": "selected(debt)"}, {"formula": "not selected(debt)"}, {"formula": "prefer(income)"}]
    service.put("/rule-sets/columns", json=rules)
    request = {"kind": "feature_selection", "data": table, "rules": "columns"}
    flags = [rule["flags"] for rule in service.post("/rules/check", json=request).json()["rules"]]
    assert flags == [["opposed"], ["opposed"], []]


def test_a_rule_set_gives_a_solver_layer_its_constraints(service, theory):
    service.put("/rule-sets/sums", json=[{"formula": formula} for formula in SMALL_SUMS["constraints"]])
    id = service.submit(theory | {"rules": "sums", "seeds": [0], "hyperparameters": {"epochs": 1, "baseline": False}})
    record = service.record(id)
    assert (record["rule_set"], record["spec"]["theory"]["constraints"]) == ("sums@1", SMALL_SUMS["constraints"])
    assert service.post("/rules/check", json=theory).status_code == 422


def test_feedback_gives_each_faulty_formula_its_mistake_and_the_others_their_figures(service, words, table, theory):
    def feedback(request, *formulas):
        answer = service.post("/rules/feedback", json=request | {"rules": [{"formula": one} for one in formulas]})
        return answer.json()["rules"]

    typo = "forall t: poss[t] == 'NN' -> label[t] == 'O'"
    first, good, last = feedback({"kind": "logic_layer", "data": words}, typo, RULES[2]["formula"], "")
    assert first["mistake"] == {
        "field": "formula",
        "message": "no column 'poss'; did you mean 'pos'?",
        "span": [10, 14],
    }
    assert (good["figures"]["name"], good["figures"]["accuracy"], last["mistake"]["field"]) == ("rule_2", 1, "formula")

    good, wrong = feedback({"kind": "feature_selection", "data": table}, "prefer(debt)", "prefer(dept)")
    assert (good["mistake"], "did you mean 'debt'" in wrong["mistake"]["message"]) == (None, True)
    good, wrong = feedback(theory, *SMALL_SUMS["constraints"], "totl > 0")
    assert (good["mistake"], "did you mean 'total'" in wrong["mistake"]["message"]) == (None, True)
    other_columns = {"kind": "logic_layer", "data": words | {"columns": ["word", "label"]}, "rules": RULES}
    assert service.post("/rules/feedback", json=other_columns).status_code == 422


def test_a_contradiction_is_the_mistake_of_its_last_formula_and_hides_no_other(service, theory):
    rules = [{"formula": formula} for formula in ("a > 1", "total == a + c", "total == a + b", "total < a")]
    rules[0]["weight"] = "0"
    answers = service.post("/rules/feedback", json=theory | {"rules": rules}).json()["rules"]
    unused, typo, good, clash = (answer["mistake"] for answer in answers)
    assert (unused, good, "'c'" in typo["message"]) == (None, None, True)
    assert clash["message"].startswith("the theory is unsatisfiable")
    assert "'total == a + b' together with 'total < a'" in clash["message"]


def test_a_check_counts_the_labels_that_a_theory_cannot_give(service, theory):
    def warnings(formula):
        return service.post("/rules/check", json=theory | {"rules": [{"formula": formula}]}).json()["warnings"]

    assert warnings("total == a + b") == []
    (warning,) = warnings("total == a - b")
    assert warning.startswith(f"{(small_sums(16)['total'] > 3).sum()} of the 16 training rows")


def test_the_command_checks_formulas_on_a_local_file(tmp_path):
    rows = loans(60)
    rows.write_csv(tmp_path / "loans.csv")
    (tmp_path / "rules.json").write_text(json.dumps([{"formula": "debt > 30000 -> label == 'default'"}]))
    arguments = ["check", str(tmp_path / "loans.csv"), "--rules", str(tmp_path / "rules.json"), "--json"]
    (rule,) = json.loads(CliRunner().invoke(commands, arguments).stdout)["rules"]
    assert rule["accuracy"] == (rows.filter(rows["debt"] > 30000)["label"] == "default").mean()
