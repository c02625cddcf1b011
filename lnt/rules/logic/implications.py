"""Rewriting rules as implications that each change one neuron, in an order that has no cycle.

A clause can change only the last layer that it names. If that layer is in its condition, the contrapositive is used.

Within a layer, implications are applied in rounds. One that reads another position sees the value from before its
round, so it makes no cycle. Those between units of one position are sorted into successive rounds, so they chain.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from lnt.rules.logic.formulas import (
    Budget,
    Formula,
    Junction,
    Literal,
    NeuronReference,
    Neurons,
    Quantifier,
    all_of,
    allowed,
    any_of,
    concluding,
    negation,
    neurons,
    size,
    split,
)

Unit = tuple[int, int]
"""The index of a layer, and that of one of its sigmoid units, or -1 for a softmax."""


@dataclass(frozen=True)
class Implication:
    """To the degree that the antecedent holds, the consequent's logits rise, or fall if it is negated."""

    rule: int
    antecedent: Formula
    consequent: Literal

    @property
    def target(self) -> Neurons:
        assert isinstance(self.consequent.source, Neurons)
        return self.consequent.source


class CycleError(Exception):
    """Both the rule and its contrapositive would need a layer's result in order to compute that result."""

    def __init__(self, layer: int) -> None:
        self.layer = layer


class ImplicationBuilder:
    """Turns rules into implications, and tracks which units depend on which, to find cycles and to order them."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._dependents: defaultdict[Unit, set[Unit]] = defaultdict(set)
        self.contraposed: set[int] = set()

    def implications(self, rule: int, formula: Formula) -> Iterator[Implication]:
        for clause in _clauses(formula):
            self._budget.spend(size(clause))
            named = list(neurons(clause))
            read = [neuron for neuron in named if not neuron[0].concluded]
            last = max((source.layer for source, _ in named), default=None)
            ready = [neuron for neuron in named if neuron[0].layer == last and not neuron[0].unconstrained]
            if targets := {
                neuron for neuron in ready if neuron[0].concluded and not self._influences_any(neuron, read)
            }:
                oriented = _without_overlap(concluding(clause, targets))
                yield from map(self._record_dependencies, self._implications(rule, oriented, [], choice=False))
            elif targets := {neuron for neuron in ready if not self._influences_any(neuron, named)}:
                self.contraposed.add(rule)
                yield from self.implications(rule, concluding(clause, targets))
            elif last is not None and any(not source.unconstrained for source, _ in named):
                raise CycleError(last)

    def scheduled(self, implications: Sequence[Implication]) -> Iterator[tuple[int, Implication]]:
        """Each implication with its round, layer by layer. Its round comes after those of the units that it reads."""
        depths: defaultdict[Unit, int] = defaultdict(int)
        for unit in reversed(list(TopologicalSorter(self._dependents).static_order())):
            for dependent in self._dependents[unit]:
                depths[dependent] = max(depths[dependent], depths[unit] + 1)
        layers: defaultdict[int, defaultdict[int, list[Implication]]] = defaultdict(lambda: defaultdict(list))
        for implication in implications:
            layer = implication.target.layer
            waits = any(
                source.layer == layer and not source.unconstrained for source, _ in neurons(implication.antecedent)
            )
            layers[layer][1 + depths[_unit(implication.target)] if waits else 0].append(implication)
        for _, by_depth in sorted(layers.items()):
            for round, depth in enumerate(sorted(by_depth)):
                yield from ((round, implication) for implication in by_depth[depth])

    def _implications(self, rule: int, formula: Formula, given: list[Formula], choice: bool) -> Iterator[Implication]:
        """The implications that make a formula true where all of `given` holds.

        `choice` says that the formula is one of several alternatives, any of which would satisfy the rule.
        """
        match formula:
            case Literal(Neurons(concluded=True) as source) if not source.classes or (
                0 < len(source.units) < source.classes
            ):
                antecedent = all_of(given)
                self._budget.spend(size(antecedent))
                yield Implication(rule, antecedent, formula)
            case Junction(True, operands):
                # Among alternatives, one is promoted only where its parts that no rule can change are already true.
                fixed = [operand for operand in operands if choice and not _acts(operand)]
                for operand in operands:
                    yield from self._implications(rule, operand, given + fixed, choice)
            case Junction(False, operands):
                acting = [index for index, operand in enumerate(operands) if _acts(operand)]
                failing = list(map(negation, operands))
                for index in acting:
                    others = failing[:index] + failing[index + 1 :]
                    yield from self._implications(rule, operands[index], given + others, choice or len(acting) > 1)
            case Quantifier(True, _, body):
                yield from self._implications(rule, body, given, choice)
            case Quantifier(False, variable, body):
                nowhere_else = Quantifier(True, variable, negation(body), others=True)
                yield from self._implications(rule, body, [*given, nowhere_else], choice=True)

    def _record_dependencies(self, implication: Implication) -> Implication:
        """Record that the implication's target depends on the units in its antecedent, and return the implication."""
        target = implication.target
        for source, positions in neurons(implication.antecedent):
            if _same_position((target, implication.consequent.positions), (source, positions)) and not source.concluded:
                if target.classes or source.units == target.units:
                    raise CycleError(target.layer)
                self._dependents[_unit(source)].add(_unit(target))
        return implication

    def _influences_any(self, neuron: NeuronReference, others: Sequence[NeuronReference]) -> bool:
        """Whether, through the rules so far, this sigmoid influences any of the others at the same position."""
        if neuron[0].classes or not self._dependents.get(_unit(neuron[0])):
            return False
        reached, pending = set[Unit](), [_unit(neuron[0])]
        while pending:
            self._budget.spend()
            pending += (found := self._dependents[pending.pop()] - reached)
            reached |= found
        return any(_same_position(neuron, other) and _unit(other[0]) in reached for other in others)


