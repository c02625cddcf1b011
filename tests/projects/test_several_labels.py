"""Projects in which a row can have several labels."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, f1_score

from lnt.errors import InputError
from lnt.evaluation.predictions import Output
from lnt.projects.learning_curve import drawn_scores
from lnt.projects.snapshots import stored_snapshot
from lnt.projects.state import State
from lnt.report.labels_csv import labels_csv
from lnt.spec.projects import RunRequest
from lnt.store import rule_sets
from lnt.store.dataset_files import read_tables
from tests.projects.conftest import labels_of

POINTS = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2)).round(2), ["x", "y"])
TRUTH = [["card"] * (x > 0) + ["fraud"] * (x > 0.8) + ["loan"] * (y > 0) for x, y in POINTS.rows()]
RULES = [{"when": "x > 1", "then": "fraud"}, {"name": "kind", "formula": "fraud -> card", "hard": True}]
FORMS = {
    "bars": ({"label": ["fraud|Card", "card", "[]", None, "loan"]}, {}),
    "semicolons": ({"label": ["card; fraud", "card", "none", None, "loan"]}, {"no_class": "none"}),
    "lists": ({"label": [["card", "fraud"], ["card"], [], None, ["loan"]]}, {}),
    "columns": (
        {"card": [1, 1, 0, None, 0], "fraud": [1, 0, 0, None, 0], "loan": [0, 0, 0, None, 1]},
        {"label_columns": ["card", "fraud", "loan"]},
    ),
}


@pytest.fixture
def project(create):
    return create(POINTS, RULES, multi_label=True, classes=["card", "fraud", "loan"])


@pytest.mark.parametrize(("columns", "options"), FORMS.values(), ids=FORMS)
def test_each_form_of_labels_is_uploaded_appended_imported_and_trained_on(create, home, columns, options):
    def table(start):
        return POINTS.slice(start, 5).hstack(pl.DataFrame(columns))

    expected = {0: "card|fraud", 1: "card", 2: "[]", 4: "loan"}
    project = create(table(0), [], multi_label=True, classes=["card"], test=table(5), validation=table(15), **options)
    assert labels_of(project) == expected
    assert list(project.search().rows[0].cells) == ["x", "y"]
    project.label(dict.fromkeys(expected))
    project.import_labels(table(0).with_row_index("row"))
    assert labels_of(project) == expected
    assert project.append(table(10)).by_class == {"card": 4, "fraud": 2, "loan": 2}

    project.change_classes(rename={"fraud": "scam; theft"})
    spec = stored_snapshot(home, State.load(home, project.id), RunRequest())
    tables, renamed = (
        read_tables(home.files, spec.data.sources.values()),
        ["card|scam; theft", "card", "[]", None, "loan"],
    )
    assert tables[spec.data.dataset].frame["label"].to_list() == 2 * renamed
    assert (
        tables[spec.data.test].frame["label"].str.to_lowercase().replace("scam; theft|card", renamed[0]).to_list()
        == renamed
    )

    before, exported = labels_of(project), labels_csv(project.labels())
    project.label(dict.fromkeys(before))
    project.import_labels(pl.read_csv(io.StringIO(exported)))
    assert labels_of(project) == before


def test_a_label_is_text_or_a_list_and_no_class_differs_from_no_label(project):
    project.label({0: "fraud|card", 1: ["loan", "card"], 2: [], 3: "[]", 4: np.array(["loan"]), 5: "card"})
    project.label({5: None, 0: ["loan"]})
    assert labels_of(project) == {0: "loan", 1: "card|loan", 2: "[]", 3: "[]", 4: "loan"}
    project.undo()
    assert [edit.label for edit in project.edits(0)] == ["loan", "card|fraud"]
    assert (project.read().labeled, project.read().by_class) == (6, {"card": 3, "fraud": 1, "loan": 2})
    for label, rows in {"card": [0, 1, 5], "card|loan": [1], "[]": [2, 3]}.items():
        assert [row.row for row in project.search(label=label).rows] == rows
    for label, message in {"card|lone": "did you mean 'loan'", "|": "names no class"}.items():
        with pytest.raises(InputError, match=message):
            project.label({9: label})


def test_a_new_name_reaches_labels_and_rules_between_classes(project, home):
    project.label({0: ["card", "fraud"]})
    record = project.change_classes(add=["app"], rename={"card": "bank card"})
    assert (record.rules[1].formula, labels_of(project)) == ("fraud -> `bank card`", {0: "bank card|fraud"})
    assert rule_sets.get(home, rule_sets.of_project(project.id)).rules[1].hard
    with pytest.raises(InputError, match="cannot be a class"):
        project.change_classes(add=["a|b"])


def test_a_project_asks_whether_labels_are_several_and_keeps_the_answer(create):
    table = POINTS.head(3).with_columns(label=pl.Series(["card|fraud", "card", "loan"]))
    with pytest.raises(InputError, match="looks like several labels"):
        create(table, [])
    project = create(table, [], multi_label=False)
    assert project.classes == ["card", "card|fraud", "loan"]
    with pytest.raises(InputError, match="not one class"):
        project.label({0: ["card", "loan"]})
    with pytest.raises(InputError, match="cannot change"):
        project.change(data={"multi_label": True})
    with pytest.raises(InputError, match="the project takes one"):
        create(table.tail(2), []).append(table)


def test_the_loop_chooses_rows_finds_wrong_labels_and_trains(project):
    project.label(dict(enumerate(TRUTH[:60])))
    chosen = [row for row in project.next(2) if row.picked == "model"]
    assert chosen
    for row in chosen:
        x, y = POINTS.row(row.row)
        distances = {"card": abs(x), "fraud": abs(x - 0.8), "loan": abs(y)}
        assert distances[row.reason.split("'")[1]] < 0.3
    assert project.curve().points[-1].value > 0.8
    metrics = project.run(seeds=[0], hyperparameters={"epochs": 2}).metrics
    assert [one.name for one in metrics.classes] == ["card", "fraud", "loan"]

    clear = [
        row for row, (x, y) in enumerate(POINTS.rows()) if x > 1 and abs(y) > 0.7 and row not in labels_of(project)
    ]
    project.label({clear[0]: set(TRUTH[clear[0]]) - {"card"}, clear[1]: set(TRUTH[clear[1]]) ^ {"loan"}})
    assert [(row.row, row.suggested) for row in project.review(2)] == [(row, "|".join(TRUTH[row])) for row in clear[:2]]


def test_the_keyboard_takes_several_classes_on_a_line(project, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("3 1\n1 9\n\n-\nfraud, card\nq\n"))
    assert project.ask() == 3
    assert [edit.label for edit in project.edits()] == ["card|fraud", "[]", "card|loan"]


@pytest.mark.parametrize("metric", ["macro_f1", "accuracy"])
def test_drawn_scores_find_the_truth_although_the_classes_err_together(metric):
    random = np.random.default_rng(0)
    margin = random.normal(size=1_000) + random.normal(0, 0.2, (4, 1_000)) - 0.5
    labels = (margin + random.logistic(size=1_000) / 3 > 0).astype(np.int64)
    output = Output.likeliest(-np.logaddexp(0, [margin, -margin]).astype(np.float32))
    pair = labels.T, output.predicted.T
    truth = f1_score(*pair, average="macro") if metric == "macro_f1" else accuracy_score(*pair)
    draws = drawn_scores(metric, [(output, output.only(np.arange(300)))], labels[:, :300])
    low, high = np.quantile(draws, [0.025, 0.975])
    assert low < truth < high < low + 0.15
