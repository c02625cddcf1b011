"""Terms: expressions over bounded integers, with no arrays or quantifiers left in them.

A condition is a term whose value is 0 or 1. Terms compare by identity, and one may be shared by many others, so code
that traverses them should visit each only once, as `fold` does.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from lnt.errors import InputError

LARGEST = 2**62

T = TypeVar("T")
Operator = Literal["+", "*", "/", "%", "abs", "min", "max", "==", "<=", "not", "and", "or"]
Integers = NDArray[np.int64]

ASSOCIATIVE = ("+", "*", "min", "max", "and", "or")
_NUMPY: dict[Operator, Any] = {
    "+": np.add, "*": np.multiply, "/": np.floor_divide, "%": np.mod, "abs": np.abs, "min": np.minimum,
    "max": np.maximum, "==": np.equal, "<=": np.less_equal, "not": np.logical_not, "and": np.minimum, "or": np.maximum,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Term:
    """Its value lies between `low` and `high`, both included. A bare Term is a constant."""

    low: int
    high: int

    def __post_init__(self) -> None:
        if max(-self.low, self.high) >= LARGEST:
            raise InputError("a value can reach 2**62; work digit by digit, with hidden variables for the carries")

    @property
    def is_constant(self) -> bool:
        return self.low == self.high


@dataclass(frozen=True, eq=False)
class Cell(Term):
    """One unknown: a plain variable, or one position of an array."""

    name: str

    @property
    def size(self) -> int:
        return self.high - self.low + 1


@dataclass(frozen=True, eq=False)
class Operation(Term):
    operator: Operator
    operands: tuple[Term, ...]


def constant(value: int) -> Term:
    return Term(value, value)


def apply(operator: Operator, *operands: Term) -> Term:
    """The operation, or a constant where its operands leave it only one value."""
    if all(operand.is_constant for operand in operands):
        low, high = _bounds(operator, operands)
        return constant(low if low == high else int(_compute(operator, [operand.low for operand in operands])))
    if operator in ("and", "or"):
        neutral = int(operator == "and")
        operands = tuple(operand for operand in operands if not operand.low == operand.high == neutral)
    if operator in ASSOCIATIVE:
        operands = tuple(part for operand in operands for part in _parts(operand, operator))
        if len(operands) == 1:
            return operands[0]
    low, high = _bounds(operator, operands)
    return constant(low) if low == high else Operation(low, high, operator, operands)


def conjuncts(conditions: Iterable[Term]) -> Iterator[Term]:
    """The conditions, with each `and` split into its operands."""
    for condition in conditions:
        yield from _parts(condition, "and")


def _parts(term: Term, operator: Operator) -> Sequence[Term]:
    return term.operands if isinstance(term, Operation) and term.operator == operator else [term]


def _bounds(operator: Operator, operands: Sequence[Term]) -> tuple[int, int]:
    lows, highs = [operand.low for operand in operands], [operand.high for operand in operands]
    match operator:
        case "+":
            return sum(lows), sum(highs)
        case "*":
            ends = [1]
            for operand in operands:
                products = [end * bound for end in ends for bound in (operand.low, operand.high)]
                ends = [min(products), max(products)]
            return ends[0], ends[1]
        case "/":
            quotients = [end // divisor for end in (lows[0], highs[0]) for divisor in (lows[1], highs[1])]
            return min(quotients), max(quotients)
        case "%":
            return 0, highs[1] - 1
        case "abs":
            return max(0, lows[0], -highs[0]), max(-lows[0], highs[0])
        case "min" | "and":
            return min(lows, default=1), min(highs, default=1)
        case "max" | "or":
            return max(lows, default=0), max(highs, default=0)
        case "==":
            return 0, int(max(lows) <= min(highs))
        case "<=":
            return int(highs[0] <= lows[1]), int(lows[0] <= highs[1])
        case "not":
            return 1 - highs[0], 1 - lows[0]


def _compute(operator: Operator, operands: Sequence[Any]) -> Integers:
    function = _NUMPY[operator]
    return np.asarray(function(*operands) if function.nin == 1 else reduce(function, operands), dtype=np.int64)


def fold(term: Term, leaf: Callable[[Term], T], combine: Callable[[Operation, list[T]], T]) -> T:
    """Compute a value bottom-up, by `leaf` for cells and constants and `combine` for operations, each only once."""
    known: dict[Term, T] = {}

    def visit(term: Term) -> T:
        if term not in known:
            operation = isinstance(term, Operation) and term
            known[term] = combine(operation, list(map(visit, operation.operands))) if operation else leaf(term)
        return known[term]

    return visit(term)


def cells_of(*terms: Term) -> list[Cell]:
    """The cells that the terms read, in the order in which they first appear."""
    found: dict[Term, None] = {}
    for term in terms:
        fold(term, found.setdefault, lambda *_: None)
    return [leaf for leaf in found if isinstance(leaf, Cell)]


def combinations(cells: Iterable[Cell]) -> int:
    """The number of ways to assign values to these cells."""
    return math.prod(cell.size for cell in cells)


def evaluate(term: Term, values: Mapping[Cell, Integers]) -> Integers:
    """The term's value, given arrays of its cells' values that broadcast together."""
    return fold(
        term,
        lambda leaf: values[leaf] if isinstance(leaf, Cell) else np.asarray(leaf.low),
        lambda operation, operands: _compute(operation.operator, operands),
    )
