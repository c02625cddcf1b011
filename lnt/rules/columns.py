"""Evaluating a formula over the columns of a table, as a Polars expression.

A missing value makes a comparison unknown (null), and `and`, `or` and `not` follow SQL from there.
Polars plans each use of an expression anew, so an operand is used only once: twice would double the work at each
level of nesting. That rules out `fill_nan`, which uses its operand three times.
"""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data import cells
from lnt.data.schema import Schema
from lnt.errors import InputError, nearest, unknown
from lnt.rules import syntax
from lnt.rules.patterns import Patterns
from lnt.rules.syntax import Node

Type = Literal["number", "date", "text", "condition"]
Operator = Callable[[pl.Expr, pl.Expr], pl.Expr]

_COMPARE: dict[str, Operator] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_ARITHMETIC: dict[str, Operator] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod,
}  # fmt: skip
_TRUTHS = {"true": True, "yes": True, "y": True, "t": True, "false": False, "no": False, "n": False, "f": False}
_DAY = 86_400e6
_MOST_HINTS = 100
_LITERALS = (syntax.Number, syntax.Text)

_UNARY: dict[str, tuple[Type, Type, Callable[[pl.Expr], pl.Expr]]] = {
    "abs": ("number", "number", pl.Expr.abs),
    "log": ("number", "number", lambda x: _finite(x.log())),
    "sqrt": ("number", "number", lambda x: _finite(x.sqrt())),
    "words": ("text", "number", lambda x: x.str.count_matches(r"\S+").cast(pl.Float64)),
    "length": ("text", "number", lambda x: x.str.len_chars().cast(pl.Float64)),
    "lower": ("text", "text", lambda x: x.str.to_lowercase()),
    "year": ("date", "number", lambda x: x.dt.year().cast(pl.Float64)),
    "month": ("date", "number", lambda x: x.dt.month().cast(pl.Float64)),
    "weekday": ("date", "number", lambda x: x.dt.weekday().cast(pl.Float64)),
    "hour": ("date", "number", lambda x: x.dt.hour().cast(pl.Float64)),
}
_ACROSS: dict[str, tuple[Callable[[list[pl.Expr]], pl.Expr], float]] = {
    "sum": (pl.sum_horizontal, nan), "count": (pl.sum_horizontal, nan),
    "min": (pl.min_horizontal, -inf), "max": (pl.max_horizontal, inf),
}  # fmt: skip
"""Each with the value that, in place of a missing one, spoils its result."""
_FUNCTIONS = [*_UNARY, *_ACROSS, "missing", "matches", "contains", "distinct"]


@dataclass(frozen=True)
class Value:
    expression: pl.Expr
    type: Type


def evaluate(expressions: Iterable[pl.Expr], frame: pl.DataFrame) -> list[NDArray[Any]]:
    """Each expression's value on every row, from one query. One that reads no column has the same on all."""
    results = frame.lazy().select(each.alias(str(index)) for index, each in enumerate(expressions)).collect()
    return [np.broadcast_to(result.to_numpy(), frame.height) for result in results]


def truth_values(conditions: Sequence[pl.Expr], frame: pl.DataFrame) -> NDArray[np.int8]:
    """Shape (conditions, rows): 1 where each holds, -1 where it does not, and 0 where it is unknown."""
    signs = evaluate(((condition.cast(pl.Int8) * 2 - 1).fill_null(0) for condition in conditions), frame)
    return np.array(signs, np.int8).reshape(len(conditions), frame.height)


def _finite(number: pl.Expr) -> pl.Expr:
    """Null in place of infinity and NaN. Polars would rank NaN above every number."""
    return number.replace([inf, -inf, nan], None)


