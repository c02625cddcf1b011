"""The formulas that a logic layer compiles. They may refer to positions, such as those of words in a sentence.

They are in negation normal form, where only literals are negated. In that form an unknown value can make both a
literal and its negation false, so it never fires a rule.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from lnt import limits
from lnt.errors import InputError
from lnt.rules.syntax import Node


class Budget:
    """Limits the size of compiled rules. `<->` and `or` copy their parts, so a short rule can become very large."""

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
    """Some units of a layer. Their degree of truth is the sum of their activations."""

    layer: int
    units: frozenset[int]
    classes: int
    """The number of classes if the layer is a softmax, and otherwise 0."""
    concluded: bool
    """Whether the rule acts on them, rather than only reading them."""
    unconstrained: bool
    """Whether they are read before any rule has acted on them."""


@dataclass(frozen=True)
class Predicate:
    name: str


@dataclass(frozen=True)
class Condition:
    """A condition on columns, at offsets from one position. Past a sequence's end, it and its negation are false."""

    node: Node


@dataclass(frozen=True)
class PositionComparison:
    """Compares positions themselves, as `i < j` does."""

    node: Node
    names: tuple[str, ...]
    axes: tuple[str, ...]


@dataclass(frozen=True)
class InBounds:
    """True where a position is inside its sequence and is not padding."""

    axis: str


@dataclass(frozen=True)
class Literal:
    source: Neurons | Predicate | Condition | PositionComparison | InBounds
    positions: tuple[Position, ...]
    negated: bool = False


@dataclass(frozen=True)
class Junction:
    every: bool
    """True for `and`, and False for `or`."""
    operands: tuple["Formula", ...]


@dataclass(frozen=True)
class Quantifier:
    """`forall` if `every` is true, and otherwise `exists`."""

    every: bool
    variable: Variable
    body: "Formula"
    others: bool = False
    """If true, it ranges over all positions except the variable's current one, and the variable stays free."""


Formula = Literal | Junction | Quantifier
NeuronReference = tuple[Neurons, tuple[Position, ...]]
"""Some neurons, and the positions at which a formula names them."""


def in_bounds(position: Position) -> Literal:
    return Literal(InBounds(position.variable.axis), (position,))


def all_of(operands: Iterable[Formula]) -> Formula:
    return junction(True, operands)


def any_of(operands: Iterable[Formula]) -> Formula:
    return junction(False, operands)


def junction(every: bool, operands: Iterable[Formula]) -> Formula:
    """An `and` or an `or` of the operands. Nested ones are flattened, and literals of one softmax are merged."""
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
    """The formula's conjuncts if `every` is true, and otherwise its disjuncts."""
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


def neurons(formula: Formula) -> Iterator[NeuronReference]:
    return ((each.source, each.positions) for each in literals(formula) if isinstance(each.source, Neurons))


def free_variables(formula: Formula) -> set[Variable]:
    match formula:
        case Literal(_, positions):
            return {position.variable for position in positions}
        case Junction(_, operands):
            return set().union(*map(free_variables, operands))
    return free_variables(formula.body) - (set() if formula.others else {formula.variable})


def concluding(formula: Formula, chosen: Collection[NeuronReference]) -> Formula:
    """The same formula, acting on the chosen neurons and on no others."""
    match formula:
        case Literal(Neurons() as source, positions):
            return replace(formula, source=replace(source, concluded=(source, positions) in chosen))
        case Junction(every, operands):
            return junction(every, (concluding(operand, chosen) for operand in operands))
        case Quantifier():
            return replace(formula, body=concluding(formula.body, chosen))
    return formula
