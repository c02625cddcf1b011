"""The computation graph of compiled rules: the circuit's inputs, and which of its gates change which logits."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from lnt.rules import syntax
from lnt.rules.logic import formulas
from lnt.rules.logic.circuit import AlignedTensor, Circuit, Sum, Wire
from lnt.rules.logic.conditions import shifts
from lnt.rules.logic.formulas import Formula, Literal, Quantifier, all_of, free_variables, split
from lnt.rules.logic.implications import Implication
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.syntax import Node


@dataclass(frozen=True)
class Activation:
    """An input: a layer's activations after this many rounds of rules, or with None, those passed in for counting."""

    layer: int
    rounds: int | None


@dataclass(frozen=True)
class PredicateInput:
    """An input: where a predicate is known to be true, or if `negated`, known to be false."""

    name: str
    negated: bool


@dataclass(frozen=True)
class Conditions:
    """An input: all the conditions on a table's columns, with one tensor column each."""


@dataclass
class OutputColumns:
    """The columns of one tensor that are outputs of the circuit, and the rule that each belongs to."""

    columns: list[int] = field(default_factory=list)
    rules: list[int] = field(default_factory=list)
    signs: list[dict[int, int]] = field(default_factory=list)
    """For each implication, 1 or -1 for each unit whose logit it raises or lowers."""


Outputs = dict[AlignedTensor, OutputColumns]


class Graph:
    def __init__(self, layers: Sequence[Layer], unpadded: Collection[str]) -> None:
        self.layers = layers
        self.circuit = Circuit(ones=set(map(formulas.InBounds, unpadded)))
        self.conditions: dict[Node, int] = {}
        self.rounds: list[list[Outputs]] = [[] for _ in layers]
        self.counts: dict[str, Outputs] = {"instances": {}, "fired": {}, "broken": {}}

    def add_implication(self, implication: Implication, round: int) -> None:
        """Add an implication. They must be added in the order of their layers, and then of their rounds."""
        layer, positions = implication.target.layer, implication.consequent.positions
        scope = [position.variable for position in positions]
        # Padding is masked when the logits are updated, so checks for it are dropped here, which often saves a gate.
        parts = list(split(implication.antecedent, every=True))
        settled = [*map(formulas.in_bounds, positions), *chain.from_iterable(map(_implied, parts))]
        parts = [part for part in parts if part not in settled]
        for variable in sorted(free_variables(implication.antecedent) - set(scope), reverse=True):
            inside = all_of(part for part in parts if variable in free_variables(part))
            parts = [part for part in parts if variable not in free_variables(part)]
            parts.append(Quantifier(False, variable, inside))
        done = {index: len(rounds) for index, rounds in enumerate(self.rounds)} | {layer: round}
        wire = self.circuit.wire(all_of(parts), lambda literal: self._read(literal, done), (layer, round))
        # An antecedent that holds at t changes the logits at t + offset, so it is shifted by that offset.
        back = {position.variable: -position.offset for position in positions}
        wire = replace(wire, positions=tuple(replace(each, offset=back[each.variable]) for each in wire.positions))
        if round == len(self.rounds[layer]):
            self.rounds[layer].append({})
        output = _add_output(self.rounds[layer][round], wire, scope, implication.rule)
        output.signs.append(dict.fromkeys(implication.target.units, -1 if implication.consequent.negated else 1))

    def add_count(self, name: str, rule: int, formula: Formula) -> None:
        """Add an output that counts the values of the formula's free variables at which it holds."""
        wire = self.circuit.wire(formula, lambda literal: self._read(literal, None), name)
        _add_output(self.counts[name], replace(wire, summed=frozenset(wire.variables)), [], rule)

    def width(self, tensor: Hashable) -> int:
        match tensor:
            case int():
                return len(self.circuit.groups[tensor].biases)
            case Activation(layer):
                return self.layers[layer].width or 1
        return len(self.conditions) if tensor == Conditions() else 1

    def _read(self, literal: Literal, done: Mapping[int, int] | None) -> Sum:
        def columns(tensor: Hashable, *numbers: int) -> Sum:
            return Sum(0, tuple((Wire(tensor, number, literal.positions), 1) for number in numbers))

        match source := literal.source:
            case formulas.Condition(node):
                node = syntax.Not(node) if literal.negated else node
                return columns(Conditions(), self.conditions.setdefault(node, len(self.conditions)))
            case formulas.Predicate(name):
                return columns(PredicateInput(name, literal.negated), 0)
            case formulas.Neurons(layer, units):
                rounds = None if done is None else 0 if source.unconstrained else done[layer]
                value = columns(Activation(layer, rounds), *sorted(units))
            case _:
                value = columns(source, 0)
        return value.complement() if literal.negated else value


def _implied(part: Formula) -> Iterator[Literal]:
    """The bounds checks that a condition on columns makes needless, since it is false wherever they would fail."""
    match part:
        case Literal(formulas.Condition(node), (position,)):
            yield from (formulas.in_bounds(replace(position, offset=offset)) for offset in shifts(node))


def _add_output(outputs: Outputs, wire: Wire, scope: Sequence[formulas.Variable], rule: int) -> OutputColumns:
    output = outputs.setdefault(wire.aligned(scope), OutputColumns())
    output.columns.append(wire.column)
    output.rules.append(rule)
    return output
