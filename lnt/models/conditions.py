"""Conditions from the rules that a student reads as features. It gets their truth, and never their conclusions."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from lnt import limits
from lnt.data.classes import Classes
from lnt.data.schema import Schema
from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.columns.terms import compile_terms
from lnt.rules.parsing import parse
from lnt.rules.syntax import Node
from lnt.rules.writing import formula
from lnt.spec.data import ColumnType
from lnt.spec.rules import ConditionalRule, TermRule

VALUE = 2.0
"""The feature of a condition that holds. It is 0 where the condition is false or unknown."""
_TERMS_SHOWN = 5


class TermCondition(BaseModel, frozen=True):
    """The fields of a rule with a list of terms that say where it holds."""

    terms: tuple[str, ...] = Field(min_length=1, max_length=limits.TERMS)
    column: str | None
    match_case: bool
    when: str


Condition: TypeAlias = str | TermCondition
"""A string is a formula."""


def condition_of(rule: ConditionalRule) -> Condition:
    if not isinstance(rule, TermRule):
        return rule.when
    terms = tuple(sorted(set(rule.terms)))
    return TermCondition(terms=terms, column=rule.column, match_case=rule.match_case, when=rule.when)


def columns_read(condition: Condition, text_columns: Sequence[str]) -> set[str]:
    names = {part.name for part in _formula_tree(condition).walk() if isinstance(part, syntax.Name)}
    if isinstance(condition, TermCondition):
        names.update([condition.column] if condition.column else text_columns)
    return names


def described(condition: Condition) -> str:
    if isinstance(condition, str):
        return condition
    terms = ", ".join(map(repr, condition.terms[:_TERMS_SHOWN]))
    more = f" and {rest:,} more" if (rest := len(condition.terms) - _TERMS_SHOWN) > 0 else ""
    further = "" if condition.when == "true" else f", and {condition.when}"
    return f"{condition.column or 'the text'} has one of {terms}{more}{further}"


class Conditions:
    def __init__(self, stated: Sequence[Condition], types: Mapping[str, ColumnType]) -> None:
        """Raises an InputError unless each is a condition on these columns."""
        self.stated, self._types = list(stated), dict(types)
        compiler = ColumnCompiler(Schema("", Classes([]), self._types, list(types)))
        self._expressions = [_compile(condition, compiler) for condition in stated]

    def __len__(self) -> int:
        return len(self.stated)

    def __reduce__(self) -> tuple[Any, ...]:
        # scikit-learn copies fitted estimators, and an expression with a pattern holds a function that is hard to copy.
        return Conditions, (self.stated, self._types)

    def hold(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        """Shape (rows, conditions)."""
        return np.ascontiguousarray(truth_values(self._expressions, frame).T == 1)

    def encode(self, frame: pl.DataFrame) -> NDArray[np.float32]:
        return self.hold(frame) * np.float32(VALUE)

    @cached_property
    def are_arithmetic(self) -> bool:
        return all(isinstance(each, str) and is_arithmetic(parse(each), self._types) for each in self.stated)


def _compile(condition: Condition, compiler: ColumnCompiler) -> pl.Expr:
    holds = compiler.expect(_formula_tree(condition), "condition")
    if isinstance(condition, str):
        return holds
    return holds & compile_terms(condition.terms, condition.column, condition.match_case, compiler)


def _formula_tree(condition: Condition) -> Node:
    return parse(condition if isinstance(condition, str) else condition.when)


def is_arithmetic(node: Node, types: Mapping[str, ColumnType]) -> bool:
    """Whether it is an inequality between sums, products and quotients of numeric columns, which ONNX can express."""

    def is_term(part: Node) -> bool:
        if isinstance(part, syntax.Name):
            return types.get(part.name) == "number"
        return isinstance(part, syntax.Number) or (isinstance(part, syntax.Arithmetic) and part.operator != "%")

    _, *parts = node.walk()
    is_inequality = isinstance(node, syntax.Compare) and node.operator[0] in "<>"
    return is_inequality and all(map(is_term, parts)) and any(isinstance(part, syntax.Name) for part in parts)


def usable_conditions(rule_conditions: Iterable[Condition], types: Mapping[str, ColumnType]) -> list[Condition]:
    """What a student with these columns can read of the rules' conditions.

    On a table, that is each inequality in them, so that all preprocessing still fits in an ONNX graph. Text needs
    preprocessing outside the graph anyway, so there it is each whole condition that reads only these columns.
    """
    if "text" in types.values():
        found = [formula(parse(each)) if isinstance(each, str) else each for each in rule_conditions]
    else:
        parts = (part for condition in rule_conditions for part in _formula_tree(condition).walk())
        found = [formula(part) for part in parts if is_arithmetic(part, types)]
    return [condition for condition in dict.fromkeys(found) if _compiles(condition, types)]


def _compiles(condition: Condition, types: Mapping[str, ColumnType]) -> bool:
    try:
        Conditions([condition], types)
    except InputError:
        return False
    return True
