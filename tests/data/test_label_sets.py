"""Several labels a row, in the forms in which users keep them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lnt.data.experiment_data import load_data
from lnt.data.label_cells import names_in
from lnt.data.label_set_leakage import with_label_checks
from lnt.data.schema import resolve_schema
from lnt.errors import InputError
from lnt.evaluation.rule_check import RuleChecker
from lnt.running import load_experiment

LABELS = [["card", "fraud"], ["card"], [], None, ["loan"], ["fraud", "loan"]] * 3
X = [round(x * 0.37 % 1, 2) for x in range(len(LABELS))]


def loaded(dataset, **data):
    spec, tables = load_experiment({"data": {"dataset": dataset, "multi_label": True, **data}})
    tables[spec.data.dataset] = with_label_checks(tables[spec.data.dataset], spec.data)
    schema = resolve_schema(spec.data, {name: table.profile for name, table in tables.items()}, [])
    return load_data(spec.data, schema, tables, [0])


def labels_of(data):
    names = np.array(data.schema.classes.names)
    return [None if row[0] < 0 else names[row > 0].tolist() for row in data.answers(np.arange(len(data.labels))).T]


def written(spell):
    return {"x": X, "label": [None if row is None else spell(row) for row in LABELS]}


def indicators(yes=1, no=0):
    columns = {name: [row and (yes if name in row else no) for row in LABELS] for name in ("card", "fraud", "loan")}
    return {"x": X} | {name: [no if cell == [] else cell for cell in cells] for name, cells in columns.items()}


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        (lambda row: "|".join(row) or "[]", {}),
        (lambda row: " | ".join(row[::-1] + row[:1]) or "|", {}),
        (lambda row: "; ".join(row) or "[]", {}),
        (lambda row: ",".join(row) or "none", {"no_class": "None", "label_separator": ","}),
        (lambda row: " and ".join(row) or "[]", {"label_separator": " and "}),
        (str, {}),
        (json.dumps, {}),
        (lambda row: str(np.array(row)), {}),
        (lambda row: "{" + ",".join(row) + "}", {}),
        (list, {}),
        (set, {}),
    ],
)
def test_every_spelling_gives_the_same_labels(spell, options):
    assert labels_of(loaded(written(spell), **options)) == LABELS


@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl", "rows.json", "rows.csv"])
def test_a_list_in_a_file_keeps_no_class_apart_from_no_label(name, tmp_path):
    frame, path = pl.DataFrame(written(list)), tmp_path / name
    by_pandas = pd.DataFrame(written(list)).to_csv
    {"parquet": frame.write_parquet, "jsonl": frame.write_ndjson, "json": frame.write_json}.get(name[5:], by_pandas)(
        path
    )
    assert labels_of(loaded(path)) == LABELS


def test_lists_of_class_numbers_are_labels():
    numbers = {"card": 1, "fraud": 2, "loan": 10}
    frame = pl.DataFrame(written(lambda row: [numbers[name] for name in row]))
    assert labels_of(loaded(frame)) == [row and [str(numbers[name]) for name in row] for row in LABELS]


@pytest.mark.parametrize("marks", [(1, 0), (1.0, 0.0), (True, False), ("Yes", "no")])
def test_a_column_for_each_class_gives_the_same_labels_and_is_no_feature(marks):
    data = loaded(indicators(*marks), label_columns=["card", "fraud", "loan"])
    assert (labels_of(data), data.schema.features) == (LABELS, ["x"])


def test_a_table_without_zeros_may_leave_them_empty():
    data = loaded(indicators("x", None), label_columns=["card", "fraud", "loan"])
    assert labels_of(data) == [row or None for row in LABELS]
    assert "a row where all are empty counts as unlabeled" in data.warnings[0]


def test_a_row_that_is_labeled_in_part_is_refused():
    columns = indicators()
    columns["fraud"][4] = None
    with pytest.raises(InputError, match="row 5 has no 0 or 1 in the label column 'fraud'"):
        loaded(columns, label_columns=["card", "fraud", "loan"])


def test_more_combinations_than_a_profile_lists_are_read():
    random = np.random.default_rng(0)
    rows = [sorted(f"tag {tag:02}" for tag in random.choice(30, 3, replace=False)) for _ in range(1_500)]
    table = {"x": random.random(1_500), "label": [";".join(row) for row in rows]}
    assert labels_of(loaded(table)) == rows
    with pytest.raises(InputError, match="seems to hold several labels"):
        loaded(table, multi_label=None)


@pytest.mark.parametrize("cell", ["card;fraud", "card|fraud", "card, fraud", "card/fraud", "['card', 'fraud']"])
def test_labels_that_look_like_several_get_a_question(cell):
    table = {"x": X[:6], "label": ["card", "fraud", cell] * 2}
    with pytest.raises(InputError, match=r"looks like several labels.*data\.multi_label"):
        loaded(table, multi_label=None)
    assert cell in loaded(table, multi_label=False).schema.classes
    assert labels_of(loaded(table))[2] == ["card", "fraud"]


@pytest.mark.parametrize(
    "classes", [["Food, drink", "Food", "Rent"], ["very good", "good", "very bad"], ["I/O", "I", "x"]]
)
def test_a_class_whose_name_has_a_comma_or_a_space_gets_no_question(classes):
    assert len(loaded({"x": X[:6], "label": classes * 2}, multi_label=None).schema.classes) == 3


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (written(lambda row: "|".join(row) or "none"), {}, "has 'none'; if it marks a row to which no class applies"),
        ({"x": X[:4], "label": ["a,b", "c"] * 2}, {}, "could be one class or several"),
        ({"x": X[:4], "label": ["a", "b", "a;b", "a,b"]}, {}, "'a,b' could be one class or several"),
        ({"x": X[:4], "label": [["a", "b"], ["a"], ["b"], ["a b"]]}, {}, "'a b' could be one class or several"),
        ({"x": X[:4], "label": ["a|b", "a", "b", "terms; fees"]}, {}, "'terms; fees' could be one class or several"),
        (indicators(), {"label_columns": ["card", "loan"], "test": written(list)}, "none of data.label_columns"),
        ({"x": X[:4], "label": [[1, 0, 1], [0, 0, 0]] * 2}, {}, "holds a 0 or 1 for each class"),
        (pl.DataFrame({"x": X[:4], "label": [[True, True], [False, True]] * 2}), {}, "holds a 0 or 1 for each class"),
        ({"x": X[:4], "label": ["a", "[]"] * 2}, {}, "fewer than two classes"),
        (indicators(2), {"label_columns": ["card", "loan"]}, "the label column 'card' has '2'"),
        (indicators(), {"label_columns": ["card", "lone"]}, "no label column 'lone'; did you mean 'loan'"),
        (indicators(), {"label": ["card", "loan"]}, "use 'label_columns'"),
        (indicators(), {"classes": ["card", "loan"]}, "list them in data.label_columns"),
        (written(list), {"classes": ["card|loan"]}, "cannot be a class"),
        (written(list), {"multi_label": None, "no_class": "none"}, "set 'multi_label' to true"),
    ],
)
def test_doubtful_labels_get_an_error_that_names_the_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        loaded(table, **options)


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["a;x; y", "x; y", "a"], {"classes": ["a", "x; y"]}, [["a", "x; y"], ["x; y"], ["a"]]),
        (["24/7/a", "a/b", "b"], {"classes": ["24/7", "a"]}, [["24/7", "a"], ["a", "b"], ["b"]]),
        (["R&D&a", "R&D", "a"], {"classes": ["R&D", "a"]}, [["R&D", "a"], ["R&D"], ["a"]]),
        (["a|b", "a b", "a"], {"label_separator": "|"}, [["a", "b"], ["a b"], ["a"]]),
        (["a|b", "a, b", "a"], {"classes": ["a", "b"]}, [["a", "b"], ["a", "b"], ["a"]]),
        (["a|b", "a;b", "a"], {}, [["a", "b"], ["a", "b"], ["a"]]),
        (["a\uff1bb", "b", "a"], {}, [["a", "b"], ["b"], ["a"]]),
    ],
)
def test_a_mark_is_told_from_a_separator(cells, options, labels):
    assert labels_of(loaded({"x": X[:6], "label": cells * 2}, **options)) == labels * 2


def test_a_rule_check_names_the_separator_and_how_often_a_formula_holds_by_chance():
    data = {"dataset": written(lambda row: ";".join(row) or "[]"), "multi_label": True}
    spec, tables = load_experiment({"data": data, "rules": [{"formula": "fraud -> card"}]})
    report = RuleChecker(spec.data, tables).report(spec.rules)
    assert "Labels are split at ';'" in report.warnings[0]
    # Of five labeled rows, two have fraud and three lack card.
    assert report.rules[0].base_rate == pytest.approx(1 - 2 / 5 * 3 / 5)


def random_labels(rows, names, share):
    random = np.random.default_rng(0)
    return [[name for name in names if random.random() < share] for _ in range(rows)], random.random(rows)


def test_columns_that_copy_the_labels_are_no_features():
    rows, x = random_labels(60, ("card", "fraud", "loan"), 0.4)
    flags = {name: [int(name in row) for row in rows] for name in ("card", "fraud", "loan")}
    copies = {"tags": ["/".join(row) for row in rows], "is_loan": flags["loan"]}
    assert loaded({"x": x, "label": rows, "fraud": flags["fraud"]} | copies).schema.features == ["x"]
    assert loaded({"x": x} | flags | copies, label_columns=list(flags)).schema.features == ["x"]


def test_noise_is_no_leak_although_every_row_has_a_set_of_its_own():
    rows, x = random_labels(160, [f"tag {number}" for number in range(30)], 0.2)
    schema = loaded({"x": x, "age": [None if value < 0.2 else int(90 * value) for value in x], "label": rows}).schema
    assert (schema.features, schema.warnings) == (["x", "age"], [])


def test_a_test_table_may_use_another_separator():
    data = loaded(
        written(lambda row: ",".join(row) or "[]"), test={"x": [0.011, 0.012], "label": ["card|fraud", "card"]}
    )
    assert labels_of(data) == [*LABELS, ["card", "fraud"], ["card"]]


@pytest.mark.parametrize(
    ("cell", "names"),
    [("[1 2 10]", ["1", "2", "10"]), ('["caf\\u00e9", "a, b"]', ["café", "a, b"]), ("set()", []), ("('a',)", ["a"])],
)
def test_a_printed_list_is_read_as_its_program_meant_it(cell, names):
    assert names_in(cell) == names