class ColumnCompiler:
    """Compiles formulas against a schema, noting the columns that they read and anything suspect."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.columns: list[str] = []
        self.warnings: list[str] = []
        self._patterns, self._unseen = Patterns(), 0

    def column(self, name: str) -> Value:
        if name == self.schema.label:
            raise InputError(f"it reads the label column {name!r}, which new rows lack; name the class in 'then'")
        if name not in self.schema.types:
            if any(name in (self.schema.categories(other) or ()) for other in self.schema.types):
                raise InputError(f"no column {name!r}; put text in quotes, as in {name!r}")
            raise InputError(unknown("column", name, self.schema.types))
        if name not in self.columns:
            self.schema.require([name])
            self.columns.append(name)
        if self.schema.gives_label_away(name):
            self.warnings.append(f"column {name!r} seems to give the label away, which flatters the rule.")
        type = self.schema.types[name]
        return Value(pl.col(name), "text" if type == "category" else type)

    def expect(self, node: Node, wanted: Type) -> pl.Expr:
        """The node as the wanted type. A literal bends to it, so `'5'` can be a number and `5` a category."""
        if isinstance(node, _LITERALS) and wanted != "condition":
            return pl.lit(_literal(node, wanted))
        value = self._value(node)
        if value.type == wanted:
            return value.expression
        if wanted == "date" and self._holds_serials(node):
            return cells.from_serial(value.expression)
        if (value.type, wanted) == ("condition", "number"):
            return value.expression.cast(pl.Float64)
        if wanted == "condition" and isinstance(node, syntax.Name):
            values = {seen.lower() for seen in self.schema.categories(node.name) or ["?"]}
            if value.type == "number" and values <= {"0", "1"}:
                return value.expression != 0
            if values <= _TRUTHS.keys():
                return value.expression.str.to_lowercase().replace_strict(_TRUTHS, default=None)
        raise InputError(f"expected {_a(wanted)}, but {self._describe(node, value.type, wanted)}")

    def margin(self, node: Node) -> pl.Expr:
        """How far a condition is from changing: positive where it holds, and infinite where nothing fades."""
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
                result = _ARITHMETIC[sign](self.expect(left, "number"), self.expect(right, "number"))
                return Value(_finite(result), "number")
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
                return self.expect(value, type).is_in([_literal(option, type) for option in options])
        raise InputError("positions and quantifiers need a sequence or an array, and a table's row has neither")

    def _compare(self, sign: str, left: Node, right: Node) -> pl.Expr:
        type = self._common_type(left, right)
        if sign in ("==", "!="):
            self._check_categories(left, [right])
            self._check_categories(right, [left])
        elif type == "text":
            # Text has an order too, but `'10' < '9'` is never what a rule means.
            type = "number"
        return _COMPARE[sign](self.expect(left, type), self.expect(right, type))

    def _common_type(self, left: Node, right: Node) -> Type:
        if isinstance(left, syntax.Boolean) or isinstance(right, syntax.Boolean):
            return "condition"
        types = [self._type(side) for side in (left, right) if not isinstance(side, _LITERALS)]
        if any(map(self._holds_serials, (left, right))) and ("date" in types or _is_date(left) or _is_date(right)):
            return "date"
        numeric = "number" in types or ("condition" in types and len(types) == 1)
        return "number" if numeric else (types or [self._type(left)])[0]

    def _holds_serials(self, node: Node) -> bool:
        """Whether it is a column of numbers that could all be a spreadsheet's dates."""
        if not isinstance(node, syntax.Name) or not self.schema.profiles:
            return False
        return self.schema.types.get(node.name) == "number" and not self.schema.misfit(node.name, "date")

    def _type(self, node: Node) -> Type:
        """The node's type without compiling it, which for nested nodes would take exponential time."""
        match node:
            case syntax.Name(name):
                return self.column(name).type
            case syntax.Text():
                return "text"
            case syntax.Number() | syntax.Arithmetic():
                return "number"
            case syntax.Call(function) if function in _UNARY:
                return _UNARY[function][1]
            case syntax.Call(function) if function in _ACROSS:
                return "number"
        return "condition"

    def _call(self, function: str, arguments: Sequence[Node]) -> Value:
        match function, arguments:
            case "missing", [argument]:
                return Value(self._value(argument).expression.is_null(), "condition")
            case "matches" | "contains", [text, syntax.Text(pattern)]:
                pattern = self._patterns.checked(pattern if function == "matches" else pl.escape_regex(pattern))
                return Value(self.expect(text, "text").str.contains(pattern), "condition")
            case "distinct", [first, _, *_]:
                values = pl.concat_list([self.expect(argument, self._type(first)) for argument in arguments])
                repeats = pl.element().drop_nulls().n_unique() < pl.element().count()
                return Value(values.list.agg(pl.when(repeats | ~pl.element().has_nulls()).then(~repeats)), "condition")
            case _, [argument] if function in _UNARY:
                takes, gives, apply = _UNARY[function]
                return Value(apply(self.expect(argument, takes)), gives)
            case _ if function in _ACROSS:
                takes, (across, spoiler) = "condition" if function == "count" else "number", _ACROSS[function]
                terms = [self.expect(argument, takes).cast(pl.Float64).fill_null(spoiler) for argument in arguments]
                return Value(_finite(across(terms)), "number")
        if function not in _FUNCTIONS:
            raise InputError(unknown("function", function, _FUNCTIONS))
        usage = {"matches": "column, 'pattern'", "contains": "column, 'text'", "distinct": "a, b, ..."}
        raise InputError(f"write {function}({usage.get(function, 'value')})")

    def _check_categories(self, column: Node, options: Sequence[Node]) -> None:
        if not isinstance(column, syntax.Name) or self.schema.types.get(column.name) != "category":
            return
        seen = self.schema.categories(column.name)
        named = (str(_literal(option, "text")) for option in options if isinstance(option, _LITERALS))
        for value in (value for value in named if seen and value not in seen):
            # Finding the nearest is slow, and a list may name thousands.
            self._unseen += 1
            hint = f"; did you mean {nearest(value, seen or [])!r}?" if self._unseen <= _MOST_HINTS else "."
            self.warnings.append(f"column {column.name!r} never holds {value!r}{hint}")

    def _describe(self, node: Node, type: Type, wanted: Type) -> str:
        if not isinstance(node, syntax.Name):
            return f"found {_a(type)}" + ("; compare it with something" if wanted == "condition" else "")
        cell = self.schema.misfit(node.name, wanted) if wanted in ("number", "date") else None
        mend = "compare it with something" if wanted == "condition" else "mend it, or give its type in data.types"
        return f"column {node.name!r} holds {repr(cell[:80]) if cell else _a(type)}; {mend}"


def _a(type: Type) -> str:
    return type if type == "text" else f"a {type}"


def _is_date(node: Node) -> bool:
    return isinstance(node, syntax.Text) and bool(re.match(r"\d{4}-", node.value))


def _literal(node: Node, type: Type) -> object:
    assert isinstance(node, _LITERALS)
    spelling = node.spelling if isinstance(node, syntax.Number) else node.value
    if type == "text":
        return cells.plain(spelling)
    if type == "number" and isinstance(node, syntax.Number):
        return node.value
    value = None if type == "condition" else cells.parse(pl.Series([spelling]), type)[0]
    if value is None:
        raise InputError(f"{spelling!r} is not {_a(type)}" + "; write one as '2024-01-31'" * (type == "date"))
    return value
