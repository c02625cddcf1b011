import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lnt import InputError
from tests.support import applied

PEOPLE = {
    "age": [17, 25, None],
    "debt": [10, 0, 5],
    "marital status": ["Never-married", "Married", None],
    "text": ["CHECK this out", "a.b c d e f g h i j k", None],
    "opened": ["2024-01-31", "2024-03-01T12:00:00", None],
    "saved": [45322, 45352.5, None],
    "member": [True, False, None],
    "count": [1, 2, 3],
}


def truth(when, columns=PEOPLE):
    return applied([{"when": when, "then": "a"}], columns).truth[0].tolist()


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("18 <= age < 30", [-1, 1, 0]),
        ("not age > 18", [1, -1, 0]),
        ("age > 18 or debt == 5", [-1, 1, 1]),
        ("age > 18 and debt == 0", [-1, 1, -1]),
        ("age / debt > 1", [1, 0, 0]),
        ("abs(debt - age) < 10 -> age % 2 == 0", [-1, 1, 0]),
        ("missing(age)", [-1, -1, 1]),
        ("`marital status` not in ('Married', 'Widowed')", [1, -1, 0]),
        ("age in (17, '30')", [1, -1, 0]),
        ("matches(text, 'check.*out')", [1, -1, 0]),
        ("contains(text, 'A.B')", [-1, 1, 0]),
        ("contains(text, 'c.eck')", [-1, -1, 0]),
        ("words(text) < 5", [1, -1, 0]),
        ("opened > '2024-01-31'", [-1, 1, 0]),
        ("opened - '2024-01-01' == 30 and month(opened) == 1", [1, -1, 0]),
        ("saved > '2024-01-31' and saved == opened and month(saved) == 3", [-1, 1, 0]),
        ("member", [1, -1, 0]),
        ("member == false", [-1, 1, 0]),
        ("count(age > 18, debt < 6) == count", [-1, 1, 0]),
        ("sum(age, debt) == 27 <-> distinct(debt, count, 2)", [1, 1, 0]),
        ("true", [1, 1, 1]),
    ],
)
def test_worked_examples(when, expected):
    assert truth(when) == expected


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("agee > 1", "rule 'rule_1': no column 'agee'; did you mean 'age'"),
        ("`marital status` == Married", "put text in quotes, as in 'Married'"),
        ("label == 'a'", "reads the label column"),
        ("age", "compare it with something"),
        ("age == 'old'", "'old' is not a number"),
        ("`marital status` > 3", "holds 'Never-married'"),
        ("opened > 2024-01-31", "holds dates; compare it with one in quotes"),
        ("opened > '31/01/2024'", "write one as '2024-01-31'"),
        ("matches(text, '(?<=a)b')", "look-around"),
        ("matches(age, 'a')", "expected text"),
        ("match(text, 'a')", "did you mean 'matches'"),
        ("abs(1, 2) > 0", r"write abs\(value\)"),
        ("forall t: age[t] > 1", "need a sequence"),
    ],
)
def test_a_rule_that_does_not_fit_its_table_is_refused(when, message):
    with pytest.raises(InputError, match=message):
        truth(when)


GRID = [(x, y) for x in (1, 2, 3, None) for y in (0, 2, None)]
numbers = st.recursive(
    st.sampled_from(["x", "y", "2.0"]),
    lambda n: st.builds("({} {} {})".format, n, st.sampled_from("+-*/"), n),
    max_leaves=3,
)
conditions = st.recursive(
    st.builds("{} {} {}".format, numbers, st.sampled_from(["<", "<=", "=", "!=", ">"]), numbers),
    lambda c: st.builds("(not {})".format, c) | st.builds("({} {} {})".format, c, st.sampled_from(["and", "or"]), c),
    max_leaves=4,
)


@settings(max_examples=40)
@given(conditions)
def test_conditions_agree_with_sql_and_margins_with_conditions(when):
    with closing(sqlite3.connect(":memory:")) as sql:
        sql.execute("create table rows (x real, y real)")
        sql.executemany("insert into rows values (?, ?)", GRID)
        expected = [{1: 1, 0: -1, None: 0}[value] for (value,) in sql.execute(f"select {when} from rows")]
    firings = applied(
        [{"when": when, "then": "a", "soft": True}], dict(zip("xy", zip(*GRID, strict=True), strict=True))
    )
    assert firings.truth[0].tolist() == expected
    assert (np.isnan(firings.margins[0]) == (firings.truth[0] == 0)).all()
    assert (np.nan_to_num(firings.margins[0]) * firings.truth[0] >= 0).all()


@pytest.mark.parametrize(
    ("text", "count"),
    [("「很好」、谢谢。", 4), ("买了iPhone 15很好", 6), ("ดีมาก", 4), ("it's well-made, 안녕 하세요", 4)],
)
def test_each_letter_of_a_script_without_spaces_counts_as_a_word(text, count):
    assert truth(f"words(text) == {count}", {"text": [text] * 3}) == [1, 1, 1]


@pytest.mark.parametrize("when", ["a\u0302ge > 1", "contains(drink, 'cafe\u0301\xa0noir')", "อายุ > 1"])
def test_accents_may_be_typed_as_combining_marks(when):
    assert truth(when, {"âge": [2, 0, 0], "อายุ": [2, 0, 0], "drink": ["café noir", "thé", "eau"]}) == [1, -1, -1]
