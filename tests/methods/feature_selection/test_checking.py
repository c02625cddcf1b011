import numpy as np
import polars as pl
import pytest

from lnt.errors import InputError
from lnt.methods.feature_selection.checking import check
from lnt.running import load_experiment
from tests.support import loans


def checked(*rules, data=None, **fields):
    rules = [rule if isinstance(rule, dict) else {"formula": rule} for rule in rules]
    spec, tables = load_experiment(
        {"kind": "feature_selection", "data": {"dataset": loans(40), **(data or {})}, "rules": rules, **fields}
    )
    return check(spec, {reference: table.profile for reference, table in tables.items()})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("selected(incom)", "no column 'incom'; did you mean 'income'?"),
        ("selected(label)", "'label' is not a feature"),
        ("count(selected) <= 0", "this budget is impossible; a selection has from 1 to 3 columns"),
        ("count(selected) >= 4", "this budget is impossible"),
        ("3 <= count(selected) <= 2", "no selection can meet it"),
        ("count(selected) <= 1.5", "not a whole number"),
        ("selected(debt) and avoid(debt)", "no selection can meet it"),
        ("together()", "syntax error at position 10"),
        ("together(debt, debt)", "needs at least two columns"),
        ("income > 3", "belongs in 'when'"),
        ("selected", "write selected.column."),
        ("count(selected)", "expected a condition"),
        ("selcted(debt)", "did you mean 'selected'?"),
        ("increasing(home)", "needs a number or a date"),
        ("increasing(debt, 'defualt')", "did you mean 'default'?"),
        ("increasing(debt) or selected(home)", "only 'and' can join it"),
    ],
)
def test_a_bad_formula_is_refused_by_name(formula, message):
    with pytest.raises(InputError, match=f"rule 'rule_2'.*{message}") as refusal:
        checked("prefer(home)", formula)
    assert refusal.value.location == ("rules", 1, "formula")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"groups": {"money": []}}, "group 'money': it is empty"),
        ({"groups": {"money": ["dept"]}}, "did you mean 'debt'?"),
        ({"groups": {"debt": ["income"]}}, "a column has the same name"),
        ({"hyperparameters": {"selector": "group"}}, "needs groups"),
        ({"hyperparameters": {"selector": "group"}, "groups": {"a": ["debt"], "b": ["debt"]}}, "is in 2 groups"),
        ({"hyperparameters": {"selector": "top_k", "k": 4}}, "only 3 columns"),
        ({"hyperparameters": {"selector": "top_k", "k": 3}}, "no selection of k = 3 columns can meet it"),
        ({"hyperparameters": {"k": 2}}, "only the selector 'top_k' takes k"),
    ],
)
def test_groups_and_selectors_that_do_not_fit_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        checked("count(selected) <= 2", **fields)


@pytest.mark.parametrize(("weight", "k"), [(1, 1), (0, 2)])
def test_a_budget_sets_k_unless_it_has_no_weight(weight, k):
    rules = {"formula": "count(selected) <= 2"}, {"formula": "count(selected) <= 1", "weight": weight}
    assert checked(*rules, hyperparameters={"selector": "top_k"}).size == k


@pytest.mark.parametrize(("bound", "k"), [("<= 3", 3), ("<= 9", 3), (">= 3", 3), (">= 1", 2), ("== 1", 1)])
def test_k_keeps_to_a_lone_bound_on_three_columns(bound, k):
    assert checked(f"count(selected) {bound}", hyperparameters={"selector": "top_k"}).size == k


def test_a_group_stands_for_its_columns():
    compiled = checked("count(selected(money)) == 1", groups={"money": ["income", "debt"]}).compiled
    selections = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 1]], bool).T
    assert compiled.met(selections).tolist() == [[True, False, False]]


def test_a_rule_applies_only_where_its_condition_is_known_to_hold():
    rules = [{"when": when, "formula": "selected(home)"} for when in ("debt > 1", "true", None)]
    frame = pl.concat([pl.DataFrame({"debt": [2.0, None]}), pl.DataFrame({"debt": [0.0]})], rechunk=False)
    assert checked(*rules).compiled.applies(frame).tolist() == [[True, False, False], [True] * 3, [True] * 3]


def test_only_the_rules_that_clash_are_named():
    rules = ["prefer(income)", "count(selected) >= 1", "together(income, debt)", "count(selected) <= 1"]
    checker = checked(*rules, "increasing(debt)", "increasing(debt, 'default')").checker
    assert checker.contradictions(np.ones((6, 1), bool), per_row=False) == [[4, 5], [0, 2, 3]]


def test_rules_for_different_rows_clash_only_under_one_selection_for_all():
    checker, apart = checked("prefer(debt)", "avoid(debt)").checker, np.eye(2, dtype=bool)
    assert checker.contradictions(apart, per_row=True) == []
    assert checker.contradictions(apart, per_row=False) == [[0, 1]]
