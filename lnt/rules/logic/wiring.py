"""Joining pushes and tallies to a circuit, and the circuit to its inputs."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from lnt.rules import syntax
from lnt.rules.logic import formulas
from lnt.rules.logic.circuit import Circuit, Sum, View, Wire
from lnt.rules.logic.conditions import shifts
from lnt.rules.logic.formulas import Formula, Literal, Quantifier, all_of, free_variables, split
from lnt.rules.logic.orienting import Push
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.syntax import Node


@dataclass(frozen=True)
class Activation:
    """A layer's activations after so many of its rounds, or with None, as they are given to be tallied."""

    layer: int
    rounds: int | None


@dataclass(frozen=True)
class Given:
    """Where a predicate is known to hold, or known not to."""

    name: str
    negated: bool


@dataclass(frozen=True)
class Conditions:
    """Every condition on columns, side by side."""


@dataclass
class Taps:
    """Some columns of one view, and the rule that each belongs to."""

    columns: list[int] = field(default_factory=list)
    rules: list[int] = field(default_factory=list)
    signs: list[dict[int, int]] = field(default_factory=list)
    """For a push, whether it raises or lowers each unit that it acts on."""


Outlet = dict[View, Taps]


class Wiring:
    def __init__(self, layers: Sequence[Layer], unpadded: Collection[str]) -> None:
        self.layers = layers
        self.circuit = Circuit(ones=set(map(formulas.Real, unpadded)))
        self.conditions: dict[Node, int] = {}
        self.rounds: list[list[Outlet]] = [[] for _ in layers]
        self.tallies: dict[str, Outlet] = {"instances": {}, "fired": {}, "broken": {}}

    def add_push(self, push: Push, round: int) -> None:
        """Pushes must come in the order of their layers, and then of their rounds."""
        layer, positions = push.target.layer, push.consequent.positions
        scope = [position.variable for position in positions]
        # The whole nudge is masked at the end, so a condition on columns alone needs no gate.
        parts = list(split(push.antecedent, every=True))
        settled = [*map(formulas.real, positions), *chain.from_iterable(map(_implied, parts))]
        parts = [part for part in parts if part not in settled]
        for variable in sorted(free_variables(push.antecedent) - set(scope), reverse=True):
            inside = all_of(part for part in parts if variable in free_variables(part))
            parts = [part for part in parts if variable not in free_variables(part)]
            parts.append(Quantifier(False, variable, inside))
        done = {index: len(rounds) for index, rounds in enumerate(self.rounds)} | {layer: round}
        wire = self.circuit.wire(all_of(parts), lambda literal: self._read(literal, done), (layer, round))
        # What holds at t lands on t + offset.
        back = {position.variable: -position.offset for position in positions}
        wire = replace(wire, positions=tuple(replace(each, offset=back[each.variable]) for each in wire.positions))
        if round == len(self.rounds[layer]):
            self.rounds[layer].append({})
        taps = _tap(self.rounds[layer][round], wire, scope, push.rule)
        taps.signs.append(dict.fromkeys(push.target.units, -1 if push.consequent.negated else 1))

    def add_tally(self, name: str, rule: int, formula: Formula) -> None:
        """Counts the values of the formula's free variables at which it holds."""
        wire = self.circuit.wire(formula, lambda literal: self._read(literal, None), name)
        _tap(self.tallies[name], replace(wire, summed=frozenset(wire.variables)), [], rule)

    def width(self, tensor: Hashable) -> int:
        match tensor:
            case int():
                return len(self.circuit.banks[tensor].biases)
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
                return columns(Given(name, literal.negated), 0)
            case formulas.Neurons(layer, units):
                rounds = None if done is None else 0 if source.unconstrained else done[layer]
                value = columns(Activation(layer, rounds), *sorted(units))
            case _:
                value = columns(source, 0)
        return value.complement() if literal.negated else value


def _implied(part: Formula) -> Iterator[Literal]:
    """Where a condition holds at a real position, the others that it reads are real too."""
    match part:
        case Literal(formulas.Condition(node), (position,)):
            yield from (formulas.real(replace(position, offset=offset)) for offset in shifts(node))


def _tap(outlet: Outlet, wire: Wire, scope: Sequence[formulas.Variable], rule: int) -> Taps:
    taps = outlet.setdefault(wire.view(scope), Taps())
    taps.columns.append(wire.column)
    taps.rules.append(rule)
    return taps
