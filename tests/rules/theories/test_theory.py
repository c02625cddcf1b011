import pytest

from lnt import InputError, Solver, Theory
from tests.theories import ADDITION

GRID = {"inputs": {"g": "0..9[2, 3]", "k": "0..2"}, "outputs": {"y": "-50..50"}}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum(g)", 21),
        ("sum(g[1])", 15),
        ("sum(forall r: g[r, 2])", 9),
        ("count(forall r: forall c: g[r, c] % 2 == 0)", 3),
        ("max(g) - min(g[1])", 2),
        ("g[1, k]", 6),
        ("(0 - g[1, 1]) / 2", -3),
        ("(forall c: c > 0 -> g[0, c - 1] < g[0, c])", 1),
        ("(exists r: sum(g[r]) == 7)", 0),
        ("distinct(g) + distinct(g[0], k)", 1),
        ("sum(forall r in 0..1: forall c in r + 1..2: g[r, c])", 11),
    ],
)
def test_arrays_and_quantifiers_mean_what_they_say(formula, expected):
    solver = Solver(Theory(**GRID, constraints=[f"y == {formula}"]))
    assert solver.solve({"g": [[1, 2, 3], [4, 5, 6]], "k": 2}).outputs == {"y": expected}


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("y == kk", "no variable 'kk'; did you mean 'k'"),
        ("y == g[2, 0]", "'g' has no position 2"),
        ("y == g[0, k - 1]", "'g' has no position -1"),
        ("y == g[0]", "'g' is an array"),
        ("y == k[0]", "'k' has 0 axes"),
        ("y + k", "expected a condition"),
        ("y == 0.5", "not a whole number"),
        ("y == 'one'", "text cannot appear"),
        ("y == 6 / k", "must always be positive"),
        ("y == total(g)", "no function 'total'"),
        ("y == count(g)", "use sum"),
        ("forall i: g[i, i] == y", "arrays of unequal length"),
        ("forall i in 0..k: y > i", "depends on a variable"),
        ("forall k in 0..1: y > k", "already in use"),
        ("forall i in 0..1e15: y != i", "more than 200,000 terms"),
        ("y * 1e18 > 0", "can reach 2"),
        ("y ==", "syntax error at position 5"),
    ],
)
def test_a_mistake_names_its_constraint_and_its_cause(constraint, message):
    with pytest.raises(InputError, match=f"constraint 2: .*{message}") as refusal:
        Theory(**GRID, constraints=["y >= 0", constraint])
    assert refusal.value.location == ("constraints", 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": {"a": "digit"}}, "variable 'a': cannot read the domain"),
        ({"inputs": {"a": "9..0"}}, "the smallest first"),
        ({"hidden": {"total": "bool"}}, "declared twice"),
        ({"hidden": {"h": "bool[100000, 100000]"}}, "more than 5,000 cells"),
        ({"outputs": {"total": "0..1000000000"}}, "split them into digits"),
        ({"outputs": {}}, "at least one input and one output"),
    ],
)
def test_bad_declarations_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Theory(**ADDITION | change)
