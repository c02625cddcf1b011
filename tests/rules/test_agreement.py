"""Every evaluator of rules against plain Python, and so against the others, on the same random formulas."""

import itertools
import re

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings

from lnt import Solver, Theory
from lnt.data.classes import Classes
from lnt.data.schema import Schema
from lnt.methods.feature_selection.compiled_rules import compile_selection_rules
from lnt.methods.feature_selection.teacher import Teacher
from lnt.rules.columns.binding import bind_rules
from lnt.rules.counting.counter import Counter
from lnt.rules.counting.elimination import plan
from lnt.rules.logic.network import LogicNetwork
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.vocabulary import Layer
from lnt.spec.feature_selection import SelectionRule
from lnt.spec.rules import RULES
from tests.rules.formulas import COMPARING, DISTINCT, JOINING, REAL, WHOLE, conditions, names, nested

SCHEMA = Schema("label", Classes("01"), {"a": "number", "b": "number"}, ["a", "b"])
SIGNS = {True: 1, False: -1, None: 0}
VARIABLES = names("a", "b")
few = settings(max_examples=30)


def grid(*values):
    return [{"a": a, "b": b} for a, b in itertools.product(values, repeat=2)]


def frame(rows):
    return pl.DataFrame(rows, dict.fromkeys("ab", pl.Float64))


def over_columns(text, rows):
    return bind_rules(RULES.validate_python([{"when": text, "then": 1, "soft": True}]), SCHEMA).apply(frame(rows))


def fired(plan, **inputs):
    """Where `formula -> out` raises the logit of `out`."""
    (given,) = inputs.values()
    rows = len(given["a"] if isinstance(given, dict) else given)
    return (LogicNetwork(plan).start(**inputs).constrain("out", torch.zeros(rows), torch.ones(1)) > 0).tolist()


@few
@given(conditions(VARIABLES, REAL, COMPARING | DISTINCT))
def test_columns_margins_and_tensors_agree_with_missing_values_and_any_divisor(formula):
    rows = grid(-3, -0.5, 0, 1, 2, None)
    expected = [formula.value(row) for row in rows]
    firings = over_columns(formula.text, rows)
    assert firings.truth[0].tolist() == [SIGNS[truth] for truth in expected]
    assert (np.isnan(firings.margins[0]) == (firings.truth[0] == 0)).all()
    assert (firings.margins[0] * firings.truth[0] >= 0)[firings.truth[0] != 0].all()
    compiled = compile_rules({"r": f"({formula.text} and (a = a or true)) -> out"}, [Layer("out")], schema=SCHEMA)
    assert fired(compiled, conditions=torch.tensor(compiled.conditions(frame(rows)))) == list(map(bool, expected))


@few
@given(conditions(VARIABLES, WHOLE, COMPARING | DISTINCT))
def test_columns_the_solver_and_exact_counting_agree_on_whole_numbers(formula):
    rows = grid(-2, -1, 0, 1)
    expected = [formula.value(row) for row in rows]
    assert (over_columns(formula.text, rows).truth[0] == 1).tolist() == expected

    theory = Theory({"a": "-2..1", "b": "-2..1"}, {"holds": "bool"}, [f"holds <-> {formula.text}"])
    solver = Solver(theory)
    assert [solver.solve(row).outputs["holds"] for row in rows] == expected

    # Each pair of values has a weight of its own, so the total tells which pairs were counted.
    a, b = (torch.tensor([weights], dtype=torch.float64).log() for weights in ([1, 2, 4, 8], [1, 16, 256, 4096]))
    counter = Counter(plan(theory.constraints, theory.inputs, theory.outputs, theory.hidden))
    weights = (a.softmax(1).T * b.softmax(1)).flatten()
    counted = (-counter.negative_log_probability([a, b], np.array([[1]]))).exp()
    assert counted.item() == pytest.approx(weights[expected].sum().item(), abs=1e-9)


@few
@given(conditions(VARIABLES, WHOLE, COMPARING))
def test_feature_selection_is_taught_the_selections_that_meet_a_formula(formula):
    rows, logits = grid(0, 1), np.array([0.3, -1.1])
    selections = np.array([list(row.values()) for row in rows])
    weights = np.exp(selections @ logits) * [formula.value(row) for row in rows]
    rule = SelectionRule(name="r", formula=re.sub(r"\b([ab])\b", r"selected(\1)", formula.text))
    if weights.any():
        taught = Teacher(compile_selection_rules([rule], SCHEMA)).marginals(
            torch.tensor(logits[None]), torch.tensor([[30.0]]).double()
        )
        assert taught[0].tolist() == pytest.approx(weights @ selections / weights.sum(), abs=1e-6)


@few
@given(nested(VARIABLES, JOINING, 6))
def test_tensors_of_truth_values_fire_where_columns_do_with_unknown_ones(formula):
    rows = grid(0, 1, None)
    expected = [bool(formula.value(row)) for row in rows]
    assert (over_columns(re.sub(r"\b([ab])\b", r"(\1 = 1)", formula.text), rows).truth[0] == 1).tolist() == expected
    compiled = compile_rules({"r": f"{formula.text} -> out"}, [Layer("out")], predicates=dict.fromkeys("ab", ()))
    assert fired(compiled, predicates={own.name: own.to_torch().float() for own in frame(rows)}) == expected
