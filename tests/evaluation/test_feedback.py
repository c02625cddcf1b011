import polars as pl
import pytest

from lnt.data.loading import table_from_frame
from lnt.evaluation import rule_check
from lnt.evaluation.feedback import feedback
from lnt.evaluation.rule_check import RuleChecker
from lnt.spec.data import TableData

PEOPLE = {
    "age": [18, 19, 20, 30, 40, 50, 60, 70],
    "town": ["a", "b", "a", "b", "a", "b", "a", "b"],
    "secret": [1, 1, 0, 0, 0, 0, 0, 0],
    "label": ["low", "high", None, "low", "high", None, "high", None],
}
YOUNG = {"name": "young", "when": "age < 35", "then": "low"}
TOWN = {"name": "town", "when": "town == 'b'", "then": "high"}


@pytest.fixture
def checker():
    return RuleChecker(TableData(dataset="t", ignore=["secret"]), {"t": table_from_frame(pl.DataFrame(PEOPLE))})


def test_a_rule_gets_its_figures_and_the_rows_behind_them(checker):
    answer = feedback(checker, [TOWN, YOUNG], focus=1)
    figures, samples = answer.rules[1].figures, answer.samples
    assert (figures.coverage, figures.accuracy, figures.conflict) == (4 / 8, 2 / 3, 2 / 8)
    assert (answer.rows, answer.labeled, answer.coverage) == (8, 5, 6 / 8)
    assert [(row.row, row.label) for row in samples.fires.rows] == [(0, "low"), (1, "high"), (2, None), (3, "low")]
    assert [row.cells for row in samples.wrong.rows] == [{"age": 19, "town": "b"}]
    assert samples.conflicts == {"town": 2}


def test_the_columns_that_a_rule_reads_come_first(checker):
    assert feedback(checker, [TOWN], focus=0).samples.columns == ["town", "age"]


def test_a_linear_rule_is_wrong_on_either_side_of_its_line(checker):
    line = {"coefficients": {"age": 1}, "bias": -25, "positive_class": "high"}
    assert [row.row for row in feedback(checker, [line], focus=0).samples.wrong.rows] == [1, 3]


@pytest.mark.parametrize(
    ("change", "field", "marked", "opening"),
    [
        ({"when": "age < 35 adn town == 'a'"}, "when", "adn", "syntax error at position 10"),
        ({"when": "town == '😀' & age < 3"}, "when", "&", "syntax error at position 13"),
        ({"when": "age <"}, "when", "", "syntax error at position 6"),
        ({"when": "town == 'ag' or ag < 3 or age > 1"}, "when", "ag", "no column 'ag'; did you mean 'age'?"),
        ({"then": "lo"}, "then", None, "no class 'lo'"),
        ({"weight": -1}, "weight", None, "weight: "),
        ({"name": "town"}, "name", None, "another rule is named 'town'"),
    ],
)
def test_a_broken_rule_gets_its_mistake_and_hides_nothing_of_the_others(checker, change, field, marked, opening):
    broken = YOUNG | change
    answer = feedback(checker, [TOWN, broken, YOUNG | {"name": "sound"}], focus=1)
    mistake = answer.rules[1].mistake
    assert (mistake.field, mistake.span and broken["when"][slice(*mistake.span)]) == (field, marked)
    assert mistake.message.startswith(opening)
    assert [rule.figures and rule.figures.conflict for rule in answer.rules] == [2 / 8, None, 2 / 8]
    assert answer.samples is None


def test_a_rule_may_read_an_ignored_column_and_shows_it_first(checker):
    feedback(checker, [YOUNG], None)
    answer = feedback(checker, [YOUNG, {"when": "secret == 1", "then": "low"}], focus=1)
    assert [rule.figures.coverage for rule in answer.rules] == [4 / 8, 2 / 8]
    assert list(answer.samples.fires.rows[0].cells) == ["secret", "age", "town"]


def test_an_empty_editor_learns_the_size_of_its_table(checker):
    answer = feedback(checker, [], focus=0)
    assert (answer.rules, answer.rows, answer.coverage) == ([], 8, 0)


def test_editing_one_rule_evaluates_that_one_alone(checker, monkeypatch):
    feedback(checker, [TOWN, YOUNG], None)
    counts, evaluate = [], rule_check.truth_values
    monkeypatch.setattr(rule_check, "truth_values", lambda some, rows: counts.append(len(some)) or evaluate(some, rows))
    edited = feedback(checker, [TOWN, YOUNG | {"when": "age < 19"}], None)
    assert (counts, [rule.figures.coverage for rule in edited.rules]) == ([1], [4 / 8, 1 / 8])
