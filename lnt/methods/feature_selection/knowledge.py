"""Selection rules, tied to a table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.schema import Schema
from lnt.errors import InputError, located
from lnt.methods.feature_selection.formulas import TOTAL, Bound, Reader, Trend, chosen, number
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.parsing import parse
from lnt.rules.theories.grounding import Grounder
from lnt.rules.theories.terms import Cell, Operation, Term, apply, cells_of, constant, evaluate
from lnt.rules.theories.theory import Theory
from lnt.spec.feature_selection import SelectionRule


class Clause(NamedTuple):
    rule: int
    miss: Term
    """By how much a selection fails it."""


class Budget(NamedTuple):
    rule: int
    limit: int


@dataclass(frozen=True)
class Knowledge:
    """A selection S has q(S) = exp(-sum of weight * miss) over the clauses and the budgets."""

    rules: Sequence[SelectionRule]
    width: int
    """How many columns there are to select from."""
    class_count: int
    groups: Mapping[str, list[int]]
    theory: Theory
    """Over whether each rule is heeded, the columns that rules name, and the total."""
    columns: Mapping[Cell, int]
    total: Cell
    """The number of selected columns, which stops at its `high`: no rule tells larger ones apart."""
    formulas: list[Term]
    """For each rule, the condition that a selection meets it. Trends take no part."""
    selecting_rules: set[int]
    """The rules that are more than trends."""
    clauses: list[Clause]
    budgets: list[Budget]
    """Upper bounds on the total. Their misses grow without end, so `total` cannot express them."""
    totals: list[tuple[int, Bound]]
    """Every bound on the total as it was written, with its rule, even one that no selection can miss."""
    trends: list[tuple[int, Trend]]
    """Each with its rule."""
    conditions: list[pl.Expr]
    condition_columns: list[str]
    warnings: list[str]

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return np.array([rule.weight for rule in self.rules])

    def applies(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        """Shape (rules, rows). A rule says nothing of a row where its `when` is unknown."""
        applies = np.ones((len(self.rules), frame.height), bool)
        conditional = [index for index, rule in enumerate(self.rules) if rule.when]
        applies[conditional] = truth_values(self.conditions, frame) == 1
        return applies

    def met(self, selections: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """From shape (columns, ...) to (rules, ...)."""
        values = {cell: selections[column].astype(np.int64) for cell, column in self.columns.items()}
        values[self.total] = np.minimum(selections.sum(axis=0), self.total.high)
        met = np.empty((len(self.rules), *selections.shape[1:]), bool)
        for index, formula in enumerate(self.formulas):
            met[index] = evaluate(formula, values)
        return met


def bind(
    rules: Sequence[SelectionRule], schema: Schema, groups: Mapping[str, Sequence[str]] = {}, size: int = 0
) -> Knowledge:
    """`size` is a total to tell from its neighbours. Raises an InputError that names the rule or group at fault."""
    reader, compiler = Reader(schema, groups), ColumnCompiler(schema)
    parts, conditions, warnings = [], [], []
    for index, rule in enumerate(rules):
        with located("rules", index, subject=f"rule {rule.name!r}"):
            with located("formula"):
                parts.append(list(reader.parts(parse(rule.formula))))
            if rule.when:
                with located("when"):
                    conditions.append(compiler.expect(parse(rule.when), "condition"))
        warnings += [f"Rule {rule.name!r}: {warning}" for warning in dict.fromkeys(compiler.warnings)]
        compiler.warnings.clear()
    if len(reader.named) > limits.NAMED_COLUMNS:
        raise InputError(
            f"the rules name {len(reader.named):,} columns; the limit is {limits.NAMED_COLUMNS:,}", ("rules",)
        )

    width = len(schema.features)
    named = {chosen(column).name: column for column in sorted(reader.named)}
    largest = min(max(reader.largest_total, size + 1), width)
    theory = Theory(
        inputs={"heeded": f"bool[{max(len(rules), 1)}]"},
        hidden={TOTAL.name: f"0..{largest}", **dict.fromkeys(named, "bool")},
        outputs={"consistent": "bool"},
        constraints=[],
    )
    numbered = [(index, part) for index, own in enumerate(parts) for part in own]
    knowledge = Knowledge(
        rules=rules,
        width=width,
        class_count=len(schema.classes),
        groups=reader.groups,
        theory=theory,
        columns={theory.variables[name].cells[0]: column for name, column in named.items()},
        total=theory.variables[TOTAL.name].cells[0],
        formulas=[],
        selecting_rules={index for index, part in numbered if not isinstance(part, Trend)},
        clauses=[],
        budgets=[],
        totals=[(index, part) for index, part in numbered if isinstance(part, Bound) and part.count == TOTAL],
        trends=[(index, part) for index, part in numbered if isinstance(part, Trend)],
        conditions=conditions,
        condition_columns=compiler.columns,
        warnings=warnings,
    )
    grounder = Grounder(theory.hidden)
    for index, (rule, own) in enumerate(zip(rules, parts, strict=True)):
        with located("rules", index, "formula", subject=f"rule {rule.name!r}"):
            held = [_add(knowledge, index, part, grounder) for part in own if not isinstance(part, Trend)]
            knowledge.formulas.append(apply("and", *held))
    return knowledge


def _add(knowledge: Knowledge, rule: int, part: syntax.Node | Bound, grounder: Grounder) -> Term:
    """Record a clause or a budget, and return the condition that it is met."""
    if not isinstance(part, Bound):
        held = grounder.ground(part)
        miss = apply("not", held)
    else:
        sides = (part.count, number(part.limit)) if part.upper else (number(part.limit), part.count)
        held = grounder.ground(syntax.Compare("<=", *sides))
        if part.count == TOTAL and (part.limit < 1 if part.upper else part.limit > knowledge.width):
            raise InputError(f"this budget is impossible; a selection has from 1 to {knowledge.width:,} columns")
        if not isinstance(held, Operation):
            return held
        if part.count == TOTAL and part.upper:
            knowledge.budgets.append(Budget(rule, part.limit))
            return held
        miss = excess(*held.operands)
    if len(cells_of(miss)) > limits.CLAUSE_COLUMNS:
        raise InputError(f"one part of it names more than {limits.CLAUSE_COLUMNS} columns; split it with 'and'")
    if not miss.is_constant:
        knowledge.clauses.append(Clause(rule, miss))
    return held


def excess(term: Term, limit: Term) -> Term:
    return apply("max", constant(0), apply("+", term, apply("*", constant(-1), limit)))
