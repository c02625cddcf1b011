"""Compiling rules into a plan for the logic layer. Every error that can be found without tensors is raised here."""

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
from lnt.rules.logic.formulas import Budget, Formula, all_of, negation
from lnt.rules.logic.graph import Graph
from lnt.rules.logic.implications import CycleError, Implication, ImplicationBuilder
from lnt.rules.logic.transitions import is_transition
from lnt.rules.logic.translation import Statement, Translator
from lnt.rules.logic.vocabulary import Axes, Layer, Vocabulary
from lnt.rules.parsing import parse


@dataclass(frozen=True)
class Plan:
    rules: list[str]
    graph: Graph
    predicates: Mapping[str, Axes]
    column_axes: Axes
    expressions: list[pl.Expr]
    columns: list[str]
    """The columns that the rules read."""
    contrapositives: list[str]
    """The rules that act, wholly or in part, on their conditions."""
    readers: Mapping[str, str]
    """For each layer and predicate, the first rule that reads it. Error messages name that rule."""
    warnings: list[str]
    transitions: Mapping[int, Formula]
    """The rules that are left to a decoder, each with the formula that says where it is broken."""
    several_positions: set[int]
    """The rules that read neurons at more than one position."""

    @property
    def most_positions(self) -> int:
        """The largest number of position axes that any gate has."""
        return max((len(group.axes) for group in self.graph.circuit.groups), default=0)

    def conditions(self, frame: pl.DataFrame, sequences: NDArray[np.int64] | None = None) -> NDArray[np.bool_]:
        """Evaluate the conditions on columns, in shape (rows, conditions).

        If the frame holds sequences, they are concatenated, and `sequences` has each row's sequence id.
        """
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
    decodes: bool = False,
) -> Plan:
    """`rules` gives each formula by its name, and `layers` are in the order in which the network computes them.

    Rules may also read `predicates`, which come as tensors, and the columns of `schema`. An axis may have a mask
    at each run, unless it is listed as `unpadded`. If the caller `decodes` whole sequences, rules on two neighbouring
    positions change no logits.
    """
    names, budget = list(rules), Budget()
    vocabulary = Vocabulary(layers, predicates or {}, list(schema.types) if schema else [], column_axes)
    conditions, builder = ColumnConditions(schema), ImplicationBuilder(budget)
    statements, implications, warnings = list[Statement](), list[Implication](), list[str]()
    cycles: dict[int, list[int]] = {}
    transitions = {}
    for rule, (name, text) in enumerate(rules.items()):
        with _errors_in_rule(rule, names):
            statements.append(statement := Translator(vocabulary, budget).statement(parse(text)))
            warnings += [
                f"Rule {name!r}: {warning}" for warning in conditions.add(all_of([statement.broken, statement.fired]))
            ]
            if decodes and is_transition(statement.broken):
                transitions[rule] = statement.broken
                continue
            try:
                implications += _require_any(
                    list(builder.implications(rule, negation(statement.broken))), statement, layers
                )
            except CycleError as cycle:
                cycles.setdefault(cycle.layer, []).append(rule)
    for layer, members in cycles.items():
        raise InputError(_cycle([names[rule] for rule in members], layers[layer]), ("rules", members[0], "formula"))

    graph = Graph(layers, unpadded)
    for round, implication in builder.scheduled(implications):
        with _errors_in_rule(implication.rule, names):
            graph.add_implication(implication, round)
    graph.circuit.stop_sharing_gates()
    for rule, statement in enumerate(statements):
        with _errors_in_rule(rule, names):
            graph.add_count("instances", rule, statement.domain)
            graph.add_count("fired", rule, statement.fired)
            graph.add_count("broken", rule, statement.broken)
    with located("rules"):
        graph.circuit.check_size(graph.width)

    contrapositives = [names[rule] for rule in sorted(builder.contraposed)]
    warnings += [
        f"Rule {name!r} acts as its contrapositive, since the network computes its conclusion before its condition."
        for name in contrapositives
    ]
    return Plan(
        rules=names,
        graph=graph,
        predicates=vocabulary.predicates,
        column_axes=column_axes,
        expressions=[conditions.expressions[node] for node in graph.conditions],
        columns=conditions.columns,
        contrapositives=contrapositives,
        readers=_readers(dict(zip(names, statements, strict=True)), layers),
        warnings=warnings,
        transitions=transitions,
        several_positions={rule for rule, statement in enumerate(statements) if _reads_several(statement.broken)},
    )


def _reads_several(formula: Formula) -> bool:
    places = {positions for _, positions in formulas.neurons(formula)}
    quantified = {position.variable for place in places for position in place} - formulas.free_variables(formula)
    return len(places) > 1 or bool(quantified)


def _errors_in_rule(rule: int, names: Sequence[str]) -> AbstractContextManager[None]:
    return located("rules", rule, "formula", subject=f"rule {names[rule]!r}")


def _readers(statements: Mapping[str, Statement], layers: Sequence[Layer]) -> dict[str, str]:
    return {
        layers[source.layer].name if isinstance(source, formulas.Neurons) else source.name: rule
        for rule, statement in reversed(list(statements.items()))
        for literal in formulas.literals(statement.broken)
        if isinstance(source := literal.source, formulas.Neurons | formulas.Predicate)
    }


def _require_any(implications: list[Implication], statement: Statement, layers: Sequence[Layer]) -> list[Implication]:
    if implications:
        return implications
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
