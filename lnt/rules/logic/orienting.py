"""Deciding which neurons a rule acts on, so that no neuron waits for itself.

A clause can act only on the last layer that it names. Where that is not in its conclusion, the rule would close a
cycle, and its contrapositive is used. Within a layer, a rule that reads another position reads it before that round
of rules has acted, so it closes no cycle. Rules between the units of one position are put in order, and so chain.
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
    Mention,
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
"""A layer, and one of its sigmoids."""


@dataclass(frozen=True)
class Push:
    """To the degree that the antecedent holds, the consequent's logits rise, or fall if it is negated."""

    rule: int
    antecedent: Formula
    consequent: Literal

    @property
    def target(self) -> Neurons:
        assert isinstance(self.consequent.source, Neurons)
        return self.consequent.source


class CycleError(Exception):
    """The rule needs a layer's result in order to act on that result, whichever way round it is read."""

    def __init__(self, layer: int) -> None:
        self.layer = layer


class Orienter:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._feeds: defaultdict[Unit, set[Unit]] = defaultdict(set)
        self.contraposed: set[int] = set()

    def pushes(self, rule: int, formula: Formula) -> Iterator[Push]:
        for clause in _clauses(formula):
            self._budget.spend(size(clause))
            named = list(neurons(clause))
            read = [neuron for neuron in named if not neuron[0].concluded]
            last = max((source.layer for source, _ in named), default=None)
            ready = [neuron for neuron in named if neuron[0].layer == last and not neuron[0].unconstrained]
            if targets := {neuron for neuron in ready if neuron[0].concluded and not self._feeds_any(neuron, read)}:
                oriented = _without_overlap(concluding(clause, targets))
                yield from map(self._noted, self._pushes(rule, oriented, [], choice=False))
            elif targets := {neuron for neuron in ready if not self._feeds_any(neuron, named)}:
                self.contraposed.add(rule)
                yield from self.pushes(rule, concluding(clause, targets))
            elif last is not None and any(not source.unconstrained for source, _ in named):
                raise CycleError(last)

    def scheduled(self, pushes: Sequence[Push]) -> Iterator[tuple[int, Push]]:
        """Layer by layer, each push with its round in that layer, which follows those whose results it needs."""
        depths: defaultdict[Unit, int] = defaultdict(int)
        for unit in reversed(list(TopologicalSorter(self._feeds).static_order())):
            for fed in self._feeds[unit]:
                depths[fed] = max(depths[fed], depths[unit] + 1)
        layers: defaultdict[int, defaultdict[int, list[Push]]] = defaultdict(lambda: defaultdict(list))
        for push in pushes:
            layer = push.target.layer
            waits = any(own.layer == layer and not own.unconstrained for own, _ in neurons(push.antecedent))
            layers[layer][1 + depths[_unit(push.target)] if waits else 0].append(push)
        for _, by_depth in sorted(layers.items()):
            for round, depth in enumerate(sorted(by_depth)):
                yield from ((round, push) for push in by_depth[depth])

    def _pushes(self, rule: int, formula: Formula, given: list[Formula], choice: bool) -> Iterator[Push]:
        """What it takes to make a formula true. With a `choice`, something else could serve in its place."""
        match formula:
            case Literal(Neurons(concluded=True) as source) if not source.classes or (
                0 < len(source.units) < source.classes
            ):
                antecedent = all_of(given)
                self._budget.spend(size(antecedent))
                yield Push(rule, antecedent, formula)
            case Junction(True, operands):
                # An alternative is worth pursuing only where the rest of it, which no rule can change, holds.
                fixed = [operand for operand in operands if choice and not _acts(operand)]
                for operand in operands:
                    yield from self._pushes(rule, operand, given + fixed, choice)
            case Junction(False, operands):
                acting = [index for index, operand in enumerate(operands) if _acts(operand)]
                failing = list(map(negation, operands))
                for index in acting:
                    others = failing[:index] + failing[index + 1 :]
                    yield from self._pushes(rule, operands[index], given + others, choice or len(acting) > 1)
            case Quantifier(True, _, body):
                yield from self._pushes(rule, body, given, choice)
            case Quantifier(False, variable, body):
                nowhere_else = Quantifier(True, variable, negation(body), others=True)
                yield from self._pushes(rule, body, [*given, nowhere_else], choice=True)

    def _noted(self, push: Push) -> Push:
        """Records which units it leads from and to."""
        target = push.target
        for source, positions in neurons(push.antecedent):
            if _beside((target, push.consequent.positions), (source, positions)) and not source.concluded:
                if target.classes or source.units == target.units:
                    raise CycleError(target.layer)
                self._feeds[_unit(source)].add(_unit(target))
        return push

    def _feeds_any(self, neuron: Mention, others: Sequence[Mention]) -> bool:
        """Whether the rules so far lead from a sigmoid to another of these, at the same position."""
        if neuron[0].classes or not self._feeds.get(_unit(neuron[0])):
            return False
        reached, pending = set[Unit](), [_unit(neuron[0])]
        while pending:
            self._budget.spend()
            pending += (found := self._feeds[pending.pop()] - reached)
            reached |= found
        return any(_beside(neuron, other) and _unit(other[0]) in reached for other in others)


def _beside(neuron: Mention, other: Mention) -> bool:
    """Whether the other is in the same layer and at the same position, and is read after rules have acted on it."""
    return (other[0].layer, other[1]) == (neuron[0].layer, neuron[1]) and not other[0].unconstrained


def _unit(source: Neurons) -> Unit:
    return source.layer, -1 if source.classes else min(source.units)


def _acts(formula: Formula) -> bool:
    return any(source.concluded for source, _ in neurons(formula))


def _clauses(formula: Formula) -> Iterator[Formula]:
    """`a -> b and c` is two rules, and `a -> forall t: b[t]` is `forall t: a -> b[t]`."""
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
    """`label in (a, b) -> label == a` only rules out b, which needs no reading of the label."""
    disjuncts = split(clause, every=False)
    wanted = {part.positions: part for part in disjuncts if isinstance(part, Literal) and _acts(part)}

    def joined(part: Formula) -> Formula:
        if not (isinstance(part, Literal) and (conclusion := wanted.get(part.positions))):
            return part
        (target,), read = neurons(conclusion), list(neurons(part))
        overlaps = read and target[0].classes and _beside(target, *read) and allowed(conclusion) - allowed(part)
        return concluding(part, read) if overlaps else part

    return any_of(map(joined, disjuncts))
