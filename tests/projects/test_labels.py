import io
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import lnt
from lnt.errors import ConflictError, InputError, NotFoundError
from lnt.report.labels_csv import labels_csv
from lnt.store import datasets
from lnt.store.backup import back_up, restore
from tests.projects.conftest import LOANS, answer, labels_of
from tests.support import LOAN_RULES, loans, opened_store


def test_edits_lie_over_the_uploaded_labels_and_each_person_undoes_their_own(create, home):
    ann = create(pl.DataFrame({"x": [1.5, 2.5, 0.5, 7.5], "label": ["a", "b", None, None]}), rules=[])
    bob = lnt.Project(ann.id, home, "bob")
    ann.label({0: "B", 1: None, 2: "a"})
    bob.label({2: "b", 3: "a"})
    assert [(one.row, one.label, one.picked, one.labeled_by) for one in ann.labels()] == [
        (0, "b", "upload", "ann"),
        (2, "b", "manual", "bob"),
        (3, "a", "manual", "bob"),
    ]
    assert ann.undo().rows == [0, 1, 2]
    assert labels_of(ann) == {0: "a", 1: "b", 2: "b", 3: "a"}
    assert [(edit.created_by, edit.label, bool(edit.undone_at)) for edit in ann.edits(row=2)] == [
        ("bob", "b", False),
        ("ann", "a", True),
    ]
    with pytest.raises(ConflictError, match="nothing to undo"):
        ann.undo()


def test_a_bad_row_or_class_stores_nothing_of_its_request(create):
    project = create(pl.DataFrame({"x": [1.5, None, 0.5]}), rules=[], classes=["spam", "ham"])
    for labels, message in [
        ({3: "ham"}, "rows are 0 to 2"),
        ({1: "ham"}, "holds no data"),
        ({-1: "ham"}, "greater than or equal to 0"),
        ({2: "hamm"}, "did you mean 'ham'"),
    ]:
        with pytest.raises(InputError, match=message):
            project.label({0: "spam"} | labels)
    assert not list(project.edits())
    assert {row.row for row in project.next()} == {0, 2}


def test_a_renamed_class_changes_in_labels_rules_and_the_test_table(create):
    project = create(loans(60, labeled=12), test=loans(30, seed=1), class_prior={"default": 0.4, "repaid": 0.6})
    project.label({20: "default"})
    before = project.read().by_class["default"]
    record = project.change_classes(rename={"default": "bad"})
    assert record.by_class["bad"] == before
    assert (record.rules[0].then, record.rules[2].then_not, record.rules_version) == ("bad", "bad", 2)
    assert record.data.class_prior == {"bad": 0.4, "repaid": 0.6}
    metrics = project.run(seeds=[0], hyperparameters={"epochs": 2}).metrics
    assert [figures.name for figures in metrics.classes] == ["bad", "repaid"]
    for changes in ({"add": ["default"]}, {"rename": {"repaid": "BAD"}}):
        with pytest.raises(InputError, match="name of the class 'bad'"):
            project.change_classes(**changes)
    project.change_classes(add=["late"])
    project.label({21: "late"})
    assert labels_of(project)[21] == "late"


def test_an_export_can_be_imported_by_identifier_into_a_table_in_another_order(create):
    table = LOANS.drop("label").with_columns(loan_id="=" + pl.col("loan_id"))
    project, reversed_project = create(table), create(table.reverse())
    answer(project, project.next(10))
    exported = labels_csv(project.labels())
    assert "'=L1" in exported
    for stored in (10, 0):
        assert len(reversed_project.import_labels(pl.read_csv(io.StringIO(exported))).rows) == stored
    assert {(299 - one.row, one.label, one.picked) for one in reversed_project.labels()} == {
        (one.row, one.label, one.picked) for one in project.labels()
    }
    with pytest.raises(InputError, match="row 2: no rows of the project have 'L9'"):
        project.import_labels(pl.DataFrame({"loan_id": ["=L1001", "L9"], "label": ["repaid", "repaid"]}))
    assert project.read().labeled == 10


