"""Formulas as a network of auxiliary neurons, called gates here.

Every Łukasiewicz connective is a weighted sum, clipped to [0, 1]. So all the gates of one depth and shape form a bank,
which costs a matrix product for each tensor that it reads and one clip, however many rules there are.
A subformula that occurs twice, under any names for its variables, has one gate.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace

from lnt import limits
from lnt.errors import InputError
from lnt.rules.logic.formulas import Formula, Junction, Literal, Position, Quantifier, Variable
from lnt.rules.logic.vocabulary import Axes


@dataclass(frozen=True)
class View:
    """A tensor of shape (columns, rows, *positions), laid along the axes of whatever reads it."""

    tensor: Hashable
    """An input, or the number of a bank."""
    slots: tuple[int | None, ...]
    """For each of its axes of positions, the reader's axis. None sums over it."""
    offsets: tuple[int, ...]
    others: int | None = None
    """Along this axis, each position gets the sum of all the others."""


@dataclass(frozen=True)
class Wire:
    """One column of a tensor, at some positions."""

    tensor: Hashable
    column: int
    positions: tuple[Position, ...]
    summed: frozenset[Variable] = frozenset()
    others: Variable | None = None

    @property
    def variables(self) -> list[Variable]:
        return [position.variable for position in self.positions if position.variable not in self.summed]

    def view(self, scope: Sequence[Variable]) -> View:
        own = [position.variable for position in self.positions]
        slots = tuple(None if variable in self.summed else scope.index(variable) for variable in own)
        offsets = tuple(position.offset for position in self.positions)
        return View(self.tensor, slots, offsets, own.index(self.others) if self.others else None)


@dataclass(frozen=True)
class Sum:
    bias: int
    terms: tuple[tuple[Wire, int], ...] = ()

    def complement(self) -> "Sum":
        return Sum(1 - self.bias, tuple((wire, -weight) for wire, weight in self.terms))


@dataclass
class Bank:
    axes: Axes
    depth: int
    biases: list[int] = field(default_factory=list)
    weights: dict[View, dict[tuple[int, int], int]] = field(default_factory=dict)
    """For each view, the weight that joins a gate to a column."""


Reader = Callable[[Literal], Sum]
"""Gives a literal's value in terms of the inputs."""


class Circuit:
    """Gates are grouped by `stage` too, so that a bank never waits for an input that only a later one needs.

    `ones` are the inputs that hold 1 at every position.
    """

    def __init__(self, ones: Collection[Hashable]) -> None:
        self._ones = ones
        self.banks: list[Bank] = []
        self._numbers: dict[tuple[Hashable, Axes, int], int] = {}
        self._gates: dict[Hashable, tuple[int, int]] = {}

    def wire(self, formula: Formula, read: Reader, stage: Hashable) -> Wire:
        """A wire that carries the degree to which the formula holds."""

        def value(part: Formula, flipped: bool = False) -> Sum:
            """With `flipped`, 1 minus the degree. That is not the negation's: an unknown is false under both signs."""
            total = unclipped(part).complement() if flipped else unclipped(part)
            return total if isinstance(part, Literal) else Sum(0, ((self._gate(total, stage), 1),))

        def unclipped(part: Formula) -> Sum:
            match part:
                case Literal():
                    return read(part)
                case Junction(every, operands):
                    # `forall` is a conjunction and `exists` a disjunction, so inside their like they need no clip.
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

    def start_afresh(self) -> None:
        """Later formulas share no gate with earlier ones, and so need none of the inputs of their banks."""
        self._gates.clear()

    def check_size(self, width: Callable[[Hashable], int]) -> None:
        weights = sum(len(bank.biases) * width(view.tensor) for bank in self.banks for view in bank.weights)
        if weights > limits.LOGIC_WEIGHTS:
            raise InputError(
                f"the rules compile to {weights:,} weights, and the limit is {limits.LOGIC_WEIGHTS:,}; give fewer"
            )

    def _without_ones(self, total: Sum) -> Sum:
        """They go into the bias, unless they are shifted past an edge or alone give the gate one of its axes."""
        spanned = {Position(own) for wire, _ in total.terms if wire.tensor not in self._ones for own in wire.variables}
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
        weights = Counter[tuple[View, int]]()
        for wire, weight in total.terms:
            weights[wire.view(scope), wire.column] += weight
        axes = tuple(variable.axis for variable in scope)
        key = axes, total.bias, frozenset(weights.items())
        if key not in self._gates:
            depths = [self.banks[view.tensor].depth for view, _ in weights if isinstance(view.tensor, int)]
            depth = 1 + max(depths, default=0)
            number = self._numbers.setdefault((stage, axes, depth), len(self.banks))
            if number == len(self.banks):
                self.banks.append(Bank(axes, depth))
            bank = self.banks[number]
            for (view, column), weight in weights.items():
                bank.weights.setdefault(view, {})[len(bank.biases), column] = weight
            self._gates[key] = number, len(bank.biases)
            bank.biases.append(total.bias)
        return Wire(*self._gates[key], tuple(map(Position, scope)))
