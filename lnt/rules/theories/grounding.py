"""Grounding a formula: unrolling its quantifiers and replacing arrays by their cells, which gives a term."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import combinations

from lnt import limits
from lnt.errors import InputError, unknown
from lnt.rules import syntax
from lnt.rules.syntax import Node
from lnt.rules.theories.terms import Operator, Term, apply, constant
from lnt.rules.theories.variables import Variable

Positions = Mapping[str, int]
"""The value of each quantified variable."""

_FUNCTIONS = ("abs", "count", "distinct", "max", "min", "sum")


class Grounder:
    """Grounds formulas over some variables, up to limits.THEORY_TERMS terms in all."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = {variable.name: variable for variable in variables}
        self._spent = 0

    def ground(self, formula: Node) -> Term:
        return self._condition(formula, {})

    def _condition(self, node: Node, at: Positions) -> Term:
        term = self._term(node, at)
        if term.low < 0 or term.high > 1:
            raise InputError("expected a condition, but found a number; compare it with something")
        return term

    def _term(self, node: Node, at: Positions) -> Term:
        self._spend(1)
        match node:
            case syntax.Number(value, spelling):
                if not value.is_integer():
                    raise InputError(f"{spelling} is not a whole number; multiply both sides until it is")
                return constant(int(Decimal(spelling)))
            case syntax.Boolean(truth):
                return constant(int(truth))
            case syntax.Name(name) if name in at:
                return constant(at[name])
            case syntax.Name(name) | syntax.Index(name):
                first, *others = self._cells(node, at)
                if others:
                    raise InputError(f"{name!r} is an array; give a position on each axis, or use sum({name})")
                return first
            case syntax.Arithmetic(sign, left, right):
                return _arithmetic(sign, self._term(left, at), self._term(right, at))
            case syntax.Compare(sign, left, right):
                return comparison(sign, self._term(left, at), self._term(right, at))
            case syntax.In(sought, options):
                term = self._term(sought, at)
                return apply("or", *(apply("==", term, self._term(option, at)) for option in options))
            case syntax.Not(operand):
                return apply("not", self._condition(operand, at))
            case syntax.And(operands):
                return _junction("and", (self._condition(operand, at) for operand in operands))
            case syntax.Or(operands):
                return _junction("or", (self._condition(operand, at) for operand in operands))
            case syntax.Implies(premise, conclusion):
                return self._term(syntax.Or((syntax.Not(premise), conclusion)), at)
            case syntax.Iff(left, right):
                return apply("==", self._condition(left, at), self._condition(right, at))
            case syntax.Quantified(quantifier, _, _, body):
                instances = [self._condition(body, inner) for inner in self._instances(node, at)]
                return apply("and" if quantifier == "forall" else "or", *instances)
            case syntax.Call(function, arguments):
                return self._call(function, [term for argument in arguments for term in self._spread(argument, at)])
        raise InputError("a theory has only whole numbers and truth values, so text cannot appear in it")

    def _call(self, function: str, terms: Sequence[Term]) -> Term:
        match function:
            case "count" if any(term.low < 0 or term.high > 1 for term in terms):
                raise InputError("count() takes conditions; use sum() for numbers")
            case "sum" | "count":
                return apply("+", *terms)
            case "min" | "max" if terms:
                return apply("min" if function == "min" else "max", *terms)
            case "abs" if len(terms) == 1:
                return apply("abs", *terms)
            case "distinct":
                self._spend(2 * math.comb(len(terms), 2))
                return apply("and", *(comparison("!=", *pair) for pair in combinations(terms, 2)))
        if function in _FUNCTIONS:
            raise InputError(f"{function}() cannot take {len(terms)} values")
        raise InputError(unknown("function", function, _FUNCTIONS))

    def _spread(self, node: Node, at: Positions) -> list[Term]:
        """The terms that a function's argument stands for: all cells of an array, or all instances of a `forall`."""
        match node:
            case syntax.Quantified("forall", _, _, body):
                return [term for inner in self._instances(node, at) for term in self._spread(body, inner)]
            case syntax.Name(name) | syntax.Index(name) if name not in at:
                return self._cells(node, at)
        return [self._term(node, at)]

    def _cells(self, node: syntax.Name | syntax.Index, at: Positions) -> list[Term]:
        """The cells that a name or an indexed name refers to. An index may itself depend on variables."""
        variable = self._variable(node.name)
        positions = node.positions if isinstance(node, syntax.Index) else ()
        if len(positions) > len(variable.shape):
            raise InputError(f"{node.name!r} has {len(variable.shape)} axes, but is given {len(positions)} positions")
        cells: Sequence[Term] = variable.cells
        for length, position in zip(variable.shape, (self._term(part, at) for part in positions), strict=False):
            if position.low < 0 or position.high >= length:
                outside = position.low if position.low < 0 else position.high
                raise InputError(f"{node.name!r} has no position {outside}; its positions run from 0 to {length - 1}")
            stride = len(cells) // length
            if position.is_constant:
                cells = cells[position.low * stride : (position.low + 1) * stride]
            else:
                self._spend(len(cells))
                cells = [_chosen(position, cells[offset::stride]) for offset in range(stride)]
        self._spend(len(cells))
        return list(cells)

    def _variable(self, name: str) -> Variable:
        if name not in self._variables:
            raise InputError(unknown("variable", name, self._variables))
        return self._variables[name]

    def _instances(self, node: syntax.Quantified, at: Positions) -> Iterator[Positions]:
        if node.variable in self._variables or node.variable in at:
            raise InputError(f"{node.variable!r} is already in use; give the quantifier another name")
        if node.bounds:
            first, last = (self._term(bound, at) for bound in node.bounds)
            if not (first.is_constant and last.is_constant):
                raise InputError(f"the range of {node.variable!r} depends on a variable; move that into a condition")
            values = range(first.low, last.low + 1)
        else:
            values = range(self._length(node))
        self._spend(max(0, values.stop - values.start))
        return ({**at, node.variable: value} for value in values)

    def _length(self, node: syntax.Quantified) -> int:
        """The length of the axes that a quantifier with no range runs along."""
        lengths: dict[int, str] = {}
        for part in node.body.walk():
            if isinstance(part, syntax.Index):
                axes = zip(self._variable(part.name).shape, part.positions, strict=False)
                lengths |= {length: part.name for length, position in axes if position == syntax.Name(node.variable)}
        if len(lengths) == 1:
            return next(iter(lengths))
        found = " and ".join(f"{name!r} has {length}" for length, name in sorted(lengths.items()))
        problem = f"runs along arrays of unequal length ({found})" if lengths else "is not a position in any array"
        raise InputError(f"{node.variable!r} {problem}; give its range, as in '{node.variable} in 0..3'")

    def _spend(self, terms: int) -> None:
        self._spent += terms
        if self._spent > limits.THEORY_TERMS:
            raise InputError(
                f"the theory unrolls to more than {limits.THEORY_TERMS:,} terms; use shorter ranges or arrays"
            )


