"""Translating the leaves of a formula: neurons, predicates, conditions on columns, and comparisons of positions."""

from collections.abc import Iterator
from enum import Enum, auto

from lnt.data.classes import Classes
from lnt.errors import InputError, unknown
from lnt.rules import syntax
from lnt.rules.logic import formulas
from lnt.rules.logic.conditions import with_shifts
from lnt.rules.logic.formulas import Formula, Literal, Position, negation
from lnt.rules.logic.position_comparisons import truth_table
from lnt.rules.logic.positions import Positions
from lnt.rules.logic.vocabulary import Vocabulary
from lnt.rules.syntax import Node


class Role(Enum):
    """Where a part of a formula stands in its rule, which decides whether the rule reads it or changes it."""

    CONDITION = auto()
    UNCONSTRAINED = auto()
    CONCLUSION = auto()
    ALTERNATIVE = auto()
    """In the conclusion, but under `or`, `exists` or `not`, so that it need not hold by itself."""


def _mentions(node: Node) -> Iterator[syntax.Name | syntax.Index | syntax.Quantified]:
    """The names and quantifiers in a node, without looking inside indices or quantifiers."""
    kinds = syntax.Name, syntax.Index, syntax.Quantified
    return (part for part in node.walk(stop_at=kinds) if isinstance(part, kinds))


def _class(name: str, option: Node, classes: Classes) -> int:
    if not isinstance(option, syntax.Text | syntax.Number | syntax.Boolean):
        raise InputError(f"compare {name!r} with a class in quotes, such as {classes.names[0]!r}")
    spelling = option.spelling if isinstance(option, syntax.Number) else str(option.value)
    if spelling not in classes:
        raise InputError(f"{name!r} has {unknown('class', spelling, classes.names)}")
    return classes.index(spelling)


class Atoms:
    def __init__(self, vocabulary: Vocabulary, positions: Positions) -> None:
        self._vocabulary, self._positions = vocabulary, positions

    def translate(self, node: Node, role: Role) -> Formula:
        match node:
            case syntax.Boolean(truth):
                return formulas.junction(truth, [])
            case syntax.Compare("!=", left, right):
                return negation(self.translate(syntax.Compare("==", left, right), role))
            case syntax.Compare("==", name, option) if self._is_neuron(name):
                return self._neuron(name, (option,), role)
            case syntax.Compare("==", option, name) if self._is_neuron(name):
                return self._neuron(name, (option,), role)
            case syntax.In(name, options) if self._is_neuron(name):
                return self._neuron(name, options, role)
            case _ if self._is_neuron(node):
                return self._neuron(node, (), role)
            case syntax.Name(name) | syntax.Index(name) if name in self._vocabulary.predicates:
                return Literal(formulas.Predicate(name), self._positions.of(node))
        return self._position_comparison(node)

    def _is_neuron(self, node: Node) -> bool:
        return isinstance(node, syntax.Name | syntax.Index) and node.name in self._vocabulary.neurons

    def _neuron(self, node: Node, options: tuple[Node, ...], role: Role) -> Literal:
        assert isinstance(node, syntax.Name | syntax.Index)
        index, unit = self._vocabulary.neurons[node.name]
        classes, positions = self._vocabulary.layers[index].classes, self._positions.of(node)
        if options and not classes:
            raise InputError(f"{node.name!r} has no classes, and is a condition by itself; compare it with nothing")
        units = [_class(node.name, option, classes) for option in options or [node]] if classes else [unit]
        concluded, unconstrained = role in (Role.CONCLUSION, Role.ALTERNATIVE), role is Role.UNCONSTRAINED
        source = formulas.Neurons(index, frozenset(units), len(classes or ()), concluded, unconstrained)
        return Literal(source, positions)

    def condition(self, node: Node) -> Literal | None:
        """The whole node as one precomputed input, if it reads only columns and has at most one position variable."""
        positions = {}
        for part in _mentions(node):
            if isinstance(part, syntax.Quantified) or part.name not in self._vocabulary.columns:
                return None
            positions[part] = self._positions.of(part)
        variables = {position.variable for indices in positions.values() for position in indices}
        if not positions or len(variables) > 1:
            return None
        shifted = with_shifts(node, lambda index: positions[index][0].offset)
        return Literal(formulas.Condition(shifted), tuple(map(Position, variables)))

    def bounds(self, node: syntax.Quantified) -> list[Formula]:
        if any(isinstance(end, syntax.Number) and end.value < 0 for end in node.bounds or ()):
            raise InputError("a range counts from 0, and never from the end; add a condition such as 't >= 1' instead")
        ends = zip((">=", "<="), node.bounds or (), strict=False)
        return [self._position_comparison(syntax.Compare(sign, syntax.Name(node.variable), end)) for sign, end in ends]

    def _position_comparison(self, node: Node) -> Literal:
        """Translate a comparison of positions. All other valid leaves have been handled, so the rest are errors."""
        bound, names = self._positions.bound, list[str]()
        for part in _mentions(node):
            if isinstance(part, syntax.Quantified):
                raise InputError("a quantifier is a condition; join it to others by and, or, not, -> or <->")
            if part.name not in bound:
                self._positions.of(part)
            names += [part.name] * (part.name not in names)
        others = [name for name in names if name not in bound]
        if soft := [name for name in others if name not in self._vocabulary.columns]:
            if isinstance(node, syntax.Call):
                raise InputError(f"only unconstrained(...) can take {soft[0]!r}, and {node.function}() cannot")
            raise InputError(f"{soft[0]!r} is a degree of truth or a class, so it takes no arithmetic or order")
        if others:
            raise InputError(f"a comparison that reads {others[0]!r} can use one position variable, in brackets only")
        if not isinstance(node, syntax.Compare | syntax.In):
            raise InputError("expected a condition, but found a value; compare it with something")
        comparison = formulas.PositionComparison(node, tuple(names), tuple(bound[name].axis for name in names))
        truth_table(comparison, (1,) * len(names))
        return Literal(comparison, tuple(Position(bound[name]) for name in names))
