import numpy as np
import polars as pl
import pytest

import lnt
from lnt import InputError
from lnt.data.loading import table_from_file, table_from_frame
from lnt.data.sentences import tagging_schema
from lnt.rules.columns.binding import bind_rules
from lnt.spec.data import TaggingData
from lnt.spec.rules import RULES
from tests.data.loading import table_data

ROWS = 300
TRUTH = np.arange(ROWS) % 2
NAMES = np.array(["paid", "default"])[TRUTH]


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=ROWS)


def first(count, values, rest=None):
    return [*np.asarray(values)[:count].tolist(), *[rest] * (ROWS - count)]


def schema(suspect, labels=40, **options):
    columns = {"x": noise(), "status": first(labels, NAMES), "suspect": suspect, "y": noise(1)}
    return table_data(columns, label="status", **options).schema


@pytest.mark.parametrize(
    ("suspect", "labels", "how"),
    [
        (NAMES, 16, "one value for each class"),
        (TRUTH * 7.5, 135, "one value for each class"),
        (np.array(["P", "D"])[TRUTH], ROWS, "one value for each class"),
        ([value if truth else None for value, truth in zip(noise(2), TRUTH, strict=True)], 135, "empty for some"),
        (np.where(np.arange(ROWS) % 3, NAMES, None).tolist(), 30, "one value for each class"),
        (TRUTH * noise(2), 135, "0 for some classes"),
        (first(12, noise(2)), 12, "only on rows that have a label"),
        (first(12, TRUTH, rest=-1), 12, "only on rows that have a label"),
    ],
    ids=["copy", "number", "letter", "filled for one class", "copy with gaps", "amount", "on labeled rows", "mark"],
)
def test_a_column_that_gives_the_label_away_is_left_out_unless_it_is_asked_for(suspect, labels, how):
    found = schema(suspect, labels)
    assert found.features == ["x", "y"]
    assert how in found.warnings[0]
    assert schema(suspect, labels, features=["suspect"]).features == ["suspect"]


@pytest.mark.parametrize(
    "suspect",
    [
        TRUTH * 2 + noise(2),
        np.where(np.arange(ROWS) % 20 == 7, 1 - TRUTH, TRUTH),
        [value if row % 97 == 0 else None for row, value in enumerate(noise(2))],
        [0] * ROWS,
    ],
    ids=["nearly separates the classes", "right on 95%", "rarely filled", "constant"],
)
def test_a_strong_or_odd_feature_raises_no_alarm_with_a_few_dozen_labels(suspect):
    found = schema(suspect)
    assert (found.features, found.warnings) == (["x", "suspect", "y"], [])


@pytest.mark.parametrize(
    ("suspect", "labels"),
    [
        (np.where(np.arange(ROWS) < 285, TRUTH, 1 - TRUTH), 130),
        (NAMES, 8),
        (TRUTH * 10 + noise(2), 30),
        (np.where(np.arange(ROWS) == 7, NAMES[0], NAMES), 60),
        ([f"{name} {row % 3}" for row, name in enumerate(NAMES)], 40),
        (np.cumsum(np.random.default_rng(0).integers(1, 900, ROWS)), 40),
    ],
    ids=["lucky", "copy on few labels", "separates the classes", "copy with a slip", "finer classes", "sorted"],
)
def test_a_column_that_may_be_honest_stays_and_is_named(suspect, labels):
    found = schema(suspect, labels)
    assert "suspect" in found.features
    assert "Column 'suspect'" in found.warnings[0]


def test_a_rule_that_reads_such_a_column_is_warned_of():
    rules = RULES.validate_python([{"when": "suspect == 1", "then": "default"}])
    assert "seems to give the label away" in bind_rules(rules, schema(TRUTH, ROWS)).warnings[0]


def test_a_table_with_nothing_else_is_refused_with_the_cause():
    with pytest.raises(InputError, match=r"no column is left.*'copy' has one value for each class"):
        table_data({"copy": TRUTH, "label": NAMES})


def test_a_trait_of_one_class_among_several_stays_unless_it_is_named_after_the_label():
    kinds = np.arange(ROWS) % 3
    columns = {"feathers": (kinds == 0) * 1, "y_1": (kinds == 1) * 1, "y": kinds}
    found = table_data(columns, label="y").schema
    assert found.features == ["feathers"]
    assert "'feathers' is 0 for some classes" in found.warnings[0]


def test_a_column_is_not_named_after_the_label_for_being_numbered_like_it():
    assert table_data({"v1": TRUTH, "v2": first(30, TRUTH)}, label="v2").schema.features == ["v1"]


def test_a_conll_column_that_recodes_the_tags_is_left_out():
    lines = [f"w{row} {row % 3} {'xy'[tag]} {'OB'[tag]}\n" + "\n" * (row % 9 == 0) for row, tag in enumerate(TRUTH)]
    profile = table_from_file("".join(lines).encode(), "a.conll").profile
    found = tagging_schema(TaggingData(dataset="a", columns=["word", "pos", "old", "label"]), {"a": profile})
    assert found.features == ["word", "pos"]
    assert "'old' has one value for each class" in found.warnings[0]


def test_a_label_that_seemed_unlikely_at_upload_is_checked_when_it_is_trained_on():
    others = {name: np.random.default_rng(seed).integers(2, size=ROWS) for seed, name in enumerate(["label", *"abc"])}
    table = pl.DataFrame({**others, "status": NAMES, "copy": TRUTH, "x": noise()})
    assert "status" not in table_from_frame(table).profile.as_label
    given = {"teacher": "fixed", "epochs": 1}
    result = lnt.run({"data": {"dataset": table, "label": "status"}, "seeds": [0], "hyperparameters": given})
    assert "Column 'copy' has one value for each class, so" in result.metrics.warnings[0]
