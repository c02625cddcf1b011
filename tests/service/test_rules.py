import pytest
from sqlalchemy import func, update

from lnt.store.tables import documents
from tests.support import LOAN_RULES, QUICK, loans, opened_store

HIGH, LOW = {"name": "high", "when": "x1 > 1", "then": 1}, {"name": "low", "when": "x1 < -1", "then": 0}


def test_checking_rules_gives_an_experiments_statistics_and_ignores_test_rows(service):
    data = {"dataset": service.upload(loans(200, labeled=50)), "test": service.upload(loans(50, seed=1))}
    rules = [*LOAN_RULES, {"name": "typo", "when": "home == 'Own'", "then": "repaid"}]
    checked = service.post("/rules/check", json={"data": data, "rules": rules}).json()
    trained = service.metrics(service.submit(QUICK | {"data": data, "rules": rules}))
    assert checked["rules"] == [rule | {"agreement": None} for rule in trained["rules"]]
    assert checked["rules"][2]["coverage"] == (loans(200)["home"] == "own").mean()
    assert checked["warnings"] == ["Rule 'typo': column 'home' never holds 'Own'; did you mean 'own'?"]


def test_checking_a_broken_rule_names_it(service):
    response = service.post("/rules/check", json={"rules": [HIGH | {"when": "x3 > 1"}]})
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", "rules", 0, "when"])


def test_saving_adds_a_version_and_an_experiment_pins_one(service):
    bodies = [[HIGH], {"rules": [HIGH]}, {"rules": [HIGH, LOW], "description": "both ends"}]
    assert [service.put("/rule-sets/ends", json=body).json()["version"] for body in bodies] == [1, 1, 2]
    for named, pinned, count in (("ends", "ends@2", 2), ("ends@1", "ends@1", 1)):
        record = service.record(service.submit(QUICK | {"rules": named}))
        assert (record["rule_set"], len(record["spec"]["rules"])) == (pinned, count)
    listed = {item["name"]: item["version"] for item in service.get("/rule-sets").json()["items"]}
    assert (listed["ends"], listed["multi_good"]) == (2, 1)
    assert [item["version"] for item in service.get("/rule-sets/ends/versions").json()["items"]] == [2, 1]
    assert "its latest is 2" in service.get("/rule-sets/ends@3").json()["detail"]


def test_a_save_is_refused_unless_its_base_is_the_latest_version_or_it_changes_nothing(service):
    saves = [([HIGH], 1), ([HIGH], 0), ([LOW], 0), ([HIGH, LOW], 1), ([HIGH, LOW], 1), ([LOW], 1)]
    answers = [service.put("/rule-sets/shared", json={"rules": rules, "base_version": base}) for rules, base in saves]
    assert [answer.status_code for answer in answers] == [409, 200, 409, 200, 200, 409]
    assert "the latest version of 'shared' is 2, not 1" in answers[-1].json()["detail"]
    assert service.get("/rule-sets/shared").json()["rule_count"] == 2


def test_an_unnamed_rule_takes_a_name_that_is_free(service):
    rules = [HIGH | {"name": "rule_2"}, LOW | {"name": None}, LOW | {"name": None}]
    saved = service.put("/rule-sets/unnamed", json=rules).json()["rules"]
    feedback = service.post("/rules/feedback", json={"rules": rules}).json()["rules"]
    assert [rule["name"] for rule in saved] == ["rule_2", "rule_3", "rule_4"]
    assert [rule["figures"]["name"] for rule in feedback] == ["rule_2", "rule_3", "rule_4"]


def test_a_diff_matches_rules_by_name(service):
    for rules in ([HIGH, LOW], [HIGH | {"weight": 2}, LOW | {"name": "lowest"}]):
        service.put("/rule-sets/changing", json=rules)
    diff = service.get("/rule-sets/changing/diff").json()
    assert (diff["before"], diff["after"]) == ("changing@1", "changing@2")
    assert [(rule["name"], rule["change"]) for rule in diff["rules"]] == [
        ("high", "changed"),
        ("low", "removed"),
        ("lowest", "added"),
    ]
    assert diff["rules"][0]["fields"] == [{"path": "weight", "first": 1, "second": 2}]


@pytest.mark.parametrize(
    ("name", "rules", "status"),
    [("multi_good", [HIGH], 409), ("a@1", [HIGH], 422), ("broken", [HIGH | {"when": "x1 >"}], 422)],
)
def test_a_set_that_cannot_be_saved_is_refused(service, name, rules, status):
    assert service.put(f"/rule-sets/{name}", json=rules).status_code == status


def test_feedback_agrees_with_a_check_and_ends_with_its_dataset(service):
    request = {"data": {"dataset": service.upload(loans(200, labeled=50))}, "rules": LOAN_RULES}
    feedback, checked = (service.post(f"/rules/{route}", json=request).json() for route in ("feedback", "check"))
    assert [rule["figures"] for rule in feedback["rules"]] == checked["rules"]
    service.delete(f"/datasets/{request['data']['dataset']}")
    assert service.post("/rules/feedback", json=request).status_code == 422


def test_a_mistake_in_a_rule_is_refused_when_it_is_checked_or_saved(service):
    rules = [{"when": "'x1' > 0.5", "then": 1}]
    checked, saved = service.post("/rules/check", json={"rules": rules}), service.put("/rule-sets/quoted", json=rules)
    assert (checked.status_code, saved.status_code) == (422, 422)
    assert "as in x1 > 0.5" in checked.text


def test_a_stored_experiment_whose_rule_has_a_mistake_still_opens_and_explains(service):
    id = service.submit(QUICK | {"rules": [HIGH]})
    service.metrics(id)
    with opened_store(home=service.home) as store, store.database.write() as connection:
        slipped = func.replace(documents.c.spec, HIGH["when"], "x1 > 1 or x1 < 2")
        connection.execute(update(documents).where(documents.c.experiment == id).values(spec=slipped))
    assert service.get(f"/experiments/{id}").json()["spec"]["rules"][0]["when"] == "x1 > 1 or x1 < 2"
    answer = service.post(f"/experiments/{id}/predict", json={"rows": [{"x1": 0, "x2": 0}], "explain": True})
    assert [rule["name"] for rule in answer.json()["predictions"][0]["rules"]] == ["high"]
