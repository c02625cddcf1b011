"""From the syntax tree of a rule to a formula over positions."""

from collections.abc import Iterator
from dataclasses import dataclass

from lnt.errors import InputError, unknown
from lnt.rules import syntax
from lnt.rules.logic import formulas
from lnt.rules.logic.conditions import with_shifts
from lnt.rules.logic.formulas import Budget, Formula, Literal, Position, Quantifier, all_of, any_of, negation
from lnt.rules.logic.placements import where
from lnt.rules.logic.positions import Positions
from lnt.rules.logic.vocabulary import Vocabulary
from lnt.rules.syntax import Node


@dataclass(frozen=True)
class Statement:
    """Wherever the free variables are in the `domain` and the `condition` holds, so does the `conclusion`."""

    domain: Formula
    condition: Formula
    conclusion: Formula


def _mentions(node: Node) -> Iterator[syntax.Name | syntax.Index | syntax.Quantified]:
    """The names that a node reads, those inside brackets aside. It does not look into quantifiers."""
    pending = [node]
    while pending:
        if isinstance(part := pending.pop(), syntax.Name | syntax.Index | syntax.Quantified):
            yield part
        else:
            pending += reversed(list(part.children))


class Lowering:
    """Lowers one rule."""

    def __init__(self, vocabulary: Vocabulary, budget: Budget) -> None:
        self._vocabulary, self._budget = vocabulary, budget
        self._positions = Positions(vocabulary)

    def statement(self, node: Node) -> Statement:
        inner = self._statement(node)
        return Statement(all_of([inner.domain, *self._positions.ends()]), inner.condition, inner.conclusion)

    def _statement(self, node: Node) -> Statement:
        match node:
            case syntax.Quantified("forall"):
                with self._positions.binding(node) as variable:
                    inner = self._statement(node.body)
                    domain = all_of([*self._range(node), *self._positions.domain(variable), inner.domain])
                return Statement(domain, inner.condition, inner.conclusion)
            case syntax.Implies(premise, conclusion):
                condition, inner = self._lower(premise, False, False), self._statement(conclusion)
                return Statement(inner.domain, all_of([condition, inner.condition]), inner.conclusion)
        return Statement(all_of([]), all_of([]), self._lower(node, True, False))

    def _lower(self, node: Node, concluded: bool, unconstrained: bool) -> Formula:
        def lower(part: Node, concluded: bool = concluded) -> Formula:
            return self._lower(part, concluded, unconstrained)

        self._budget.spend()
        if isinstance(node, syntax.Not):
            return negation(lower(node.operand))
        if condition := self._condition(node):
            return condition
        match node:
            case syntax.Boolean(truth):
                return formulas.junction(truth, [])
            case syntax.And(operands) | syntax.Or(operands):
                return formulas.junction(isinstance(node, syntax.And), map(lower, operands))
            case syntax.Implies(premise, conclusion):
                return any_of([negation(lower(premise, False)), lower(conclusion)])
            case syntax.Iff(left, right):
                return all_of([lower(syntax.Implies(left, right)), lower(syntax.Implies(right, left))])
            case syntax.Quantified(quantifier, _, _, body):
                with self._positions.binding(node) as variable:
                    inner = lower(body)
                    domain = all_of([*self._range(node), *self._positions.domain(variable)])
                if quantifier == "forall":
                    return Quantifier(True, variable, any_of([negation(domain), inner]))
                return Quantifier(False, variable, all_of([domain, inner]))
            case syntax.Call("unconstrained", (argument,)):
                return self._lower(argument, False, True)
            case syntax.Compare("!=", left, right):
                return negation(lower(syntax.Compare("==", left, right)))
            case syntax.Compare(
                "==", syntax.Text() | syntax.Number() as option, syntax.Name() | syntax.Index() as name
            ):
                return lower(syntax.Compare("==", name, option))
            case syntax.Compare("==", name, option) if self._is_neuron(name):
                return self._neuron(name, (option,), concluded, unconstrained)
            case syntax.In(name, options) if self._is_neuron(name):
                return self._neuron(name, options, concluded, unconstrained)
            case _ if self._is_neuron(node):
                return self._neuron(node, (), concluded, unconstrained)
            case syntax.Name(name) | syntax.Index(name) if name in self._vocabulary.predicates:
                return Literal(formulas.Predicate(name), self._positions.of(node))
        return self._placement(node)

    def _is_neuron(self, node: Node) -> bool:
        return isinstance(node, syntax.Name | syntax.Index) and node.name in self._vocabulary.neurons

    def _neuron(self, node: Node, options: tuple[Node, ...], concluded: bool, unconstrained: bool) -> Literal:
        assert isinstance(node, syntax.Name | syntax.Index)
        index, unit = self._vocabulary.neurons[node.name]
        classes, positions = self._vocabulary.layers[index].classes, self._positions.of(node)
        if options and not classes:
            raise InputError(f"{node.name!r} has no classes, and is a condition by itself; compare it with nothing")
        units = set() if classes else {unit}
        for option in options or [node] if classes else []:
            assert classes
            if not isinstance(option, syntax.Text | syntax.Number | syntax.Boolean):
                raise InputError(f"compare {node.name!r} with a class in quotes, such as {classes.names[0]!r}")
            spelling = option.spelling if isinstance(option, syntax.Number) else str(option.value)
            if spelling not in classes:
                raise InputError(f"{node.name!r} has {unknown('class', spelling, classes.names)}")
            units.add(classes.index(spelling))
        source = formulas.Neurons(index, frozenset(units), len(classes or ()), concluded, unconstrained)
        return Literal(source, positions)

    def _condition(self, node: Node) -> Literal | None:
        """The node as one input, if it reads only columns, and all along one variable."""
        positions = {}
        for part in _mentions(node):
            if isinstance(part, syntax.Quantified) or part.name not in self._vocabulary.columns:
                return None
            positions[part] = self._positions.of(part)
        variables = {position.variable for own in positions.values() for position in own}
        if not positions or len(variables) > 1:
            return None
        shifted = with_shifts(node, lambda index: positions[index][0].offset)
        return Literal(formulas.Condition(shifted), tuple(map(Position, variables)))

    def _range(self, node: syntax.Quantified) -> list[Formula]:
        ends = zip((">=", "<="), node.bounds or (), strict=False)
        return [self._placement(syntax.Compare(sign, syntax.Name(node.variable), end)) for sign, end in ends]

    def _placement(self, node: Node) -> Literal:
        """What is left must compare positions. Anything else is a mistake."""
        bound, names = self._positions.bound, {}
        for part in _mentions(node):
            if isinstance(part, syntax.Quantified):
                raise InputError("a quantifier is a condition; join it to others by and, or, not, -> or <->")
            names[part.name] = part.name in bound or self._vocabulary.axes(part.name)
        others = [name for name in names if name not in bound]
        if soft := [name for name in others if name not in self._vocabulary.columns]:
            if isinstance(node, syntax.Call):
                raise InputError(f"only unconstrained(...) can take {soft[0]!r}, and {node.function}() cannot")
            raise InputError(f"{soft[0]!r} is a degree of truth or a class, so it takes no arithmetic or order")
        if others:
            raise InputError(f"a comparison that reads {others[0]!r} can use one position variable, in brackets only")
        if not isinstance(node, syntax.Compare | syntax.In):
            raise InputError("expected a condition, but found a value; compare it with something")
        placement = formulas.Placement(node, tuple(names), tuple(bound[name].axis for name in names))
        where(placement, (1,) * len(names))
        return Literal(placement, tuple(Position(bound[name]) for name in names))