def test_appended_rows_continue_the_numbers_and_bring_their_labels(create, tmp_path):
    project = create()
    project.label({5: "repaid"})
    (more := tmp_path / "more.csv").write_text("home;income;debt;label\nown;1000,5;20;late\n;;;\nrent;2000,25;30;\n")
    record = project.append(more)
    assert (record.rows, record.classes) == (302, ["default", "repaid", "late"])
    assert labels_of(project) == {5: "repaid", 300: "late"}
    found = project.search("income < 3000").rows
    assert [(row.row, row.cells["income"]) for row in found] == [(300, 1000.5), (302, 2000.25)]
    assert project.labels()[0].identifier == {"loan_id": "L1005"}
    with pytest.raises(InputError, match="no column 'debt'"):
        project.append(LOANS.drop("debt"))
    with pytest.raises(InputError, match="already has the rows"):
        project.append(more)
    assert project.read().rows == 302


def test_the_test_table_cannot_be_appended_even_as_a_new_upload(create):
    with pytest.raises(InputError, match="must stay apart"):
        create(LOANS.head(200), test=LOANS.tail(100)).append(LOANS.tail(100))


def test_a_project_without_labels_or_rules_says_what_it_needs_to_train(create):
    with pytest.raises(InputError, match="label some rows, or write a rule"):
        create(rules=[]).run()


def test_rules_that_were_edited_from_an_old_version_are_refused(create, home):
    ann = create()
    bob = lnt.Project(ann.id, home, "bob")
    ann.set_rules(LOAN_RULES[:2])
    with pytest.raises(ConflictError, match="now at version 2"):
        bob.set_rules(LOAN_RULES[:1])
    with pytest.raises(InputError, match="no column 'dept'"):
        ann.set_rules([{"when": "dept > 1", "then": "repaid"}])
    assert len(bob.read().rules) == 2
    assert bob.set_rules(LOAN_RULES[:1]).rules_version == 3


def test_a_search_gives_the_places_of_the_words_that_rules_match(create):
    texts = ["😀 Große  Straße: free gifts", "call 555 now, freely", "nothing to see here today"]
    rules = [
        {"name": "terms", "terms": ["GROSSE STRASSE", "free"], "then": "spam"},
        {"name": "digits", "when": r"matches(text, '\d+')", "then": "ham"},
    ]
    found = create(pl.DataFrame({"text": texts}), rules, types={"text": "text"}).search("contains(text, 'FREE')")
    assert [[(one.rule, row.cells["text"][one.start : one.end]) for one in row.matches] for row in found.rows] == [
        [("terms", "Große  Straße"), ("terms", "free"), (None, "free")],
        [("digits", "555"), (None, "free")],
    ]


def test_people_at_once_get_different_rows_and_a_backup_holds_their_labels(store, tmp_path):
    id = lnt.Project.create({"data": {"dataset": LOANS.drop("label"), "classes": ["default", "repaid"]}}, store).id

    def work(name):
        project = lnt.Project(id, store, name)
        return project.label({row.row: "repaid" for row in project.next(5)}).rows

    with ThreadPoolExecutor(4) as threads:
        rows = [row for batch in threads.map(work, "abcd") for row in batch]
    assert len(set(rows)) == 20
    back_up(store, tmp_path / "backup.zip")
    with opened_store(home=tmp_path / "restored") as restored:
        restore(restored, tmp_path / "backup.zip")
        assert lnt.Project(id, restored).labels() == lnt.Project(id, store).labels()
    project = lnt.Project(id, store)
    with pytest.raises(ConflictError, match="project"):
        datasets.remove(store, upload := project.read().data.dataset)
    project.delete()
    datasets.remove(store, upload)
    with pytest.raises(NotFoundError):
        project.label({0: "repaid"})


def test_the_keyboard_labels_skips_undoes_and_adds_a_class(create, monkeypatch, capsys):
    project = create()
    first, second = (row.row for row in project.next(10)[:2])
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nu\n2\ns\nnonsense\n+late\nLATE\nq\n"))
    assert project.ask() == 2
    assert [edit.label for edit in project.edits()] == ["late", "repaid", "default"]
    assert labels_of(project)[first] == "repaid"
    assert second not in {row.row for row in project.next(50)}
    assert "[1] default  [2] repaid" in capsys.readouterr().out


def test_a_project_takes_a_validation_table_before_it_has_labels(create):
    project = create(validation=LOANS.tail(40))
    assert project.read().data.validation
    with pytest.raises(InputError, match="the validation table has no column 'debt'"):
        create(validation=LOANS.tail(40).drop("debt"))
