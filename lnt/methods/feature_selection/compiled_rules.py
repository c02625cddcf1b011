"""Compiling selection rules against a table's columns, into the clauses that the teacher penalises."""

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
from lnt.methods.feature_selection.formulas import TOTAL, Bound, FormulaRewriter, Trend, is_selected, number
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.parsing import parse
from lnt.rules.theories.grounding import Grounder
from lnt.rules.theories.terms import Cell, Operation, Term, apply, cells_of, constant, evaluate
from lnt.rules.theories.theory import Theory
from lnt.spec.feature_selection import SelectionRule


class Clause(NamedTuple):
    rule: int
    violation: Term
    """The amount by which a selection violates the clause."""


class Budget(NamedTuple):
    rule: int
    limit: int


@dataclass(frozen=True)
class CompiledRules:
    """The rules give a selection S the score q(S) = exp(-sum of weight * violation), over clauses and budgets."""

    rules: Sequence[SelectionRule]
    width: int
    """How many columns there are to select from."""
    class_count: int
    groups: Mapping[str, list[int]]
    theory: Theory
    """Its variables are whether each rule is active, whether each named column is selected, and the total."""
    columns: Mapping[Cell, int]
    total: Cell
    """The number of selected columns, capped at its `high`, above which no rule changes its truth value."""
    formulas: list[Term]
    """For each rule, the condition that a selection satisfies it, not counting its trends."""
    selection_rules: set[int]
    """The rules that constrain the selection, as opposed to those that only state trends."""
    clauses: list[Clause]
    budgets: list[Budget]
    """Upper bounds on the total. Their violations have no cap, so they cannot be expressed through `total`."""
    totals: list[tuple[int, Bound]]
    """Every bound on the total with the index of its rule, including those that no selection can violate."""
    trends: list[tuple[int, Trend]]
    """Every trend with the index of its rule."""
    conditions: list[pl.Expr]
    condition_columns: list[str]
    warnings: list[str]

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return np.array([rule.weight for rule in self.rules])

    def applies(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        """Whether each rule applies to each row, in shape (rules, rows). It does not where its `when` is unknown."""
        applies = np.ones((len(self.rules), frame.height), bool)
        conditional = [index for index, rule in enumerate(self.rules) if rule.when]
        applies[conditional] = truth_values(self.conditions, frame) == 1
        return applies

    def met(self, selections: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which rules the selections satisfy, from shape (columns, ...) to shape (rules, ...)."""
        values = self._values(selections)
        met = np.empty((len(self.rules), *selections.shape[1:]), bool)
        for index, formula in enumerate(self.formulas):
            met[index] = evaluate(formula, values)
        return met

    def violations(self, selection: NDArray[np.bool_]) -> NDArray[np.float64]:
        """By how much one selection violates each rule."""
        values, amounts = self._values(selection), np.zeros(len(self.rules))
        for rule, violation in self.clauses:
            amounts[rule] += evaluate(violation, values)
        for rule, limit in self.budgets:
            amounts[rule] += max(selection.sum() - limit, 0)
        return amounts

    def _values(self, selections: NDArray[np.bool_]) -> dict[Cell, NDArray[np.int64]]:
        values = {cell: selections[column].astype(np.int64) for cell, column in self.columns.items()}
        return values | {self.total: np.minimum(selections.sum(axis=0), self.total.high)}


def compile_selection_rules(
    rules: Sequence[SelectionRule], schema: Schema, groups: Mapping[str, Sequence[str]] = {}, size: int = 0
) -> CompiledRules:
    """`size` is the `k` of a `top_k` selector, or 0. An InputError names the rule or group at fault."""
    rewriter, compiler = FormulaRewriter(schema, groups), ColumnCompiler(schema)
    parts_by_rule, conditions, warnings = [], [], []
    for index, rule in enumerate(rules):
        with located("rules", index, subject=f"rule {rule.name!r}"):
            with located("formula"):
                parts_by_rule.append(list(rewriter.parts(parse(rule.formula))))
            if rule.when:
                with located("when"):
                    conditions.append(compiler.expect(parse(rule.when), "condition"))
        warnings += [f"Rule {rule.name!r}: {warning}" for warning in dict.fromkeys(compiler.warnings)]
        compiler.warnings.clear()
    if len(rewriter.named) > limits.NAMED_COLUMNS:
        raise InputError(
            f"the rules name {len(rewriter.named):,} columns; the limit is {limits.NAMED_COLUMNS:,}", ("rules",)
        )

    width = len(schema.features)
    named = {is_selected(column).name: column for column in sorted(rewriter.named)}
    largest = min(max(rewriter.largest_total, size + 1), width)
    theory = Theory(
        inputs={"active": f"bool[{max(len(rules), 1)}]"},
        hidden={TOTAL.name: f"0..{largest}", **dict.fromkeys(named, "bool")},
        outputs={"consistent": "bool"},
        constraints=[],
    )
    numbered = [(index, part) for index, parts in enumerate(parts_by_rule) for part in parts]
    compiled = CompiledRules(
        rules=rules,
        width=width,
        class_count=len(schema.classes),
        groups=rewriter.groups,
        theory=theory,
        columns={theory.variables[name].cells[0]: column for name, column in named.items()},
        total=theory.variables[TOTAL.name].cells[0],
        formulas=[],
        selection_rules={index for index, part in numbered if not isinstance(part, Trend)},
        clauses=[],
        budgets=[],
        totals=[(index, part) for index, part in numbered if isinstance(part, Bound) and part.count == TOTAL],
        trends=[(index, part) for index, part in numbered if isinstance(part, Trend)],
        conditions=conditions,
        condition_columns=compiler.columns,
        warnings=warnings,
    )
    grounder = Grounder(theory.hidden)
    for index, (rule, parts) in enumerate(zip(rules, parts_by_rule, strict=True)):
        with located("rules", index, "formula", subject=f"rule {rule.name!r}"):
            satisfied = [_add_part(compiled, index, part, grounder) for part in parts if not isinstance(part, Trend)]
            compiled.formulas.append(apply("and", *satisfied))
    return compiled


def _add_part(compiled: CompiledRules, rule: int, part: syntax.Node | Bound, grounder: Grounder) -> Term:
    """Record a clause or a budget, and return the condition that it is met."""
    if not isinstance(part, Bound):
        satisfied = grounder.ground(part)
        violation = apply("not", satisfied)
    else:
        sides = (part.count, number(part.limit)) if part.upper else (number(part.limit), part.count)
        satisfied = grounder.ground(syntax.Compare("<=", *sides))
        if part.count == TOTAL and (part.limit < 1 if part.upper else part.limit > compiled.width):
            raise InputError(f"this budget is impossible; a selection has from 1 to {compiled.width:,} columns")
        if not isinstance(satisfied, Operation):
            return satisfied
        if part.count == TOTAL and part.upper:
            compiled.budgets.append(Budget(rule, part.limit))
            return satisfied
        violation = excess(*satisfied.operands)
    if len(cells_of(violation)) > limits.CLAUSE_COLUMNS:
        raise InputError(f"one part of it names more than {limits.CLAUSE_COLUMNS} columns; split it with 'and'")
    if not violation.is_constant:
        compiled.clauses.append(Clause(rule, violation))
    return satisfied


def excess(term: Term, limit: Term) -> Term:
    return apply("max", constant(0), apply("+", term, apply("*", constant(-1), limit)))
