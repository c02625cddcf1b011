"""Compiling a formula into a Polars expression over the columns of a table.

A missing value makes a comparison unknown (null), and `and`, `or` and `not` treat unknowns as SQL does.

Each operand must appear only once in the expression that is built from it. Polars plans every appearance separately, so
two would double the work at each level of nesting. That rules out `fill_nan`, which uses its operand three times.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.columns import bulk, cells
from lnt.data.schema import Schema
from lnt.errors import InputError, unknown
from lnt.rules import syntax
from lnt.rules.columns.operations import (
    ACROSS,
    ARITHMETIC,
    COMPARE,
    FUNCTIONS,
    LITERALS,
    UNARY,
    Type,
    Value,
    finite,
    in_words,
    is_date,
    literal,
)
from lnt.rules.columns.patterns import Patterns, pattern_of
from lnt.rules.columns.scope import ColumnScope
from lnt.rules.syntax import Node

_ROWS_AT_ONCE = 100_000
_FEW_ROWS = 16

_BOOLEAN_WORDS = {"true": True, "yes": True, "y": True, "t": True, "false": False, "no": False, "n": False, "f": False}
_DAY = 86_400e6


def evaluate(expressions: Iterable[pl.Expr], frame: pl.DataFrame) -> list[NDArray[Any]]:
    """Each expression's value on every row, computed in one query. A constant is repeated for each row."""
    return [np.broadcast_to(result.to_numpy(), frame.height) for result in _select(expressions, frame)]


def truth_values(conditions: Sequence[pl.Expr], frame: pl.DataFrame) -> NDArray[np.int8]:
    """Shape (conditions, rows): 1 where each holds, -1 where it does not, and 0 where it is unknown."""
    truth = np.empty((len(conditions), frame.height), np.int8)
    # On a large table, the intermediate results of all conditions at once would take hundreds of megabytes.
    for start in range(0, frame.height if conditions else 0, _ROWS_AT_ONCE):
        done = 0
        for batch in bulk.batches(_select(conditions, frame.slice(start, _ROWS_AT_ONCE))):
            signs = (pl.concat(batch).cast(pl.Int8) * 2 - 1).fill_null(0).to_numpy()
            truth[done : done + len(batch), start : start + _ROWS_AT_ONCE] = signs.reshape(len(batch), -1)
            done += len(batch)
    return truth


def _select(expressions: Iterable[pl.Expr], frame: pl.DataFrame) -> list[pl.Series]:
    named = [each.alias(str(index)) for index, each in enumerate(expressions)]
    # On a few rows, optimising the query and sharing it among threads would take longer than running it.
    results = frame.select_seq(named) if frame.height <= _FEW_ROWS else frame.lazy().select(named).collect()
    return results.get_columns()


