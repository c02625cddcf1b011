"""The parts of rules that read only a table's columns. They are evaluated once, before training."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.schema import Schema
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler
from lnt.rules.columns.operations import Value
from lnt.rules.logic.formulas import Condition, Formula, literals
from lnt.rules.syntax import Node


@dataclass(frozen=True)
class Shifted(syntax.Name):
    """A column that is read `offset` rows further down, as in `pos[t + 1]`."""

    offset: int


class _ShiftingCompiler(ColumnCompiler):
    """Compiles for a frame whose sequences are concatenated.

    A shift can reach into the next sequence, and `within_sequences` masks those rows.
    """

    def _value(self, node: Node) -> Value:
        value = super()._value(node)
        return replace(value, expression=value.expression.shift(-node.offset)) if isinstance(node, Shifted) else value


class ColumnConditions:
    """Collects the column conditions of all rules, and compiles each one and its negation."""

    def __init__(self, schema: Schema | None) -> None:
        self._compiler = _ShiftingCompiler(schema) if schema else None
        self.columns = self._compiler.columns if self._compiler else []
        self.expressions: dict[Node, pl.Expr] = {}

    def add(self, formula: Formula) -> list[str]:
        """Compile the column conditions in a formula, and return any warnings about them."""
        if not self._compiler:
            return []
        self._compiler.warnings.clear()
        sources = (literal.source for literal in literals(formula))
        for node in dict.fromkeys(source.node for source in sources if isinstance(source, Condition)):
            holds = self._compiler.expect(node, "condition")
            self.expressions |= {node: holds, syntax.Not(node): ~holds}
        return list(dict.fromkeys(self._compiler.warnings))


def shifts(node: Node) -> set[int]:
    return {part.offset for part in node.walk() if isinstance(part, Shifted) and part.offset}


def within_sequences(node: Node, sequences: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A mask of the rows where a condition stays inside the row's sequence. `sequences` has each row's sequence id."""
    sequence_ids, within = pl.Series(sequences), np.ones(len(sequences), bool)
    for offset in shifts(node):
        within &= sequence_ids.eq_missing(sequence_ids.shift(-offset)).to_numpy()
    return within


def with_shifts(node: Node, offset: Callable[[syntax.Index], int]) -> Node:
    """The node with a shifted column in place of each `column[position]`."""

    def rewritten(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(rewritten, value))
        return with_shifts(value, offset) if isinstance(value, Node) else value

    if isinstance(node, syntax.Index):
        return Shifted(node.name, offset(node))
    return replace(node, **{field.name: rewritten(getattr(node, field.name)) for field in fields(node)})