def _junction(operator: Operator, operands: Iterable[Term]) -> Term:
    """An `and` or `or` that short-circuits on constants, so `i > 0 -> a[i - 1] < a[i]` never looks for `a[-1]`."""
    seen = []
    for operand in operands:
        seen.append(operand)
        if operand.is_constant and operand.low == (operator == "or"):
            break
    return apply(operator, *seen)


def _arithmetic(sign: str, left: Term, right: Term) -> Term:
    if sign in "+-":
        return apply("+", left, right if sign == "+" else apply("*", constant(-1), right))
    if sign == "*":
        return apply("*", left, right)
    if right.low <= 0:
        raise InputError(f"what follows '{sign}' can be {right.low}, but must always be positive; multiply instead")
    return apply("/" if sign == "/" else "%", left, right)


def comparison(sign: str, left: Term, right: Term) -> Term:
    if sign in ("==", "!="):
        equal = apply("==", left, right)
        return equal if sign == "==" else apply("not", equal)
    smaller, larger = (left, right) if sign.startswith("<") else (right, left)
    return apply("<=", smaller if sign.endswith("=") else apply("+", smaller, constant(1)), larger)


def _chosen(position: Term, options: Sequence[Term]) -> Term:
    """The term for `options[position]`, where the position depends on variables."""
    picked = [apply("*", apply("==", position, constant(index)), option) for index, option in enumerate(options)]
    # Only one summand is non-zero, but the bounds of a sum do not know that, so they are narrowed here.
    lowest, highest = constant(min(option.low for option in options)), constant(max(option.high for option in options))
    return apply("max", lowest, apply("min", highest, apply("+", *picked)))
