"""Theories for tests: a few known ones, and random ones that come with their meaning in plain Python."""

import io
import itertools
import operator
from dataclasses import dataclass

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from lnt.rules.theories.theory import Theory

ADDITION = {"inputs": {"a": "0..9", "b": "0..9"}, "outputs": {"total": "0..18"}, "constraints": ["total == a + b"]}
SMALL_SUMS = {"inputs": {"a": "0..3", "b": "0..3"}, "outputs": {"total": "0..6"}, "constraints": ["total == a + b"]}


def long_addition(digits):
    return {
        "inputs": {"a": f"0..9[{digits}]", "b": f"0..9[{digits}]"},
        "hidden": {"carry": f"0..1[{digits + 1}]"},
        "outputs": {"total": f"0..9[{digits + 1}]"},
        "constraints": [
            "carry[0] == 0",
            f"total[{digits}] == carry[{digits}]",
            f"forall i in 0..{digits - 1}: a[i] + b[i] + carry[i] == total[i] + 10 * carry[i + 1]",
        ],
    }


def vectors(symbols, random):
    """Each symbol from 0 to 3 as a noisy vector of 6 numbers."""
    return (np.eye(6)[symbols] + random.normal(0, 0.1, (*symbols.shape, 6))).astype(np.float32)


def small_sums(rows, seed=0):
    """Rows for SMALL_SUMS, with the true symbols."""
    random = np.random.default_rng(seed)
    a, b = random.integers(4, size=(2, rows))
    return {"a": vectors(a, random), "b": vectors(b, random), "total": a + b, "a_symbols": a, "b_symbols": b}


# 21 pigeons do not fit in 20 holes, and z3 takes far too long to show that.
PIGEONS = {
    "inputs": {"a": "bool"},
    "outputs": {"y": "bool"},
    "hidden": {"hole": "1..20[21]"},
    "constraints": ["distinct(hole)"],
}


def small_sums_spec(data, **hyperparameters):
    quick = {"epochs": 8, "batch_size": 32, "learning_rate": 0.02} | hyperparameters
    return {"kind": "solver_layer", "data": data, "theory": SMALL_SUMS, "seeds": [0], "hyperparameters": quick}


def npz(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


# Random theories all have these cells. Each formula is a pair: its text, and a function of the cells' values.
INPUTS = {"a": range(-1, 2), "p[0]": range(2), "p[1]": range(2), "b": range(1, 6)}
HIDDEN = {"h": range(3)}
OUTPUTS = {"y": range(-2, 3), "q": range(2)}
DECLARED = {
    "inputs": {"a": "-1..1", "p": "bool[2]", "b": "1..5"},
    "hidden": {"h": "0..2"},
    "outputs": {"y": "-2..2", "q": "bool"},
}

examples = settings(max_examples=50)


def _forms(parts, meanings):
    """Any of the templates in `meanings`, filled with formulas from `parts`."""

    def fill(template, *filling):
        texts, functions = zip(*filling, strict=True)
        return f"({template.format(*texts)})", lambda v: meanings[template](*(own(v) for own in functions))

    return st.builds(fill, st.sampled_from(list(meanings)), *parts)


def _cells(*names):
    return st.sampled_from([(name, operator.itemgetter(name)) for name in names])


_constants = st.integers(-3, 4).map(lambda number: (f"({number})", lambda v: number))
_NUMERIC = {
    "{} + {}": operator.add,
    "{} - {}": operator.sub,
    "{} * {}": operator.mul,
    "{} / (1 + abs({}))": lambda a, b: a // (1 + abs(b)),
    "{} % (2 + abs({}))": lambda a, b: a % (2 + abs(b)),
    "min({}, {})": min,
    "max({}, {}, 0)": lambda a, b: max(a, b, 0),
    "sum({}, {}, 1)": lambda a, b: a + b + 1,
}
_COMPARING = {
    "{} == {}": operator.eq,
    "{} != {}": operator.ne,
    "{} < {}": operator.lt,
    "{} <= {}": operator.le,
    "{} > {}": operator.gt,
    "{} >= {}": operator.ge,
    "{} in (1, {})": lambda a, b: a in (1, b),
    "distinct({}, {}, 2)": lambda a, b: len({a, b, 2}) == 3,
    "exists i in 0..2: {} == i * {}": lambda a, b: a in (0, b, 2 * b),
}
_JOINING = {
    "{} and {}": lambda a, b: a and b,
    "{} or not {}": lambda a, b: a or not b,
    "{} -> {}": lambda a, b: not a or b,
    "{} <-> {}": operator.eq,
    "count({}, {}) == 1": operator.ne,
}
_special = st.sampled_from([("count(p)", lambda v: v["p[0]"] + v["p[1]"]), ("p[q]", lambda v: v[f"p[{v['q']}]"])])
_numbers = st.recursive(
    st.one_of(_cells("a", "b", "y", "h"), _constants, _special), lambda own: _forms([own, own], _NUMERIC), max_leaves=3
)
_conditions = st.recursive(
    _forms([_numbers, _numbers], _COMPARING) | _cells("p[0]", "p[1]", "q"),
    lambda own: _forms([own, own], _JOINING),
    max_leaves=3,
)


@dataclass
class Known:
    """A theory, and all its models as found by trying every assignment."""

    constraints: list[str]
    models: list[dict[str, int]]

    @property
    def theory(self):
        return Theory(**DECLARED, constraints=self.constraints)

    def agreeing(self, values):
        return [model for model in self.models if values.items() <= model.items()]


def assignments(cells):
    return [dict(zip(cells, values, strict=True)) for values in itertools.product(*cells.values())]


_EVERY = assignments(INPUTS | HIDDEN | OUTPUTS)


@st.composite
def random_theories(draw):
    # The first ties the output to the inputs, so that conflicts are common.
    formulas = [draw(_forms([_cells("y"), _numbers], _COMPARING)), *draw(st.lists(_conditions, max_size=2))]
    models = [values for values in _EVERY if all(holds(values) for _, holds in formulas)]
    return Known([text for text, _ in formulas], models)
