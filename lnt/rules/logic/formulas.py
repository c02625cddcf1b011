"""Formulas over positions, with every negation on a literal.

In that form an unknown value can count as false under either sign, and so never fires a rule.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from lnt import limits
from lnt.errors import InputError
from lnt.rules.syntax import Node


class Budget:
    """Equivalences and disjunctions repeat their parts, so a short rule can be a great deal of work."""

    def __init__(self) -> None:
        self._left = limits.LOGIC_TERMS

    def spend(self, terms: int = 1) -> None:
        self._left -= terms
        if self._left < 0:
            raise InputError(
                f"the rules unfold to more than {limits.LOGIC_TERMS:,} terms; nest '<->' less, or use fewer 'or'"
            )


@dataclass(frozen=True, order=True)
class Variable:
    axis: str
    number: int


@dataclass(frozen=True)
class Position:
    variable: Variable
    offset: int = 0


@dataclass(frozen=True)
class Neurons:
    """Holds to the degree of the sum of some of a layer's activations."""

    layer: int
    units: frozenset[int]
    classes: int
    """How many units exclude each other, or 0."""
    concluded: bool
    """Whether the rule acts on them, rather than only reading them."""
    unconstrained: bool
    """Whether they are read before any rule has acted on them."""


@dataclass(frozen=True)
class Predicate:
    name: str


@dataclass(frozen=True)
class Condition:
    """Reads only columns, at offsets from one position. It is false under both signs where one is past an edge."""

    node: Node


@dataclass(frozen=True)
class Placement:
    """Compares positions themselves, as `i < j` does."""

    node: Node
    names: tuple[str, ...]
    axes: tuple[str, ...]


@dataclass(frozen=True)
class Real:
    """The position is neither padding nor past an edge."""

    axis: str


@dataclass(frozen=True)
class Literal:
    source: Neurons | Predicate | Condition | Placement | Real
    positions: tuple[Position, ...]
    negated: bool = False


@dataclass(frozen=True)
class Junction:
    every: bool
    """A conjunction, or else a disjunction."""
    operands: tuple["Formula", ...]


@dataclass(frozen=True)
class Quantifier:
    every: bool
    variable: Variable
    body: "Formula"
    others: bool = False
    """It runs over every position but the variable's own, which stays free."""


Formula = Literal | Junction | Quantifier
Mention = tuple[Neurons, tuple[Position, ...]]
"""Some neurons, and the positions at which a formula names them."""


def real(position: Position) -> Literal:
    return Literal(Real(position.variable.axis), (position,))


def all_of(operands: Iterable[Formula]) -> Formula:
    return junction(True, operands)


def any_of(operands: Iterable[Formula]) -> Formula:
    return junction(False, operands)


def junction(every: bool, operands: Iterable[Formula]) -> Formula:
    """Flattened, and with all that it says of one softmax at one position joined into one set of classes."""
    parts: dict[object, Formula] = {}
    for index, part in enumerate(part for operand in operands for part in split(operand, every)):
        key: object = index
        if isinstance(part, Literal) and isinstance(source := part.source, Neurons) and source.classes:
            key = replace(source, units=frozenset()), part.positions
            if isinstance(earlier := parts.get(key), Literal):
                units = allowed(earlier) & allowed(part) if every else allowed(earlier) | allowed(part)
                part = Literal(replace(source, units=units), part.positions)
        parts[key] = part
    return next(iter(parts.values())) if len(parts) == 1 else Junction(every, tuple(parts.values()))


def split(formula: Formula, every: bool) -> tuple[Formula, ...]:
    """Its conjuncts, or its disjuncts."""
    return formula.operands if isinstance(formula, Junction) and formula.every == every else (formula,)


def allowed(literal: Literal) -> frozenset[int]:
    """The classes that make a literal over a softmax true."""
    assert isinstance(literal.source, Neurons)
    return frozenset(range(literal.source.classes)) - literal.source.units if literal.negated else literal.source.units


def negation(formula: Formula) -> Formula:
    match formula:
        case Literal(source, positions, negated):
            return Literal(source, positions, not negated)
        case Junction(every, operands):
            return Junction(not every, tuple(map(negation, operands)))
    return replace(formula, every=not formula.every, body=negation(formula.body))


def literals(formula: Formula) -> Iterator[Literal]:
    if isinstance(formula, Literal):
        yield formula
    else:
        for part in formula.operands if isinstance(formula, Junction) else [formula.body]:
            yield from literals(part)


def size(formula: Formula) -> int:
    return sum(1 for _ in literals(formula))


def neurons(formula: Formula) -> Iterator[Mention]:
    return ((each.source, each.positions) for each in literals(formula) if isinstance(each.source, Neurons))


def free_variables(formula: Formula) -> set[Variable]:
    match formula:
        case Literal(_, positions):
            return {position.variable for position in positions}
        case Junction(_, operands):
            return set().union(*map(free_variables, operands))
    return free_variables(formula.body) - (set() if formula.others else {formula.variable})


def concluding(formula: Formula, chosen: Collection[Mention]) -> Formula:
    """The same formula, acting on the chosen neurons and on no others."""
    match formula:
        case Literal(Neurons() as source, positions):
            return replace(formula, source=replace(source, concluded=(source, positions) in chosen))
        case Junction(every, operands):
            return junction(every, (concluding(operand, chosen) for operand in operands))
        case Quantifier():
            return replace(formula, body=concluding(formula.body, chosen))
    return formula
