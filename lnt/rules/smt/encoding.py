"""Translating a theory into bit vectors for the SMT solver z3.

A cell's value is stored as its distance from the low end of its domain, in binary, most significant bit first.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import z3

from lnt.rules.theories.terms import Cell, Integers, Operation, Operator, Term, conjuncts, fold
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import Variable, cells, in_order

Bits = bytes
"""One byte, 0 or 1, for each bit of some cells."""

Literals = tuple[z3.BoolRef, z3.BoolRef]
"""The two z3 literals of a bit: one says that it is 0, and the other that it is 1."""

_ON_CONDITIONS: dict[Operator, Callable[..., Any]] = {"not": z3.Not, "and": z3.And, "or": z3.Or}
_ON_NUMBERS: dict[Operator, Callable[..., Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": lambda a, b: (a - a % b) / b,
    "%": operator.mod,
    "abs": lambda a: z3.If(a < 0, -a, a),
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a < b, b, a),
    "==": operator.eq,
    "<=": operator.le,
}


class Code:
    """Converts between the values of some variables' cells and one string of bits for them all."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        widths = [variable.bits for variable in variables for _ in variable.cells]
        self.variables = variables
        self._lows = np.array([cell.low for cell in cells(variables)])
        self._starts = np.cumsum([0, *widths[:-1]])
        self._cell_of_bit = np.repeat(np.arange(len(widths)), widths)
        self._shifts = np.concatenate([np.arange(width)[::-1] for width in widths])
        self.lowest_first: list[int] = np.argsort(self._shifts, kind="stable").tolist()
        self.places = [range(start, start + width) for start, width in zip(self._starts, widths, strict=True)]

    def encode(self, values: Integers) -> list[Bits]:
        """The bits of each row, from values of shape (rows, cells)."""
        return list(map(bytes, ((values - self._lows)[:, self._cell_of_bit] >> self._shifts & 1).astype(np.uint8, "C")))

    def decode(self, rows: Sequence[Bits | None]) -> Integers:
        """Values of shape (rows, cells), from the bits of each row. A row that is None gives zeros."""
        values = np.zeros((len(rows), len(self._lows)), np.int64)
        bits = np.frombuffer(b"".join(filter(None, rows)), np.uint8).reshape(-1, len(self._shifts))
        values[[row is not None for row in rows]] = np.add.reduceat(bits << self._shifts, self._starts, 1) + self._lows
        return values

    def of(self, given: Mapping[str, Any]) -> Bits:
        values = map(Variable.checked, self.variables, in_order(self.variables, given))
        return self.encode(np.concatenate([array.ravel() for array in values])[None])[0]

    def named(self, values: Integers) -> dict[str, Any]:
        parts = np.split(values, np.cumsum([variable.cell_count for variable in self.variables]))
        return {variable.name: variable.to_python(part) for variable, part in zip(self.variables, parts, strict=False)}


class Encoding:
    """The theory over bit vectors, each wide enough that no arithmetic overflows.

    `interrupt` is called for each term, and may raise to end the work.
    """

    def __init__(self, theory: Theory, interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        # A separate context keeps the answers independent of other uses of z3 in this process.
        self.context = z3.Context()
        self._bits = {
            cell: [z3.FreshBool(ctx=self.context) for _ in range(variable.bits)]
            for variable in theory.variables.values()
            for cell in variable.cells
        }
        self._codes = {
            cell: reduce(z3.Concat, [self._number(bit, 1) for bit in bits]) for cell, bits in self._bits.items()
        }
        self.domains = [z3.ULE(code, cell.size - 1) for cell, code in self._codes.items()]
        self.constraints = [
            z3.And(*map(self._translated, conjuncts([constraint])), self.context) for constraint in theory.constraints
        ]

    def literals(self, variables: Sequence[Variable]) -> list[Literals]:
        return [(z3.Not(bit), bit) for cell in cells(variables) for bit in self._bits[cell]]

    def _translated(self, condition: Term) -> z3.BoolRef:
        # One bit for the sign, and one for the step that rounds a negative quotient down.
        width = 2 + fold(condition, _magnitude, lambda term, inner: max(_magnitude(term), *inner)).bit_length()

        def leaf(term: Term) -> z3.BitVecRef:
            if not isinstance(term, Cell):
                return z3.BitVecVal(term.low, width, self.context)
            code = z3.ZeroExt(width - len(self._bits[term]), self._codes[term])
            return code + term.low if term.low else code

        def combine(term: Operation, operands: list[z3.ExprRef]) -> z3.ExprRef:
            self._interrupt()
            if term.operator in _ON_CONDITIONS:
                return _ON_CONDITIONS[term.operator](*map(_truth, operands))
            function, numbers = _ON_NUMBERS[term.operator], [self._number(operand, width) for operand in operands]
            return function(*numbers) if len(numbers) == 1 else reduce(function, numbers)

        return _truth(fold(condition, leaf, combine))

    def _number(self, value: z3.ExprRef, width: int) -> z3.BitVecRef:
        if not z3.is_bool(value):
            return value
        return z3.If(value, z3.BitVecVal(1, width, self.context), z3.BitVecVal(0, width, self.context))


def _magnitude(term: Term) -> int:
    return max(-term.low, term.high)


def _truth(value: z3.ExprRef) -> z3.BoolRef:
    return value if z3.is_bool(value) else value != 0
