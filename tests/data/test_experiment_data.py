from datetime import datetime

import numpy as np
import pytest

from lnt import InputError
from lnt.data.experiment_data import load_data
from lnt.data.schema import resolve_schema
from lnt.data.splits import folds
from lnt.spec.data import ToyData
from tests.data.loading import table_data


def toy(seeds, **options):
    data = ToyData(**options)
    return load_data(data, resolve_schema(data, {}), {}, seeds)


def test_the_toy_task_has_the_class_share_that_was_asked_for():
    task = toy([0], positive_share=0.125)
    split = task.splits[0]
    assert [task.labels[rows].mean() for rows in (split.labeled, split.validation, split.test)] == [0.125] * 3
    assert (task.labels[split.unlabeled] == -1).all()


def test_a_seed_keeps_its_toy_test_rows_whatever_else_changes():
    one, other = toy([3]), toy([1, 3], labeled=16)
    assert one.frame[one.splits[3].test].equals(other.frame[other.splits[3].test])
    assert not one.frame[one.splits[3].test].equals(other.frame[other.splits[1].test])


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        (["1", "1.0", "10", "2", "NA"], ["1", "2", "10"], [0, 0, 2, 1, -1]),
        ([1.0, 0.0, 1.0, 0.0, float("nan")], ["0", "1"], [1, 0, 1, 0, -1]),
        (["Spam", "spam ", "Spam", "NA", ""], ["NA", "Spam"], [1, 1, 1, 0, -1]),
        (["<=50K", ">50K", ">50K.", ">50K", "<=50K"], ["<=50K", ">50K"], [0, 1, 1, 1, 0]),
        (["1", "1,0", "1", "2", "2"], ["1", "2"], [0, 0, 0, 1, 1]),
        (["10%", "5%", "10%", "5%", "n/a"], ["10%", "5%"], [0, 1, 0, 1, -1]),
        ([True, False, True, False, None], ["false", "true"], [1, 0, 1, 0, -1]),
    ],
)
def test_spellings_of_one_class_are_merged(labels, classes, codes):
    task = table_data({"x": range(5), "label": labels})
    assert (task.schema.classes.names, task.labels.tolist()) == (classes, codes)


def test_a_code_keeps_its_zeros_in_a_test_table_of_digits():
    task = table_data({"zip": ["007", "A1"] * 2, "label": list("abab")}, {"zip": ["007"], "label": ["a"]})
    assert task.frame["zip"][-1] == "007"


def test_a_test_class_spelled_differently_is_refused():
    with pytest.raises(InputError, match="'> 50K' where the training table has '>50K'"):
        table_data({"x": range(4), "label": ["<=50K", ">50K"] * 2}, {"x": [1, 2], "label": ["<=50K", "> 50K"]})


def test_an_identifier_is_left_out_with_a_warning():
    task = table_data({"id": range(30), "x": [0.5] * 30, "label": list("ab") * 15})
    assert task.schema.features == ["x"]
    assert "'id' looks like an identifier" in task.schema.warnings[0]


