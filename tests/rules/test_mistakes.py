import json
import re

import numpy as np
import polars as pl
import pytest

import lnt
from lnt.errors import InputError
from lnt.rules import writing
from lnt.rules.mistakes import check_formula
from lnt.rules.parsing import parse
from lnt.running import load_experiment
from lnt.spec.files import read_rules

COLUMNS = ["Plan", "text", "a", "x", "unit price", "2020"]
TABLE = pl.DataFrame({
    "Plan": ["Pro", "Free"] * 20,
    "x": [float(row % 7) for row in range(40)],
    "label": ["stays", "leaves"] * 20,
})  # fmt: skip


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ('"Plan" != "Pro"', "as in Plan != 'Pro'"),
        ("'plan' in ['Pro']", "as in Plan in ('Pro')"),
        ("x > 1 and not 'unit price' > 5", "as in `unit price` > 5"),
        ("'Plan' == 'x' and 'Plan' == 'y'", "as in Plan == 'x'"),
        ("2020 > 5", "as in `2020` > 5"),
        ("contains('text', 'win')", "as in contains(text, 'win')"),
        ("words('text') < x", "as in words(text)"),
        ("missing('a')", "as in missing(a)"),
        ("'x' / a > 2", "as in x / a"),
        ("1 == 1", "write true"),
        ("a == 'x' == 'y'", "did you mean a in ('x', 'y')?"),
        ("a != 'x' != 'y'", "did you mean a not in ('x', 'y')?"),
        ("a == 'x' and x > 1 and a == 'y'", "did you mean a in ('x', 'y')?"),
        ("a[t] == 1 and (x > 1 and 2 == a[t])", "did you mean a[t] in (1, 2)?"),
        ("a == 'x' or 'y'", "did you mean a in ('x', 'y')?"),
        ("a != 'x' or a != 'y'", "did you mean a not in ('x', 'y')?"),
        ("a in (1, 2) and a not in (1, 2, 3)", "can never hold"),
        ("5 < x < 3", "did you mean 3 < x < 5, or else x < 3 or x > 5?"),
        ("x > 3 and x <= 3", "can never hold"),
        ("a > '2024-06-01' and a < '2024-01-01'", "can never hold"),
        ("x > 3 or x < 5", "did you mean 'and'?"),
        ("missing(a) and not missing(a)", "its opposite"),
        ("x >= x", "compares x with itself"),
        ("lower(Plan) == 'Pro'", "did you mean 'pro'?"),
        ("weekday(a) in (0, 6)", "from 1 to 7"),
        ("month(a) > 12", "from 1 to 12"),
        ("matches(text, '\bwin\b')", r"double the backslash there, as in \\b"),
        ("contains(text, '\bwin\b')", "use matches()"),
        (r"contains(text, '\bwin\b')", "use matches()"),
        (r"matches(text, '\\bwin\\b')", "halve the backslashes"),
        ("a == 'D:\files'", r"as in \\f"),
        ("contains(a, 'C:\temp')", r"as in \\t"),
        ("matches(a, '\u2029{L}')", r"as in \\P"),
        (r"matches(text, '\b(免费|中奖)\b')", "without spaces"),
    ],
)
def test_a_mistake_is_refused_with_what_was_probably_meant(formula, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        check_formula(formula, COLUMNS)


@pytest.mark.parametrize(
    "formula",
    [
        "true",
        "Plan == 'text' or 'Plan' == a or 'Pro' in (a, Plan)",
        "contains(text, 'Plan') and x > '2020'",
        "3 < x < 5 and 5 >= a >= 5",
        "x < 3 or x > 3",
        "a != 'x' and a != 'y'",
        "a == 'x' == Plan",
        "a in ('x', 'y') and a != 'x'",
        "a == 5 and a == '5'",
        "a != '007' and a == '7'",
        "x > '9' and x < '10'",
        "a == 'x' and (a == 'y' or x > 1)",
        "a == 'x' and not (a == 'x' and x > 1)",
        "forall t in 1..3: a[t] == 'x' and a[t + 1] == 'y' -> a[t] != a[t - 1]",
        "year(a) == year('2024-01-01') and hour(a) < 24 and weekday(a) >= 6",
        "(x - (a - 1)) * 2 > 0 <-> (x > 1) == missing(a)",
        r"matches(text, '\bwin\b|免费') or contains(text, '\bin')",
        "matches(text, 'a\tb\n')",
    ],
)
def test_a_meaningful_formula_is_accepted_and_can_be_written_back(formula):
    check_formula(formula, COLUMNS)
    assert parse(writing.formula(parse(formula))) == parse(formula)


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("distill", {"when": '"Plan" != "Pro"', "then": "leaves"}),
        ("logic_layer", {"when": '"Plan" != "Pro"', "then": "leaves"}),
        ("logic_layer", {"formula": "'Plan' != 'Pro' -> label == 'leaves'"}),
        ("feature_selection", {"when": '"Plan" != "Pro"', "formula": "selected(x)"}),
    ],
)
def test_every_kind_of_experiment_refuses_a_mistake(kind, rule):
    with pytest.raises(InputError, match=r"rule 'rule_1'.*as in Plan != 'Pro'"):
        lnt.run({"kind": kind, "data": {"dataset": TABLE}, "rules": [rule]})


def test_the_solver_layer_refuses_a_mistake_in_a_constraint():
    theory = {"inputs": {"a": "0..3"}, "outputs": {"y": "0..3"}, "constraints": ["y == a", "a != 1 or a != 2"]}
    arrays = {"a": np.eye(4, dtype=np.float32), "y": np.arange(4)}
    with pytest.raises(InputError, match=r"constraint 2: .*did you mean a not in \(1, 2\)") as refused:
        load_experiment({"kind": "solver_layer", "theory": theory, "data": {"dataset": arrays}})
    assert refused.value.location == ("theory", "constraints", 1)


def test_a_model_file_whose_rule_has_a_mistake_still_predicts(tmp_path, monkeypatch):
    spec = {"kind": "logic_layer", "data": {"dataset": TABLE}, "seeds": [0], "hyperparameters": {"epochs": 1}}
    with monkeypatch.context() as unchecked:
        unchecked.setattr("lnt.rules.mistakes.check_satisfiable", lambda node: None)
        model = lnt.run(spec | {"rules": [{"when": "x > 3 or x < 5", "then": "leaves"}]}).model
    (tmp_path / "model.zip").write_bytes(model.to_bytes())
    assert (lnt.load(tmp_path / "model.zip").predict_proba(TABLE) == model.predict_proba(TABLE)).all()


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize("letter", "bd")
def test_the_advice_on_backslashes_works(tmp_path, suffix, letter):
    path, when = tmp_path / f"rules.{suffix}", rf"matches(text, '\{letter}win')"
    doubled = json.dumps([{"when": when}])
    path.write_text(doubled.replace("\\\\", "\\"))
    with pytest.raises(InputError, match=re.escape(rf"as in \\{letter}")):
        check_formula(read_rules(path)[0]["when"])
    path.write_text(doubled)
    assert read_rules(path)[0]["when"] == when
    check_formula(when)
