import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lnt import InputError, Solver, Theory
from lnt.rules.smt import solving
from lnt.rules.smt.solving import SolverTimeoutError
from tests.theories import ADDITION, INPUTS, OUTPUTS, assignments, long_addition, random_theories

questions = st.lists(
    st.tuples(st.sampled_from(assignments(INPUTS)), st.sampled_from(assignments(OUTPUTS))), min_size=6, max_size=6
)
readings = st.lists(st.lists(st.integers(0, 1), min_size=7, max_size=7), min_size=5, max_size=5)
costs = st.lists(st.integers(1, 50), min_size=7, max_size=7)


def named(inputs):
    return {"a": inputs["a"], "p": [inputs["p[0]"], inputs["p[1]"]], "b": inputs["b"]}


def bits_of(model):
    return [int(bit) for bit in f"{model['a'] + 1:02b}{model['p[0]']}{model['p[1]']}{model['b'] - 1:03b}"]


def test_it_adds_long_numbers():
    solver = Solver(Theory(**long_addition(4)))
    assert solver.solve({"a": [9, 9, 9, 9], "b": [2, 0, 0, 0]}).outputs == {"total": [1, 0, 0, 0, 1]}


def test_a_core_names_only_the_digits_at_fault():
    solver = Solver(Theory(**long_addition(3)))
    assert solver.check({"a": [1, 2, 3], "b": [1, 1, 1]}, {"total": [5, 3, 4, 0]}).core == ("a[0]", "b[0]")


def test_the_refusal_names_the_constraints_that_clash():
    with pytest.raises(InputError, match=r"meet 'total == a \+ b' together with 'total < a';"):
        Solver(Theory(**ADDITION | {"constraints": ["total == a + b", "a != b", "total < a"]}))


@settings(max_examples=60)
@given(random_theories(), questions, readings, costs)
def test_every_answer_equals_brute_force(known, questions, readings, costs):
    if not known.models:
        with pytest.raises(InputError, match="unsatisfiable"):
            Solver(known.theory)
        return
    solver = Solver(known.theory)
    for inputs, outputs in questions:
        solves_to_the_smallest_outputs_or_zeros_and_a_flag(known, solver, inputs)
        core_of_cells_is_unsatisfiable_and_minimal(known, solver, inputs, outputs)
    for bits, (_, outputs) in zip(readings, questions, strict=False):
        core_of_bits_is_unsatisfiable_and_minimal(known, solver, bits, outputs)
    maxsat_finds_the_cheapest_repair(known, solver, readings[0], costs)


def solves_to_the_smallest_outputs_or_zeros_and_a_flag(known, solver, inputs):
    answers = [(model["y"], model["q"]) for model in known.agreeing(inputs)]
    solution = solver.solve(named(inputs))
    assert solution.satisfiable == bool(answers)
    assert (solution.outputs["y"], solution.outputs["q"]) == min(answers, default=(0, 0))


def core_of_cells_is_unsatisfiable_and_minimal(known, solver, inputs, outputs):
    check = solver.check(named(inputs), outputs)
    assert check.satisfiable == bool(known.agreeing(inputs | outputs))
    if not check.satisfiable:
        assert not known.agreeing({cell: inputs[cell] for cell in check.core} | outputs)
        for spared in check.core:
            assert known.agreeing({cell: inputs[cell] for cell in check.core if cell != spared} | outputs)


def core_of_bits_is_unsatisfiable_and_minimal(known, solver, bits, outputs):
    allowed = [bits_of(model) for model in known.agreeing(outputs)]
    core = solver.core_bits(bytes(bits), solver.outputs.of(outputs))
    assert (core is None) == (bits in allowed)
    if core is not None:
        broken = [{place for place in core if other[place] != bits[place]} for other in allowed]
        assert set() not in broken
        assert all({place} in broken for place in core)


def maxsat_finds_the_cheapest_repair(known, solver, bits, costs):
    outputs = {name: known.models[0][name] for name in OUTPUTS}
    allowed = [bits_of(model) for model in known.agreeing(outputs)]
    flips = solver.repair_bits(bytes(bits), solver.outputs.of(outputs), tuple(costs))
    assert [bit ^ (place in flips) for place, bit in enumerate(bits)] in allowed
    assert sum(costs[place] for place in flips) == (np.not_equal(allowed, bits) @ costs).min()


def test_answers_are_remembered_within_a_bound(monkeypatch):
    monkeypatch.setattr(solving, "CACHE_BYTES", 8_000)
    solver = Solver(Theory(**ADDITION))
    for a in range(10):
        for b in [*range(10), 9]:
            solver.solve({"a": a, "b": b})
    cache = solver.solve_bits.cache_info()
    assert cache.hits == 10
    assert cache.currsize <= 10


def test_a_hard_question_ends_at_the_time_limit():
    pigeons = Theory({"a": "bool"}, {"y": "bool"}, ["distinct(hole)"], hidden={"hole": "1..20[21]"})
    with pytest.raises(SolverTimeoutError, match=r"no answer in 0\.1 s"):
        Solver(pigeons, seconds=0.1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": 1, "b": 10}, "'b' holds 10, which is outside its domain 0..9"),
        ({"a": 1, "b": 0.5}, "outside its domain"),
        ({"a": 1, "b": [1, 2]}, "must have the shape"),
        ({"a": 1}, "nothing is given for the variable 'b'"),
        ({"a": 1, "bb": 1}, "did you mean 'b'"),
    ],
)
def test_values_that_do_not_fit_are_refused(inputs, message):
    with pytest.raises(InputError, match=message):
        Solver(Theory(**ADDITION)).solve(inputs)
