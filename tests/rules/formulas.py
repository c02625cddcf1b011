"""Random formulas, each with its meaning in plain Python. None stands for a missing or unknown value."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from hypothesis import strategies as st


@dataclass(frozen=True)
class Formula:
    text: str
    value: Callable

    def __repr__(self):
        return self.text


def _strict(function):
    return lambda *values: None if None in values else function(*values)


def _all(*truths):
    return False if False in truths else None if None in truths else True


_not = _strict(operator.not_)


def _any(*truths):
    return _not(_all(*map(_not, truths)))


_equal, _below, _at_most = map(_strict, (operator.eq, operator.lt, operator.le))

WHOLE = {
    "{0} + {1}": _strict(operator.add),
    "{0} - {1} - 1": _strict(lambda a, b: a - b - 1),
    "-{0} * {1}": _strict(lambda a, b: -a * b),
    "{0} % (2 + abs({1}))": _strict(lambda a, b: a % (2 + abs(b))),
    "({0} - {0} % 2) / 2 + {1}": _strict(lambda a, b: a // 2 + b),
    "min({0}, {1})": _strict(min),
    "max({0}, {1}, 0)": _strict(lambda a, b: max(a, b, 0)),
    "sum({0}, {1}, -1)": _strict(lambda a, b: a + b - 1),
    "1 - 2 + 3 - 4 - {0} - 5 + {1} - 6 + 7 + 8": _strict(lambda a, b: 2 - a + b),
}
"""Arithmetic that means the same over whole numbers, where `/` rounds down, as over columns."""
REAL = WHOLE | {
    "{0} / {1}": _strict(lambda a, b: a / b if b else None),
    "{0} % {1}": _strict(lambda a, b: a % b if b else None),
}
COMPARING = {
    "{0} = {1}": _equal,
    "{0} != {1}": _strict(operator.ne),
    "{0} > {1}": _strict(operator.gt),
    "-1 <= {0} < {1}": lambda a, b: _all(_at_most(-1, a), _below(a, b)),
    "2 >= {0} == {1} <> 0": lambda a, b: _all(_at_most(a, 2), _equal(a, b), _not(_equal(b, 0))),
    "{0} + {1} in (0, -1)": _strict(lambda a, b: a + b in (0, -1)),
    "{0} not in (1, {1})": lambda a, b: _not(_any(_equal(a, 1), _equal(a, b))),
}
DISTINCT = {"distinct({0}, {1}, 0)": lambda a, b: _not(_any(_equal(a, b), _equal(a, 0), _equal(b, 0)))}
JOINING = {
    "{0} and {1}": _all,
    "{0} or not {1}": lambda a, b: _any(a, _not(b)),
    "{0} -> {1}": lambda a, b: _any(_not(a), b),
    "{0} <-> {1}": _equal,
}
COUNTING = {"count({0}, {1}) == 1": _strict(operator.ne)}


def names(*names):
    return st.sampled_from([Formula(name, operator.itemgetter(name)) for name in names])


def pairs(parts, meanings):
    def fill(template, a, b):
        return Formula(f"({template.format(a, b)})", lambda row: meanings[template](a.value(row), b.value(row)))

    return st.builds(fill, st.sampled_from(list(meanings)), parts, parts)


def nested(leaves, meanings, size):
    return st.recursive(leaves, lambda parts: pairs(parts, meanings), max_leaves=size)


def conditions(variables, arithmetic, comparing):
    constants = st.integers(-3, 3).map(lambda number: Formula(f"({number})", lambda _: number))
    numbers = nested(variables | variables | constants, arithmetic, 3)
    return nested(pairs(numbers, comparing), JOINING | COUNTING, 3)
