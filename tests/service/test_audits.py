import polars as pl
import pytest

import lnt
from lnt.store import backup
from lnt_service import audits
from tests.support import QUICK, loans, opened_store

TRUTH = pl.concat([loans(400)[:20], loans(1).clear(1), loans(400)[20:]])
BRIEF = {"rules": [], "seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 15}}


@pytest.fixture(scope="module")
def runs(service):
    """A good and a bad experiment, on a file whose row 20 is empty."""
    right = TRUTH.with_columns(pl.when(pl.int_range(pl.len()) < 20).then("label"))
    wrong = right.with_columns(pl.col("label").replace({"default": "repaid", "repaid": "default"}))
    ids = [service.submit({"data": {"dataset": service.upload(table)}, **BRIEF}) for table in (right, wrong)]
    assert [service.metrics(id)["status"] for id in ids] == ["succeeded"] * 2
    return ids


@pytest.fixture
def audit(service, runs):
    response = service.post(f"/experiments/{runs[0]}/audits", json={"count": 20, "against": runs[1], "seed": 0})
    assert response.status_code == 201, response.text
    return response.json()


def true_labels(rows):
    return [{"row": row["row"], "label": TRUTH["label"][row["row"]].upper()} for row in rows]


def test_an_audit_is_drawn_labeled_and_extended(service, runs, audit):
    route = f"/audits/{audit['id']}"
    assert (audit["count"], audit["remaining"], audit["verdict"]["outcome"]) == (20, 20, "inconclusive")
    assert all(row["cells"] == TRUTH.drop("label").row(row["row"], named=True) for row in audit["rows"])
    labeled = service.put(f"{route}/labels", json={"labels": true_labels(audit["rows"])}).json()
    assert labeled == service.get(route).json()
    assert labeled["verdict"]["outcome"] == "helped"
    assert {row["label"] for row in labeled["rows"]} <= {"default", "repaid"}
    extended = service.post(f"{route}/extend").json()
    assert [row["round"] for row in extended["rows"]] == [1] * 20 + [2] * 20
    assert extended["verdict"]["low"] == labeled["verdict"]["low"]
    listed = service.get(f"/experiments/{runs[0]}/audits").json()["items"]
    assert listed[0] == {name: value for name, value in extended.items() if name != "rows"}


def test_a_bad_row_or_class_is_refused_and_nothing_is_stored(service, audit):
    good, other = true_labels(audit["rows"][:2])
    bad = [{"row": 0}, {"row": -1}, {"row": 2**70}, {"row": True}, {"label": "repayed"}, {"skip": True}, good]
    for labels in [*([good, other | change] for change in bad), [good, {"row": other["row"]}]]:
        assert service.put(f"/audits/{audit['id']}/labels", json={"labels": labels}).status_code == 422
    assert service.get(f"/audits/{audit['id']}").json() == audit


def test_requests_that_make_no_sense_are_refused(service, runs):
    toy = service.submit(QUICK)
    for id, body, status, reason in [
        (toy, {}, 422, "toy task"),
        (runs[0], {"against": toy}, 422, "against: the toy task"),
        (runs[0], {"against": runs[0]}, 422, "another experiment"),
        (runs[0], {"against": "nothing"}, 422, "no experiment 'nothing'"),
        (runs[0], {"count": 1_001}, 422, "count"),
        ("nothing", {}, 404, "no experiment"),
    ]:
        response = service.post(f"/experiments/{id}/audits", json=body)
        assert (response.status_code, reason in response.text) == (status, True), response.text


def test_an_audit_outlives_a_new_decision_and_the_other_run_but_not_its_own(service, runs):
    with lnt.Client(str(service.base_url)) as client:
        first, second = (client.rerun(id) for id in runs)
        client.wait(first), client.wait(second)
        audit = client.audit(first, 20, against=second)
        labels = {each["row"]: each["label"] for each in true_labels(audit.rows[1:])}
        before = client.label_audit(audit.id, labels, skip=[audit.rows[0].row])
        client.set_decision(first, {"positive_class": "default", "threshold": 0})
        client.delete(second)
        assert client.audit_record(audit.id) == before
        assert client.extend_audit(audit.id, 5).count == client.audits(first)[0].count == 25
        client.delete(first)
    assert service.get(f"/audits/{audit.id}").status_code == 404


def test_a_backup_holds_audits(service, audit, store, tmp_path):
    labeled = service.put(f"/audits/{audit['id']}/labels", json={"labels": true_labels(audit["rows"])}).json()
    with opened_store(home=service.home) as source:
        backup.back_up(source, tmp_path / "backup.zip")
    backup.restore(store, tmp_path / "backup.zip")
    assert audits.read(store, audit["id"]).model_dump(mode="json") == labeled
    assert audits.extend(store, audit["id"], 3).count == 23


def test_the_labels_of_a_projects_audit_join_the_project(service):
    with lnt.Client(str(service.base_url)) as client:
        project = client.create_project({"data": {"dataset": loans(100, 20)}})
        client.wait(run := project.submit(seeds=[0], hyperparameters={"epochs": 2}))
        other = client.submit({"data": {"dataset": loans(100, 30)}, **BRIEF})
        client.wait(other)
        audit = client.audit(run, 5, against=other, metric="log_loss")
        client.label_audit(audit.id, {row.row: "repaid" for row in audit.rows})
        assert [one.row for one in project.labels() if one.picked == "audit"] == [row.row for row in audit.rows]


def test_lists_show_what_the_first_audit_found_until_the_decision_changes(service):
    table = loans(400).with_columns(pl.when(pl.int_range(pl.len()) < 6).then("label"))
    wrong = [{"when": "debt > income / 2", "then": "repaid", "else": "default", "confidence": 0.99}]
    obedient = {"teacher": "fixed", "epochs": 15, "ramp_up_epochs": 1, "max_distill_weight": 0.9, "learning_rate": 0.05}
    spec = {"name": "audited", "rules": wrong, "seeds": [0], "hyperparameters": obedient}
    id = service.submit({"data": {"dataset": service.upload(table)}, **spec})
    assert service.metrics(id)["verdict"]["outcome"] == "inconclusive"
    with lnt.Client(str(service.base_url)) as client:
        first, second = client.audit(id, 40, seed=0), client.audit(id, 2)
        labels = {row.row: loans(400)["label"][row.row] for row in first.rows}
        assert client.label_audit(first.id, labels).verdict.outcome == "hurt"
        client.label_audit(second.id, {}, skip=[row.row for row in second.rows])
        (listed,) = client.experiments(name="audited", outcome="hurt")
        assert (listed.outcome, listed.audit_outcome) == ("inconclusive", "hurt")
        assert "hurt, by audit" in service.get("/ui/experiments", params={"search": "audited"}).text
        client.set_decision(id, {"positive_class": "default", "threshold": 0.9})
        client.label_audit(first.id, labels)
        assert client.experiment(id).audit_outcome is None
