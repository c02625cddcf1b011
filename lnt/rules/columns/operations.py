"""The types, operators and functions of the rule language, as Polars expressions."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan
from typing import Literal

import polars as pl

from lnt.data.columns import cells
from lnt.data.columns.scripts import UNSPACED
from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.syntax import Node

Type = Literal["number", "date", "text", "condition"]
Operator = Callable[[pl.Expr, pl.Expr], pl.Expr]
LITERALS = (syntax.Number, syntax.Text)
# In a script without spaces, each letter counts as a word, together with its accents and any punctuation around it.
_WORD = rf"\p{{P}}*[{UNSPACED}][\p{{M}}\p{{P}}]*|[^\s{UNSPACED}]+"

COMPARE: dict[str, Operator] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
ARITHMETIC: dict[str, Operator] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod,
}  # fmt: skip
UNARY: dict[str, tuple[Type, Type, Callable[[pl.Expr], pl.Expr]]] = {
    "abs": ("number", "number", pl.Expr.abs),
    "log": ("number", "number", lambda x: finite(x.log())),
    "sqrt": ("number", "number", lambda x: finite(x.sqrt())),
    "words": ("text", "number", lambda x: x.str.count_matches(_WORD).cast(pl.Float64)),
    "length": ("text", "number", lambda x: x.str.len_chars().cast(pl.Float64)),
    "lower": ("text", "text", lambda x: x.str.to_lowercase()),
    "year": ("date", "number", lambda x: x.dt.year().cast(pl.Float64)),
    "month": ("date", "number", lambda x: x.dt.month().cast(pl.Float64)),
    "weekday": ("date", "number", lambda x: x.dt.weekday().cast(pl.Float64)),
    "hour": ("date", "number", lambda x: x.dt.hour().cast(pl.Float64)),
}
ACROSS: dict[str, tuple[Callable[[list[pl.Expr]], pl.Expr], float]] = {
    "sum": (pl.sum_horizontal, nan), "count": (pl.sum_horizontal, nan),
    "min": (pl.min_horizontal, -inf), "max": (pl.max_horizontal, inf),
}  # fmt: skip
"""Functions of several arguments. A missing argument is replaced by the value here, which makes the result missing."""
FUNCTIONS = [*UNARY, *ACROSS, "missing", "matches", "contains", "distinct"]


@dataclass(frozen=True)
class Value:
    expression: pl.Expr
    type: Type


def finite(number: pl.Expr) -> pl.Expr:
    """Replace infinity and NaN by null, since Polars treats NaN as larger than every number."""
    return number.replace([inf, -inf, nan], None)


def in_words(type: Type) -> str:
    return type if type == "text" else f"a {type}"


def is_date(node: Node) -> bool:
    return isinstance(node, syntax.Text) and bool(re.match(r"\d{4}-", node.value))


def literal(node: Node, type: Type) -> object:
    """A number or string from a formula, converted to a column's type. Raises an InputError if it does not fit."""
    assert isinstance(node, LITERALS)
    spelling = node.spelling if isinstance(node, syntax.Number) else node.value
    if type == "text":
        return cells.plain(spelling)
    if type == "number" and isinstance(node, syntax.Number):
        return node.value
    value = None if type == "condition" else cells.parse(pl.Series([spelling]), type)[0]
    if value is None:
        raise InputError(f"{spelling!r} is not {in_words(type)}" + "; write one as '2024-01-31'" * (type == "date"))
    return value
