import polars as pl
import pytest

import lnt
from lnt.errors import InputError
from tests.projects.conftest import LOANS, answer
from tests.support import LOAN_RULES

QUICK = {"seeds": [0], "hyperparameters": {"epochs": 2}}


@pytest.fixture
def client(service):
    with lnt.Client(str(service.base_url)) as client:
        yield client


def test_the_loop_runs_through_the_client_and_each_run_keeps_what_it_saw(service, client):
    project = client.create_project({"name": "loop", "data": {"dataset": LOANS.drop("label")}, "rules": LOAN_RULES})
    mine, theirs = project.next(20), client.project("loop").next(20)
    assert not {row.row for row in mine} & {row.row for row in theirs}
    answer(project, mine)
    first = project.submit(**QUICK)
    answer(project, theirs)
    project.set_rules(LOAN_RULES[:2])
    project.append(LOANS.drop("label").tail(3))
    second = project.submit(**QUICK)
    assert [len(client.wait(id).rules) for id in (first, second)] == [3, 2]
    runs = list(project.experiments())
    assert [(run.id, run.labeled) for run in runs] == [(second, 40), (first, 20)]
    assert runs[0].evaluation_rows != runs[1].evaluation_rows

    comparison = client.compare(first, second)
    assert not comparison.same_rows
    assert comparison.paired.rows == sum(row.picked == "random" for row in mine)
    assert set(client.comparison_report(first, second).plots) == {"gain"}

    assert project.curve().points[-1].labels == 40
    assert project.check_rules().labeled == 40
    exported = pl.read_csv(service.get(f"/projects/{project.id}/labels.csv").content)
    assert exported.columns == ["row", "loan_id", "label", "picked", "labeled_by", "labeled_at"]
    project.undo()
    assert len(project.import_labels(exported).rows) == 20
    assert project.append(LOANS.head(2)).labeled == 42
    assert project.change_classes(rename={"default": "bad"}).classes == ["bad", "repaid"]
    assert project.set_rules(LOAN_RULES).rules[0].then == "bad"
    with pytest.raises(InputError, match="no column 'dept'"):
        project.search("dept > 1")
    copies = [client.experiment(id).spec.data.dataset for id in (first, second)]
    assert not set(copies) & {one["id"] for one in service.get("/datasets").json()["items"]}
    client.delete(second)
    assert [service.get(f"/datasets/{id}").status_code for id in copies] == [200, 404]
    project.delete()
    assert client.metrics(first).status == "succeeded"


def test_runs_on_one_test_table_are_compared_though_a_class_was_renamed(client):
    project = client.create_project({"data": {"dataset": LOANS.head(30), "test": LOANS.tail(40)}})
    first = project.submit(**QUICK)
    project.change_classes(rename={"default": "bad"})
    second = project.submit(**QUICK)
    client.wait(first), client.wait(second)
    comparison = client.compare(first, second)
    assert (comparison.same_rows, comparison.paired.rows, comparison.paired.gain) == (True, 40, 0)


def test_bad_labels_get_422_and_none_of_their_request_is_stored(service, client):
    project = client.create_project({"data": {"dataset": LOANS.drop("label")}, "rules": LOAN_RULES})
    route = f"/projects/{project.id}"
    for bad in (
        {"row": 300, "label": "repaid"},
        {"row": 1, "label": "lost"},
        {"row": 0, "label": "default"},
        {"row": 1},
    ):
        refused = service.put(f"{route}/labels", json={"labels": [{"row": 0, "label": "repaid"}, bad]})
        assert refused.status_code == 422
    assert service.put(f"{route}/rules", json={"rules": [], "base_version": 0}).status_code == 409
    assert service.put(f"{route}/labels", json={"labels": [{"row": 7, "label": "repaid"}]}).status_code == 200
    assert [(label.row, label.label) for label in project.labels()] == [(7, "repaid")]