def _same_position(neuron: NeuronReference, other: NeuronReference) -> bool:
    """Whether the other is in the same layer and at the same position, and is read after rules have acted on it."""
    return (other[0].layer, other[1]) == (neuron[0].layer, neuron[1]) and not other[0].unconstrained


def _unit(source: Neurons) -> Unit:
    return source.layer, -1 if source.classes else min(source.units)


def _acts(formula: Formula) -> bool:
    return any(source.concluded for source, _ in neurons(formula))


def _clauses(formula: Formula) -> Iterator[Formula]:
    """Split a formula into clauses: `a -> b and c` gives two, and `a -> forall t: b[t]` gives `a -> b[t]`."""
    disjuncts = split(formula, every=False)
    acting = [index for index, disjunct in enumerate(disjuncts) if _acts(disjunct)]
    match [disjuncts[index] for index in acting]:
        case [Junction(True, parts)]:
            pass
        case [Quantifier(True, _, body)]:
            parts = (body,)
        case _:
            yield formula
            return
    for part in parts:
        yield from _clauses(any_of([*disjuncts[: acting[0]], part, *disjuncts[acting[0] + 1 :]]))


def _without_overlap(clause: Formula) -> Formula:
    """Simplify a clause that reads and changes the same softmax, which would otherwise be a cycle.

    For example, `label in (a, b) -> label == a` only rules out b, so it need not read the label.
    """
    disjuncts = split(clause, every=False)
    wanted = {part.positions: part for part in disjuncts if isinstance(part, Literal) and _acts(part)}

    def joined(part: Formula) -> Formula:
        if not (isinstance(part, Literal) and (conclusion := wanted.get(part.positions))):
            return part
        (target,), read = neurons(conclusion), list(neurons(part))
        overlaps = read and target[0].classes and _same_position(target, *read) and allowed(conclusion) - allowed(part)
        return concluding(part, read) if overlaps else part

    return any_of(map(joined, disjuncts))
