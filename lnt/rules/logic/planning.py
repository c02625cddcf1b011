"""Compiling rules to a plan. Every mistake that can be found without tensors is found here."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.schema import Schema
from lnt.errors import InputError, located
from lnt.rules.columns.expressions import truth_values
from lnt.rules.logic import formulas
from lnt.rules.logic.conditions import ColumnConditions, within_sequences
from lnt.rules.logic.formulas import Budget, all_of, negation
from lnt.rules.logic.lowering import Lowering, Statement
from lnt.rules.logic.orienting import CycleError, Orienter, Push
from lnt.rules.logic.vocabulary import Axes, Layer, Vocabulary
from lnt.rules.logic.wiring import Wiring
from lnt.rules.parsing import parse


@dataclass(frozen=True)
class Plan:
    rules: list[str]
    graph: Wiring
    predicates: Mapping[str, Axes]
    column_axes: Axes
    expressions: list[pl.Expr]
    columns: list[str]
    """The columns that the rules read."""
    contrapositives: list[str]
    """The rules that act, wholly or in part, on their conditions."""
    readers: Mapping[str, str]
    """For each layer and predicate that any rule reads, the first that does."""
    warnings: list[str]

    @property
    def most_positions(self) -> int:
        """The most axes of positions that any auxiliary neuron has."""
        return max((len(bank.axes) for bank in self.graph.circuit.banks), default=0)

    def conditions(self, frame: pl.DataFrame, sequences: NDArray[np.int64] | None = None) -> NDArray[np.bool_]:
        """Shape (rows, conditions). Any sequences lie end to end in the frame, and `sequences` numbers each row's."""
        holds = truth_values(self.expressions, frame) == 1
        if sequences is not None:
            for rows, node in zip(holds, self.graph.conditions, strict=True):
                rows &= within_sequences(node, sequences)
        return np.ascontiguousarray(holds.T)


def compile_rules(
    rules: Mapping[str, str],
    layers: Sequence[Layer],
    *,
    predicates: Mapping[str, Axes] | None = None,
    schema: Schema | None = None,
    column_axes: Axes = (),
    unpadded: Collection[str] = (),
) -> Plan:
    """`rules` gives each formula by its name, and `layers` are in the order in which the network computes them.

    Rules may also read `predicates`, which come as tensors, and the columns of `schema`. An axis may have a mask
    at each run, unless it is listed as `unpadded`.
    """
    names, budget = list(rules), Budget()
    vocabulary = Vocabulary(layers, predicates or {}, list(schema.types) if schema else [], column_axes)
    conditions, orienter = ColumnConditions(schema), Orienter(budget)
    statements, pushes, warnings = list[Statement](), list[Push](), list[str]()
    cycles: dict[int, list[int]] = {}
    for rule, (name, text) in enumerate(rules.items()):
        with _within(rule, names):
            statements.append(statement := Lowering(vocabulary, budget).statement(parse(text)))
            warnings += [f"Rule {name!r}: {own}" for own in conditions.add(all_of([statement.broken, statement.fired]))]
            try:
                pushes += _some(list(orienter.pushes(rule, negation(statement.broken))), statement, layers)
            except CycleError as cycle:
                cycles.setdefault(cycle.layer, []).append(rule)
    for layer, members in cycles.items():
        raise InputError(_cycle([names[rule] for rule in members], layers[layer]), ("rules", members[0], "formula"))

    wiring = Wiring(layers, unpadded)
    for round, push in orienter.scheduled(pushes):
        with _within(push.rule, names):
            wiring.add_push(push, round)
    wiring.circuit.start_afresh()
    for rule, statement in enumerate(statements):
        with _within(rule, names):
            wiring.add_tally("instances", rule, statement.domain)
            wiring.add_tally("fired", rule, statement.fired)
            wiring.add_tally("broken", rule, statement.broken)
    with located("rules"):
        wiring.circuit.check_size(wiring.width)

    contrapositives = [names[rule] for rule in sorted(orienter.contraposed)]
    warnings += [
        f"Rule {name!r} acts as its contrapositive, since its conclusion is settled before its condition."
        for name in contrapositives
    ]
    return Plan(
        rules=names,
        graph=wiring,
        predicates=vocabulary.predicates,
        column_axes=column_axes,
        expressions=[conditions.expressions[node] for node in wiring.conditions],
        columns=conditions.columns,
        contrapositives=contrapositives,
        readers=_readers(dict(zip(names, statements, strict=True)), layers),
        warnings=warnings,
    )


def _within(rule: int, names: Sequence[str]) -> AbstractContextManager[None]:
    return located("rules", rule, "formula", subject=f"rule {names[rule]!r}")


def _readers(statements: Mapping[str, Statement], layers: Sequence[Layer]) -> dict[str, str]:
    return {
        layers[source.layer].name if isinstance(source, formulas.Neurons) else source.name: rule
        for rule, statement in reversed(list(statements.items()))
        for literal in formulas.literals(statement.broken)
        if isinstance(source := literal.source, formulas.Neurons | formulas.Predicate)
    }


def _some(pushes: list[Push], statement: Statement, layers: Sequence[Layer]) -> list[Push]:
    if pushes:
        return pushes
    if any(not source.unconstrained for source, _ in formulas.neurons(statement.broken)):
        raise InputError("its conclusion allows every class or none, so it can change nothing; check its classes")
    neurons = [name for layer in layers for name in layer.units or [layer.name]]
    raise InputError(f"it has no neuron to act on; have it conclude something about {neurons[-1]!r}")


def _cycle(names: Sequence[str], layer: Layer) -> str:
    *others, last = map(repr, names)
    subject = f"rules {', '.join(others)} and {last} form" if others else f"rule {last} forms"
    return (
        f"{subject} a cycle that no contrapositive breaks: {layer.name!r} would depend on itself. Say only what is "
        "ruled out, or read its value from before the rules with unconstrained(...)"
    )
