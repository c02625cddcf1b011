"""Compiling formulas into a circuit of gates: neurons with fixed weights that compute degrees of truth.

In Łukasiewicz logic, every connective is a weighted sum that is clipped to [0, 1]. So all gates of one depth and shape
form a group, which takes one matrix product for each tensor that it reads, however many rules there are. A subformula
that occurs twice gets one gate, even if its variables have other names.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace

from lnt import limits
from lnt.errors import InputError
from lnt.rules.logic.formulas import Formula, Junction, Literal, Position, Quantifier, Variable
from lnt.rules.logic.vocabulary import Axes


@dataclass(frozen=True)
class AlignedTensor:
    """A tensor of shape (columns, rows, *positions), and how its axes map to those of the operation that reads it."""

    tensor: Hashable
    """The key of an input, or the number of a group of gates."""
    reader_axes: tuple[int | None, ...]
    """For each of its position axes, the reader's matching axis, or None to sum over it."""
    offsets: tuple[int, ...]
    others: int | None = None
    """Along this axis, each position gets the sum of all the others."""


@dataclass(frozen=True)
class Wire:
    """One value that a gate can read: a column of a tensor, at the given positions."""

    tensor: Hashable
    column: int
    positions: tuple[Position, ...]
    summed: frozenset[Variable] = frozenset()
    others: Variable | None = None

    @property
    def variables(self) -> list[Variable]:
        return [position.variable for position in self.positions if position.variable not in self.summed]

    def aligned(self, scope: Sequence[Variable]) -> AlignedTensor:
        variables = [position.variable for position in self.positions]
        reader_axes = tuple(None if variable in self.summed else scope.index(variable) for variable in variables)
        offsets = tuple(position.offset for position in self.positions)
        return AlignedTensor(self.tensor, reader_axes, offsets, variables.index(self.others) if self.others else None)


@dataclass(frozen=True)
class Sum:
    """A bias plus a weighted sum of wires."""

    bias: int
    terms: tuple[tuple[Wire, int], ...] = ()

    def complement(self) -> "Sum":
        return Sum(1 - self.bias, tuple((wire, -weight) for wire, weight in self.terms))


@dataclass
class GateGroup:
    """Gates that have the same depth and axes, and so are computed together."""

    axes: Axes
    depth: int
    biases: list[int] = field(default_factory=list)
    weights: dict[AlignedTensor, dict[tuple[int, int], int]] = field(default_factory=dict)
    """For each tensor that the group reads, the weights by gate and column."""


LiteralReader = Callable[[Literal], Sum]
"""Gives a literal's value in terms of the inputs."""


class Circuit:
    """Builds gates for formulas. `ones` are the inputs that are 1 at every position.

    Gates of different stages never share a group, so that a group needs no input that the network computes later.
    """

    def __init__(self, ones: Collection[Hashable]) -> None:
        self._ones = ones
        self.groups: list[GateGroup] = []
        self._numbers: dict[tuple[Hashable, Axes, int], int] = {}
        self._gates: dict[Hashable, tuple[int, int]] = {}

    def wire(self, formula: Formula, read: LiteralReader, stage: Hashable) -> Wire:
        """A wire that carries the degree to which the formula holds."""

        def value(part: Formula, flipped: bool = False) -> Sum:
            """The degree of truth, or with `flipped` 1 minus it.

            That differs from the degree of the negation, since an unknown value makes both a literal and its negation
            false.
            """
            total = unclipped(part).complement() if flipped else unclipped(part)
            return total if isinstance(part, Literal) else Sum(0, ((self._gate(total, stage), 1),))

        def unclipped(part: Formula) -> Sum:
            match part:
                case Literal():
                    return read(part)
                case Junction(every, operands):
                    # A `forall` inside an `and`, or an `exists` inside an `or`, joins that sum and needs no gate.
                    values = [
                        unclipped(each) if isinstance(each, Quantifier) and each.every == every else value(each)
                        for each in operands
                    ]
                    bias = sum(each.bias for each in values) - every * (len(values) - 1)
                    return Sum(bias, tuple(term for each in values for term in each.terms))
            wire = self._gate(value(part.body, flipped=part.every), stage)
            wire = (
                replace(wire, others=part.variable) if part.others else replace(wire, summed=frozenset([part.variable]))
            )
            return Sum(0, ((wire, 1),)).complement() if part.every else Sum(0, ((wire, 1),))

        return self._gate(value(formula), stage)

    def stop_sharing_gates(self) -> None:
        """Give later formulas new gates, so that computing them needs none of the inputs of the earlier ones."""
        self._gates.clear()

    def check_size(self, width: Callable[[Hashable], int]) -> None:
        weights = sum(len(group.biases) * width(source.tensor) for group in self.groups for source in group.weights)
        if weights > limits.LOGIC_WEIGHTS:
            raise InputError(
                f"the rules compile to {weights:,} weights, and the limit is {limits.LOGIC_WEIGHTS:,}; give fewer"
            )

    def _without_ones(self, total: Sum) -> Sum:
        """Move inputs that are always 1 into the bias, unless they are shifted or give the gate one of its axes."""
        spanned = {
            Position(variable)
            for wire, _ in total.terms
            if wire.tensor not in self._ones
            for variable in wire.variables
        }
        ones = {wire for wire, _ in total.terms if wire.tensor in self._ones and spanned.issuperset(wire.positions)}
        bias = total.bias + sum(weight for wire, weight in total.terms if wire in ones)
        return Sum(bias, tuple(term for term in total.terms if term[0] not in ones))

    def _gate(self, total: Sum, stage: Hashable) -> Wire:
        match total := self._without_ones(total):
            case Sum(0, ((wire, 1),)) if not (wire.summed or wire.others or any(p.offset for p in wire.positions)):
                return wire
        scope = sorted({variable for wire, _ in total.terms for variable in wire.variables})
        if len(scope) > limits.LOGIC_POSITIONS:
            raise InputError(
                f"it ties {len(scope)} positions together, and the limit is {limits.LOGIC_POSITIONS}; split it"
            )
        weights = Counter[tuple[AlignedTensor, int]]()
        for wire, weight in total.terms:
            weights[wire.aligned(scope), wire.column] += weight
        axes = tuple(variable.axis for variable in scope)
        key = axes, total.bias, frozenset(weights.items())
        if key not in self._gates:
            depths = [self.groups[source.tensor].depth for source, _ in weights if isinstance(source.tensor, int)]
            depth = 1 + max(depths, default=0)
            number = self._numbers.setdefault((stage, axes, depth), len(self.groups))
            if number == len(self.groups):
                self.groups.append(GateGroup(axes, depth))
            group = self.groups[number]
            for (source, column), weight in weights.items():
                group.weights.setdefault(source, {})[len(group.biases), column] = weight
            self._gates[key] = number, len(group.biases)
            group.biases.append(total.bias)
        return Wire(*self._gates[key], tuple(map(Position, scope)))
