import numpy as np
import pytest
from scipy import stats

from tests.support import LOAN_RULES, QUICK, loans

TEST = loans(400, seed=1)


def ended(service, spec):
    id = service.submit(spec)
    service.metrics(id)
    return id


def rerun(service, id, changes):
    response = service.post(f"/experiments/{id}/rerun", json={"changes": changes})
    assert response.status_code == 202, response.text
    service.metrics(response.json()["id"])
    return response.json()["id"]


def compare(service, first, second):
    return service.get(f"/experiments/{first}/compare/{second}").json()


@pytest.fixture(scope="module")
def on_loans(service):
    data = {"dataset": service.upload(loans(300, labeled=30)), "test": service.upload(TEST)}
    return ended(service, QUICK | {"data": data, "rules": LOAN_RULES, "metric": "accuracy"})


@pytest.fixture(scope="module")
def on_toy(service):
    return ended(service, QUICK | {"seeds": [0, 1]})


def test_a_rerun_without_changes_gives_the_same_results(service, on_toy):
    again = service.post(f"/experiments/{on_toy}/rerun").json()["id"]
    assert service.metrics(again) == service.metrics(on_toy)
    assert service.record(again)["rule_set"] == service.record(on_toy)["rule_set"]


def test_a_rerun_with_an_unknown_path_is_refused(service, on_toy):
    response = service.post(f"/experiments/{on_toy}/rerun", json={"changes": {"hyperparameters.epoch": 3}})
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (
        422,
        ["body", "changes", "hyperparameters.epoch"],
    )


def test_a_comparison_names_what_differs(service, on_loans):
    rules = [LOAN_RULES[0] | {"weight": 3}, LOAN_RULES[1], {"name": "rich", "when": "income > 8e4", "then": "repaid"}]
    found = compare(service, on_loans, rerun(service, on_loans, {"rules": rules, "hyperparameters.epochs": 6}))
    assert found["spec"] == [{"path": "hyperparameters.epochs", "first": 5, "second": 6}]
    assert [(rule["name"], rule["change"]) for rule in found["rules"]] == [
        ("stretched", "changed"), ("owner", "removed"), ("rich", "added")
    ]  # fmt: skip
    assert found["rules"][0]["fields"] == [{"path": "weight", "first": 1, "second": 3}]


def test_with_one_seed_the_interval_is_that_of_a_paired_t_test(service, on_loans):
    changes = {"hyperparameters.learning_rate": 1e-5, "data.test": service.upload(TEST)}
    untrained = rerun(service, on_loans, changes)
    right = [
        np.array([row["label"] for row in answer.json()["predictions"]]) == TEST["label"].to_numpy()
        for id in (on_loans, untrained)
        for answer in [service.post(f"/experiments/{id}/predict", json={"rows": TEST.to_dicts()})]
    ]
    expected = stats.ttest_rel(right[1].astype(float), right[0].astype(float)).confidence_interval()
    found = compare(service, on_loans, untrained)
    assert (found["paired"]["low"], found["paired"]["high"]) == pytest.approx(tuple(expected), abs=0.002)
    assert found["paired"]["gain"] == pytest.approx(
        found["second"]["model_accuracy"] - found["first"]["model_accuracy"]
    )
    assert found["summary"].startswith("The first is better")


def test_toy_runs_of_other_sizes_are_paired_on_the_seeds_that_they_share(service, on_toy):
    other = rerun(service, on_toy, {"data.labeled": 8, "seeds": [1, 2]})
    comparison = compare(service, on_toy, other)
    assert comparison["summary"].endswith("Only 1 of 2 seeds could be paired.")
    paired = comparison["paired"]
    before, after = service.metrics(on_toy)["seeds"][1], service.metrics(other)["seeds"][0]
    assert (paired["seeds"], paired["rows"]) == ([[1, 1]], 512)
    assert paired["gain"] == pytest.approx(after["model_score"] - before["model_score"])


def test_runs_with_no_test_table_are_paired_out_of_fold_whatever_the_order_of_their_classes(service, on_loans):
    first = rerun(service, on_loans, {"data.test": None})
    second = rerun(service, first, {"data.classes": ["repaid", "default"], "hyperparameters.learning_rate": 1e-5})
    found = compare(service, first, second)
    assert found["paired"]["rows"] == 30
    assert found["paired"]["gain"] == pytest.approx(
        found["second"]["model_accuracy"] - found["first"]["model_accuracy"]
    )
    assert compare(service, first, rerun(service, first, {"data.labeled": 20}))["paired"] is None


def test_a_comparison_is_in_the_first_experiments_metric_and_a_lower_loss_is_a_gain(service, on_loans):
    untrained = rerun(service, on_loans, {"metric": "log_loss", "hyperparameters.learning_rate": 1e-5})
    found = compare(service, untrained, on_loans)
    before, after = (found[side]["scores"]["log_loss"]["model"] for side in ("first", "second"))
    assert (found["paired"]["metric"], found["paired"]["gain"]) == ("log_loss", pytest.approx(before - after))
    assert found["summary"].startswith("The second is better: the gain in log loss is +")


def test_there_is_no_interval_without_shared_test_rows(service, on_toy, on_loans):
    others = [
        (on_toy, on_loans),
        (on_toy, rerun(service, on_toy, {"seeds": [7]})),
        (on_toy, rerun(service, on_toy, {"data.test": 100})),
        (on_toy, rerun(service, on_toy, {"hyperparameters.learning_rate": 1e30})),
        (on_loans, rerun(service, on_loans, {"data.test": service.upload(loans(400, seed=2))})),
        (on_loans, rerun(service, on_loans, {"data.test": None})),
    ]
    for pair in others:
        found = compare(service, *pair)
        assert found["paired"] is None
        assert found["summary"].startswith("There is no paired interval")


def test_a_rerun_under_another_teacher_leaves_the_old_defaults_behind(service, on_toy):
    other = service.record(rerun(service, on_toy, {"hyperparameters.teacher": "auto"}))
    given = other["spec"]["hyperparameters"]
    assert (other["status"], given["epochs"], given["rule_strength"]) == ("succeeded", 5, None)
