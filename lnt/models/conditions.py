"""Conditions from the rules that a student reads as features. It gets their truth, and never their conclusions."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.classes import Classes
from lnt.data.schema import Schema
from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.parsing import parse
from lnt.rules.syntax import Node
from lnt.rules.writing import formula
from lnt.spec.data import ColumnType

VALUE = 2.0
"""The feature of a condition that holds. It is 0 where the condition is false or unknown."""


class Conditions:
    def __init__(self, formulas: Sequence[str], types: Mapping[str, ColumnType]) -> None:
        """Raises an InputError unless each formula is a condition on these columns."""
        self.formulas, self._types = list(formulas), dict(types)
        compiler = ColumnCompiler(Schema("", Classes([]), self._types, list(types)))
        self._expressions = [compiler.expect(parse(text), "condition") for text in formulas]

    def __len__(self) -> int:
        return len(self.formulas)

    def hold(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        """Shape (rows, conditions)."""
        return np.ascontiguousarray(truth_values(self._expressions, frame).T == 1)

    def encode(self, frame: pl.DataFrame) -> NDArray[np.float32]:
        return self.hold(frame) * np.float32(VALUE)

    @cached_property
    def are_arithmetic(self) -> bool:
        return all(is_arithmetic(parse(text), self._types) for text in self.formulas)


def is_arithmetic(node: Node, types: Mapping[str, ColumnType]) -> bool:
    """Whether it is an inequality between sums, products and quotients of numeric columns, which ONNX can express."""

    def is_term(part: Node) -> bool:
        if isinstance(part, syntax.Name):
            return types.get(part.name) == "number"
        return isinstance(part, syntax.Number) or (isinstance(part, syntax.Arithmetic) and part.operator != "%")

    _, *parts = node.walk()
    is_inequality = isinstance(node, syntax.Compare) and node.operator[0] in "<>"
    return is_inequality and all(map(is_term, parts)) and any(isinstance(part, syntax.Name) for part in parts)


def usable_conditions(rule_conditions: Iterable[str], types: Mapping[str, ColumnType]) -> list[str]:
    """What a student with these columns can read of the rules' conditions.

    On a table, that is each inequality in them, so that all preprocessing still fits in an ONNX graph. Text needs
    preprocessing outside the graph anyway, so there it is each whole condition that reads only these columns.
    """
    trees = [parse(text) for text in rule_conditions]
    if "text" not in types.values():
        trees = [part for tree in trees for part in tree.walk() if is_arithmetic(part, types)]
    return [text for text in dict.fromkeys(map(formula, trees)) if _compiles(text, types)]


def _compiles(text: str, types: Mapping[str, ColumnType]) -> bool:
    try:
        Conditions([text], types)
    except InputError:
        return False
    return True