class ColumnCompiler(ColumnScope):
    """Compiles formulas against a schema."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self._patterns = Patterns()

    def expect(self, node: Node, wanted: Type) -> pl.Expr:
        """Compile the node to a value of the wanted type, or raise an InputError.

        A literal is converted to that type, so `'5'` can be a number and `5` a category.
        """
        if isinstance(node, LITERALS) and wanted != "condition":
            return pl.lit(literal(node, wanted))
        value = self._value(node)
        if value.type == wanted:
            return value.expression
        if wanted == "date" and self._holds_serial_dates(node):
            return cells.from_serial(value.expression)
        if (value.type, wanted) == ("condition", "number"):
            return value.expression.cast(pl.Float64)
        if wanted == "condition" and isinstance(node, syntax.Name):
            values = {seen.lower() for seen in self.schema.categories(self._resolve(node.name)) or ["?"]}
            if value.type == "number" and values <= {"0", "1"}:
                return value.expression != 0
            if values <= _BOOLEAN_WORDS.keys():
                return value.expression.str.to_lowercase().replace_strict(_BOOLEAN_WORDS, default=None)
        raise InputError(f"expected {in_words(wanted)}, but {self._describe(node, value.type, wanted)}")

    def margin(self, node: Node) -> pl.Expr:
        """The signed distance of a condition from its threshold, for soft rules.

        It is positive where the condition holds, and infinite for conditions without a threshold, such as `==`.
        """
        match node:
            case syntax.Not(operand):
                return -self.margin(operand)
            case syntax.And(operands):
                # A missing operand leaves the whole unknown, unless the others already make it false.
                margins = pl.concat_list([self.margin(operand) for operand in operands])
                known = self.expect(node, "condition").is_not_null()
                return pl.when(known).then(margins.list.min())
            case syntax.Or(operands):
                return -self.margin(syntax.And(tuple(map(syntax.Not, operands))))
            case syntax.Implies(premise, conclusion):
                return self.margin(syntax.Or((syntax.Not(premise), conclusion)))
            case syntax.Compare("<" | "<=" | ">" | ">=" as sign, left, right) if (
                self._common_type(left, right) == "number"
            ):
                distance = self.expect(left, "number") - self.expect(right, "number")
                return distance if sign.startswith(">") else -distance
        return (self.expect(node, "condition").cast(pl.Float64) - 0.5) * inf

    def _value(self, node: Node) -> Value:
        match node:
            case syntax.Name(name):
                return self.column(name)
            case syntax.Number(number):
                return Value(pl.lit(number, pl.Float64), "number")
            case syntax.Text(text):
                return Value(pl.lit(text), "text")
            case syntax.Call(function, arguments):
                return self._call(function, arguments)
            case syntax.Arithmetic("-", left, right) if self._common_type(left, right) == "date":
                days = (self.expect(left, "date") - self.expect(right, "date")).dt.total_microseconds() / _DAY
                return Value(days, "number")
            case syntax.Arithmetic(sign, left, right):
                result = ARITHMETIC[sign](self.expect(left, "number"), self.expect(right, "number"))
                return Value(finite(result), "number")
        return Value(self._condition(node), "condition")

    def _condition(self, node: Node) -> pl.Expr:
        match node:
            case syntax.Boolean(truth):
                return pl.lit(truth)
            case syntax.Not(operand):
                return ~self.expect(operand, "condition")
            case syntax.And(operands):
                return pl.all_horizontal(self.expect(operand, "condition") for operand in operands)
            case syntax.Or(operands):
                return pl.any_horizontal(self.expect(operand, "condition") for operand in operands)
            case syntax.Implies(premise, conclusion):
                return ~self.expect(premise, "condition") | self.expect(conclusion, "condition")
            case syntax.Iff(left, right):
                return self.expect(left, "condition") == self.expect(right, "condition")
            case syntax.Compare(sign, left, right):
                return self._compare(sign, left, right)
            case syntax.In(value, options):
                type = self._common_type(value, options[0])
                self._check_categories(value, options)
                return self.expect(value, type).is_in([literal(option, type) for option in options])
        raise InputError("positions and quantifiers need a sequence or an array, and a table's row has neither")

    def _compare(self, sign: str, left: Node, right: Node) -> pl.Expr:
        type = self._common_type(left, right)
        self._check_percentage(left, right)
        self._check_percentage(right, left)
        if sign in ("==", "!="):
            self._check_categories(left, [right])
            self._check_categories(right, [left])
        elif type == "text":
            # Text has an order too, but `'10' < '9'` is never what a rule means.
            type = "number"
        return COMPARE[sign](self.expect(left, type), self.expect(right, type))

    def _common_type(self, left: Node, right: Node) -> Type:
        if isinstance(left, syntax.Boolean) or isinstance(right, syntax.Boolean):
            return "condition"
        types = [self._type(side) for side in (left, right) if not isinstance(side, LITERALS)]
        if any(map(self._holds_serial_dates, (left, right))) and ("date" in types or is_date(left) or is_date(right)):
            return "date"
        numeric = "number" in types or ("condition" in types and len(types) == 1)
        return "number" if numeric else (types or [self._type(left)])[0]

    def _type(self, node: Node) -> Type:
        """The node's type without compiling it, which for nested nodes would take exponential time."""
        match node:
            case syntax.Name(name):
                return self.column(name).type
            case syntax.Text():
                return "text"
            case syntax.Number() | syntax.Arithmetic():
                return "number"
            case syntax.Call(function) if function in UNARY:
                return UNARY[function][1]
            case syntax.Call(function) if function in ACROSS:
                return "number"
        return "condition"

    def _call(self, function: str, arguments: Sequence[Node]) -> Value:
        match function, arguments:
            case "missing", [argument]:
                return Value(self._value(argument).expression.is_null(), "condition")
            case "matches" | "contains", [text, syntax.Text(pattern)]:
                pattern = pattern_of(function, pattern)
                return Value(self._patterns.search(self.expect(text, "text"), pattern), "condition")
            case "distinct", [first, _, *_]:
                values = pl.concat_list([self.expect(argument, self._type(first)) for argument in arguments])
                repeats = pl.element().drop_nulls().n_unique() < pl.element().count()
                return Value(values.list.agg(pl.when(repeats | ~pl.element().has_nulls()).then(~repeats)), "condition")
            case _, [argument] if function in UNARY:
                takes, gives, apply = UNARY[function]
                return Value(apply(self.expect(argument, takes)), gives)
            case _ if function in ACROSS:
                takes, (across, placeholder) = "condition" if function == "count" else "number", ACROSS[function]
                terms = [self.expect(argument, takes).cast(pl.Float64).fill_null(placeholder) for argument in arguments]
                return Value(finite(across(terms)), "number")
        if function not in FUNCTIONS:
            raise InputError(unknown("function", function, FUNCTIONS))
        usage = {"matches": "column, 'pattern'", "contains": "column, 'text'", "distinct": "a, b, ..."}
        raise InputError(f"write {function}({usage.get(function, 'value')})")
