from tests.projects.conftest import LOANS, answer, labels_of

QUICK = {"seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 2}, "metric": "log_loss"}


def test_an_audits_labels_join_the_project_and_train_but_never_evaluate(create):
    project = create()
    answer(project, project.next(20))
    before = project.run(**QUICK)
    audit = before.audit(10)
    taken, cleared, *others = (row.row for row in audit.rows)
    assert audit.rows[0].cells.keys() == {"income", "debt", "home", "loan_id"}
    project.label({taken: "default"})
    audit.label({taken: "repaid", cleared: "repaid"} | {row: LOANS["label"][row] for row in others})
    audit.label(skip=[cleared])
    assert (labels_of(project)[taken], cleared in labels_of(project)) == ("default", False)
    assert [one.row for one in project.labels() if one.picked == "audit"] == others

    project.change_classes(rename={"default": "bad"})
    project.append(LOANS.head(2).drop("label"))
    after = project.run(**QUICK)
    assert set(after.predictions[0].rows) == {*before.predictions[0].rows, taken}
    assert not set(others) & set(after.held_out.unlabeled.rows)
    for audit in (after.audit(10, against=before), before.audit(10, against=after)):
        assert (len(audit.rows), audit.classes) == (10, ["bad", "repaid"])