def test_folds_keep_groups_whole_and_spread_classes():
    task = table_data({"x": [1.5] * 40, "who": np.arange(40) // 2, "label": list("aabb") * 10}, group="who")
    parts = folds(task, np.arange(40), 5, np.random.default_rng(0))
    assert sorted(np.concatenate(parts)) == list(range(40))
    assert all(task.labels[part].mean() == 0.5 and len(set(part // 2)) == 4 for part in parts)


def test_a_column_declared_a_category_keeps_its_spelling():
    columns = {"rate": ["10%", "5%"] * 2, "label": list("abab")}
    assert table_data(columns).frame["rate"][0] == 0.1
    assert table_data(columns, types={"rate": "category"}).frame["rate"][0] == "10%"


def test_fewer_labels_are_a_stratified_part_of_more():
    columns = {"x": [0.5] * 100, "label": list("aaab") * 25}
    few, more = (table_data(columns, labeled=count) for count in (8, 40))
    assert set(few.splits[0].labeled) < set(more.splits[0].labeled)
    assert np.bincount(few.labels + 1).tolist() == [92, 6, 2]


def test_a_class_that_loses_every_label_to_labeled_is_named():
    task = table_data({"x": range(10), "label": list("abcde") * 2}, labeled=4)
    (lost,) = set("abcde") - {task.schema.classes.names[label] for label in task.labels[task.splits[0].labeled]}
    assert task.warnings == [f"data.labeled leaves class {lost!r} no labeled row, so only rules can teach it."]


def test_a_mark_among_classes_that_are_dates_is_no_label():
    task = table_data({"x": range(5), "label": ["2024-01-01", "2024-02-01"] * 2 + ["NA"]})
    assert task.labels.tolist() == [0, 1, 0, 1, -1]


def test_a_label_that_other_tools_take_for_unlabeled_gets_a_warning():
    assert "'-1' counts as a class" in table_data({"x": [0.5] * 4, "label": [0, 1, -1, -1]}).schema.warnings[0]
    assert not table_data({"x": [0.5] * 4, "label": [1, 1, -1, -1]}).schema.warnings


def test_the_label_column_may_be_in_another_letter_case_in_each_table():
    task = table_data({"x": [0.5] * 4, "Label": list("abab")}, {"x": [0.5], "LABEL": ["b"]})
    assert (task.schema.features, task.labels.tolist()) == (["x"], [0, 1, 0, 1, 1])


def test_a_test_table_follows_the_training_table_where_it_leaves_doubt():
    training = {"n": ["1.234,5", "2"] * 2, "day": ["31/01/2024"] * 4, "label": list("abab")}
    silent = table_data(training, {"n": ["1.234"], "day": ["01/02/2024"], "label": ["a"]})
    assert silent.frame.row(-1) == (1234, datetime(2024, 2, 1))
    telling = table_data(training, {"n": ["1.234", "0.5"], "day": ["01/02/2024", "01/31/2024"], "label": list("ab")})
    assert telling.frame.row(-2) == (1.234, datetime(2024, 1, 2))
    with pytest.raises(
        InputError, match="the test table: row 1: column 'day' has '01/02/2024', which can be read in two"
    ):
        table_data({**training, "day": ["2024-01-31"] * 4}, {"n": ["1"], "day": ["01/02/2024"], "label": ["a"]})


def test_a_notation_that_only_an_ignored_column_has_does_no_harm():
    training = {"x": list("pqpq"), "n": ["1,5"] * 4, "label": list("abab")}
    assert table_data(training, {"x": ["q"], "label": ["a"]}, ignore=["n"]).frame["x"].to_list() == list("pqpqq")


@pytest.mark.parametrize("features", [None, ["x", "note"]])
def test_a_column_that_is_empty_in_training_is_no_feature(features):
    schema = table_data({"x": [0.5, 1.5, 2.5, 0.1], "note": None, "label": list("abab")}, features=features).schema
    assert schema.features == ["x"]
    assert "'note' is empty" in schema.warnings[0]


def test_labels_in_too_few_groups_are_refused_from_the_profile_alone():
    columns = {"x": [0.5] * 12, "shop": list("ppqqrrssttuu"), "label": [*"abab", *[None] * 8]}
    with pytest.raises(InputError, match="takes 3 groups, and column 'shop' makes 2 of the labeled rows"):
        table_data(columns, group="shop")
    assert table_data(columns, {"x": [0.5], "label": ["a"]}, group="shop")


def test_keeping_few_labels_leaves_enough_groups_to_hold_rows_out():
    columns = {"x": np.arange(200) / 7, "shop": ["big"] * 198 + ["p", "q"], "label": list("ab") * 100}
    task = table_data(columns, group="shop", labeled=4)
    assert (len(task.splits[0].labeled), len(set(task.groups[task.splits[0].labeled]))) == (4, 3)
