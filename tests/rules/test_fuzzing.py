"""Whatever a rule says, each evaluator either runs it or raises an InputError."""

from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lnt import InputError, Solver, Theory, limits
from lnt.data.loading import table_from_frame
from lnt.data.rows import read_rows
from lnt.data.schema import resolve_schema
from lnt.methods.feature_selection.compiled_rules import compile_selection_rules
from lnt.methods.feature_selection.contradictions import ConsistencyChecker
from lnt.methods.feature_selection.teacher import Teacher
from lnt.rules.columns.binding import bind_rules
from lnt.rules.counting.elimination import plan
from lnt.rules.logic.network import LogicNetwork
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.parsing import parse
from lnt.spec.data import TableData
from lnt.spec.feature_selection import SelectionRule
from lnt.spec.rules import RULES

COLUMNS = {"x": [1, -2, 0, None], "c": [1, 0, None, 1], "s": ["a", None, "b", "1"], "d": ["2024-01-01", None] * 2}
TABLE = table_from_frame(pl.DataFrame({**COLUMNS, "label": list("abab")}))
SCHEMA = resolve_schema(TableData(dataset="table"), {"table": TABLE.profile})
FRAME = read_rows(TABLE.frame, SCHEMA.types)


def over_columns(text):
    rules = RULES.validate_python([{"when": text, "then": "a", "soft": True}])
    assert bind_rules(rules, SCHEMA).apply(FRAME).truth.shape == (1, 4)


def in_a_theory(text):
    theory = Theory({"x": "0..1", "c": "bool", "s": "0..1[2]"}, {"d": "bool"}, [text])
    plan(theory.constraints, theory.inputs, theory.outputs, theory.hidden)
    Solver(theory).solve({"x": 1, "c": 0, "s": [0, 1]})


def on_a_selection(text):
    compiled = compile_selection_rules([SelectionRule(name="r", formula=text)], SCHEMA)
    if ConsistencyChecker(compiled, 0).impossible() is None:
        Teacher(compiled)


def in_a_network(text):
    layers = [Layer("label", classes=SCHEMA.classes), Layer("p", ("token",)), Layer("out")]
    compiled = compile_rules({"r": f"({text}) -> out"}, layers, schema=SCHEMA, predicates={"q": ()})
    LogicNetwork(compiled)
    if compiled.expressions:
        assert len(compiled.conditions(FRAME)) == 4


EVALUATORS = [over_columns, in_a_theory, on_a_selection, in_a_network]
ATOMS = "x c s d q t label selected selected(x) p[t] s[0] 0 1 -1 0.5 1e308 4e18 'a' '' '[' '2024-01-01' true"
FUNCTIONS = "abs log words lower year sum count min missing matches distinct selected together increasing unconstrained"
SIGNS = ["<", "==", ">=", "+", "-", "*", "/", "%", "and", "or", "->", "<->"]
FORMS = [
    *(f"({{0}} {sign} {{1}})" for sign in SIGNS * 2),
    *(f"{function}({arguments})" for function in FUNCTIONS.split() for arguments in ("{0}", "{0}, {1}")),
    *["(not {0})", "(-{0})", "({0} in ({1}, 1))", "s[{0}]", "p[t + {0}]"],
    *["(forall t: {0})", "(exists t in 0..{1}: {0})"],
]
well_formed = st.recursive(
    st.sampled_from(ATOMS.split()),
    lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts),
    max_leaves=5,
)
jumbled = st.lists(st.sampled_from([*ATOMS.split(), *SIGNS, *"()[],:`'", "not", "in", "sum("]), min_size=1, max_size=7)


@settings(max_examples=100)
@given(well_formed | jumbled.map(" ".join) | st.text(min_size=1))
def test_any_text_is_either_a_rule_or_an_input_error(text):
    for evaluator in EVALUATORS:
        with suppress(InputError):
            evaluator(text)


def deepest(form, core, whole="{}"):
    with suppress(InputError):
        while True:
            parse(f"not not {whole.format(form.format(core))}")
            core = form.format(core)
    return whole.format(core)


LARGEST = {
    "arithmetic": deepest("(x - {})", "x", "{} < 99"),
    "functions": deepest("min(x, sum({}, 1))", "x", "{} < 99"),
    "connectives": deepest("(c or not ({} and c))", "c"),
    "a long sum": " + ".join("x" * 1_000) + " > 1",
    "a long list": f"x in ({'1,' * 1_000})",
    "brackets": "(" * (limits.RULE_LENGTH // 3) + "c" + ")" * (limits.RULE_LENGTH // 3),
}


@pytest.mark.parametrize("evaluator", EVALUATORS)
@pytest.mark.parametrize("name", LARGEST)
def test_a_rule_as_deep_as_is_allowed_runs(evaluator, name):
    spelling = str.maketrans({"x": "selected(x)", "c": "selected(c)"} if evaluator is on_a_selection else {})
    evaluator(LARGEST[name].translate(spelling))
